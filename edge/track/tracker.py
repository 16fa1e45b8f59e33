"""Links detections into tracks. As in ByteTrack, high scores are assigned first, and low scores to the tracks left."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import Detections, inside
from edge.core.pictures import Floats
from edge.core.settings import DetectorScores, TrackSettings
from edge.track.assignment import assign
from edge.track.motion import BoxMotion
from edge.track.state import Track, TrackState

LEAST_AFFINITY = 0.15
LEAST_LOW_SCORE_AFFINITY = 0.35
MOST_UNCONFIRMED_MISSES = 1
DUPLICATE_SHARE = 0.75  # a box with more than this share inside a vessel's box is a second box on that vessel


class Tracker:
    """Follows the vessels of one camera."""

    def __init__(self, settings: TrackSettings, scores: DetectorScores | None = None) -> None:
        self.tracks: list[Track] = []
        self._settings = settings
        self._occluder_score = (scores or DetectorScores()).occluder_score
        self._numbers = count()

    def pan(self, shift: Floats) -> None:
        """Move every track with the picture, after the camera has turned."""
        for track in self.tracks:
            track.motion.box = track.motion.box + np.tile(shift, 2)
            track.berth = track.berth + np.tile(shift, 2)

    def update(
        self, found: Detections, time_s: float, is_background: Sequence[bool] = ()
    ) -> tuple[list[TrackState], list[int]]:
        """Returns the confirmed tracks that are seen in this frame, and the numbers of those that have now ended.

        `is_background` says which of the boxes show only background. By default, none does.
        """
        high = found.scores >= self._settings.start_score
        background = np.array(is_background or [False] * len(found), bool)
        missed, unassigned = _continue_tracks(self.tracks, found[high], background[high], time_s, LEAST_AFFINITY)
        missed, _ = _continue_tracks(missed, found[~high], background[~high], time_s, LEAST_LOW_SCORE_AFFINITY)
        for track in missed:
            track.misses += 1
        ended = [track for track in missed if self._has_ended(track, time_s)]
        self.tracks = [track for track in self.tracks if track not in ended]
        for index in np.flatnonzero(high)[unassigned]:
            self._start_track(found.boxes[index], float(found.scores[index]), background[index], time_s)
        for track in self.tracks:
            track.confirmed |= track.hits >= self._settings.confirm_frames
            track.best_score = max(track.best_score, track.score * track.confirmed)
        seen = [self._state_of(track) for track in self.tracks if track.confirmed and not track.misses]
        return seen, [track.number for track in ended if track.confirmed]

    def clear(self) -> None:
        self.tracks = []

    def _start_track(self, box: Floats, score: float, is_background: bool, time_s: float) -> None:
        in_view = [track.box for track in self.tracks if track.seen_s == time_s]
        if len(self.tracks) >= self._settings.most_tracks or is_duplicate(box, in_view):
            return
        track = Track(
            number=next(self._numbers),
            motion=BoxMotion(box, time_s),
            box=box,
            score=score,
            seen_s=time_s,
            berth=box,
            berthed_s=time_s,
            background_share=float(is_background),
        )
        self.tracks.append(track)

    def _state_of(self, track: Track) -> TrackState:
        boxes = [one.box for one in self.tracks if one is not track and one.may_hide(track, self._occluder_score)]
        in_front = np.reshape(boxes, (-1, 4))
        return TrackState(
            track.number, track.box, track.seen_s, track.score, track.best_score, track.has_moved, in_front
        )

    def _has_ended(self, track: Track, time_s: float) -> bool:
        if not track.confirmed:
            return track.misses > MOST_UNCONFIRMED_MISSES
        if track.moored:
            return time_s - track.seen_s > self._settings.moored_lost_s
        # A track that has left the frame ends early, or it would take over the next vessel that enters there.
        return (track.is_leaving(time_s) and track.misses > 1) or time_s - track.seen_s > self._settings.lost_s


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
