"""Links detections into tracks. As in ByteTrack, high scores are assigned first, and low scores to the tracks left."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import Detections, inside, overlap, sizes, touching
from edge.core.pictures import Floats
from edge.core.settings import DetectorScores, TrackSettings
from edge.track.assignment import assign
from edge.track.confirmation import DUPLICATE_SHARE, Doubts, is_around, is_lower_part, is_on, weigh
from edge.track.mooring import MooringWatch
from edge.track.motion import BoxMotion
from edge.track.state import Track, TrackState, boxes_of, expected_boxes

LEAST_AFFINITY = 0.15
LEAST_LOW_SCORE_AFFINITY = 0.35
MOST_UNCONFIRMED_MISSES = 1
MOST_UNCONFIRMED_HITS = 10  # a track that is still in doubt after this waits for motion
LONGEST_UNDETECTED_S = 86_400  # the longest that a moored track is kept by its template, or while it is hidden
RECENTLY_DETECTED_S = 600  # after this, a moored track may be a false one, and no longer keeps others from starting
SAME_PLACE = 0.5  # intersection over union


class Tracker:
    """Follows the vessels of one camera."""

    def __init__(self, settings: TrackSettings, scores: DetectorScores | None = None) -> None:
        self.tracks: list[Track] = []
        self._settings = settings
        self._scores = scores or DetectorScores()
        self._numbers = count()
        self._time_s = 0.0

    @property
    def start_score(self) -> float:
        return self._settings.start_score

    def wanted_and_resting(self, time_s: float) -> tuple[Floats, Floats]:
        """Where the detector must run even if the picture has not changed, and where templates can stand in for it."""
        resting = boxes_of([track for track in self.tracks if track.is_in_place])
        return expected_boxes(filter(self._needs_detection, self.tracks), time_s), resting

    def pan(self, shift: Floats) -> None:
        """Move every track with the picture, after the camera has turned."""
        for track in self.tracks:
            track.motion.box = track.motion.box + np.tile(shift, 2)
            track.berth = track.berth + np.tile(shift, 2)
            if track.template and shift.any():
                track.box = (track.box + np.tile(shift, 2)).clip(0, 1)
                track.template = replace(track.template, box=track.box)

    def update(
        self, found: Detections, time_s: float, is_background: Sequence[bool] = (), watch: MooringWatch | None = None
    ) -> tuple[list[TrackState], list[int]]:
        """Returns the confirmed tracks that are seen in this frame, and the numbers of those that have now ended.

        `is_background` says which of the boxes show only background. By default, none does. `watch` must have been
        updated with this frame. Without it, only the detections count.
        """
        if watch is None:
            for track in self.tracks:
                track.forget_picture()
        high = found.scores >= self._settings.start_score
        background = np.array(is_background or [False] * len(found), bool)
        waiting = [track for track in self.tracks if not (self._may_be_replaced(track) or track.has_left(time_s))]
        missed, unassigned = _continue_tracks(waiting, found[high], background[high], time_s, LEAST_AFFINITY)
        missed, _ = _continue_tracks(missed, found[~high], background[~high], time_s, LEAST_LOW_SCORE_AFFINITY)
        missed += [track for track in self.tracks if track not in waiting]
        for track in missed:
            self._miss(track, time_s)
        self._time_s = time_s
        ended = [track for track in missed if self._has_ended(track, time_s)]
        self.tracks = [track for track in self.tracks if track not in ended]
        for index in np.flatnonzero(high)[unassigned]:
            self._start_track(found.boxes[index], float(found.scores[index]), background[index], time_s)
        for track in self._ready_to_confirm(watch):
            ended += self._confirm(track, watch)
        for track in self.tracks:
            track.best_score = max(track.best_score, track.score * track.confirmed)
        if watch:
            watch.keep_templates(self.tracks, time_s)
        return self._states(), [track.number for track in ended if track.confirmed]

    def clear(self) -> None:
        self.tracks = []

    def _needs_detection(self, track: Track) -> bool:
        if not track.confirmed:
            return track.hits < MOST_UNCONFIRMED_HITS or track.clear_hits > 0
        is_lost = track.misses > 0 and not track.is_hidden
        return track.under_way or (is_lost and track.best_score >= self._scores.search_score)

    def _may_be_replaced(self, track: Track) -> bool:
        """It was hidden for so long that another vessel may lie there now. A box alone does not continue it."""
        return track.moored and not track.is_in_place and self._time_s - track.seen_s > self._settings.moored_lost_s

    def _miss(self, track: Track, time_s: float) -> None:
        if track.is_in_place:
            track.hold(time_s)
        else:
            track.misses += 1
            track.lost_s += 0 if track.is_hidden else time_s - self._time_s

    def _start_track(self, box: Floats, score: float, is_background: bool, time_s: float) -> None:
        if len(self.tracks) >= self._settings.most_tracks:
            return
        # What moves in front of something still is no part of it.
        in_view = [
            one.box
            for one in self.tracks
            if one.seen_s == time_s and (one.under_way if one.confirmed else one.hits == 1 or bool(one.clear_hits))
        ]
        if is_duplicate(box, in_view) or (is_background and is_on(box[None], self._still_boxes())[0]):
            return
        track = Track(
            number=next(self._numbers),
            motion=BoxMotion(box, time_s),
            box=box,
            score=score,
            first_box=box,
            first_s=time_s,
            seen_s=time_s,
            detected_s=time_s,
            berth=box,
            berthed_s=time_s,
            background_share=float(is_background),
        )
        self.tracks.append(track)

    def _still_boxes(self) -> Floats:
        still = [
            one
            for one in self.tracks
            if one.confirmed
            and not one.under_way
            and (one.moored or not one.misses)
            and self._time_s - one.detected_s < RECENTLY_DETECTED_S
            and not self._may_be_replaced(one)
        ]
        return boxes_of(still)

    def _ready_to_confirm(self, watch: MooringWatch | None) -> list[Track]:
        new = [track for track in self.tracks if not track.confirmed and not track.misses]
        if not new:
            return []
        boxes = boxes_of(new)
        moored = boxes_of([one for one in self.tracks if one.confirmed and (one.is_in_place or one.is_covered)])
        is_unclear = watch.is_unclear(boxes) if watch else np.zeros(len(new), bool)
        doubts = map(Doubts, is_unclear, is_on(boxes, self._still_boxes()), is_around(boxes, moored))
        return [one for one, doubt in zip(new, doubts, strict=True) if weigh(one, doubt, self._settings.confirm_frames)]

    def _confirm(self, track: Track, watch: MooringWatch | None) -> list[Track]:
        """Confirm it, or let it continue an earlier track. Returns the lost tracks whose place it has taken."""
        part = next((one for one in self.tracks if one.is_followed and is_lower_part(one.box, track.box)), None)
        if earlier := part or (watch and watch.continued_by(track, self.tracks)):
            earlier.take_over(track)
            self.tracks.remove(track)
            return []
        track.confirmed = True
        gone = [one for one in self.tracks if one.moored and one.misses and not track.has_moved]
        overlaps = overlap(track.box[None], boxes_of(gone))[0]
        replaced = [one for one, shared in zip(gone, overlaps, strict=True) if shared >= SAME_PLACE]
        self.tracks = [one for one in self.tracks if one not in replaced]
        return replaced

    def _states(self) -> list[TrackState]:
        """A track hides those that it touches and is not clearly behind. One that lies still needs a high score."""
        seen = [track for track in self.tracks if not track.misses]
        boxes = boxes_of(seen)
        is_solid = np.array([one.under_way or one.best_score >= self._scores.occluder_score for one in seen], bool)
        is_nearer = boxes[:, 3] > (boxes[:, 3] - 0.25 * sizes(boxes)[:, 1])[:, None]
        in_front = touching(boxes, boxes) & is_nearer & is_solid & ~np.eye(len(seen), dtype=bool)
        return [
            TrackState(
                one.number,
                one.box,
                one.seen_s,
                one.score,
                one.best_score,
                one.has_moved,
                boxes[row],
                one.moored,
                (one.first_box, one.first_s),
            )
            for one, row in zip(seen, in_front, strict=True)
            if one.confirmed
        ]

    def _has_ended(self, track: Track, time_s: float) -> bool:
        if not track.confirmed:
            return track.misses > MOST_UNCONFIRMED_MISSES
        if track.moored:
            return track.lost_s > self._settings.moored_lost_s or time_s - track.detected_s > LONGEST_UNDETECTED_S
        # A track that has left the frame ends early, or it would take over the next vessel that enters there.
        is_gone = track.has_left(time_s) or (track.is_leaving(time_s) and track.misses > 1)
        return is_gone or time_s - track.seen_s > self._settings.lost_s


def is_duplicate(box: Floats, vessels: Sequence[Floats]) -> bool:
    """Whether the box shows a part of one of the vessels, such as its bridge, or its half beyond a pylon."""
    return bool((inside(box[None], np.reshape(vessels, (-1, 4))) > DUPLICATE_SHARE).any())


def _continue_tracks(
    tracks: list[Track], found: Detections, is_background: NDArray[np.bool_], time_s: float, least_affinity: float
) -> tuple[list[Track], list[int]]:
    """Give each track its detection. Returns the tracks that got none, and the indices of the unused detections."""
    pairs = assign(tracks, found.boxes, is_background, time_s, least_affinity)
    for row, column in pairs.items():
        tracks[row].observe(found.boxes[column], float(found.scores[column]), is_background[column], time_s)
    unassigned = [column for column in range(len(found)) if column not in pairs.values()]
    return [track for row, track in enumerate(tracks) if row not in pairs], unassigned
