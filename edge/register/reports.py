"""Whole answers from the register: every row of a period, and counts by hour or day."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from edge.core.errors import NotFoundError
from edge.core.events import shifted
from edge.core.local_time import END_OF_TIME, Period, Step, steps
from edge.store.gallery import Gallery
from edge.store.register import Record, Register
from edge.store.register_filter import Filter

PAGE_SIZE = 1000


class Reports:
    """Rows come the earliest first. They are read a page at a time, so that a slow reader holds no transaction open."""

    def __init__(self, gallery: Gallery, zone: ZoneInfo | None) -> None:
        self._register = Register(gallery, latest_first=False)
        self._zone = zone

    def passages(self, wanted: Filter) -> Iterator[Record]:
        return _every_row(partial(self._register.passages, wanted), "track_id")

    def crossings(self, wanted: Filter) -> Iterator[Record]:
        return _every_row(partial(self._register.crossings, wanted), "number")

    def stays(self, wanted: Filter, only_open: bool = False) -> Iterator[Record]:
        return _every_row(partial(self._register.stays, wanted, only_open=only_open), "stay_id")

    def counts(self, wanted: Filter, step: Step) -> list[Record]:
        """A row for each local hour or day, also for those without a passage."""
        period = self._closed(wanted.period)
        if not (period and (starts_and_parts := steps(period, step, self._zone))):
            return []
        starts, parts = zip(*starts_and_parts, strict=True)
        counts = zip(
            starts,
            self._register.count_passages(wanted, parts),
            self._register.count_crossings(wanted, parts),
            strict=True,
        )
        return [
            {"start": start.isoformat(), "passages": passages, "crossings": crossings}
            for start, passages, crossings in counts
        ]

    def _closed(self, period: Period) -> Period | None:
        """Replace each open end of the period with that of the register."""
        if period.since and period.until != END_OF_TIME:
            return period
        if not (span := self._register.span()):
            return None
        if period.until == END_OF_TIME:
            period = replace(period, until=shifted(span[1], 0.001))
        return replace(period, since=period.since or span[0])


def _every_row(read_page: Callable[[Any, int], list[Record]], key: str) -> Iterator[Record]:
    keys: list[Any] = [None]
    while page := _next_page(read_page, keys):
        yield from page
        keys = [one[key] for one in page]


def _next_page(read_page: Callable[[Any, int], list[Record]], keys: list[Any]) -> list[Record]:
    """The page after the last of these keys that still exists. Retention and `forget` delete rows meanwhile."""
    for after in reversed(keys):
        try:
            return read_page(after, PAGE_SIZE)
        except NotFoundError:
            continue
    raise NotFoundError("The rows that were being read have been deleted", "Try again.")
