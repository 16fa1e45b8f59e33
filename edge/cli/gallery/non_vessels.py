"""The commands for things that got an id but are not vessels."""

from typing import Annotated

import typer

from edge.cli.gallery.context import VesselArgument, open_gallery
from edge.cli.options import Config, State


def mark(
    vessel: VesselArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Delete an id that was given to a pier or a building, and withdraw its twins. It is not enrolled again."""
    from edge.identity.non_vessels import mark_as_non_vessel

    with open_gallery(config, state) as context:
        vessel_id = context.vessel_id(vessel)
        former_id_count = len(context.gallery.vessels.former_ids(vessel_id))
        if yes or typer.confirm(f"Delete {vessel_id} for good, as not a vessel?", abort=True):
            mark_as_non_vessel(context.gallery, vessel_id, former_id_count)


def list_marks(
    remove: Annotated[
        int | None, typer.Option(metavar="NUMBER", min=1, max=1 << 62, help="Let this thing be enrolled again.")
    ] = None,
    config: Config = None,
    state: State = None,
) -> None:
    """List the things that are marked or learned as not vessels: number, time, box, camera and kind."""
    from edge.identity.non_vessels import remove_mark
    from edge.store.database import LAST

    with open_gallery(config, state, only_reads=not remove) as context:
        if remove:
            return remove_mark(context.gallery, remove)
        for one in context.gallery.non_vessels.page(LAST, LAST):
            print(f"{one.number:<6}{one.at}  {list(one.box)}  {one.camera}  {one.kind}")
