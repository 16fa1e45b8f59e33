"""When a snapshot was taken: from its name, else from its EXIF data, else from the file's date."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from PIL import ExifTags, Image

# Only year-first dates are read, because 01-02-2026 may be in January or in February.
DATE_AND_TIME = re.compile(
    r"""(?<!\d)(?P<year>(?:19|20)\d\d) [-_.:]? (?P<month>\d\d) [-_.:]? (?P<day>\d\d)
        (?P<between>[-_.\sT]{0,3}|\sat\s)
        (?P<hour>\d\d|\d(?=[.:])) [-_.:h]? (?P<minute>\d\d) [-_.:m]? (?P<second>\d\d)
        (?P<fraction>[.,]\d{1,6}|\d{3})? (?!\d)
        (?:[\s_]?(?P<am_pm>[AaPp][Mm])(?![A-Za-z]))?
        (?P<offset>(?:Z|[\s_]?UTC)(?![A-Za-z+])|[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d))?""",
    re.VERBOSE,
)
EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.SubsecTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.SubsecTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
    (ExifTags.Base.DateTime, ExifTags.Base.SubsecTime, ExifTags.Base.OffsetTime),
)


def capture_time(path: Path, modified_s: float, zone: tzinfo | None) -> datetime:
    """In UTC. A time without an offset is in `zone`, or in this machine's zone if that is None."""
    written = time_in_text(path.stem) or _time_in_exif(path)
    if written is None:
        return datetime.fromtimestamp(modified_s, UTC)
    return in_utc(written, zone, modified_s)


def in_utc(written: datetime, zone: tzinfo | None, modified_s: float) -> datetime:
    """One hour occurs twice when summer time ends. The file's date tells which is meant."""
    readings = [written.replace(tzinfo=written.tzinfo or zone, fold=fold).astimezone(UTC) for fold in (0, 1)]
    return min(readings, key=lambda reading: abs(reading.timestamp() - modified_s))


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
    fraction = (found["fraction"] or "0").lstrip(".,")
    offset = found["offset"] or ""
    if offset.endswith("UTC"):
        offset = "Z"
    elif offset.startswith("-") and found["between"] != "T":
        offset = ""  # in `20261226_143000-0100`, it is more likely a counter
    date = f"{found['year']}-{found['month']}-{found['day']}"
    return datetime.fromisoformat(f"{date}T{hour:02}:{found['minute']}:{found['second']}.{fraction}{offset}")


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
