"""Fits a bundle's decision, by logistic regression on the cases that its own replays meet.

A decision changes the gallery that the next one faces, so replaying and fitting alternate. Only vessels that the
networks have not been trained on are asked about. All others, and passages without a label, pass as traffic.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from tqdm import tqdm

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.decision import Decision, Linear
from edge.inference.manifest import IdentityManifest
from edge.reid.known import Observed
from edge.reid.links import CUES
from edge.reid.scorer import Group, Scorer
from trainer.data.looks import Look, surely_two
from trainer.identity.replay import replay

log = logging.getLogger(__name__)

ROUNDS = 4
SMALL_GALLERIES = (2, 3, 5, 8, 12, 20, 35, 60)  # in vessels
# They hold only named vessels, which are easier than real traffic, and meet the same ones many times. So together they
# count as this share of it.
SMALL_SHARE = 0.15
UNNAMED_WEIGHT = 0.5  # of a passage that has only a look. Its labels can show a match to be wrong, but never right
MOST_PASSAGES = 6  # of a vessel in a small gallery
LEAST_LOG_RATIO = -6  # less alike pairs are no question, and would pull a straight line away from the close calls
FREE, RISES, FALLS = (None, None), (0, None), (None, 0)
# The direction in which each term may count, so that a few odd cases cannot teach nonsense.
LIKENESS_TERMS = {"log_ratio": RISES, "opposite": RISES, "rarity": FREE, "overlap": FREE, "averaging": FREE}
LIKENESS_TERMS |= dict.fromkeys(CUES, FREE)
CONTEXT_TERMS = {"spread": FALLS, "pairs": FREE, "nearest": FALLS, "near": FALLS, "far": FREE, "dense": FALLS}
CONTEXT_TERMS |= {"dense_likeness": FALLS, "common": FALLS}
PRIOR_STD = 1.0  # in log odds, of what a term's spread adds to the earlier decision's


@dataclass(frozen=True)
class Label:
    vessel: str  # empty if nobody knows
    looks: set[Look]
    is_asked: bool  # the networks have not been trained on its vessel
    passage: str = ""  # two windows of one passage are too alike to learn from

    def is_same(self, other: "Label") -> bool | None:
        if self.vessel and other.vessel:
            return self.vessel == other.vessel
        return False if surely_two(self.looks, other.looks) else None


@dataclass(frozen=True)
class Traffic:
    """The passages of one data set, in the order in which they came."""

    passages: Sequence[Observed]
    labels: Mapping[str, Label]  # by track
    weight: float = 1  # less where returns are made up from one photograph

    @cached_property
    def vessels(self) -> dict[str, list[Observed]]:
        vessels: dict[str, list[Observed]] = {}
        for one in self.passages:
            if (label := self.labels.get(one.track_id)) and label.vessel:
                vessels.setdefault(label.vessel, []).append(one)
        return vessels

    def small_galleries(self, rng: np.random.Generator) -> Iterator[list[Observed]]:
        """Quiet sites and first days. In every second one, some vessels are the first one's look-alikes."""
        groups = list(self.vessels.values())
        asked = np.array([self.labels[group[0].track_id].is_asked for group in groups])
        keys = np.vstack([group[0].embedding.search_keys() for group in groups])
        for number, first in enumerate(rng.permutation(np.flatnonzero(asked))):
            size = SMALL_GALLERIES[number // 2 % len(SMALL_GALLERIES)]
            alike = np.argsort(-(keys @ keys[first]))[: size // 3 * (number % 2) + 1]
            chosen = list(dict.fromkeys([first, *alike, *rng.permutation(len(groups))]))[:size]
            some = [groups[one][n] for one in chosen for n in rng.permutation(len(groups[one]))[:MOST_PASSAGES]]
            yield [some[place] for place in rng.permutation(len(some))]


@dataclass(frozen=True)
class Case:
    terms: dict[str, float]
    same: float  # the share of its pairs that show one vessel
    vessel: str  # the one that was asked about
    weight: float = 1


class CaseCollector(Scorer):
    """Notes each link whose answer the labels know. `pairs` keeps all comparisons, for the next replay."""

    def __init__(
        self, manifest: IdentityManifest, settings: IdentitySettings, traffic: Traffic, pairs: dict[bytes, Floats]
    ) -> None:
        super().__init__(manifest, settings)
        self.cases: list[Case] = []
        self._labels = traffic.labels
        self._pairs = pairs

    def _remembered(self) -> dict[bytes, Floats]:
        return self._pairs

    def _weigh(self, first: Group, second: Group, terms: dict[str, float]) -> float:
        asked = [label for one in first if (label := self._labels.get(one.track_id)) and label.is_asked]
        if asked and terms["log_ratio"] >= LEAST_LOG_RATIO:
            others = [label for one in second if (label := self._labels.get(one.track_id))]
            answers = [same for own in asked for other in others if (same := own.is_same(other)) is not None]
            if answers and not any(own.passage and own.passage == other.passage for own in asked for other in others):
                self.cases.append(
                    Case(terms, sum(answers) / len(answers), asked[0].vessel, 1 if asked[0].vessel else UNNAMED_WEIGHT)
                )
        return super()._weigh(first, second, terms)


def fit_decision(
    manifest: IdentityManifest, sets: Sequence[Traffic], seed: int = 0, pairs: dict[bytes, Floats] | None = None
) -> Decision:
    """Start from the manifest's decision, and stay near it as far as the vessels are few."""
    earlier = manifest.decision
    settings = IdentitySettings().with_defaults(manifest.defaults)
    offset = float(logit(settings.returning_share))
    pairs = {} if pairs is None else pairs
    cases: list[Case] = []
    for _ in tqdm(range(ROUNDS), "fitting the decision", delay=2):
        # The earlier rounds' cases stay. A strict decision meets only tidy ids, and alone would teach a loose one.
        cases += [case for traffic in sets for case in collect_cases(manifest, settings, traffic, pairs, seed)]
        if not (any(case.same for case in cases) and any(not case.same for case in cases)):
            log.warning("The decision is not fitted: no vessel that was set aside returns and has a look-alike.")
            return earlier
        manifest = manifest.model_copy(update={"decision": fitted(cases, earlier, offset)})
    return manifest.decision


def collect_cases(
    manifest: IdentityManifest, settings: IdentitySettings, traffic: Traffic, pairs: dict[bytes, Floats], seed: int
) -> list[Case]:
    whole, small = (CaseCollector(manifest, settings, traffic, pairs) for _ in range(2))
    list(replay(traffic.passages, whole, settings))
    for passages in islice(traffic.small_galleries(np.random.default_rng(seed)), 4 * len(SMALL_GALLERIES)):
        list(replay(passages, small, settings))
    share = SMALL_SHARE * sum(one.same for one in whole.cases) / max(sum(one.same for one in small.cases), 1)
    weighted = [(one, 1.0) for one in whole.cases] + [(one, min(share, 1)) for one in small.cases]
    return [replace(one, weight=one.weight * weight * traffic.weight) for one, weight in weighted]


def fitted(cases: Sequence[Case], earlier: Decision, offset: float) -> Decision:
    """One regression gives the weights of the likeness and of the link. `offset` is added to all log odds."""
    slope = earlier.link.weights["likeness"]
    start = earlier.link.weights | {name: slope * weight for name, weight in earlier.likeness.weights.items()}
    prior = Linear(weights=start, bias=earlier.link.bias + slope * earlier.likeness.bias)
    both = _regression(cases, LIKENESS_TERMS | CONTEXT_TERMS, prior, offset)
    # Give the likeness the mean and the spread of the calibrated log ratio, in whose units the terms are defined.
    unscaled = Linear(weights={name: both.weights[name] for name in LIKENESS_TERMS})
    values, ratios = np.array([(unscaled(one.terms), one.terms["log_ratio"]) for one in cases]).T
    slope = float(max(values.std(), 1e-6) / max(ratios.std(), 1e-6))
    bias = float(ratios.mean() - values.mean() / slope)
    likeness = Linear(weights={name: weight / slope for name, weight in unscaled.weights.items()}, bias=bias)
    weights = {"likeness": slope} | {name: both.weights[name] for name in CONTEXT_TERMS}
    return Decision(likeness=likeness, link=Linear(weights=weights, bias=both.bias - slope * bias))


def _regression(
    cases: Sequence[Case], bounds: Mapping[str, tuple[int | None, int | None]], prior: Linear, offset: float
) -> Linear:
    terms = np.array([[one.terms[name] for name in bounds] for one in cases])
    same = np.array([one.same for one in cases])
    weight = np.array([one.weight for one in cases])
    centre = terms.mean(0)
    spread = np.maximum(terms.std(0), 0.01)
    scaled = np.column_stack([(terms - centre) / spread, np.ones(len(cases))])
    start = np.array([prior.weights.get(name, 0) for name in bounds])
    start = np.append(start * spread, prior.bias + start @ centre)
    # A vessel's cases are not independent, so all of them together weigh as much as a few.
    weight = weight * min(4 * len({one.vessel for one in cases}) / (weight @ same), 1)

    def loss(values: Floats) -> tuple[float, Floats]:
        logits = scaled @ values + offset
        change = (values - start) / PRIOR_STD
        value = weight @ (np.logaddexp(0, logits) - same * logits) + change @ change / 2
        return float(value), (weight * (expit(logits) - same)) @ scaled + change / PRIOR_STD

    values = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[*bounds.values(), FREE]).x
    weights = values[:-1] / spread
    return Linear(weights=dict(zip(bounds, weights.tolist(), strict=True)), bias=float(values[-1] - weights @ centre))
