"""Keeps the track of a vessel that lies still, when the detector loses it and when it gets under way again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import inside, overlap, shows_both_ends, sizes
from edge.core.pictures import Floats, Picture
from edge.track.state import Track, boxes_of, expected_boxes
from edge.track.templates import PatchReader, Template
from edge.track.visibility import Visibility

IN_PLACE_CORRELATION = 0.7
COVERED_SHARE = 0.1  # of a moored vessel's box, by that of a vessel under way
NEW_TEMPLATE_EVERY_S = 10
DEPARTURE_S = 5  # a vessel that has left its berth keeps its template this long
LEAST_CONTRAST = 16  # grey levels; a box with less shows only noise

# A new track continues a lost one if it began at that one's place, has about its size, and looks like it.
LEAST_DEPARTURE_OVERLAP = 0.15
MOST_SIZE_RATIO = 1.6
LEAST_LIKENESS = 0.45
# A boat that speeds away soon looks different. But no other can have come from nowhere and taken its place so soon.
SUDDEN_S = 2.5
LEAST_SUDDEN_OVERLAP = 0.3


class MooringWatch:
    """What one camera's picture says about its tracks, beside the detections."""

    def __init__(self) -> None:
        self._visibility = Visibility()
        self._patches = PatchReader(np.zeros((1, 1), np.uint8))

    def update(self, thumbnail: Picture, tracks: Sequence[Track], time_s: float) -> None:
        """Take a new frame, and note for each moored track whether it is in its place and whether it is hidden."""
        self._visibility.update(thumbnail, time_s)
        self._patches = PatchReader(thumbnail)
        for track in tracks:
            track.forget_picture()
        moored = [(track, track.template) for track in tracks if track.template and track.moored]
        if not moored:
            return
        boxes = np.array([template.box for _, template in moored])
        correlations = (self._patches.patterns(boxes) * [template.pattern for _, template in moored]).sum(1)
        passing = expected_boxes((one for one in tracks if one.confirmed and one.under_way), time_s)
        covered = inside(boxes, passing).max(1, initial=0) > COVERED_SHARE
        hidden = covered | self._visibility.is_poor(boxes)
        for index, (track, _) in enumerate(moored):
            track.is_in_place = bool(correlations[index] >= IN_PLACE_CORRELATION)
            track.is_covered = bool(covered[index])
            track.is_hidden = bool(hidden[index])

    @property
    def is_dim(self) -> bool:
        """Whether the whole picture is too dark or too dull to show a vessel."""
        return bool(self._visibility.is_poor(np.array([[0.0, 0, 1, 1]]))[0])

    def is_unclear(self, boxes: Floats) -> NDArray[np.bool_]:
        """Whether so little can be seen in each box that a detection there is likely to be false."""
        return self._visibility.is_poor(boxes) | (self._patches.contrasts(boxes) < LEAST_CONTRAST)

    def keep_templates(self, tracks: Sequence[Track], time_s: float) -> None:
        """A template is renewed only where the detector has just found the vessel, so it cannot fade into water."""
        due = []
        for track in tracks:
            if track.under_way:
                if time_s - track.berthed_s > DEPARTURE_S:
                    track.template = None
            elif track.confirmed and track.detected_s == time_s and not track.is_hidden:
                is_old = track.template and time_s - track.template.time_s >= NEW_TEMPLATE_EVERY_S
                if not track.template or (is_old and track.motion.time_s == time_s):
                    due.append(track)
        if due:
            for track, pattern in zip(due, self._patches.patterns(boxes_of(due)), strict=True):
                track.template = Template(track.box, pattern, time_s)

    def continued_by(self, new: Track, tracks: Sequence[Track]) -> Track | None:
        """The lost track of the vessel that `new` shows. It has left its berth too fast, or shifted while unseen."""
        likeness = {}
        for old in tracks:
            if old.template and old.misses and not old.is_covered:
                shared = overlap(new.first_box[None], old.box[None])[0, 0]
                ratios = sizes(new.box).clip(1e-3) / sizes(old.box).clip(1e-3)
                if shared >= LEAST_DEPARTURE_OVERLAP and np.maximum(ratios, 1 / ratios).max() <= MOST_SIZE_RATIO:
                    is_sudden = 0 < new.first_s - old.seen_s <= SUDDEN_S and shows_both_ends(new.first_box)
                    goes_away = new.under_way and overlap(new.box[None], old.box[None])[0, 0] < shared
                    is_certain = is_sudden and shared >= LEAST_SUDDEN_OVERLAP and goes_away
                    likeness[old] = max(self._patches.likeness(old.template, new.box), LEAST_LIKENESS * is_certain)
        return max((old for old in likeness if likeness[old] >= LEAST_LIKENESS), key=likeness.__getitem__, default=None)
