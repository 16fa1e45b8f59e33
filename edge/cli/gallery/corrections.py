"""The commands that correct the gallery."""

from typing import Annotated

import typer

from edge.cli.gallery.context import VesselArgument, open_gallery
from edge.cli.options import Config, State
from edge.core.errors import HullprintError


def name(
    vessel: VesselArgument,
    new_name: Annotated[str | None, typer.Argument(metavar="NAME", help="An empty name removes it.")] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Replaces its notes.")] = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Give a vessel a name, or notes."""
    from edge.identity.corrections import Corrections

    if new_name is None and notes is None:
        raise HullprintError("There is nothing to change", "Give a NAME, --notes or both.")
    with open_gallery(config, state) as context:
        Corrections(context.gallery).edit(context.vessel_id(vessel), new_name, notes)


def describe(
    vessel: VesselArgument,
    registration: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    mmsi: Annotated[str | None, typer.Option(metavar="NUMBER")] = None,
    ship_type: Annotated[str | None, typer.Option("--type", metavar="TEXT")] = None,
    length: Annotated[str | None, typer.Option(metavar="METRES", help="Or with a unit, as in '41 ft'.")] = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Enter a vessel's registration, MMSI, type or length. An empty value removes it."""
    from edge.identity.corrections import Corrections

    typed = {"registration": registration, "mmsi": mmsi, "ship_type": ship_type, "length_m": length}
    if all(value is None for value in typed.values()):
        raise HullprintError("There is nothing to change", "Give --registration, --mmsi, --type or --length.")
    with open_gallery(config, state) as context:
        Corrections(context.gallery).edit(context.vessel_id(vessel), None, None, {}, **typed)


def untie(vessel: VesselArgument, config: Config = None, state: State = None) -> None:
    """Remove a wrong MMSI from a vessel, with the name and the type that came with it."""
    from edge.identity.corrections import Corrections

    with open_gallery(config, state) as context:
        Corrections(context.gallery).untie(context.vessel_id(vessel))


def merge(first: VesselArgument, second: VesselArgument, config: Config = None, state: State = None) -> None:
    """Make two vessels one. Prints the id that stays, which is the older."""
    from edge.identity.corrections import Corrections

    with open_gallery(config, state) as context:
        vessel_id = context.vessel_id(first)
        Corrections(context.gallery).merge(vessel_id, context.vessel_id(second))
        print(context.gallery.existing_vessel(vessel_id).id)


def split(
    vessel: VesselArgument,
    tracks: Annotated[
        list[str], typer.Argument(metavar="TRACK...", help="Track ids as `show` gives them, or their starts.")
    ],
    keep_identity: Annotated[
        bool, typer.Option("--keep-identity", help="These keep the id, name, notes and watch, and the rest move.")
    ] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Give some of a vessel's passages to a new vessel. Prints its id."""
    from edge.identity.corrections import Corrections

    with open_gallery(config, state) as context:
        vessel_id = context.vessel_id(vessel)
        own = context.gallery.tracks.shown(vessel_id)
        track_ids = [_complete_track_id(given, own) for given in tracks]
        print(Corrections(context.gallery).split(vessel_id, track_ids, keep_identity))


def undo(vessel: VesselArgument, config: Config = None, state: State = None) -> None:
    """Undo a vessel's last merge, split, answer or assignment. Prints the ids of the vessels that it restores."""
    from edge.identity import undo

    with open_gallery(config, state) as context:
        number = undo.latest_regrouping(context.gallery, context.vessel_id(vessel))
        print(*undo.undo(context.gallery, number), sep="\n")


def forget(
    vessel: VesselArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Delete a vessel, with its pictures and passages."""
    from edge.identity.corrections import Corrections
    from edge.store.media import MISSING_REMEDY

    with open_gallery(config, state) as context:
        vessel_id = context.vessel_id(vessel)
        former_id_count = len(context.gallery.vessels.former_ids(vessel_id))
        alerts = context.gallery.alerts.count_of_vessel(vessel_id)
        watched = ", and its watchlist entry" if context.gallery.watch_entry(vessel_id) else ""
        question = f"Delete {vessel_id} for good, with its passages, its alerts ({alerts}){watched}?"
        if yes or typer.confirm(question, abort=True):
            earlier = context.gallery.media.undeleted()
            Corrections(context.gallery).forget(vessel_id, former_id_count)
            if left := context.gallery.media.undeleted() - earlier:
                cause = f"The vessel is forgotten, but {len(left)} of its frames and clips could not be deleted"
                remedy = MISSING_REMEDY.format(state=context.site.state)
                raise HullprintError(cause, f"{remedy} The daemon deletes them when it can.")


def _complete_track_id(prefix: str, track_ids: list[str]) -> str:
    """The one track id that starts with this. Otherwise the prefix itself, which the split then refuses."""
    matches = [one for one in track_ids if one.startswith(prefix.lower())]
    return matches[0] if len(matches) == 1 else prefix
