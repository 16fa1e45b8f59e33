"""The commands that only read the gallery: `list`, `show` and `export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.gallery.context import VesselArgument, open_gallery
from edge.cli.options import AsJson, Config, Semicolons, Since, State, Until
from edge.core.printing import printable

_ROW = "{vessel_id:36}  {last_seen_at:24}  {sightings:>8}  {mmsi:>9}  {name}"


def list_vessels(
    search: Annotated[str, typer.Argument(help="Words of a name, of notes, or an MMSI.")] = "",
    config: Config = None,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """List the vessels."""
    from edge.store.listing import Listing

    with open_gallery(config, state, only_reads=True) as context, context.whole_gallery() as gallery:
        if not as_json:
            print(_ROW.format(vessel_id="id", last_seen_at="last seen", sightings="passages", mmsi="MMSI", name="name"))
        after = ""
        while page := Listing(gallery).vessels(after, 1000, search):
            for one in page:
                print(json.dumps(one) if as_json else _ROW.format(**{key: printable(one[key]) for key in one}))
            after = page[-1]["vessel_id"]


def show(vessel: VesselArgument, config: Config = None, state: State = None, as_json: AsJson = False) -> None:
    """Show a vessel, with its views and its last 1,000 passages."""
    from edge.store.listing import Listing
    from edge.store.register import Register
    from edge.store.register_filter import Filter

    with open_gallery(config, state, only_reads=True) as context:
        record = Listing(context.gallery).vessel(context.vessel_id(vessel))
        passages = Register(context.gallery).passages(Filter(vessel_id=record["vessel_id"], other_nodes=True), "", 1000)
    if as_json:
        return print(json.dumps(record | {"passages": passages}))
    record |= record["particulars"]
    for name in ("vessel_id", *record["particulars"], "notes", "enrolled_at", "last_seen_at"):
        print(f"{name:14}{printable(record[name] or None)}")
    for one in record["views"]:
        print(f"{'view':14}{one['track_id']}")
    for one in passages:
        print(f"{'passage':14}{one['track_id']}  {one['first_at']}  {printable(one['node'] + '/' + one['camera'])}")


def export(
    file: Annotated[Path | None, typer.Argument(help="Without one, to standard output.")] = None,
    since: Since = None,
    until: Until = None,
    semicolons: Semicolons = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Write the passages as CSV: with a shared gallery, those of all nodes. `hullprint register` has more filters."""
    from edge.cli.register import write_csv
    from edge.core.local_time import read_period
    from edge.register.reports import Reports
    from edge.spreadsheets.tables import Tables
    from edge.store.register_filter import Filter

    with open_gallery(config, state, only_reads=True) as context, context.whole_gallery() as gallery:
        zone = context.time_zone
        period = read_period(since, until, zone)
        passages = Reports(gallery, zone).passages(Filter(period, other_nodes=True))
        write_csv(Tables(zone).passages(passages), file, semicolons)
