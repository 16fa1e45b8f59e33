"""The site's local time: reading the times that users type, and cutting a period into hours or days.

A time zone of None is the machine's.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from edge.core.errors import HullprintError
from edge.core.events import timestamp

Step = Literal["hour", "day"]

END_OF_TIME = "~"  # sorts after every timestamp
MOST_STEPS = 10_000
# Outside this range, some systems cannot convert a local time.
EARLIEST = datetime(1970, 1, 3)
LATEST = datetime(3000, 1, 1)


@dataclass(frozen=True)
class Period:
    """Two UTC timestamps. `since` is part of it, and `until` is not."""

    since: str = ""
    until: str = END_OF_TIME


def read_period(since: str | None, until: str | None, zone: ZoneInfo | None, month: str | None = None) -> Period:
    """A date stands for that whole day, so the same date as `since` and `until` gives one day."""
    if month:
        if since or until:
            raise HullprintError("A `month` cannot have `since` or `until`", "Give the one or the others.")
        since, until = _days_of(month, zone)
    period = Period(
        _read_time("since", since, zone, days_later=0) if since else "",
        _read_time("until", until, zone, days_later=1) if until else END_OF_TIME,
    )
    if period.until < period.since:
        raise HullprintError(f"`until` ({until}) is before `since` ({since})", "Swap them.")
    return period


def today(zone: ZoneInfo | None) -> date:
    return datetime.now(zone).date()


def local(at: str, zone: ZoneInfo | None) -> datetime:
    return datetime.fromisoformat(at).astimezone(zone)


def local_text(at: str | None, zone: ZoneInfo | None) -> str | None:
    """In the form that spreadsheets read as a date and a time."""
    return local(at, zone).strftime("%Y-%m-%d %H:%M:%S") if at else None


def steps(period: Period, step: Step, zone: ZoneInfo | None) -> list[tuple[datetime, Period]]:
    """Each local hour or day that the period touches: when it starts, and its part of the period.

    A day on which the clocks change has 23 or 25 hours.
    """
    first = local(period.since, zone)
    start = midnight(first.date(), zone) if step == "day" else first.replace(minute=0, second=0, microsecond=0)
    parts: list[tuple[datetime, Period]] = []
    while timestamp(start) < period.until:
        if len(parts) == MOST_STEPS:
            raise HullprintError(
                f"That period has over {MOST_STEPS:,} {step}s", "Give a later `since` or an earlier `until`."
            )
        if step == "day":
            end = midnight(start.date() + timedelta(days=1), zone)
        else:
            end = (start.astimezone(UTC) + timedelta(hours=1)).astimezone(zone)
        parts.append((start, Period(max(timestamp(start), period.since), min(timestamp(end), period.until))))
        start = end
    return parts


def midnight(day: date, zone: ZoneInfo | None) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC).astimezone(zone)


def _days_of(month: str, zone: ZoneInfo | None) -> tuple[str, str]:
    """Its first and its last."""
    if month.strip().lower() == "last":
        month = f"{today(zone).replace(day=1) - timedelta(days=1):%Y-%m}"
    try:
        first = datetime.strptime(month.strip(), "%Y-%m").date()
    except ValueError:
        raise HullprintError(f"`month` is not a month: {month[:40]!r}", "Write it as 2026-06, or as last.") from None
    return str(first), str(first.replace(day=monthrange(first.year, first.month)[1]))


def _read_time(name: str, text: str, zone: ZoneInfo | None, days_later: int) -> str:
    text = text.strip()
    if text.lower() in ("today", "yesterday"):
        text = str(today(zone) - timedelta(days=text.lower() == "yesterday"))
    # The + of an offset arrives as a space if a URL does not escape it.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)
    try:
        moment = _parse(text)
    except ValueError:
        remedy = "Write a day as 2026-06-30, today or yesterday, and a time as 2026-06-30T14:00, with Z if it is UTC."
        raise HullprintError(f"`{name}` is not a date or a time: {text[:40]!r}", remedy) from None
    clock = min(max(moment.replace(tzinfo=None), EARLIEST), LATEST)
    if re.fullmatch(r"\d{4}-\d\d?-\d\d?|\d{8}", text):
        clock += timedelta(days=days_later)
    return timestamp(clock.replace(tzinfo=moment.tzinfo or zone))


def _parse(text: str) -> datetime:
    """ISO 8601, in which a single digit may stand for a month, a day or an hour."""
    if "W" in text:  # a week would be read as its Monday
        raise ValueError
    return datetime.fromisoformat(re.sub(r"(?<=[-T ])(\d)(?=[-:T ]|$)", r"0\1", text))
