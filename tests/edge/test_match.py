import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.settings import BundleDefaults, IdentitySettings
from edge.inference.calibration import Calibration, Comparison, Weights
from edge.reid.cues.components import Hulls, compare_hulls
from edge.reid.look_alikes import always_two, discount, discounted
from edge.reid.odds import posterior_odds
from edge.reid.scorer import Clues
from edge.reid.verdict import judge

SETTINGS = IdentitySettings()


def test_odds_follow_bayes_rule():
    odds = posterior_odds({"a": [np.log(300)], "b": [np.log(100), np.log(100)]}, 100, 0.5)
    assert [(one.vessel_id, one.probability, one.alone) for one in odds.candidates] == [
        ("a", pytest.approx(0.6), pytest.approx(0.75)),
        ("b", pytest.approx(0.2), pytest.approx(0.5)),
    ]
    assert odds.stranger == pytest.approx(0.2)


@given(st.dictionaries(st.text(max_size=2), st.lists(st.floats(-900, 900), min_size=1, max_size=4), max_size=6))
def test_probabilities_sum_to_one(ratios):
    odds = posterior_odds(ratios, 10, 0.5)
    assert odds.stranger + sum(one.probability for one in odds.candidates) == pytest.approx(1)


def test_a_likeness_that_suits_a_small_gallery_does_not_suit_a_large_one():
    verdicts = [
        judge(posterior_odds({"a": [9.0]}, size, 0.5), SETTINGS, True, False, None) for size in (40, 2000, 1_000_000)
    ]
    assert verdicts == ["matched", "uncertain", "new"]


def test_a_stranger_is_not_enrolled_while_more_of_it_is_to_come():
    odds = posterior_odds({"a": [-9.0]}, 40, 0.5)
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
    pair = Comparison({"mcformer": 0.5, "completion": 0.25, "trunk": 1}, 0.8, 0.1, 0)
    assert np.exp(calibration.log_ratio(pair)) == pytest.approx(0.75 * np.exp(0.8 * 2 + 0.2 * 0.5) + 0.25 * np.exp(4))


def test_at_the_end_a_doubtful_stranger_is_enrolled_unless_the_doubt_is_between_known_vessels():
    one, two = posterior_odds({"a": [6.0]}, 40, 0.5), posterior_odds({"a": [9.0], "b": [9.0]}, 40, 0.5)
    assert [judge(one, SETTINGS, True, ending, None) for ending in (False, True)] == ["uncertain", "new"]
    assert judge(two, SETTINGS, True, True, None) == "uncertain"


def never_two(*_):
    return False


def test_a_stranger_among_look_alikes_is_enrolled():
    assert judge(posterior_odds({"a": [5.0], "b": [5.0], "c": [5.0]}, 40, 0.5), SETTINGS, True, True, None) == "new"


def test_two_ids_of_one_vessel_do_not_halve_its_probability():
    ratios = {"first": [10.0], "second": [10.0]}
    odds = posterior_odds(ratios, 50, 0.5, are_two=never_two)
    assert odds.best > 0.98
    assert odds.has_two_matches
    assert posterior_odds(ratios, 50, 0.5, are_two=always_two).best == pytest.approx(0.5, abs=0.01)


def test_one_lucky_view_does_not_outvote_the_others():
    odds = posterior_odds({"lucky": [9.0, 2, 2, 2], "steady": [7.0, 7, 7, 7]}, 50, 0.5)
    assert odds.candidates[0].vessel_id == "steady"


@pytest.mark.parametrize(
    ("others", "are_two", "verdict"),
    [
        ([3, 2, 2, 1], never_two, "matched"),
        ([8, 2, 2, 1], never_two, "matched"),  # its own second id
        ([8, 2, 2, 1], always_two, "uncertain"),  # a sister that was seen beside it
        ([7, 7, 7, 7], never_two, "new"),  # a fleet
    ],
)
def test_the_same_likeness_counts_for_less_among_sisters(others, are_two, verdict):
    likeness = dict(enumerate([10.0, *others]))
    amount = discount(likeness, are_two)
    odds = posterior_odds({name: discounted([one], amount) for name, one in likeness.items()}, 50, 0.5, are_two=are_two)
    assert judge(odds, IdentitySettings(match_probability=0.87), True, True, None) == verdict


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=8))
def test_look_alikes_never_make_a_match_likelier_nor_a_likeness_count_against(ratios):
    after = np.array(discounted(ratios, discount(dict(enumerate(ratios)), always_two)))
    assert (after <= ratios).all()
    assert (after >= np.minimum(ratios, 0)).all()


def test_a_bundle_gives_the_defaults_and_a_site_overrules_them():
    defaults = BundleDefaults(match_probability=0.85, returning_share=0.75)
    settings = IdentitySettings(match_probability=0.98).with_defaults(defaults)
    assert (settings.match_probability, settings.returning_share) == (0.98, 0.75)
    assert IdentitySettings().with_defaults(BundleDefaults()) == IdentitySettings()


def test_a_cue_that_is_missing_or_has_no_weight_counts_for_nothing():
    weights = Weights(cues={"mcformer": 2, "patches": 10}, bias=-1)
    assert weights.log_ratio(Comparison({"mcformer": 0.5, "paint": 1}, 1, 0, 0)) == 0


def test_a_lower_threshold_does_not_loosen_merges_or_what_the_gallery_keeps():
    lowered = IdentitySettings(match_probability=0.7)
    for defaults, expected in (
        (BundleDefaults(), (0.995, 0.999)),
        (BundleDefaults(match_probability=0.8), (0.95, 0.99)),
    ):
        settings = lowered.with_defaults(defaults)
        assert (settings.sure_probability, settings.merge_probability) == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second", "combined"), [(7, 2, 7), (7, -6, -6), (-1, -6, -6)])
def test_two_priors_for_a_vessel_give_the_stronger_only_if_both_speak_for_it(first, second, combined):
    one, other = Clues(priors={"a": first, "b": 1}), Clues(priors={"a": second})
    assert (one | other).priors == (other | one).priors == {"a": combined, "b": 1}
