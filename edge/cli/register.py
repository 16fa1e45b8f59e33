"""The `hullprint register` commands. They work while the daemon runs, and import what they need when they start."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.cli.gallery.context import GalleryContext, open_gallery
from edge.cli.options import AsJson, Config, Semicolons, Since, State, Until
from edge.core.command_line import new_app
from edge.core.errors import HullprintError
from edge.core.printing import printable

if TYPE_CHECKING:
    from edge.core.local_time import Period
    from edge.register.reports import Reports
    from edge.spreadsheets.tables import Tables
    from edge.store.register_filter import Filter

log = logging.getLogger(__name__)

app = new_app("Who passed, when and which way, and how long they stayed.")

Dates = tuple[str | None, str | None, str | None]  # since, until and month
Rows = Iterator[Sequence[Any]]
Camera = Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera's.")]
Line = Annotated[str | None, typer.Option(metavar="NAME", help="Only those that crossed this line.")]
Zone = Annotated[str | None, typer.Option(metavar="NAME", help="Only those that were in this zone.")]
Berth = Annotated[str | None, typer.Option(metavar="NAME", help="Only those at this berth.")]
Direction = Annotated[
    str | None, typer.Option(metavar="WORD", help="left_to_right, right_to_left, or the site's word.")
]
Vessel = Annotated[str | None, typer.Option("--vessel", metavar="VESSEL", help="Its id, the start of it, or its name.")]
Month = Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Or last; instead of --since and --until.")]
Unsure = Annotated[bool, typer.Option("--unsure", help="Only those whose vessel is unknown or in doubt.")]
CsvFile = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV there; - is standard output.")]

MEASURED_ROWS = 200  # a printed table's column widths come from its first rows
_VESSEL_COLUMNS = ("vessel_id", "name", "registration")
_CHARGE_COLUMNS = (*_VESSEL_COLUMNS, "quantity", "item", "camera", "area", "direction")
_STATEMENT_COLUMNS = {
    "already_billed": ("since_local", "until_local"),
    "billed": _CHARGE_COLUMNS,
    "adjustment": (*_CHARGE_COLUMNS, "since_local", "until_local"),
    "later_adjustment": _CHARGE_COLUMNS,
    "unsure": (*_CHARGE_COLUMNS, "reason", "dates"),
    "unwatched": ("camera", "since_local", "until_local", "reason"),
}


@app.command()
def passages(
    since: Since = None,
    until: Until = None,
    month: Month = None,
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
    places: dict[str, Any] = {"camera": camera, "line": line, "direction": direction, "zone": zone}
    with _open(config, state, (since, until, month), vessel, **places) as found:
        columns = ("first_local", "camera", "line", "direction", "visited_zones", "dwell_s", *_VESSEL_COLUMNS)
        _write(found.reports.passages(found.wanted), found.tables.passages, columns, csv, semicolons, as_json)


@app.command()
def crossings(
    since: Since = None,
    until: Until = None,
    month: Month = None,
    camera: Camera = None,
    line: Line = None,
    direction: Direction = None,
    zone: Zone = None,
    vessel: Vessel = None,
    unsure: Unsure = False,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """List each crossing of a line."""
    places: dict[str, Any] = {"camera": camera, "line": line, "direction": direction, "zone": zone}
    with _open(config, state, (since, until, month), vessel, only_unsure=unsure, **places) as found:
        columns = ("crossed_local", "camera", "line", "direction", *_VESSEL_COLUMNS)
        _write(found.reports.crossings(found.wanted), found.tables.crossings, columns, csv, semicolons, as_json)


@app.command()
def stays(
    only_open: Annotated[bool, typer.Option("--open", help="Only the vessels that are there now.")] = False,
    since: Since = None,
    until: Until = None,
    month: Month = None,
    camera: Camera = None,
    berth: Berth = None,
    vessel: Vessel = None,
    unsure: Unsure = False,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """List the stays at berths."""
    with _open(
        config, state, (since, until, month), vessel, at_berths=True, camera=camera, zone=berth, only_unsure=unsure
    ) as found:
        columns = ("arrived_local", "left_local", "hours", "watched_hours", "camera", "berth", *_VESSEL_COLUMNS)
        _write(found.reports.stays(found.wanted, only_open), found.tables.stays, columns, csv, semicolons, as_json)


@app.command()
def counts(
    by: Annotated[str, typer.Option(metavar="STEP", help="hour or day.")] = "day",
    since: Since = None,
    until: Until = None,
    month: Month = None,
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
    places: dict[str, Any] = {"camera": camera, "line": line, "direction": direction, "zone": zone}
    with _open(config, state, (since, until, month), vessel, **places) as found:
        records = found.reports.counts(found.wanted, "hour" if by == "hour" else "day")
        _write(records, found.tables.counts, None, csv, semicolons, as_json)


@app.command()
def statement(
    month: Month = None,
    since: Since = None,
    until: Until = None,
    vessel: Vessel = None,
    csv: CsvFile = None,
    semicolons: Semicolons = False,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Give each vessel's crossings, nights and hours in a period, and apart from them what is unsure."""
    from edge.register.statements import Statements

    with _open(config, state, (since, until, month), vessel) as found:
        statements = Statements(found.context.gallery, found.context.time_zone)
        record = statements.statement(found.wanted.period, found.wanted.vessel_id)
    if record["has_expired"]:
        log.warning("Passages of that time have expired, so it may be incomplete. See `limits` in the settings.")
    if record["already_billed"]:
        log.warning("That time overlaps a closed period, whose charges are listed again. Do not bill from it.")
    if as_json or csv or semicolons:
        return _write([record], lambda _: found.tables.statement(record), None, csv, semicolons, as_json)
    header, *rows = found.tables.statement(record)
    state_words = "closed" if record["closed_at"] else "open"
    print(
        "The period is {}: {crossings:,} crossings, {nights:,} nights, {hours:,} hours".format(
            state_words, **record["totals"]
        )
    )
    for section, columns in _STATEMENT_COLUMNS.items():
        if some := [row for row in rows if row[0] == section]:
            print(f"\n{section.replace('_', ' ').capitalize()}")
            _print_table(iter([header, *some]), columns)


@app.command()
def close(
    month: Month = None, since: Since = None, until: Until = None, config: Config = None, state: State = None
) -> None:
    """Close a period that has been billed. Its statement stays as it is, and corrections become adjustments."""
    from edge.register.statements import Statements

    with open_gallery(config, state) as context:
        Statements(context.gallery, context.time_zone).close(_period((since, until, month), context))


@app.command()
def reopen(
    month: Month = None, since: Since = None, until: Until = None, config: Config = None, state: State = None
) -> None:
    """Open the period again that was closed last."""
    from edge.register.statements import Statements

    with open_gallery(config, state) as context:
        Statements(context.gallery, context.time_zone).reopen(_period((since, until, month), context))


@app.command()
def traffic(
    since: Since = None,
    until: Until = None,
    month: Month = None,
    camera: Camera = None,
    line: Line = None,
    direction: Direction = None,
    zone: Zone = None,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Count the different vessels, new and returning, and their passages by type and by heading."""
    from edge.register.traffic import traffic as count_traffic

    places: dict[str, Any] = {"camera": camera, "line": line, "direction": direction, "zone": zone}
    with _open(config, state, (since, until, month), None, **places) as found:
        record = count_traffic(found.context.gallery, found.wanted)
    if as_json:
        return print(json.dumps(record))
    print("{passages:,} passages, {unidentified:,} of them unidentified".format(**record))
    print("{vessels:,} ids: {new:,} new, {returning:,} returning".format(**record))
    if record["fewest_vessels"] != record["most_vessels"]:
        print("Between {fewest_vessels:,} and {most_vessels:,} different vessels".format(**record))
    for name, columns in (
        ("types", ("type", "vessels", "guessed", "passages")),
        ("headings", ("heading", "passages")),
        ("most_frequent", (*_VESSEL_COLUMNS, "passages")),
    ):
        print()
        _print_records(record[name], columns)


@app.command()
def types(as_json: AsJson = False, config: Config = None, state: State = None) -> None:
    """Guess the vessels' types from those that are known, and count them. The daemon does this by itself too."""
    from edge.register.types import derive_types

    with open_gallery(config, state) as context:
        derive_types(context.gallery, completely=True)
        records = context.gallery.types.counts()
    if as_json:
        return print(json.dumps(records))
    _print_records(records, ("type", "known", "guessed"))


def write_csv(rows: Rows, file: Path | None, semicolons: bool) -> None:
    """Without a file, to standard output."""
    from edge.spreadsheets.tables import csv_lines

    lines = csv_lines(rows, "semicolon" if semicolons else "comma", for_spreadsheet=bool(file))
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
    context: GalleryContext
    reports: "Reports"
    tables: "Tables"
    wanted: "Filter"


@contextmanager
def _open(
    config: Path | None, state: Path | None, dates: Dates, vessel: str | None, at_berths: bool = False, **places: Any
) -> Iterator[_Query]:
    from edge.register.reports import Reports
    from edge.spreadsheets.tables import Tables
    from edge.store.register_filter import Filter

    with open_gallery(config, state, only_reads=True) as context:
        zone = context.time_zone
        wanted = Filter(_period(dates, context), vessel_id=vessel and context.vessel_id(vessel), **places)
        wanted = wanted.checked(context.gallery.places, at_berths)
        yield _Query(context, Reports(context.gallery, zone), Tables(zone), wanted)


def _period(dates: Dates, context: GalleryContext) -> "Period":
    from edge.core.local_time import read_period

    since, until, month = dates
    return read_period(since, until, context.time_zone, month)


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


def _print_records(records: Iterable[dict[str, Any]], columns: Sequence[str]) -> None:
    _print_table(iter([columns, *([one[name] for name in columns] for one in records)]), None)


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
