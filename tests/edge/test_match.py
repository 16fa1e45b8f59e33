import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.settings import BundleDefaults, IdentitySettings
from edge.inference.calibration import Calibration, Comparison, Weights
from edge.reid.cues.components import Hulls, compare_hulls
from edge.reid.known import Clues
from edge.reid.odds import posterior_odds
from edge.reid.verdict import judge

SETTINGS = IdentitySettings()


def always_two(*_):
    return True


def test_odds_follow_bayes_rule():
    odds = posterior_odds({"a": np.log(3), "b": 0}, always_two)
    assert [(one.vessel_id, one.probability, one.alone) for one in odds.candidates] == [
        ("a", pytest.approx(0.6), pytest.approx(0.75)),
        ("b", pytest.approx(0.2), pytest.approx(0.5)),
    ]
    assert odds.stranger == pytest.approx(0.2)


@given(st.dictionaries(st.text(max_size=2), st.floats(-3, 900), max_size=4))
def test_probabilities_sum_to_one(ratios):
    odds = posterior_odds(ratios, always_two)
    assert odds.stranger + sum(one.probability for one in odds.candidates) == pytest.approx(1)


def test_a_stranger_is_not_enrolled_while_more_of_it_is_to_come():
    odds = posterior_odds({"a": -13}, always_two)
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
    whole, disjoint = Weights(cues={"mcformer": 4}, rarity=10, bias=-1), Weights(cues={"completion": 2}, bias=0)
    calibration = Calibration(
        whole=whole, disjoint=disjoint, turned=Weights(cues={"trunk": 6}, bias=-2), turned_share=0.25
    )
    pair = Comparison({"mcformer": 0.5, "completion": 0.25, "trunk": 1}, 0.8, 0.1, 0, 0)
    assert np.exp(calibration.log_ratio(pair)) == pytest.approx(0.75 * np.exp(0.8 * 2 + 0.2 * 0.5) + 0.25 * np.exp(4))


def test_at_the_end_a_doubtful_stranger_is_enrolled_unless_the_doubt_is_between_known_vessels():
    one, two = posterior_odds({"a": 2}, always_two), posterior_odds({"a": 5, "b": 5}, always_two)
    assert [judge(one, SETTINGS, True, ending, None) for ending in (False, True)] == ["uncertain", "new"]
    assert judge(two, SETTINGS, True, True, None) == "uncertain"


def never_two(*_):
    return False


def test_a_stranger_among_look_alikes_is_enrolled():
    assert judge(posterior_odds({"a": 1, "b": 1, "c": 1}, always_two), SETTINGS, True, True, None) == "new"


def test_two_ids_of_one_vessel_do_not_halve_its_probability():
    ratios = {"first": 6, "second": 6}
    odds = posterior_odds(ratios, never_two)
    assert odds.best > 0.98
    assert odds.has_two_matches
    assert posterior_odds(ratios, always_two).best == pytest.approx(0.5, abs=0.01)


def test_a_bundle_gives_the_defaults_and_a_site_overrules_them():
    defaults = BundleDefaults(match_probability=0.85, returning_share=0.75)
    settings = IdentitySettings(match_probability=0.98).with_defaults(defaults)
    assert (settings.match_probability, settings.returning_share) == (0.98, 0.75)
    assert IdentitySettings().with_defaults(BundleDefaults()) == IdentitySettings()


def test_a_cue_that_is_missing_or_has_no_weight_counts_for_nothing():
    weights = Weights(cues={"mcformer": 2, "patches": 10}, bias=-1)
    assert weights.log_ratio(Comparison({"mcformer": 0.5, "paint": 1}, 1, 0, 0, 0)) == 0


def test_a_lower_threshold_does_not_loosen_merges_or_what_the_gallery_keeps():
    lowered = IdentitySettings(match_probability=0.7)
    for defaults, expected in (
        (BundleDefaults(), (0.995, 0.99)),
        (BundleDefaults(match_probability=0.8), (0.95, 0.9)),
    ):
        settings = lowered.with_defaults(defaults)
        assert (settings.sure_probability, settings.merge_probability) == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second", "combined"), [(7, 2, 7), (7, -6, -6), (-1, -6, -6)])
def test_two_priors_for_a_vessel_give_the_stronger_only_if_both_speak_for_it(first, second, combined):
    one, other = Clues(priors={"a": first, "b": 1}), Clues(priors={"a": second})
    assert (one | other).priors == (other | one).priors == {"a": combined, "b": 1}
