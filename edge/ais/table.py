"""Reads recorded AIS from CSV, with one position report in each row."""

import logging
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from dateutil import parser

from edge.ais.message import UNITS_PER_DEGREE, Message, motion, seconds, ship_name, ship_type
from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.mmsi import read_mmsi

log = logging.getLogger(__name__)

COLUMNS = {
    "mmsi": ("mmsi",),
    "time": (
        "timestamp",
        "basedatetime",
        "datetime",
        "datetimeutc",
        "timestamputc",
        "timeutc",
        "tstamp",
        "time",
        "utc",
        "date",
    ),
    "date": ("date",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "speed": (
        "sog",
        "speed",
        "speedkn",
        "speedoverground",
        "speedknots",
        "sogknots",
        "sogkn",
        "speedknotsx10",
        "speedx10",
        "sogx10",
    ),
    "course": ("cog", "course", "courseoverground", "coursex10", "cogx10"),
    "name": ("name", "shipname", "vesselname"),
    "ship_type": ("shiptype", "vesseltype"),
    "length": ("length", "lengthm"),
    "type": ("type",),
    "to_bow": ("a",),
    "to_stern": ("b",),
}
_OTHER_UNITS = {
    "speed": r"km|kph|mph|m/s",
    "course": r"\brad",
    "length": r"\b(ft|feet)\b",
    "time": r"[(\[].*([+-] ?0?[1-9]|local|\b(?!GMT)\w{1,3}[ESD]T\b)",
}
_MULTIPLIED = re.compile(r"(?:[x×*] ?|\b1/)(10+)(?!\d)|\b0[.,](0*1)(?!\d)|tenth", re.IGNORECASE)
# NOAA has stored these as signed numbers of 10 and 12 bits, so that the upper half of each range is negative.
NOAA_SPEED_RANGE = 102.4
NOAA_COURSE_RANGE = 409.6
_YEAR_LAST_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")


def read_table(content: bytes, origin: str, day_first: bool | None) -> Iterator[Message]:
    """A time without a zone is in UTC."""
    reader = CsvReader(content, origin, COLUMNS, [{"mmsi", "time", "latitude", "longitude"}])
    for column, unit in _OTHER_UNITS.items():
        if re.search(unit, heading := reader.heading(column), re.IGNORECASE):
            remedy = "Give knots, metres, degrees, and times in UTC or with offsets."
            raise HullprintError(f"{origin} has a column {heading!r}", remedy)
    day_first = _day_comes_first(reader) if day_first is None else day_first
    units = _Units(reader)
    any_placed = False
    first_misplaced = None
    warned = False
    for row in reader:
        latitude, longitude, speed_kn, course = units.motion(row)
        # In other tables, `type` may be that of the message, and `a` and `b` anything.
        aishub_type = row["type"] if units.is_aishub else ""
        aishub_length_m = (row.number("to_bow") or 0) + (row.number("to_stern") or 0) if units.is_aishub else 0
        message = Message(
            _mmsi(row),
            None,
            _time_s(row, day_first),
            **motion(latitude, longitude, speed_kn, course),
            name=ship_name(row["name"]),
            ship_type=_ship_type(row["ship_type"] or aishub_type),
            length_m=row.number("length") or aishub_length_m or None,
        )
        any_placed = any_placed or message.latitude is not None
        if abs(latitude or 0) > 91 or abs(longitude or 0) > 181:  # 91 and 181 stand for "not available"
            first_misplaced = first_misplaced or row
        if course and course < -1 and not warned:  # -1 often stands for "not available"
            log.warning("%s, line %d: negative courses are left out. Write them from 0 to 360.", origin, row.line)
            warned = True
        yield message
    if first_misplaced and not any_placed:
        remedy = "Give decimal degrees, and check which column is the latitude."
        raise first_misplaced.fault("neither this position nor any other is on the earth", remedy)


class _Units:
    """The units of a table's numbers. Its headings state them, or show which service exported it."""

    def __init__(self, reader: CsvReader) -> None:
        time_heading = re.sub(r"[\W_]", "", reader.heading("time").casefold())
        self.is_aishub = time_heading == "tstamp"
        self._is_noaa = time_heading == "basedatetime"
        self._divisors = 1, 1, _divisor(reader.heading("speed")), _divisor(reader.heading("course"))

    def motion(self, row: CsvRow) -> tuple[float | None, ...]:
        """The latitude, longitude, speed in knots and course."""
        divisors = self._divisors
        if self.is_aishub and all(row[column].lstrip("-").isdecimal() for column in ("time", "latitude", "longitude")):
            divisors = UNITS_PER_DEGREE, UNITS_PER_DEGREE, 10, 10  # its default format, the units of the radio message
        numbers = map(row.number, ("latitude", "longitude", "speed", "course"))
        latitude, longitude, speed_kn, course = (
            number and number / divisor for number, divisor in zip(numbers, divisors, strict=True)
        )
        if self._is_noaa and speed_kn and speed_kn < 0:
            speed_kn = round(speed_kn + NOAA_SPEED_RANGE, 1)
        if self._is_noaa and course and course < 0:
            course = round(course + NOAA_COURSE_RANGE, 1)
        return latitude, longitude, speed_kn, course


def _divisor(heading: str) -> int:
    """10 for `SPEED (KNOTSx10)`, `sog [0.1 kn]` or `cog (1/10 deg)`."""
    if not (found := _MULTIPLIED.search(heading)):
        return 1
    return int(found[1] or 10 ** len(found[2] or "1"))


def _mmsi(row: CsvRow) -> int:
    digits = row["mmsi"].removesuffix(".0")
    try:
        return int(digits) if digits.isdecimal() and len(digits) <= 10 else read_mmsi(row["mmsi"])
    except HullprintError as error:
        raise row.fault(*error.args) from None


def _ship_type(written: str) -> str | None:
    """The cell may hold the AIS code of the type, or its name."""
    kind = written.removesuffix(".0").casefold()[:100]
    if kind.isdecimal():
        return ship_type(int(kind))
    return None if kind in ("", "undefined") else kind


def _time_text(row: CsvRow) -> str:
    return row["time"] if row["date"] in row["time"] else f"{row['date']} {row['time']}"


def _day_comes_first(reader: CsvReader) -> bool | None:
    """Decide from the first date that can be read only one way. None if there is no such date."""
    for row in reader:
        if date := _YEAR_LAST_DATE.match(_time_text(row)):
            if date[2] == "." or max(int(date[1]), int(date[3])) > 12:
                return int(date[3]) <= 12
        else:
            break
    return None


def _time_s(row: CsvRow, day_first: bool | None) -> float:
    written = _time_text(row)
    if re.fullmatch(r"\d{9,13}([.,]\d+)?", written) and (time_s := seconds(float(written.replace(",", ".")))):
        return time_s
    if (date := _YEAR_LAST_DATE.match(written)) and day_first is None and int(date[1]) != int(date[3]):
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
    return datetime.fromisoformat(written.upper().removesuffix(" UTC").removesuffix(" GMT"))
