"""Stores each track's time in a berth. The stays are derived from these visits: see `store/stay_rules.py`."""

from dataclasses import dataclass

import numpy as np

from edge.core.boxes import FRAME_MARGIN, rounded, sizes
from edge.core.settings import StaySettings
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.area_events import passage_period
from edge.register.watching import WatchedTimes
from edge.store.gallery import Gallery
from edge.track.position import Position
from edge.track.zones import ZoneVisit

CHECK_EVERY_S = 5
MOVED_SHARE = 0.25  # of the vessel's own size
UNDER_WAY_S = 10  # a vessel that has moved within this time is under way


@dataclass(eq=False)
class _TrackInBerth:
    passage: Passage
    visit: ZoneVisit
    last_moved: Position
    rested: Position | None = None  # the latest `last_moved` after which it has lain still
    number: int | None = None  # of its stored visit
    has_stay: bool = False
    next_check_s: float = 0

    def note_movement(self) -> None:
        now = self.visit.last_inside
        if np.abs(now.point - self.last_moved.point).max() > MOVED_SHARE * sizes(now.box).max():
            self.last_moved = now

    @property
    def lies_still(self) -> bool:
        return self.passage.last_s - self.last_moved.time_s >= UNDER_WAY_S

    @property
    def is_sailing_out_of_view(self) -> bool:
        box = self.visit.end.box
        is_cut_off = (box[:2] < FRAME_MARGIN).any() or (box[2:] > 1 - FRAME_MARGIN).any()
        return bool(is_cut_off and self.last_moved is not self.visit.entered and not self.lies_still)


class BerthVisits(PassageListener):
    def __init__(self, gallery: Gallery, watched: WatchedTimes, settings: StaySettings) -> None:
        self._gallery = gallery
        self._watched = watched
        self._settings = settings
        self._tracks: dict[ZoneVisit, _TrackInBerth] = {}

    def on_seen(self, passage: Passage) -> None:
        for visit in passage.route.just_left:
            if track := self._tracks.pop(visit, None):
                self._end(track, exit_seen=bool(visit.exited))
        for visit in passage.route.visits.values():
            if visit.is_berth and not (passage.snapshot and visit.dwell_s < self._settings.arrival_s):
                self._follow(self._tracks.setdefault(visit, _TrackInBerth(passage, visit, visit.entered)))

    def on_end(self, passage: Passage) -> None:
        for visit in passage.route.visits.values():
            if visit.is_berth:
                track = self._tracks.pop(visit, None) or _TrackInBerth(passage, visit, visit.entered)
                # A vessel that bobs on the berth's edge may be just outside it when its track ends.
                self._end(track, exit_seen=bool(visit.exited and not track.lies_still) or track.is_sailing_out_of_view)

    def _follow(self, track: _TrackInBerth) -> None:
        track.note_movement()
        if not track.has_stay and self._is_due(track):
            track.next_check_s = track.visit.dwell_s + CHECK_EVERY_S
            with self._gallery.transaction():
                self._store(track)
                self._count_if_staying(track)
        if track.number and track.lies_still and track.rested is not track.last_moved:
            track.rested = track.last_moved
            with self._gallery.transaction():
                self._gallery.visits.set_resting_box(track.number, rounded(track.visit.last_inside.box))

    def _is_due(self, track: _TrackInBerth) -> bool:
        """One that was found in the berth may continue a stay, and so is stored before that ends for its absence."""
        passage = track.passage
        visit = track.visit
        arrival_s = self._settings.arrival_s
        if visit.dwell_s < track.next_check_s or passage.is_scenery:
            return False
        if visit.entry_seen or track.number:
            return visit.dwell_s >= arrival_s
        if passage.vessel_id or visit.dwell_s >= self._settings.absent_s / 2:
            return True
        if visit.dwell_s < arrival_s:
            return False
        # Its id would say which stay it continues.
        is_pending = passage.no_id_reason == "pending"
        return not (is_pending and self._gallery.stays.any_lately(passage.camera, visit.zone, passage.seen_at))

    def _store(self, track: _TrackInBerth) -> None:
        passage = track.passage
        visit = track.visit
        entered = passage.data_at(visit.entered)
        self._gallery.passages.note_seen(passage.data(), passage.last_s)
        if track.number:  # it has been there for longer now
            self._gallery.stays.mark_stale(passage.camera, visit.zone, str(entered.seen_at))
        elif not self._watched.was_watched(passage, passage_period(passage, visit.entered.time_s)):
            resting_box = rounded(visit.last_inside.box)
            track.number = self._gallery.visits.begin(entered, visit.zone, visit.entry_seen, resting_box)

    def _count_if_staying(self, track: _TrackInBerth) -> None:
        self._gallery.derive_stays()
        if track.number and self._gallery.visits.has_stay(track.number):
            track.has_stay = True
            self._gallery.passages.count(track.passage.data(), track.passage.last_s)

    def _end(self, track: _TrackInBerth, exit_seen: bool) -> None:
        passage = track.passage
        visit = track.visit
        has_sailed_through = (visit.entry_seen or passage.snapshot) and visit.dwell_s < self._settings.arrival_s
        with self._gallery.transaction():
            if not (track.number or passage.is_scenery or has_sailed_through):
                self._store(track)
            if track.number:
                self._gallery.visits.end(track.number, passage.data_at(visit.end), exit_seen)
                if passage.is_scenery:
                    self._gallery.visits.withdraw_from_berth(track.number)
                self._count_if_staying(track)
