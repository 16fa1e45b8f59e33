import numpy as np
import pytest
from edge.detect.closer import Lookout

from edge.detect.boxes import Detections

NONE = np.zeros((0, 4))


class Shortsighted:
    """It finds a white boat only in a close-up."""

    close_ups = 0

    def __call__(self, *_):
        return Detections(NONE, np.zeros(0))

    def look(self, picture, *_):
        self.close_ups += 1
        rows, columns = np.nonzero(picture[..., 0] == 255)
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        return Detections(box[None] / np.tile(picture.shape[1::-1], 2), np.ones(1))


def water(*boats):
    picture = np.full((720, 1280, 3), 90, np.uint8)
    for left in boats:
        picture[400:412, left : left + 30] = 255
    return picture


def test_a_small_boat_that_moves_is_found_in_a_close_up():
    lookout = Lookout(Shortsighted())
    assert not len(lookout(water(), NONE, 0.1))
    assert lookout(water(300), NONE, 0.1).boxes * [1280, 720, 1280, 720] == pytest.approx(
        np.array([[300, 400, 330, 412]])
    )


def test_a_small_boat_that_is_followed_is_looked_at_though_it_hardly_moves():
    followed = np.array([[300, 400, 330, 412]]) / [1280, 720, 1280, 720]
    assert Lookout(Shortsighted())(water(300), followed, 0.1).boxes == pytest.approx(followed)


def test_neither_a_still_scene_nor_glitter_costs_a_close_up():
    lookout = Lookout(detector := Shortsighted())
    for picture in (water(20), water(20), water(*range(20, 1200, 100))):
        lookout(picture, NONE, 0.1)
    assert detector.close_ups == 0
