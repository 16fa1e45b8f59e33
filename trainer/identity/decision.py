"""Fits a bundle's decision by logistic regression: the likeness on pairs, and then the link on what replays meet.

A link changes the gallery that the next one faces, so replaying and fitting alternate.
"""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.special import logit
from tqdm import tqdm

from edge.core.settings import IdentitySettings
from edge.inference.decision import Decision, Linear
from edge.inference.manifest import IdentityManifest
from edge.reid.regression import FREE, LINK_TERMS, Bounds, Case, have_both_answers, regression
from trainer.identity.cases import Compared, KeptLikenesses, link_cases, pair_cases
from trainer.identity.replay import Traffic

log = logging.getLogger(__name__)

LIKENESS_ROUNDS = 2
LINK_ROUNDS = 3
FEWEST_RETURNING = 20  # vessels. Fewer would teach their own quirks
# MCFormer and completion have seen the vessels of most folds, so the likeness is left to the patches and the trunk.
LIKENESS_TERMS: Bounds = dict.fromkeys(
    ("patches", "patches_anywhere", "alignment", "detail", "squares", "pattern", "raw", "trunk", "opposite"), FREE
)
NEIGHBOURHOOD_TERMS: Bounds = {"nearest": FREE, "near": FREE, "far": FREE}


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
        if not have_both_answers(cases):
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
        if not have_both_answers(cases):
            break
        manifest = _with(manifest, link=regression(cases, LINK_TERMS, earlier, float(logit(settings.returning_share))))
    return manifest.decision.link


def _with(manifest: IdentityManifest, **parts: Linear | None) -> IdentityManifest:
    return manifest.model_copy(update={"decision": manifest.decision.model_copy(update=parts)})
