"""Stores crossings and visits to zones as they happen, each in one transaction with its event."""

from weakref import WeakKeyDictionary, WeakSet

from edge.core.events import LineData, TrackData, ZoneData, seconds_between, shifted
from edge.core.local_time import Period
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.watching import WatchedTimes
from edge.store.gallery import Gallery
from edge.track.areas import LineCrossing
from edge.track.zones import ZoneVisit


class AreaEvents(PassageListener):
    """Berths are left to `BerthVisits`."""

    def __init__(self, gallery: Gallery, watched: WatchedTimes, arrival_s: float) -> None:
        self._arrival_s = arrival_s
        self._gallery = gallery
        self._watched = watched
        self._counted: WeakSet[Passage] = WeakSet()
        self._has_new_crossing: WeakKeyDictionary[Passage, bool] = WeakKeyDictionary()  # those with any crossing
        self._visits: WeakKeyDictionary[ZoneVisit, int] = WeakKeyDictionary()  # the numbers of those that are stored

    def on_seen(self, passage: Passage) -> None:
        if passage.snapshot:
            return
        route = passage.route
        left = [visit for visit in route.just_left if visit in self._visits]
        entered = [visit for visit in route.just_entered if not visit.is_berth]
        # What has moved is a passage even without a verdict, such as a boat that is too small to identify.
        if not (route.just_crossed or left or entered or (passage.track.has_moved and passage not in self._counted)):
            return
        with self._gallery.transaction():
            self._counted.add(passage)
            self._gallery.passages.count(passage.data(), passage.last_s)
            for visit in left:
                self._leave(passage, visit)
            for crossing in route.just_crossed:
                self._cross(passage, crossing)
            for visit in entered:
                self._enter(passage, visit)

    def on_end(self, passage: Passage) -> None:
        if passage.snapshot:
            if not passage.is_scenery:
                self._store_snapshot(passage)
            return
        if passage.is_scenery and not (passage.route.crossings or passage.route.entered):  # nothing was announced
            self._gallery.passages.uncount(passage.track_id)
        for visit in passage.route.visits.values():
            if visit in self._visits:
                self._leave(passage, visit)
        if self._is_repeat(passage):
            self._gallery.passages.set_repeats(passage.track_id, passage.track_id)

    def _is_repeat(self, passage: Passage) -> bool:
        """A recording shows a passage that the register has already."""
        if passage in self._has_new_crossing:
            return not self._has_new_crossing[passage]
        return self._watched.was_watched(passage, passage_period(passage, passage.first_s))

    def _store_snapshot(self, passage: Passage) -> None:
        """Single pictures show no entering or leaving, so their zones are stored without events."""
        self._gallery.passages.count(passage.data(), passage.last_s)
        for visit in passage.route.visits.values():
            # A passage that has ended while its camera was idle may go on, and end again.
            if visit not in self._visits and not (visit.is_berth and visit.dwell_s >= self._arrival_s):
                self._visits[visit] = self._begin(passage, visit)
                self._gallery.visits.end(self._visits[visit], passage.data_at(visit.end), exit_seen=False)

    def _cross(self, passage: Passage, crossing: LineCrossing) -> None:
        data = LineData(
            **self._gallery.vessels.with_names(passage.data_at(crossing.position)),
            area=crossing.line,
            direction=crossing.direction,
            direction_name=crossing.direction_name,
        )
        if is_new := self._watched.add_crossing(passage, data):
            self._gallery.outbox.add("line.crossed", data)
        self._has_new_crossing[passage] = is_new or self._has_new_crossing.get(passage, False)

    def _begin(self, passage: Passage, visit: ZoneVisit) -> int:
        return self._gallery.visits.begin(passage.data_at(visit.entered), visit.zone, visit.entry_seen)

    def _enter(self, passage: Passage, visit: ZoneVisit) -> None:
        if self._watched.was_watched(passage, passage_period(passage, visit.entered.time_s)):
            return
        self._visits[visit] = self._begin(passage, visit)
        track = self._gallery.vessels.with_names(passage.data_at(visit.entered))
        data = ZoneData(**track, area=visit.zone, entered_at=track["seen_at"], observed=visit.entry_seen)
        self._gallery.outbox.add("zone.entered", data)

    def _leave(self, passage: Passage, visit: ZoneVisit) -> None:
        track = passage.data_at(visit.end)
        if entered_at := self._gallery.visits.end(self._visits.pop(visit), track, bool(visit.exited)):
            _announce_left(self._gallery, track, visit.zone, entered_at, bool(visit.exited))


def passage_period(passage: Passage, since_s: float) -> Period:
    """From this time on the cameras' clock until it was last seen."""
    return Period(shifted(passage.seen_at, since_s - passage.last_s), passage.seen_at)


def leave_abandoned_zones(gallery: Gallery) -> None:
    """End the visits that a killed daemon left open. It runs in the caller's transaction."""
    for visit in gallery.visits.end_abandoned():
        _announce_left(gallery, visit.track, visit.zone, visit.entered_at, observed=False)


def _announce_left(gallery: Gallery, track: TrackData, zone: str, entered_at: str, observed: bool) -> None:
    dwell_s = seconds_between(entered_at, track.seen_at or entered_at)
    named = gallery.vessels.with_names(track)
    gallery.outbox.add(
        "zone.left", ZoneData(**named, area=zone, entered_at=entered_at, dwell_s=dwell_s, observed=observed)
    )
