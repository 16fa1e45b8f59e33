"""The `hullprint register` commands. They work while the daemon runs, and import what they need when they start."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.cli.gallery.context import open_gallery
from edge.cli.options import AsJson, Config, Semicolons, Since, State, Until
from edge.core.command_line import new_app
from edge.core.errors import HullprintError
from edge.core.printing import printable

if TYPE_CHECKING:
    from edge.register.reports import Reports
    from edge.spreadsheets.tables import Tables
    from edge.store.register_filter import Filter

app = new_app("Who passed, when and which way, and how long they stayed.")

Rows = Iterator[Sequence[Any]]
Camera = Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera's.")]
Line = Annotated[str | None, typer.Option(metavar="NAME", help="Only those that crossed this line.")]
Zone = Annotated[str | None, typer.Option(metavar="NAME", help="Only those that were in this zone.")]
Berth = Annotated[str | None, typer.Option(metavar="NAME", help="Only those at this berth.")]
Direction = Annotated[
    str | None, typer.Option(metavar="WORD", help="left_to_right, right_to_left, or the site's word.")
]
Vessel = Annotated[str | None, typer.Option("--vessel", metavar="VESSEL", help="Its id, the start of it, or its name.")]
CsvFile = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV there; - is standard output.")]

MEASURED_ROWS = 200  # a printed table's column widths come from its first rows
_VESSEL_COLUMNS = ("vessel_id", "name", "registration")


@app.command()
def passages(
    since: Since = None,
    until: Until = None,
    camera: Camera = None,
    line: Line = None,
    direction: Direction = None,
    zone: Zone = None,
    vessel: Vessel = None,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """List the passages, identified or not."""
    with _open(config, state, since, until, vessel, camera=camera, line=line, direction=direction, zone=zone) as found:
        columns = ("first_local", "camera", "line", "direction", "visited_zones", "dwell_s", *_VESSEL_COLUMNS)
        _write(found.reports.passages(found.wanted), found.tables.passages, columns, csv, semicolons, as_json)


@app.command()
def crossings(
    since: Since = None,
    until: Until = None,
    camera: Camera = None,
    line: Line = None,
    direction: Direction = None,
    zone: Zone = None,
    vessel: Vessel = None,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """List each crossing of a line."""
    with _open(config, state, since, until, vessel, camera=camera, line=line, direction=direction, zone=zone) as found:
        columns = ("crossed_local", "camera", "line", "direction", *_VESSEL_COLUMNS)
        _write(found.reports.crossings(found.wanted), found.tables.crossings, columns, csv, semicolons, as_json)


@app.command()
def stays(
    only_open: Annotated[bool, typer.Option("--open", help="Only the vessels that are there now.")] = False,
    since: Since = None,
    until: Until = None,
    camera: Camera = None,
    berth: Berth = None,
    vessel: Vessel = None,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """List the stays at berths."""
    with _open(config, state, since, until, vessel, camera=camera, zone=berth) as found:
        columns = ("arrived_local", "left_local", "hours", "camera", "berth", *_VESSEL_COLUMNS)
        _write(found.reports.stays(found.wanted, only_open), found.tables.stays, columns, csv, semicolons, as_json)


@app.command()
def counts(
    by: Annotated[str, typer.Option(metavar="STEP", help="hour or day.")] = "day",
    since: Since = None,
    until: Until = None,
    camera: Camera = None,
    line: Line = None,
    direction: Direction = None,
    zone: Zone = None,
    vessel: Vessel = None,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Count the passages, and the crossings in each direction, by hour or by day."""
    if by not in ("hour", "day"):
        raise HullprintError(f"Cannot count by {by!r}", "Give --by hour or --by day.")
    with _open(config, state, since, until, vessel, camera=camera, line=line, direction=direction, zone=zone) as found:
        records = found.reports.counts(found.wanted, "hour" if by == "hour" else "day")
        _write(records, found.tables.counts, None, csv, semicolons, as_json)


def write_csv(rows: Rows, file: Path | None, semicolons: bool) -> None:
    """Without a file, to standard output."""
    from edge.spreadsheets.tables import csv_lines

    lines = csv_lines(rows, "semicolon" if semicolons else "comma")
    if not file:
        sys.stdout.writelines(lines)
        return
    if file.suffix.lower() != ".csv" and file.is_file():
        raise HullprintError(f"{file} exists, and is not a CSV file", "Give a name that ends in .csv.")
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    with file.open("w", encoding="utf-8-sig", newline="") as out:
        out.writelines(lines)


@dataclass(frozen=True)
class _Query:
    reports: "Reports"
    tables: "Tables"
    wanted: "Filter"


@contextmanager
def _open(
    config: Path | None, state: Path | None, since: str | None, until: str | None, vessel: str | None, **names: Any
) -> Iterator[_Query]:
    from edge.core.local_time import read_period
    from edge.register.reports import Reports
    from edge.spreadsheets.tables import Tables
    from edge.store.register_filter import Filter

    with open_gallery(config, state, only_reads=True) as context:
        zone = context.time_zone
        wanted = Filter(read_period(since, until, zone), vessel_id=vessel and context.vessel_id(vessel), **names)
        yield _Query(Reports(context.gallery, zone), Tables(zone), wanted)


def _write(
    records: Iterable[dict[str, Any]],
    as_rows: Callable[[Any], Rows],
    columns: Sequence[str] | None,
    csv: Path | None,
    semicolons: bool,
    as_json: bool,
) -> None:
    if as_json and (csv or semicolons):
        raise HullprintError("The output cannot be both JSON and CSV", "Leave out --json, or the CSV options.")
    if as_json:
        for record in records:
            print(json.dumps(record))
    elif csv or semicolons:
        write_csv(as_rows(records), None if csv == Path("-") else csv, semicolons)
    else:
        _print_table(as_rows(records), columns)


def _print_table(rows: Rows, columns: Sequence[str] | None) -> None:
    from edge.spreadsheets.tables import cell_text

    header = list(next(rows))
    shown = [header.index(name) for name in columns or header]

    def texts(row: Sequence[Any]) -> list[str]:
        # The start of an id is enough for the commands that take one.
        return [printable(cell_text(row[at]))[: 8 if header[at] == "vessel_id" else None] for at in shown]

    first = [[printable(header[at]) for at in shown], *map(texts, islice(rows, MEASURED_ROWS))]
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for some in (first, map(texts, rows)):
        for cells in some:
            print("  ".join(map(str.ljust, cells, widths)).rstrip())
