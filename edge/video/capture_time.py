"""When a picture or a video was taken, as far as its path, its EXIF data or its file's date tell."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image

from edge.core.time_patterns import TimePattern, WrittenTime

# Only year-first dates are read, because 01-02-2026 may be in January or in February.
DATE_AND_TIME = re.compile(
    r"""(?<!\d)(?P<year>(?:19|20)\d\d) [-_.:]? (?P<month>\d\d) [-_.:]? (?P<day>\d\d)
        (?P<between>[-_.\sT]{0,3}|\sat\s)
        (?P<hour>\d\d|\d(?=[.:])) [-_.:h]? (?P<minute>\d\d)
        (?: [-_.:m]? (?P<second>\d\d) (?P<fraction>[.,]\d{1,6}|-\d{6}|\d{3})? | (?<=[:h]\d\d) | (?<=T\d{4}) ) (?!\d)
        (?:[\s_]?(?P<am_pm>[AaPp][Mm])(?![A-Za-z]))?
        (?P<offset>(?:Z|[\s_]?UTC)(?![A-Za-z+])|[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d))?""",
    re.VERBOSE,
)
UNIX_TIME = re.compile(r"(?<![\d.])(1\d{9})(?:\.?(\d{3})|\.(\d{1,6}))?(?![\dA-Za-z])")
EARLIEST_UNIX_YEAR = 2015  # a number outside the years from then until now is more likely a serial number
FRIGATE = TimePattern("%Y-%m-%d/%H/*/%M.%S")  # in UTC. The folder before the file is the camera's
LAYOUTS = (
    TimePattern("%Y-%m-%d/**/%H-%M-%S"),  # motionEye
    TimePattern("%Y-%m-%d/**/%H.%M.%S"),  # Dahua, and its snapshots in two more ways
    TimePattern("%Y-%m-%d/*/jpg/%H/%M/%S"),
    TimePattern("%Y-%m-%d/*/jpg/%H/%M.%S"),
)
EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.SubsecTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.SubsecTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
    (ExifTags.Base.DateTime, ExifTags.Base.SubsecTime, ExifTags.Base.OffsetTime),
)


_compiled = cache(TimePattern)


def capture_time(path: Path, modified_s: float, zone: tzinfo | None, pattern: str | None = None) -> datetime:
    """A picture's, in UTC. A time without an offset is in `zone`, or in this machine's zone if that is None."""
    written = time_of_picture(path, pattern)
    return in_utc(written, zone, modified_s) if written else datetime.fromtimestamp(modified_s, UTC)


def time_of_picture(path: Path, pattern: str | None) -> datetime | None:
    return written.time if (written := time_in_path(path, pattern)) else _time_in_exif(path)


def time_in_path(path: Path, pattern: str | None) -> WrittenTime | None:
    """By the site's own pattern, or else in the usual ways."""
    if pattern:
        return _compiled(pattern).search(path)
    if time := time_in_text(path.stem):
        return WrittenTime(time, True)
    if (written := FRIGATE.search(path)) and written.is_in_name:
        return WrittenTime(written.time.replace(tzinfo=UTC), True)
    for layout in LAYOUTS:
        if (written := layout.search(path)) and written.is_in_name:
            return written
    return WrittenTime(time, True) if (time := _unix_time(path.stem)) else None


def readings(written: datetime, zone: tzinfo | None) -> list[datetime]:
    """In UTC. The two differ in the hour that occurs twice when summer time ends."""
    return [written.replace(tzinfo=written.tzinfo or zone, fold=fold).astimezone(UTC) for fold in (0, 1)]


def in_utc(written: datetime, zone: tzinfo | None, modified_s: float) -> datetime:
    """Of the two readings, the one that is nearer to the file's date."""
    return min(readings(written, zone), key=lambda reading: abs(reading.timestamp() - modified_s))


def time_in_text(text: str) -> datetime | None:
    """The first valid date with a time of day. It has a time zone only if the text gives one."""
    for start in range(len(text)):
        if found := DATE_AND_TIME.match(text, start):
            with suppress(ValueError):
                return _parsed(found)
    return None


def _parsed(found: re.Match[str]) -> datetime:
    hour = int(found["hour"])
    if found["am_pm"]:
        hour = hour % 12 + (12 if found["am_pm"].lower() == "pm" else 0)
    fraction = (found["fraction"] or "0").lstrip(".,-")
    offset = found["offset"] or ""
    if offset.endswith("UTC"):
        offset = "Z"
    elif offset.startswith("-") and found["between"] != "T":
        offset = ""  # in `20261226_143000-0100`, it is more likely a counter
    date = f"{found['year']}-{found['month']}-{found['day']}"
    return datetime.fromisoformat(f"{date}T{hour:02}:{found['minute']}:{found['second'] or '00'}.{fraction}{offset}")


def _unix_time(text: str) -> datetime | None:
    for seconds, milliseconds, fraction in UNIX_TIME.findall(text):
        time = datetime.fromtimestamp(float(f"{seconds}.{milliseconds or fraction or 0}"), UTC)
        if time.year >= EARLIEST_UNIX_YEAR and time < datetime.now(UTC) + timedelta(days=1):
            return time
    return None


def _time_in_exif(path: Path) -> datetime | None:
    try:
        with Image.open(path) as picture:
            exif = picture.getexif()
            tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None  # the fault is reported when its pixels are read
    for group in EXIF_TIMES:
        clock, fraction, offset = (str(tags.get(tag, "")).strip("\0 ") for tag in group)
        if time := time_in_text(f"{clock.replace(' ', 'T')}.{fraction[:6] or 0}{offset}"):
            return time
    return None
