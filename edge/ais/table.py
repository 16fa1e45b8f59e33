"""Recorded AIS as CSV: a row for each report."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from dateutil import parser

from edge.ais.message import Message, motion, seconds, ship_name, ship_type
from edge.alerts.watchlist import read_mmsi
from edge.errors import HullprintError
from edge.sheets import Row, Sheet

LARGEST_FILE = 256 << 20
COLUMNS = {
    "mmsi": ("mmsi",),
    "time": ("timestamp", "basedatetime", "datetime", "datetimeutc", "timestamputc", "timeutc", "time", "utc", "date"),
    "date": ("date",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "speed": ("sog", "speed", "speedkn", "speedoverground"),
    "course": ("cog", "course", "courseoverground"),
    "name": ("name", "shipname", "vesselname"),
    "ship_type": ("shiptype", "vesseltype"),
    "length": ("length", "lengthm"),
}
_OTHER_UNITS = {
    "speed": r"km|kph|mph|m/s",
    "length": r"\b(ft|feet)\b",
    "time": r"[(\[].*([+-] ?0?[1-9]|local|\b(?!GMT)\w{1,3}[ESD]T\b)",
}
_EITHER_WAY = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")


def read_table(path: Path, day_first: bool | None) -> Iterator[Message]:
    """A time without a zone is in UTC."""
    if path.stat().st_size > LARGEST_FILE:
        raise HullprintError(f"{path} is larger than {LARGEST_FILE >> 20} MiB", "Cut it to the place and the hours.")
    sheet = Sheet(path.read_bytes(), str(path), COLUMNS, [{"mmsi", "time", "latitude", "longitude"}])
    for column, unit in _OTHER_UNITS.items():
        if re.search(unit, heading := sheet.heading(column), re.IGNORECASE):
            raise HullprintError(
                f"{path} has a column {heading!r}", "Give knots, metres, and times in UTC or with offsets."
            )
    day_first = _day_comes_first(sheet) if day_first is None else day_first
    for row in sheet:
        try:
            digits = row["mmsi"].removesuffix(".0")
            mmsi = int(digits) if digits.isdecimal() and len(digits) <= 10 else read_mmsi(row["mmsi"])
        except HullprintError as error:
            raise row.fault(*error.args) from None
        yield Message(
            mmsi,
            None,
            _time_s(row, day_first),
            **motion(*map(row.number, ("latitude", "longitude", "speed", "course"))),
            name=ship_name(row["name"]),
            ship_type=_ship_type(row["ship_type"]),
            length_m=row.number("length") or None,
        )


def _ship_type(written: str) -> str | None:
    """From its code, or in words."""
    kind = written.removesuffix(".0").casefold()[:100]
    if kind.isdecimal():
        return ship_type(int(kind))
    return None if kind in ("", "undefined") else kind


def _written(row: Row) -> str:
    return row["time"] if row["date"] in row["time"] else f"{row['date']} {row['time']}"


def _day_comes_first(sheet: Sheet) -> bool | None:
    for row in sheet:
        if date := _EITHER_WAY.match(_written(row)):
            if date[2] == "." or max(int(date[1]), int(date[3])) > 12:
                return int(date[3]) <= 12
        else:
            break
    return None


def _time_s(row: Row, day_first: bool | None) -> float:
    written = _written(row)
    if re.fullmatch(r"\d{9,13}([.,]\d+)?", written) and (time_s := seconds(float(written.replace(",", ".")))):
        return time_s
    if (date := _EITHER_WAY.match(written)) and day_first is None and int(date[1]) != int(date[3]):
        raise row.fault(f"{written!r} could have the day or the month first", "Set ais.day_first, or --day-first.")
    if (zone := re.search(r":\d\d\S* +(?:[AP]M +)?([A-Z]{3,5})$", written.upper())) and zone[1] not in ("UTC", "GMT"):
        raise row.fault(f"the zone {zone[1]} may mean several", "Write its offset, such as +02:00.")
    written = re.sub(
        r"(?i) ?(UTC|GMT)([+-])(\d\d?):?(\d\d)?$", lambda at: f"{at[2]}{at[3]:0>2}:{at[4] or '00'}", written
    )
    try:
        if not re.search(r"\d.*\d[ T].*\d:\d\d:\d\d", written):
            raise ValueError
        moment = (
            parser.parse(written, dayfirst=bool(date and day_first)) if date or written[4] != "-" else _iso(written)
        )
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        remedy = "Write it to the second, as 2026-06-30T12:05:14Z or as seconds since 1970."
        raise row.fault(f"{written!r} is not a date with a time", remedy) from None


def _iso(written: str) -> datetime:
    return datetime.fromisoformat(written.upper().removesuffix(" UTC"))
