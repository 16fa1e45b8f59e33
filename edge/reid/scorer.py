"""Says how likely a passage is to show each known vessel, and which ids to join or to part.

It is plain code, with no storage or clock. One question underlies all of it: do these two groups of passages show one
vessel? The bundle's decision answers that. The work for a passage does not grow with the gallery.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.special import expit, logit

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.manifest import IdentityManifest
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.known import LATEST_OF_A_VESSEL, Clues, Known, Observed
from edge.reid.links import NEIGHBOURS, PAIR_TERMS, link_terms, neighbourhood_of, pair_terms
from edge.reid.odds import AreTwo, Odds, posterior_odds

__all__ = ["Appearance", "Clues", "Join", "Known", "Observed", "Part", "Scorer", "usual_prior"]

Group = Sequence[Observed]

CORRELATED = 8  # passages that are compared beside the `NEIGHBOURS` nearest, because global correlation ranks them high
CANDIDATES = 10  # vessels that get odds
FINALISTS = 4  # of those, the ones whose latest passages are compared too
MOST_COMPARED = 8  # passages of a finalist
MOST_LINKED = 5  # passages of each side, when ids are joined or parted
MOST_JOINED = 3  # ids that are tried in one revision
REMEMBERED_PAIRS = 20_000
# Clues are likelihood ratios against one of this many vessels that could have come instead.
USUAL_FLEET = 50
# Passages leave an id below this probability. They came at `match_probability` or more, so ids do not flap.
PART_PROBABILITY = 0.3


@dataclass(frozen=True)
class Appearance:
    """What appearance alone says about each vessel that was compared, the likeliest first."""

    best: dict[str, Observed]  # its most alike passage
    log_ratios: dict[str, list[float]]  # of each of its passages, against vessels at large
    log_odds: dict[str, float]  # against a stranger, who may be one of this site's look-alikes
    usual_prior: float  # a vessel's log odds against a stranger, when nothing is known about it
    neighbourhood: Floats  # to be stored with the passage
    are_two: AreTwo


class Join(NamedTuple):
    first_id: str
    second_id: str
    probability: float  # that they are one vessel


class Part(NamedTuple):
    vessel_id: str
    track_ids: list[str]  # the passages that leave it together
    probability: float  # that they are another vessel


class Scorer:
    """Keep one: it remembers the pairs that it has lately compared. Several threads may use it."""

    def __init__(
        self,
        manifest: IdentityManifest,
        settings: IdentitySettings,
        correlate: Callable[[Embeddings, Embeddings], Floats] | None = None,
    ) -> None:
        self._shortlist = manifest.shortlist
        self._calibration = manifest.calibration_for(settings.completion)
        self._decision = manifest.decision
        self._likeness_weights = np.array([manifest.decision.likeness.weights.get(name, 0) for name in PAIR_TERMS])
        self._settings = settings
        self._correlate = correlate
        self._returning = float(logit(settings.returning_share))
        self._pairs: dict[bytes, Floats] = {}

    def appearance(self, query: Observed, known: Known, clues: Clues) -> Appearance:
        """The slow part. Excluded vessels are compared too: they show how alike another vessel can be."""
        near = self._near(query, known)
        likenesses = self._likenesses(self._pair_terms(query, near))
        order = np.argsort(-likenesses, kind="stable")
        likenesses = likenesses[order]
        near = [near[place] for place in order]
        owners = np.array([one.vessel_id for one in near], object)
        ranked = [one for one in dict.fromkeys(owners) if one][:CANDIDATES]
        finalists = [*ranked[:FINALISTS], *clues.suggested]
        best, log_ratios, log_odds, neighbourhoods = {}, {}, {}, {}
        for vessel in dict.fromkeys([*ranked, *clues.suggested]):
            passages = {one.track_id: one for one in near if one.vessel_id == vessel}
            if vessel in finalists:
                passages |= {one.track_id: one for one in known.of_vessel(vessel) if one.track_id != query.track_id}
            if group := list(passages.values())[:MOST_COMPARED]:
                pairs = self._pair_terms(query, group)
                neighbourhoods[vessel] = neighbourhood_of(likenesses[owners != vessel])
                best[vessel] = group[int(self._likenesses(pairs).argmax())]
                log_ratios[vessel] = pairs[:, PAIR_TERMS.index("log_ratio")].tolist()
                log_odds[vessel] = self._link([query], group, pairs, [neighbourhoods[vessel], *_neighbourhoods(group)])
        log_odds = dict(sorted(log_odds.items(), key=lambda item: -item[1]))
        likely = [one for one, value in log_odds.items() if value > 0 and one not in clues.excluded]
        neighbourhood = neighbourhoods[likely[0]] if likely else neighbourhood_of(likenesses)
        return Appearance(best, log_ratios, log_odds, usual_prior(self._settings), neighbourhood, known.are_two)

    def odds(self, appearance: Appearance, clues: Clues) -> Odds:
        """The cheap part, which adds the clues."""
        others = clues.excluded | {vessel for vessel, text in clues.texts.items() if text.is_conflict}
        # A vessel that this surely is not, and that would have matched, shows that a stranger could match as well.
        alike = float(np.logaddexp.reduce([0, *(one for name, one in appearance.log_odds.items() if name in others)]))
        log_odds = {}
        for vessel, by_appearance in appearance.log_odds.items():
            if vessel in clues.excluded:
                continue
            prior = clues.priors.get(vessel)
            text = clues.texts.get(vessel)
            if prior is None and not text:
                log_odds[vessel] = by_appearance - alike
                continue
            at_large = max(appearance.log_ratios[vessel])
            # Look-alikes can make a likeness worthless, but they do not turn it into evidence against a clue.
            ratio = max(by_appearance - alike - appearance.usual_prior, min(at_large, 0))
            if text:
                # A text's ceiling already allows for sister ships. The neighbourhood would do so a second time.
                ratio = text.with_appearance(max(at_large, ratio) if text.ceiling < math.inf else ratio)
            log_odds[vessel] = ratio + (appearance.usual_prior if prior is None else prior)
        return posterior_odds(log_odds, appearance.are_two)

    def revisions(self, vessel_ids: Sequence[str], known: Known) -> list[Join | Part]:
        """Look again at the first id: whether it holds two vessels, or else is one vessel with another of the ids.

        It gives one revision at most, since each changes what the next would rest on.
        """
        if not vessel_ids or not (own := known.of_vessel(vessel_ids[0])[:LATEST_OF_A_VESSEL]):
            return []
        if own[2:]:
            leaving, staying = self._halves(own)
            if (same := self._probability_of_one(leaving, staying)) is not None and same < PART_PROBABILITY:
                return [Part(vessel_ids[0], [one.track_id for one in leaving], 1 - same)]
        joins = []
        for other in [one for one in dict.fromkeys(vessel_ids) if one != vessel_ids[0]][:MOST_JOINED]:
            same = self._probability_of_one(own, known.of_vessel(other))
            if same and same >= self._settings.merge_probability and not known.are_two(vessel_ids[0], other):
                joins.append(Join(vessel_ids[0], other, same))
        joins.sort(key=lambda one: -one.probability)
        if any(known.are_two(joins[0].second_id, one.second_id) for one in joins[1:]):
            return []  # it is as like one sister as the other
        return [*joins[:1]]

    def log_ratios(self, first: Embeddings, second: Embeddings) -> Floats:
        """[n, m], for pictures without a gallery: against vessels at large."""
        return self._calibration.log_ratio(compare(first, second))

    def _near(self, query: Observed, known: Known) -> list[Observed]:
        """A vector search gives a shortlist, and global correlation ranks its tail a second time.

        Correlation gives no evidence itself: its score for a pair changes with the rest of the list.
        """
        found = known.nearest(query.embedding.search_keys()[0], self._shortlist + 1)
        shortlist = [one for one in found if one.track_id != query.track_id][: self._shortlist]
        tail = shortlist[NEIGHBOURS:]
        if self._correlate and len(shortlist) == self._shortlist and tail[CORRELATED:]:
            correlated = self._correlate(query.embedding, Embeddings.joined([one.embedding for one in shortlist]))
            tail = [tail[place] for place in np.argsort(-correlated[NEIGHBOURS:])]
        return shortlist[:NEIGHBOURS] + tail[:CORRELATED]

    def _halves(self, passages: Group) -> list[list[Observed]]:
        """The two groups that are least alike, by average linkage. The smaller is first."""
        rows = [self._pair_terms(one, passages[place + 1 :]) for place, one in enumerate(passages[:-1])]
        likenesses = self._likenesses(np.vstack(rows))
        tree = to_tree(linkage(likenesses.max() - likenesses, "average"))
        halves = [[passages[place] for place in sorted(half.pre_order())] for half in (tree.left, tree.right)]
        return sorted(halves, key=len)

    def _probability_of_one(self, first: Group, second: Group) -> float | None:
        """None if nothing is known of their look-alikes, without which a likeness says too little."""
        first = first[:MOST_LINKED]
        second = second[:MOST_LINKED]
        if not second or not (neighbourhoods := _neighbourhoods([*first, *second])):
            return None
        pairs = np.vstack([self._pair_terms(one, second) for one in first])
        return float(expit(self._link(first, second, pairs, neighbourhoods)))

    def _link(self, first: Group, second: Group, pairs: Floats, neighbourhoods: list[Floats]) -> float:
        """The log odds that two groups show one vessel.

        The densest neighbourhood of their passages counts, because the early ones had met few look-alikes.
        """
        return self._weigh(first, second, link_terms(pairs, self._likenesses(pairs), np.max(neighbourhoods, 0)))

    def _weigh(self, first: Group, second: Group, terms: dict[str, float]) -> float:
        """The trainer's replay overrides this, to collect the cases that it fits the decision on."""
        return self._decision.link(terms) + self._returning

    def _likenesses(self, pairs: Floats) -> Floats:
        return np.asarray(pairs @ self._likeness_weights + self._decision.likeness.bias)

    def _pair_terms(self, query: Observed, others: Group) -> Floats:
        """[n, PAIR_TERMS]"""
        own = query.fingerprint
        keys = [own + other if own < other else other + own for other in (one.fingerprint for one in others)]
        pairs = self._remembered()
        if missing := {key: one for key, one in zip(keys, others, strict=True) if key not in pairs}:
            comparison = compare(query.embedding, Embeddings.joined([one.embedding for one in missing.values()]))[0]
            if not self._settings.completion:
                comparison = comparison.without_completion()
            pairs.update(zip(missing, pair_terms(comparison, self._calibration), strict=True))
        return np.array([pairs[key] for key in keys], np.float32).reshape(-1, len(PAIR_TERMS))

    def _remembered(self) -> dict[bytes, Floats]:
        if len(self._pairs) > REMEMBERED_PAIRS:
            self._pairs = {}  # not cleared, since another thread may be reading it
        return self._pairs


def usual_prior(settings: IdentitySettings) -> float:
    return float(logit(settings.returning_share)) - math.log(USUAL_FLEET)


def _neighbourhoods(group: Group) -> list[Floats]:
    return [one.neighbourhood for one in group if one.neighbourhood is not None]
