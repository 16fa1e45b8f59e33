"""Stores crossings and visits to zones as they happen, each in one transaction with its event."""

from typing import Any
from weakref import WeakSet

from edge.core.events import LineData, TrackData, ZoneData, seconds_between
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.store.gallery import Gallery
from edge.track.areas import LineCrossing
from edge.track.zones import ZoneVisit


class AreaEvents(PassageListener):
    """Berths are left to `BerthStays`."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._counted: WeakSet[Passage] = WeakSet()

    def on_seen(self, passage: Passage) -> None:
        route = passage.route
        left = [visit for visit in route.just_left if not visit.is_berth]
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
            if not visit.is_berth:
                self._leave(passage, visit)

    def _store_snapshot(self, passage: Passage) -> None:
        """One picture shows no entering or leaving, so its zones are stored without events."""
        self._gallery.passages.count(passage.data(), passage.last_s)
        for visit in passage.route.visits.values():
            at = passage.time_at(visit.entered)
            self._gallery.visits.begin(passage.track_id, passage.camera, visit.zone, at)
            self._gallery.visits.end(passage.track_id, visit.zone, at)

    def _cross(self, passage: Passage, crossing: LineCrossing) -> None:
        data = LineData(
            **with_names(self._gallery, passage.data_at(crossing.position)),
            area=crossing.line,
            direction=crossing.direction,
            direction_name=crossing.direction_name,
        )
        self._gallery.crossings.add(data)
        self._gallery.outbox.add("line.crossed", data)

    def _enter(self, passage: Passage, visit: ZoneVisit) -> None:
        at = passage.time_at(visit.entered)
        self._gallery.visits.begin(passage.track_id, passage.camera, visit.zone, at)
        track = with_names(self._gallery, passage.data_at(visit.entered))
        data = ZoneData(**track, area=visit.zone, entered_at=at, observed=visit.entry_seen)
        self._gallery.outbox.add("zone.entered", data)

    def _leave(self, passage: Passage, visit: ZoneVisit) -> None:
        entered_at = self._gallery.visits.entered_at(passage.track_id, visit.zone) or passage.time_at(visit.entered)
        self._gallery.visits.end(passage.track_id, visit.zone, passage.time_at(visit.end))
        _announce_left(self._gallery, passage.data_at(visit.end), visit.zone, entered_at, bool(visit.exited))


def leave_abandoned_zones(gallery: Gallery) -> None:
    """End the visits that a killed daemon left open. It runs in the caller's transaction."""
    for visit in gallery.visits.end_abandoned():
        _announce_left(gallery, visit.track, visit.zone, visit.entered_at, observed=False)


def with_names(gallery: Gallery, track: TrackData) -> dict[str, Any]:
    """The fields of an event about this track, with its vessel's details."""
    vessel = gallery.vessel(track.vessel_id)
    return dict(track.with_vessel(vessel.id if vessel else None)) | (vessel.as_announced() if vessel else {})


def _announce_left(gallery: Gallery, track: TrackData, zone: str, entered_at: str, observed: bool) -> None:
    dwell_s = seconds_between(entered_at, track.seen_at or entered_at)
    data = ZoneData(**with_names(gallery, track), area=zone, entered_at=entered_at, dwell_s=dwell_s, observed=observed)
    gallery.outbox.add("zone.left", data)
