"""The commands that only read the gallery: `list`, `show` and `export`."""

import json
import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.gallery.context import VesselArgument, open_gallery
from edge.cli.options import AsJson, Config, State
from edge.core.errors import HullprintError
from edge.core.printing import printable

LocalTime = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"], metavar="DATE", help="In local time."),
]
_ROW = "{vessel_id:36}  {last_seen_at:24}  {sightings:>8}  {mmsi:>9}  {name}"


def list_vessels(
    search: Annotated[str, typer.Argument(help="Words of a name, of notes, or an MMSI.")] = "",
    config: Config = None,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """List the vessels."""
    from edge.store.listing import Listing

    with open_gallery(config, state) as context, ExitStack() as stack:
        source = stack.enter_context(context.server()) if context.site.gallery else Listing(context.gallery)
        if not as_json:
            print(_ROW.format(vessel_id="id", last_seen_at="last seen", sightings="passages", mmsi="MMSI", name="name"))
        after = ""
        while page := source.vessels(after, 1000, search):
            for one in page:
                print(json.dumps(one) if as_json else _ROW.format(**{key: printable(one[key]) for key in one}))
            after = page[-1]["vessel_id"]


def show(vessel: VesselArgument, config: Config = None, state: State = None, as_json: AsJson = False) -> None:
    """Show a vessel, with its views and its last 1,000 passages."""
    from edge.store.listing import Listing

    with open_gallery(config, state) as context:
        listing = Listing(context.gallery)
        record = listing.vessel(context.vessel_id(vessel))
        passages = listing.passages(record["vessel_id"], "", 1000)
    if as_json:
        return print(json.dumps(record | {"passages": passages}))
    for name in ("vessel_id", "name", "mmsi", "ship_type", "notes", "enrolled_at", "last_seen_at"):
        print(f"{name:14}{printable(record[name] or None)}")
    for one in record["views"]:
        print(f"{'view':14}{one['track_id']}")
    for one in passages:
        print(f"{'passage':14}{one['track_id']}  {one['first_at']}  {printable(one['node'] + '/' + one['camera'])}")


def export(
    file: Annotated[Path | None, typer.Argument(help="Without one, to standard output.")] = None,
    since: LocalTime = None,
    until: LocalTime = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Write the passages as CSV."""
    from edge.core.events import timestamp
    from edge.register.passage_export import write_passages
    from edge.store.listing import END_OF_TIME, Listing

    start = timestamp(_clamped(since)) if since else ""
    end = timestamp(_clamped(until)) if until else END_OF_TIME
    if file and file.suffix.lower() != ".csv" and file.is_file():
        raise HullprintError(f"{file} exists, and is not a CSV file", "Give a name that ends in .csv.")
    with open_gallery(config, state) as context, ExitStack() as stack:
        source = stack.enter_context(context.server()) if context.site.gallery else Listing(context.gallery)
        # Excel reads a file as UTF-8 only if it starts with a byte order mark.
        out = stack.enter_context(file.open("w", encoding="utf-8-sig", newline="")) if file else sys.stdout
        write_passages(source.passages_between(start, end), out)


def _clamped(moment: datetime) -> datetime:
    """Outside this range, some systems cannot convert a local time."""
    return min(max(moment, datetime(1970, 1, 3)), datetime(3000, 1, 1))
