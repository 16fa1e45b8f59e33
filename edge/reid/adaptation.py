"""Adapts a bundle's link to a site's labelled cases, if that is clearly better on vessels that it was not fitted to."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from edge.core.settings import IdentitySettings
from edge.inference.decision import Linear
from edge.reid.regression import CASES_OF_A_VESSEL, LINK_TERMS, Case, have_both_answers, regression
from edge.reid.tally import LEAST_GAIN, is_clear_gain

# A site's labels can tell no more: how much a likeness counts there, and how much its look-alikes do.
ADAPTED_TERMS = {name: LINK_TERMS[name] for name in ("likeness", "near", "dense")}
FEWEST_VESSELS = 10  # with each of the two answers
FOLDS = 5


def adapted(link: Linear, cases: Sequence[Case], settings: IdentitySettings) -> Linear | None:
    """None, unless it predicts the labels better, and its matches among them are better too."""
    if any(len({one.vessel for one in cases if bool(one.same) == same}) < FEWEST_VESSELS for same in (True, False)):
        return None
    counts = Counter(one.vessel for one in cases)
    cases = [one._replace(weight=min(CASES_OF_A_VESSEL / counts[one.vessel], 1)) for one in cases]
    numbers = {vessel: number for number, vessel in enumerate(counts)}
    vessel = np.array([numbers[one.vessel] for one in cases])
    offset = float(logit(settings.returning_share))
    before = np.array([link(one.terms) for one in cases]) + offset
    after = before.copy()
    for fold in range(FOLDS):
        is_asked = vessel % FOLDS == fold
        if have_both_answers(others := [one for one, asked in zip(cases, is_asked, strict=True) if not asked]):
            fitted = regression(others, ADAPTED_TERMS, link, offset)
            after[is_asked] = [fitted(cases[place].terms) + offset for place in np.flatnonzero(is_asked)]
    same, weight = np.array([(one.same, one.weight) for one in cases]).T
    loss_before, loss_after = (weight * (np.logaddexp(0, each) - same * each) for each in (before, after))
    gains = np.bincount(vessel, loss_before - loss_after).astype(float)
    matches = (each >= logit(settings.match_probability) for each in (before, after))
    made_before, made_after = ((weight @ (one * same), weight @ (one * (1 - same))) for one in matches)
    is_better = is_clear_gain(gains) and _matches_better(made_before, made_after, settings)
    return regression(cases, ADAPTED_TERMS, link, offset) if is_better else None


def _matches_better(before: tuple[float, float], after: tuple[float, float], settings: IdentitySettings) -> bool:
    """Each is the right and the wrong matches.

    People can say that two sisters differ more often than that they are the same, so their answers make any link look
    too loose. Right matches are therefore given up only where clearly more are wrong than the threshold allows.
    """
    (right_before, wrong_before), (right_after, wrong_after) = before, after
    allowed = (1 - settings.match_probability) * sum(before)
    is_too_loose = wrong_before > allowed + LEAST_GAIN * allowed**0.5
    return wrong_after <= wrong_before and (right_after >= right_before or is_too_loose)
