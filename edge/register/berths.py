"""Keeps one stay for each vessel at a berth, however many tracks the vessel has in that time.

A stay ends when its vessel is seen to leave. If the track only ends, as at a restart or in the dark, the stay remains
open for a while, and the next track of the same vessel continues it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.core.boxes import FRAME_MARGIN, sizes
from edge.core.events import TrackData, ZoneData, seconds_between, shifted
from edge.core.frame import Frame
from edge.core.settings import StaySettings
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.area_events import with_names
from edge.register.stay_matching import (
    SAME_PLACE,
    UnassignedTrack,
    could_be_continued,
    place_overlap,
    same_place,
    same_vessel,
)
from edge.store.gallery import Gallery
from edge.store.stays import Stay
from edge.track.position import Position
from edge.track.zones import ZoneVisit

IDENTITY_WAIT_S = 300  # how long a track waits for an id, if that would let it continue a stay that has ended
CHECK_EVERY_S = 5
LONGEST_FRAME_GAP_S = 10  # in a longer gap, the camera was not watching
MOVED_SHARE = 0.25  # of the vessel's own size
UNDER_WAY_S = 10  # a vessel that has moved within this time is under way


@dataclass(eq=False)
class _TrackInBerth:
    passage: Passage
    visit: ZoneVisit
    last_moved: Position
    stay_id: str | None = None
    checked_vessel: str | None = None
    next_check_s: float = 0
    was_cut_short: bool = False  # another track has ended its stay

    def note_movement(self) -> None:
        now = self.visit.last_inside
        if np.abs(now.point - self.last_moved.point).max() > MOVED_SHARE * sizes(now.box).max():
            self.last_moved = now

    @property
    def is_sailing_out_of_view(self) -> bool:
        box = self.visit.end.box
        is_cut_off = (box[:2] < FRAME_MARGIN).any() or (box[2:] > 1 - FRAME_MARGIN).any()
        has_moved = self.last_moved is not self.visit.entered
        return bool(is_cut_off and has_moved and self.visit.end.time_s - self.last_moved.time_s < UNDER_WAY_S)


@dataclass
class _CameraClock:
    """Counts only the time in which a camera delivered frames."""

    last_frame_s: float | None = None
    watched_s: float = 0
    next_check_s: float = 0
    untracked_since_s: dict[str, float] = field(default_factory=dict)  # by stay id


class BerthStays(PassageListener):
    def __init__(self, gallery: Gallery, settings: StaySettings) -> None:
        self._gallery = gallery
        self._settings = settings
        self._tracks: dict[ZoneVisit, _TrackInBerth] = {}
        self._cameras: set[str] | None = None  # None if any camera may be watched in another run
        self._clocks: defaultdict[str, _CameraClock] = defaultdict(_CameraClock)

    def on_seen(self, passage: Passage) -> None:
        for visit in passage.route.just_left:
            self._end_visit(visit)
        for visit in passage.route.visits.values():
            if visit.is_berth:
                self._follow(self._tracks.setdefault(visit, _TrackInBerth(passage, visit, visit.entered)))

    def on_end(self, passage: Passage) -> None:
        for visit in passage.route.visits.values():
            self._end_visit(visit)
        if self._cameras is not None and passage.camera not in self._cameras:  # its last match outlasted its camera
            self.end_unwatched(self._cameras)

    def on_frame(self, frame: Frame, passages: Sequence[Passage]) -> None:
        clock = self._clocks[frame.camera]
        if clock.last_frame_s is not None and 0 < frame.clock_s - clock.last_frame_s <= LONGEST_FRAME_GAP_S:
            clock.watched_s += frame.clock_s - clock.last_frame_s
        clock.last_frame_s = frame.clock_s
        if clock.watched_s >= clock.next_check_s:
            clock.next_check_s = clock.watched_s + CHECK_EVERY_S
            self._end_absent(frame.camera, clock)

    def end_unwatched(self, cameras: Collection[str]) -> None:
        """End the stays on all other cameras, which have been removed or renamed."""
        self._cameras = set(cameras)
        with self._gallery.transaction():
            for camera in self._gallery.stays.cameras_with_open_stays() - self._cameras:
                for stay in self._gallery.stays.untracked(camera):
                    self._end_unseen(stay)

    def _follow(self, track: _TrackInBerth) -> None:
        track.note_movement()
        passage = track.passage
        is_due = not track.stay_id and track.visit.dwell_s >= max(self._settings.arrival_s, track.next_check_s)
        is_back = track.was_cut_short and not track.visit.exited
        if is_due or is_back or passage.vessel_id != track.checked_vessel:
            with self._gallery.transaction():
                self._check_vessel(track)
                if is_back and track.stay_id and (stay := self._gallery.stays.get(track.stay_id)):
                    self._reopen(stay, track)
                if not track.stay_id:
                    self._find_stay(track, is_ending=False)

    def _check_vessel(self, track: _TrackInBerth) -> None:
        """A track that has continued a stay by its place alone may turn out to be another vessel."""
        passage = track.passage
        track.checked_vessel = passage.vessel_id
        vessel = self._gallery.vessel(passage.vessel_id)
        earlier = track.stay_id and self._gallery.stays.earlier_vessel(track.stay_id, passage.track_id)
        if vessel and earlier and earlier != vessel.id:
            self._gallery.visits.withdraw(passage.track_id, track.visit.zone)
            track.stay_id = None
            track.was_cut_short = False

    def _find_stay(self, track: _TrackInBerth, is_ending: bool) -> None:
        """Continue a stay, begin one, or wait."""
        passage = track.passage
        visit = track.visit
        track.next_check_s = visit.dwell_s + CHECK_EVERY_S if visit.dwell_s >= self._settings.arrival_s else 0
        vessel = self._gallery.vessel(passage.vessel_id)
        newcomer = UnassignedTrack(vessel.id if vessel else None, visit.entered.box, passage.time_at(visit.entered))
        left_since = shifted(newcomer.entered_at, -self._settings.resume_s)
        stays = self._gallery.stays.at_berth(passage.camera, visit.zone, left_since)
        candidates = (
            [] if visit.entry_seen else [one for one in stays if self._is_candidate(one, stays, newcomer, track)]
        )
        if stay := same_vessel(candidates, newcomer):
            return self._continue(stay, track, newcomer)
        has_arrived = visit.dwell_s >= self._settings.arrival_s
        if (has_arrived or is_ending) and (stay := same_place(candidates, newcomer)):
            # The place alone is enough across a short break, or if neither vessel can be identified.
            has_waited = is_ending or visit.dwell_s >= IDENTITY_WAIT_S
            if not stay.left_at or (has_arrived and has_waited and not (stay.vessel_id or vessel)):
                return self._continue(stay, track, newcomer)
            if not (vessel or has_waited):
                return None
        if has_arrived and not passage.is_scenery:
            self._end_replaced(stays, newcomer, track)
            self._begin(track, newcomer)

    def _is_candidate(self, stay: Stay, stays: list[Stay], newcomer: UnassignedTrack, track: _TrackInBerth) -> bool:
        if not could_be_continued(stay, stays, newcomer, self._settings.absent_s):
            return False
        if any(one.stay_id == stay.id and one.passage.last_s >= track.passage.last_s for one in self._tracks.values()):
            return False  # its vessel is in view beside this one
        crossings = self._gallery.crossings
        return not (stay.vessel_id and crossings.any_between(stay.vessel_id, stay.last_seen_at, newcomer.entered_at))

    def _end_replaced(self, stays: list[Stay], newcomer: UnassignedTrack, track: _TrackInBerth) -> None:
        """End the stays whose vessel must have left unseen: it has arrived again, or another has taken its place."""
        for stay in stays:
            is_replaced = same_vessel([stay], newcomer) or place_overlap(stay, track.visit.end.box) >= SAME_PLACE
            if is_replaced and not (stay.left_at or stay.is_tracked) and stay.last_seen_at <= newcomer.entered_at:
                self._end_unseen(stay)

    def _begin(self, track: _TrackInBerth, newcomer: UnassignedTrack) -> None:
        passage = track.passage
        visit = track.visit
        stay_id = self._gallery.stays.begin(passage.camera, visit.zone, newcomer.entered_at, visit.entry_seen)
        self._add_visit(stay_id, track, newcomer)
        self._announce("zone.entered", stay_id, passage.data_at(visit.entered))

    def _continue(self, stay: Stay, track: _TrackInBerth, newcomer: UnassignedTrack) -> None:
        self._add_visit(stay.id, track, newcomer)
        self._reopen(stay, track)

    def _add_visit(self, stay_id: str, track: _TrackInBerth, newcomer: UnassignedTrack) -> None:
        passage = track.passage
        track.stay_id = stay_id
        self._gallery.passages.count(passage.data(), passage.last_s)
        self._gallery.visits.begin(passage.track_id, passage.camera, track.visit.zone, newcomer.entered_at, stay_id)

    def _reopen(self, stay: Stay, track: _TrackInBerth) -> None:
        track.was_cut_short = False
        if stay.left_at:
            self._gallery.stays.reopen(stay.id)
            self._announce("zone.entered", stay.id, track.passage.data(), resumed=True)

    def _end_visit(self, visit: ZoneVisit) -> None:
        if not (track := self._tracks.pop(visit, None)):
            return
        passage = track.passage
        with self._gallery.transaction():
            self._check_vessel(track)
            if not track.stay_id:
                self._find_stay(track, is_ending=True)
            if not track.stay_id:
                return
            at = passage.time_at(visit.end)
            self._gallery.visits.end(passage.track_id, visit.zone, at)
            has_left = visit.exited and (visit not in passage.route.visits.values() or not self._lies_still(track))
            if (has_left or track.is_sailing_out_of_view) and not track.was_cut_short:
                self._gallery.stays.end(track.stay_id, at, departure_seen=True)
                self._announce("zone.left", track.stay_id, passage.data_at(visit.end))
                for other in self._tracks.values():
                    other.was_cut_short |= other.stay_id == track.stay_id

    def _lies_still(self, track: _TrackInBerth) -> bool:
        """A vessel that bobs on the berth's edge may be just outside it when its track ends."""
        return track.passage.last_s - track.last_moved.time_s >= UNDER_WAY_S

    def _end_absent(self, camera: str, clock: _CameraClock) -> None:
        """End the stays whose vessel has not been found for `absent_s`."""
        stays = self._gallery.stays.untracked(camera)
        clock.untracked_since_s = {one.id: clock.untracked_since_s.get(one.id, clock.watched_s) for one in stays}
        undecided = {
            one.visit.zone
            for one in self._tracks.values()
            if one.passage.camera == camera and not (one.stay_id or one.passage.is_scenery)
        }
        for stay in stays:
            absent_s = clock.watched_s - clock.untracked_since_s[stay.id]
            if absent_s >= self._settings.absent_s and stay.berth not in undecided:
                with self._gallery.transaction():
                    self._end_unseen(stay)

    def _end_unseen(self, stay: Stay) -> None:
        self._gallery.stays.end(stay.id, stay.last_seen_at, departure_seen=False)
        self._announce("zone.left", stay.id, stay.track.model_copy(update={"seen_at": stay.last_seen_at}))

    def _announce(self, kind: str, stay_id: str, track: TrackData, resumed: bool = False) -> None:
        if not (stay := self._gallery.stays.get(stay_id)):  # its vessel has just been forgotten
            return
        data = ZoneData(
            **with_names(self._gallery, track.model_copy(update={"vessel_id": stay.vessel_id})),
            area=stay.berth,
            entered_at=stay.arrived_at,
            dwell_s=seconds_between(stay.arrived_at, stay.left_at) if stay.left_at else None,
            observed=stay.departure_seen if stay.left_at else stay.arrival_seen,
            stay_id=stay.id,
            resumed=resumed,
        )
        self._gallery.outbox.add(kind, data)
