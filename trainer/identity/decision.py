"""Fits a bundle's decision by logistic regression: the likeness on pairs, and then the link on what replays meet.

A link changes the gallery that the next one faces, so replaying and fitting alternate.
"""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from tqdm import tqdm

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.decision import Decision, Linear
from edge.inference.manifest import IdentityManifest
from trainer.identity.cases import Case, Compared, KeptLikenesses, link_cases, pair_cases
from trainer.identity.replay import Traffic

log = logging.getLogger(__name__)

Bounds = Mapping[str, tuple[int | None, int | None]]

LIKENESS_ROUNDS = 2
LINK_ROUNDS = 3
FEWEST_RETURNING = 20  # vessels. Fewer would teach their own quirks
FREE, RISES, FALLS = (None, None), (0, None), (None, 0)
# MCFormer and completion have seen the vessels of most folds, so the likeness is left to the patches and the trunk.
LIKENESS_TERMS: Bounds = dict.fromkeys(
    ("patches", "patches_anywhere", "alignment", "detail", "squares", "pattern", "raw", "trunk", "opposite"), FREE
)
NEIGHBOURHOOD_TERMS: Bounds = {"nearest": FREE, "near": FREE, "far": FREE}
# The direction in which each term may count, so that a few odd cases cannot teach nonsense.
LINK_TERMS: Bounds = {
    **dict.fromkeys(("likeness", "watched", "rarity"), RISES),
    **dict.fromkeys(("twin", "spread", "gap", "rival", "nearest", "near", "dense", "other_near"), FALLS),
    **dict.fromkeys(("far", "pairs", "groups", "joining", "parting", "overlap", "averaging"), FREE),
}
PRIOR_STD = 1.0  # in log odds, of what a term's spread adds to the earlier decision's
CASES_OF_A_VESSEL = 4  # a vessel's cases are not independent, so all of them together weigh as much as this many


def fit_decision(manifest: IdentityManifest, sets: Sequence[tuple[Traffic, Compared]]) -> Decision:
    """Start from the manifest's decision, and keep it where the vessels are too few."""
    returning = {
        label.vessel for traffic, _ in sets for label in traffic.labels.values() if label.vessel and label.is_asked
    }
    if len(returning) < FEWEST_RETURNING:
        log.warning("The decision is not fitted: that needs %d vessels that were set aside.", FEWEST_RETURNING)
        return manifest.decision
    if "patches" in manifest.description:
        manifest = _with(manifest, likeness=fit_likeness(manifest, sets))
    return _with(manifest, link=fit_link(manifest, sets)).decision


def fit_likeness(manifest: IdentityManifest, sets: Sequence[tuple[Traffic, Compared]]) -> Linear | None:
    for _ in tqdm(range(LIKENESS_ROUNDS), "fitting the likeness", delay=2):
        cases = [one for traffic, kept in sets for one in pair_cases(traffic, KeptLikenesses(manifest, kept))]
        if not _have_both_answers(cases):
            break
        fitted = regression(cases, {**LIKENESS_TERMS, **NEIGHBOURHOOD_TERMS}, Linear(weights={}), 0)
        unscaled = Linear(weights={name: fitted.weights[name] for name in LIKENESS_TERMS if name in cases[0].terms})
        # Give it the mean and the spread of the calibrated log ratio, in whose units the links' terms are defined.
        values, ratios = np.array([(unscaled(one.terms), one.terms["log_ratio"]) for one in cases]).T
        scale = float(ratios.std() / max(values.std(), 1e-6))
        weights = {name: weight * scale for name, weight in unscaled.weights.items()}
        manifest = _with(manifest, likeness=Linear(weights=weights, bias=float(ratios.mean() - values.mean() * scale)))
    return manifest.decision.likeness


def fit_link(manifest: IdentityManifest, sets: Sequence[tuple[Traffic, Compared]]) -> Linear:
    earlier = manifest.decision.link
    settings = IdentitySettings().with_defaults(manifest.defaults)
    replayed = [(traffic, KeptLikenesses(manifest, kept)) for traffic, kept in sets]
    cases: list[Case] = []
    for _ in tqdm(range(LINK_ROUNDS), "fitting the link", delay=2):
        # The earlier rounds' cases stay. A strict link meets only tidy ids, and alone would teach a loose one.
        cases += [one for each in replayed for one in link_cases(manifest, settings, *each)]
        if not _have_both_answers(cases):
            break
        manifest = _with(manifest, link=regression(cases, LINK_TERMS, earlier, float(logit(settings.returning_share))))
    return manifest.decision.link


def regression(cases: Sequence[Case], bounds: Bounds, prior: Linear, offset: float) -> Linear:
    """It stays near the `prior` as far as the vessels are few. `offset` is added to all log odds."""
    terms = np.array([[one.terms.get(name, 0) for name in bounds] for one in cases], float)
    same = np.array([one.same for one in cases])
    weight = np.array([one.weight for one in cases])
    weight = weight * min(CASES_OF_A_VESSEL * len({one.vessel for one in cases}) / (weight @ same), 1)
    centre = terms.mean(0)
    spread = np.maximum(terms.std(0), 0.01)
    scaled = np.column_stack([(terms - centre) / spread, np.ones(len(cases))])
    start = np.array([prior.weights.get(name, 0) for name in bounds])
    start = np.append(start * spread, prior.bias + start @ centre)

    def loss(values: Floats) -> tuple[float, Floats]:
        logits = scaled @ values + offset
        change = (values - start) / PRIOR_STD
        value = weight @ (np.logaddexp(0, logits) - same * logits) + change @ change / 2
        return float(value), (weight * (expit(logits) - same)) @ scaled + change / PRIOR_STD

    values = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[*bounds.values(), FREE]).x
    weights = values[:-1] / spread
    return Linear(weights=dict(zip(bounds, weights.tolist(), strict=True)), bias=float(values[-1] - weights @ centre))


def _have_both_answers(cases: Sequence[Case]) -> bool:
    return any(one.same for one in cases) and any(not one.same for one in cases)


def _with(manifest: IdentityManifest, **parts: Linear | None) -> IdentityManifest:
    return manifest.model_copy(update={"decision": manifest.decision.model_copy(update=parts)})
