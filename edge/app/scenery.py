"""Lets each camera learn its fixtures from the pictures that it sees anyway."""

import logging
from collections.abc import Sequence
from math import inf
from weakref import WeakSet

import numpy as np

from edge.app.camera_worker import FrameResult
from edge.core.boxes import overlap, rounded
from edge.identity.non_vessels import learn_fixture
from edge.passages.passage import Passage
from edge.store.gallery import Gallery
from edge.track.fixtures import SAME_THING, FixtureWatch

log = logging.getLogger(__name__)

LOOK_EVERY_S = 300  # in video. Frames that are nearer in time have the same light, and so the same errors
EARLIER_SNAPSHOTS = 12
DARK = 40  # the mean grey level below which the detector misses vessels too


class SceneryLearning:
    """Only the writer's thread may use it."""

    def __init__(self, gallery: Gallery, least_score: float, sure_score: float) -> None:
        self._gallery = gallery
        self._least_score = least_score
        self._sure_score = sure_score
        self._watches: dict[str, FixtureWatch] = {}
        self._next_look_s: dict[str, float] = {}
        self._watched: WeakSet[Passage] = WeakSet()

    def look(self, result: FrameResult, passages: Sequence[Passage]) -> None:
        """At a frame, and the passages that were detected in it."""
        frame = result.frame
        doubted = [one for one in passages if self._is_doubted(one)]
        is_due = bool(frame.snapshot) or frame.clock_s >= self._next_look_s.get(frame.camera, -inf)
        if is_due:
            self._next_look_s[frame.camera] = frame.clock_s + LOOK_EVERY_S
        elif all(one in self._watched for one in doubted):  # a fixture's track may end before the next look
            return
        self._watched.update(doubted)
        if not (frame.snapshot or doubted or frame.camera in self._watches):
            return
        if frame.is_dim or frame.view_shift is None or frame.thumbnail.mean() < DARK:
            return
        if frame.camera not in self._watches:
            earlier = EARLIER_SNAPSHOTS if frame.snapshot else 0
            self._watches[frame.camera] = FixtureWatch(self._least_score, self._sure_score, earlier)
        boxes = [one.track.box for one in doubted]
        refused = np.reshape([one.track.box for one in passages if one.is_scenery], (-1, 4))
        found = result.found[overlap(result.found.boxes, refused).max(1, initial=0) < SAME_THING]
        for fixture in self._watches[frame.camera].update(frame.picture, found if is_due else None, boxes):
            if learn_fixture(self._gallery, frame.camera, fixture.views):
                log.info("Camera %s: what is at %s is scenery", frame.camera, list(rounded(fixture.views[0].box)))

    def _is_doubted(self, passage: Passage) -> bool:
        has_moved = passage.travel.heading if passage.snapshot else passage.track.has_moved
        return bool(passage.verdict and not (has_moved or passage.ais) and passage.track.best_score < self._sure_score)
