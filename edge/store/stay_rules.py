"""Derives the stays at one berth from its visits, their vessels, and the times at which the camera was watched.

It is plain code, so the same facts give the same stays, in whatever order they were stored.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.boxes import overlap
from edge.core.events import seconds_between, shifted
from edge.core.local_time import END_OF_TIME, Period
from edge.core.settings import StaySettings
from edge.store.watched import joined, missing_from, seconds_in

SAME_PLACE = 0.5  # the least intersection over union of two boxes
# How long the camera may not have been watched, for a vessel that is found again to have stayed.
LONGEST_OUTAGE_S = 7 * 86_400
LONGEST_OUTAGE_BY_PLACE_S = 900  # if it has no id on one side

Box = Sequence[float]


class Visit(NamedTuple):
    number: int
    track_id: str
    vessel_id: str | None
    is_sure: bool  # of its vessel
    entered_at: str
    last_at: str
    is_open: bool
    entry_seen: bool
    exit_seen: bool
    first_box: Box
    resting_box: Box
    stay_id: str | None  # as it was derived last


class Coverage(NamedTuple):
    """When one camera was watched. Each list is joined and in order."""

    facing: list[Period]  # it showed the berth, if only in darkness
    clear: list[Period]  # a vessel there would have been seen
    clear_or_unrecorded: list[Period]
    goes_on: bool  # false if the camera has been removed, or sends only snapshots


class Stay(NamedTuple):
    """From `vessel_id` on, the fields are columns of the `stays` table."""

    visits: list[Visit]
    vessel_id: str | None
    is_sure: bool
    arrived_at: str
    arrival_seen: bool
    left_at: str | None
    departure_seen: bool
    earliest_at: str
    latest_at: str
    unwatched: list[Period]


@dataclass
class _Group:
    visits: list[Visit]
    last: Visit  # the one that was seen last
    vessel_id: str | None

    @property
    def first(self) -> Visit:
        return self.visits[0]

    def add(self, visit: Visit) -> None:
        self.visits.append(visit)
        self.last = max(visit, self.last, key=lambda one: one.last_at)
        self.vessel_id = self.vessel_id or visit.vessel_id

    def is_vessel(self, vessel_id: str | None) -> bool:
        return bool(vessel_id) and vessel_id == self.vessel_id

    def lies_at(self, box: Box) -> bool:
        return bool(overlap(np.array([self.last.resting_box]), np.array([box]))[0, 0] >= SAME_PLACE)

    def is_replaced_by(self, later: "_Group") -> bool:
        """Its vessel must have left: it has arrived again, or another lies in its place."""
        is_later = later is not self and later.first.entered_at >= self.last.last_at
        return is_later and (self.is_vessel(later.vessel_id) or self.lies_at(later.first.resting_box))


@dataclass(frozen=True)
class StayRules:
    settings: StaySettings
    coverage: Coverage
    crossings: Callable[[str, Period], list[str]]  # when a vessel has crossed a line of any camera

    @staticmethod
    def reach_s(settings: StaySettings) -> float:
        """No stay is continued after a longer time."""
        return LONGEST_OUTAGE_S + settings.absent_s + settings.resume_s

    def stays(self, visits: Sequence[Visit]) -> list[Stay]:
        """The visits are in the order of their entries."""
        groups: list[_Group] = []
        recent: list[_Group] = []
        for visit in visits:
            cutoff = shifted(visit.entered_at, -self.reach_s(self.settings))
            recent = [one for one in recent if one.last.last_at >= cutoff]
            if fitting := [one for one in recent if self._continues(visit, one, recent)]:
                max(fitting, key=lambda one: (one.is_vessel(visit.vessel_id), one.last.last_at)).add(visit)
            else:
                groups.append(_Group([visit], visit, visit.vessel_id))
                recent.append(groups[-1])
        groups = list(filter(self._is_stay, groups))
        return [self._stay(one, groups) for one in groups]

    def _is_stay(self, group: _Group) -> bool:
        dwell_s = seconds_between(group.first.entered_at, group.last.last_at)
        return dwell_s >= self.settings.arrival_s or any(one.stay_id for one in group.visits)

    def _continues(self, visit: Visit, group: _Group, others: Sequence[_Group]) -> bool:
        """Whether the group's vessel may have been there all along, and this is it."""
        last = group.last
        is_same = group.is_vessel(visit.vessel_id)
        if not is_same and group.vessel_id and visit.vessel_id:
            return False
        if visit.entered_at < last.last_at:  # two tracks on one hull, or a recording of what was also seen live
            return is_same or group.lies_at(visit.resting_box)
        gap = Period(last.last_at, visit.entered_at)
        gap_s = seconds_between(gap.since, gap.until)
        if visit.entry_seen or (last.exit_seen and gap_s > self.settings.absent_s):
            return False
        if not (is_same or group.lies_at(visit.first_box)):
            return False
        outage_s = gap_s - seconds_in(self.coverage.facing, gap)
        # Beside a vessel with an id, the place alone is enough only across a short break.
        may_resume = is_same or not (group.vessel_id or visit.vessel_id)
        return (
            outage_s <= (LONGEST_OUTAGE_S if is_same else LONGEST_OUTAGE_BY_PLACE_S)
            and seconds_in(self.coverage.clear, gap) <= self.settings.absent_s + may_resume * self.settings.resume_s
            and not self._crossings(group.vessel_id or visit.vessel_id, gap)
            and not any(group.is_replaced_by(one) and self._is_stay(one) for one in others)
        )

    def _stay(self, group: _Group, all_groups: Sequence[_Group]) -> Stay:
        first, last = group.first, group.last
        is_tracked = any(one.is_open for one in group.visits)
        departure_seen = last.exit_seen and not is_tracked
        latest_at = END_OF_TIME if is_tracked else last.last_at if departure_seen else self._latest(group, all_groups)
        has_ended = latest_at != END_OF_TIME or not (self.coverage.goes_on or is_tracked)
        whole = Period(first.entered_at, last.last_at)
        tracked = joined(Period(one.entered_at, one.last_at) for one in group.visits)
        return Stay(
            group.visits,
            group.vessel_id,
            any(one.is_sure for one in group.visits),
            first.entered_at,
            first.entry_seen,
            last.last_at if has_ended else None,
            departure_seen,
            first.entered_at if first.entry_seen else self._earliest(group, all_groups),
            last.last_at if has_ended and latest_at == END_OF_TIME else latest_at,
            [part for gap in missing_from(tracked, whole) for part in missing_from(self.coverage.facing, gap)],
        )

    def _latest(self, group: _Group, all_groups: Sequence[_Group]) -> str:
        """When a vessel that was not seen to leave had surely gone. `END_OF_TIME` if it may still be there."""
        seen_at = group.last.last_at
        clear = self.coverage.clear_or_unrecorded
        latest_at = END_OF_TIME
        left_s = self.settings.absent_s
        for one in clear[bisect_right(clear, seen_at, key=lambda one: one.until) :]:
            since = max(one.since, seen_at)
            if (left_s := left_s - seconds_between(since, one.until)) <= 0:
                latest_at = shifted(one.until, left_s)
                break
        later = (one for one in all_groups if one.first.entered_at < latest_at and group.is_replaced_by(one))
        latest_at = next((one.first.entered_at for one in later), latest_at)
        return min(self._crossings(group.vessel_id, Period(seen_at, latest_at)), default=latest_at)

    def _earliest(self, group: _Group, all_groups: Sequence[_Group]) -> str:
        """When a vessel that was not seen to arrive had surely not come yet, or else when watching began."""
        seen_at = group.first.entered_at
        clear = self.coverage.clear_or_unrecorded
        earliest_at = seen_at
        left_s = self.settings.absent_s
        for one in reversed(clear[: bisect_right(clear, seen_at, key=lambda one: one.since)]):
            left_s -= seconds_between(one.since, min(one.until, seen_at))
            earliest_at = shifted(one.since, max(-left_s, 0))
            if left_s <= 0:
                break
        earlier = (one for one in all_groups if one.last.last_at > earliest_at and one.is_replaced_by(group))
        earliest_at = max((one.last.last_at for one in earlier), default=earliest_at)
        return max(self._crossings(group.vessel_id, Period(earliest_at, seen_at)), default=earliest_at)

    def _crossings(self, vessel_id: str | None, period: Period) -> list[str]:
        return self.crossings(vessel_id, period) if vessel_id else []
