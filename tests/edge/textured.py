"""Painted vessels with a pattern, so that their pixels can be found again, and a camera that takes snapshots."""

from datetime import UTC, datetime, timedelta

import cv2
import numpy as np

from edge.core.boxes import Detections
from edge.core.frame import Frame, Snapshot
from tests.edge.painted import Harbour

START = datetime(2026, 3, 4, 10, tzinfo=UTC)
SIZE = (480, 270)
WATER = (60, 70, 80)


def hull(colour, left, pattern=0, top=0.4, length=0.25):
    """Sisters have one colour and one pattern."""
    return colour, pattern, (left, top, left + length, top + 0.2)


def scene(*hulls):
    picture = np.full((*SIZE[::-1], 3), WATER, np.uint8)
    for colour, pattern, box in hulls:
        left, top, right, bottom = (np.array(box) * np.tile(SIZE, 2)).round().astype(int)
        shades = np.random.default_rng(pattern).uniform(0.3, 1, (6, (right - left) // 8))
        pixels = cv2.resize(shades, (right - left, bottom - top), interpolation=cv2.INTER_NEAREST)[..., None] * colour
        picture[top:bottom, max(left, 0) : right] = pixels[:, max(-left, 0) : SIZE[0] - left]
    return picture


class TexturedHarbour(Harbour):
    def take(self, after_s, *hulls, detected=None, score=0.9, snapshot=True):
        """One picture. The detector finds all the hulls, or else those that are `detected`."""
        boxes = np.reshape([box for *_, box in (hulls if detected is None else detected)], (-1, 4)).clip(0, 1)
        self._found = Detections(boxes, np.full(len(boxes), score))
        self.now_s += after_s
        marks = {"file": f"{self.now_s:g}.jpg", "snapshot": Snapshot("", "")} if snapshot else {}
        seen_at = START + timedelta(seconds=self.now_s)
        frame = Frame("east", self.now_s, self.now_s, scene(*hulls), seen_at=seen_at, **marks)
        self.pipeline.process(self.pipeline.camera_workers["east"](frame))

    def ended(self):
        self.pipeline.end_tracks("east")
        return self.of_kind("track.ended")

    def files(self):
        """Of each passage."""
        return sorted([one["file"] for one in passage["snapshots"]] for passage in self.ended())

    def final_ids(self):
        """By track, as a subscriber has them."""
        return list({one["track_id"]: one["vessel_id"] for one in self.of_kind("identity")}.values())
