from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.scaling import resized
from edge.window.buffer import Observation, WindowBuffer
from edge.window.crop import Placement, filled, layout
from edge.window.odometer import hull_shift

PAINT = resized(np.random.default_rng(0).integers(256, size=(4, 60, 3), dtype=np.uint8), 1200, 180)
NO_OTHERS = np.zeros((0, 4))


def offer_frames(buffer, lefts, length, others=NO_OTHERS):
    for number, left in enumerate(lefts):
        picture = np.roll(PAINT, round(left * 320), 1)[:, :320]
        buffer.offer(
            Observation(picture, np.array([left, 0.3, left + length, 0.8]).clip(0, 1), 0.9, others, 0.4 * number)
        )
    return buffer


@given(st.integers(1, 20), st.integers(1, 20))
def test_a_window_is_filled_in_order_and_wastes_no_slot(have, want):
    chosen = filled(range(have), want)
    assert len(chosen) == want
    assert chosen == sorted(chosen)
    assert len(set(chosen)) == min(have, want)


def test_layout_gives_each_crop_its_share_of_the_covered_length():
    rows = layout([Placement(10, 14, 2, False, True), Placement(12, 18, 2, True, True)])
    assert rows == pytest.approx(np.array([[0, 0.5, 0, 1, np.log(4)], [0.25, 1, 0, 1, np.log(4)]]))


def test_consecutive_frames_give_one_crop():
    assert len(offer_frames(WindowBuffer(4, 48), [0.3, 0.301, 0.302], 0.3).crops) == 1


def test_whole_crops_replace_the_partial_ones_taken_on_the_way_in():
    buffer = offer_frames(WindowBuffer(4, 48), np.arange(-0.1, 0.6, 0.06), 0.3)
    assert [crop.placement.whole for crop in buffer.crops] == [True] * 4
    assert buffer.complete


def test_a_hull_longer_than_the_frame_is_covered_from_end_to_end():
    buffer = offer_frames(WindowBuffer(4, 48), np.arange(-2.2, 0.8, 0.1), 2.5)
    places = sorted((crop.placement for crop in buffer.crops), key=lambda one: one.start)
    assert places[-1].end - places[0].start == pytest.approx(2.5, abs=0.1)
    assert all(before.end >= after.start for before, after in pairwise(places))
    assert buffer.complete


def covered_length(buffer):
    return max(crop.placement.end for crop in buffer.crops) - min(crop.placement.start for crop in buffer.crops)


def test_a_hull_that_slows_and_stops_while_it_fills_the_frame_keeps_its_length():
    lefts = [*np.arange(-2.2, -1.3, 0.2), *np.arange(-1.3, -0.8, 0.05), *[-0.8] * 5, *np.arange(-0.7, 0.6, 0.1)]
    assert covered_length(offer_frames(WindowBuffer(4, 48), lefts, 2.5)) == pytest.approx(2.5, abs=0.1)


def test_a_box_that_ends_amidships_does_not_close_the_window():
    buffer = WindowBuffer(4, 48)
    for number, left in enumerate(np.arange(-2.2, 0.6, 0.1)):
        box = np.array([0.2 if number == 10 else left, 0.3, left + 2.5, 0.8]).clip(0, 1)
        buffer.offer(Observation(np.roll(PAINT, round(left * 320), 1)[:, :320], box, 0.9, NO_OTHERS, 0.4 * number))
        if number > 11 and left < -0.05:
            assert not buffer.complete
    assert buffer.complete
    assert covered_length(buffer) == pytest.approx(2.5, abs=0.1)


def test_two_unrelated_pictures_give_no_shift():
    assert hull_shift(*np.random.default_rng(0).uniform(0, 255, (2, 20, 160))) is None


def test_small_and_overlapped_crops_wait_for_better_ones():
    assert not offer_frames(WindowBuffer(4, 48), np.arange(0.1, 0.6, 0.06), 0.1).crops
    assert not offer_frames(WindowBuffer(4, 48), np.arange(0.1, 0.6, 0.06), 0.3, np.array([[0, 0.5, 1, 1]])).ready


def test_a_short_box_after_a_long_hull_is_not_taken_for_the_whole_of_it():
    buffer = offer_frames(WindowBuffer(4, 48), np.arange(-1.7, 0.8, 0.1), 1.8)
    partial = list(buffer.crops)
    buffer.offer(Observation(PAINT[:, :320], np.array([0.6, 0.6, 0.85, 0.8]), 0.9, NO_OTHERS, 20))
    assert buffer.crops == partial


@pytest.mark.parametrize("entering", [[], [-1.7, -1.4, -1.1, -0.8]])
def test_one_box_that_falls_short_of_the_frames_side_does_not_make_a_long_hull_whole(entering):
    buffer = offer_frames(WindowBuffer(4, 48), entering, 1.8)
    for step, (left, right) in enumerate([(0.05, 0.85), (0, 1), (0, 1)]):
        buffer.offer(Observation(PAINT[:, :320], np.array([left, 0.3, right, 0.8]), 0.9, NO_OTHERS, 2 + step))
    assert buffer.crops
    assert not any(crop.placement.whole for crop in buffer.crops)
