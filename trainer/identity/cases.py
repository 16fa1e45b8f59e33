"""Collects what a decision is fitted on: the pairs and the links that a replay meets, and whose answer labels know."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.calibration import Comparison
from edge.inference.manifest import IdentityManifest
from edge.reid.known import Observed
from edge.reid.likeness import Likenesses, likeness_terms
from edge.reid.links import Question, crowding
from edge.reid.regression import LEAST_LIKENESS, Case
from edge.reid.scorer import NEIGHBOURS, Group, Neighbourhood, Scorer
from trainer.identity.replay import Traffic, replay

SMALL_GALLERIES = (2, 3, 5, 8, 12, 20, 35) * 2  # in vessels
# They hold only named vessels, which are easier than real traffic, and meet the same ones many times. So together they
# count as this share of it.
SMALL_SHARE = 0.15
MOST_PASSAGES = 6  # of a vessel in a small gallery
UNNAMED_WEIGHT = 0.5  # of a passage that has only a look. Its labels can show a match to be wrong, but never right
WHOLE = 0.9  # the overlap from which two views count as whole


class Compared:
    """All comparisons of one `Traffic`, which are most of the work of a replay and do not depend on the decision."""

    def __init__(self) -> None:
        self._cues: list[str] = []
        self._rows: dict[int, Floats] = {}

    def get(self, one: Observed, others: Sequence[Observed], likenesses: Likenesses) -> Comparison:
        keys = [one.embedding.fingerprint + other.embedding.fingerprint for other in others]
        if missing := {key: other for key, other in zip(keys, others, strict=True) if key not in self._rows}:
            new = Likenesses.compared(likenesses, one, list(missing.values()))
            self._cues = list(new.cues)
            rows = np.column_stack([new.overlap, new.rarity, new.averaging, new.opposite, *new.cues.values()])
            self._rows.update(zip(missing, rows, strict=True))
        overlap, rarity, averaging, opposite, *cues = np.array([self._rows[key] for key in keys]).T
        return Comparison(dict(zip(self._cues, cues, strict=True)), overlap, rarity, averaging, opposite)


class KeptLikenesses(Likenesses):
    def __init__(self, manifest: IdentityManifest, kept: Compared) -> None:
        super().__init__(manifest, completion=True)
        self._kept = kept

    def compared(self, one: Observed, others: Sequence[Observed]) -> Comparison:
        return self._kept.get(one, others, self)


class CaseCollector(Scorer):
    """Only vessels that the networks have not been trained on are asked about. All others pass as traffic."""

    def __init__(
        self, manifest: IdentityManifest, settings: IdentitySettings, traffic: Traffic, likenesses: Likenesses
    ) -> None:
        super().__init__(manifest, settings)
        self.likenesses = likenesses
        self.cases: list[Case] = []
        self._traffic = traffic

    def terms(self, question: Question, first: Group, second: Group, around: Neighbourhood) -> dict[str, float]:
        terms = super().terms(question, first, second, around)
        if terms["likeness"] >= LEAST_LIKENESS and (case := _case(terms, first, second, self._traffic)):
            self.cases.append(case)
        return terms


def link_cases(
    manifest: IdentityManifest, settings: IdentitySettings, traffic: Traffic, likenesses: Likenesses
) -> list[Case]:
    whole, small = (CaseCollector(manifest, settings, traffic, likenesses) for _ in range(2))
    list(replay(traffic, whole, settings))
    for passages in _small_galleries(traffic):
        list(replay(replace(traffic, passages=passages), small, settings))
    share = min(SMALL_SHARE * sum(one.same for one in whole.cases) / max(sum(one.same for one in small.cases), 1), 1)
    return whole.cases + [one._replace(weight=one.weight * share) for one in small.cases]


def pair_cases(traffic: Traffic, likenesses: Likenesses) -> Iterator[Case]:
    """Each asked passage with the earlier ones that a search finds. The terms include those of its neighbourhood."""
    labels = traffic.labels
    for row, one in enumerate(traffic.passages):
        if not (row and (label := labels.get(one.track_id)) and label.is_asked):
            continue
        near = [traffic.passages[n] for n in np.argsort(-(traffic.keys[:row] @ traffic.keys[row]))[:NEIGHBOURS]]
        comparison = likenesses.compared(one, near)
        pairs = likenesses.of(comparison)
        is_own = [other.track_id in labels and label.is_same(labels[other.track_id]) for other in near]
        levels = crowding([pair.likeness for pair, own in zip(pairs, is_own, strict=True) if not own])
        cues = likeness_terms(comparison)
        for place, (other, pair) in enumerate(zip(near, pairs, strict=True)):
            terms = {name: float(values[place]) for name, values in cues.items()}
            terms |= levels | {"log_ratio": pair.log_ratio}
            if pair.overlap >= WHOLE and (case := _case(terms, [one], [other], traffic)):
                yield case


def _case(terms: dict[str, float], first: Group, second: Group, traffic: Traffic) -> Case | None:
    own, others = ([label for one in group if (label := traffic.labels.get(one.track_id))] for group in (first, second))
    pairs = [(one, other) for one in own if one.is_asked for other in others]
    answers = [same for one, other in pairs if (same := one.is_same(other)) is not None]
    if not answers or any(one.passage and one.passage == other.passage for one, other in pairs):
        return None
    vessel = pairs[0][0].vessel
    return Case(terms, sum(answers) / len(answers), vessel, traffic.weight * (1 if vessel else UNNAMED_WEIGHT))


def _small_galleries(traffic: Traffic) -> Iterator[list[Observed]]:
    """Quiet sites and first days. In every second one, some vessels are the first one's look-alikes."""
    rng = np.random.default_rng(0)
    vessels: dict[str, list[Observed]] = {}
    for one in traffic.passages:
        if (label := traffic.labels.get(one.track_id)) and label.vessel and label.is_asked:
            vessels.setdefault(label.vessel, []).append(one)
    groups = list(vessels.values())
    keys = np.array([group[0].embedding.search_key for group in groups])
    for number, (first, size) in enumerate(zip(rng.permutation(len(groups)), SMALL_GALLERIES, strict=False)):
        alike = np.argsort(-(keys @ keys[first]))[: size // 3 * (number % 2) + 1]
        chosen = list(dict.fromkeys([first, *alike, *rng.permutation(len(groups))]))[:size]
        some = [groups[one][n] for one in chosen for n in rng.permutation(len(groups[one]))[:MOST_PASSAGES]]
        yield [some[place] for place in rng.permutation(len(some))]
