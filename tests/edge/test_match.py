import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config import IdentitySettings
from edge.fuse.components import Hulls, compare_hulls
from edge.fuse.fusion import Calibration, Comparison, Weights
from edge.match.odds import weigh
from edge.match.verdict import judge

SETTINGS = IdentitySettings()


def test_odds_follow_bayes_rule():
    odds = weigh({"a": [np.log(300)], "b": [np.log(50), np.log(150)]}, 100, 0.5)
    assert [(one.vessel_id, one.probability, one.alone) for one in odds.candidates] == [
        ("a", pytest.approx(0.6), pytest.approx(0.75)),
        ("b", pytest.approx(0.2), pytest.approx(0.5)),
    ]
    assert odds.stranger == pytest.approx(0.2)


@given(st.dictionaries(st.text(max_size=2), st.lists(st.floats(-900, 900), min_size=1, max_size=4), max_size=6))
def test_probabilities_sum_to_one(ratios):
    odds = weigh(ratios, 10, 0.5)
    assert odds.stranger + sum(one.probability for one in odds.candidates) == pytest.approx(1)


def test_a_likeness_that_suits_a_small_gallery_does_not_suit_a_large_one():
    verdicts = [judge(weigh({"a": [9.0]}, size, 0.5), SETTINGS, True, False, None) for size in (40, 2000, 1_000_000)]
    assert verdicts == ["matched", "uncertain", "new"]


def test_a_stranger_is_not_enrolled_while_more_of_it_is_to_come():
    odds = weigh({"a": [-9.0]}, 40, 0.5)
    assert judge(odds, SETTINGS, False, False, None) is None
    assert judge(odds, SETTINGS, False, True, None) == "new"


def hulls(components, doubt, seen):
    return Hulls(np.eye(4)[[components]], np.array([doubt], float), np.array([seen], float))


def test_a_vessel_going_left_is_the_vessel_going_right():
    similarity, overlap = compare_hulls(hulls([0, 1, 2], [1] * 3, [1, 1, 0]), hulls([2, 1, 0], [1] * 3, [0, 1, 1]))
    assert (similarity.item(), overlap.item()) == pytest.approx((1, 2 / 3))


def test_a_doubtful_component_counts_for_less():
    similarity, _ = compare_hulls(hulls([0, 1], [1, 1], [1, 1]), hulls([0, 3], [1, 7], [1, 0]))
    assert similarity.item() == pytest.approx(0.5 / (0.5 + 0.125))


def test_evidence_mixes_one_side_and_another_by_how_often_each_is_seen():
    whole, disjoint = Weights(cues=(4, 0, 0), rarity=10, bias=-1), Weights(cues=(0, 2, 0), bias=0)
    calibration = Calibration(
        whole=whole, disjoint=disjoint, turned=Weights(cues=(0, 0, 6), bias=-2), turned_share=0.25
    )
    pair = Comparison(np.array([0.5, 0.25, 1]), np.array(0.8), np.array(0.1))
    assert np.exp(calibration.log_ratio(pair)) == pytest.approx(0.75 * np.exp(0.8 * 2 + 0.2 * 0.5) + 0.25 * np.exp(4))


def test_at_the_end_a_doubtful_stranger_is_enrolled_unless_the_doubt_is_between_known_vessels():
    one, two = weigh({"a": [6.0]}, 40, 0.5), weigh({"a": [9.0], "b": [9.0]}, 40, 0.5)
    assert [judge(one, SETTINGS, True, ending, None) for ending in (False, True)] == ["uncertain", "new"]
    assert judge(two, SETTINGS, True, True, None) == "uncertain"
