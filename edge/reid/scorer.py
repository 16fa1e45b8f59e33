"""Says how likely a passage is to show each known vessel, and which ids it shows to be one vessel, or two.

It is plain code, with no storage or clock. One question underlies all of it: do these two groups of passages show one
vessel? The bundle's decision answers that. The work for a passage does not grow with the gallery.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.special import expit, logit

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.manifest import IdentityManifest
from edge.reid.embeddings import Embeddings
from edge.reid.known import Clues, Known, Observed
from edge.reid.likeness import Likenesses
from edge.reid.links import Question, link_terms
from edge.reid.odds import AreTwo, Odds, posterior_odds

Group = Sequence[Observed]

NEIGHBOURS = 32  # the nearest passages by the vector search, which are compared in full
CORRELATED = 4  # further ones, which global correlation ranks high
SHARED = 12  # of the query's neighbours, which a vessel is compared with too
CLOSE_CALL = 3  # the likeness from which that is worth its time
CANDIDATES = 5  # vessels that get odds, beside those that clues suggest
FINALISTS = 3  # of those, the ones whose latest passages are compared too
MOST_COMPARED = 8  # passages of one vessel
# Clues are likelihood ratios against one of this many vessels that could have come instead.
USUAL_FLEET = 50
# Passages leave an id below this probability. A lower one would leave a vessel in its sister's id, where each of its
# returns is matched wrongly again. It is far below `merge_probability`, so that ids do not flap.
PART_PROBABILITY = 0.5
MOST_REVISIONS = 2  # before one verdict
LEAST_REVISED = -3  # log odds. A passage says nothing about an id that it is less like


@dataclass(frozen=True)
class Neighbourhood:
    """The passages that a query was compared with, the most alike first."""

    passages: list[Observed]
    likenesses: list[float]
    searched: int  # how many passages they were chosen from

    @property
    def vessel_ids(self) -> list[str]:
        return list(dict.fromkeys(one.vessel_id for one in self.passages if one.vessel_id))

    def without(self, *vessel_ids: str) -> "Neighbourhood":
        kept = [place for place, one in enumerate(self.passages) if one.vessel_id not in vessel_ids]
        return self.at(kept)

    def at(self, places: Sequence[int]) -> "Neighbourhood":
        return Neighbourhood([self.passages[n] for n in places], [self.likenesses[n] for n in places], self.searched)


@dataclass(frozen=True)
class Appearance:
    """What appearance alone says about each vessel that was compared, the likeliest first."""

    query: Observed
    neighbourhood: Neighbourhood
    compared: dict[str, list[Observed]]  # its passages, the most alike first
    log_ratios: dict[str, float]  # of the best of them, against vessels at large
    log_odds: dict[str, float]  # against a stranger, who may be one of this site's look-alikes
    terms: dict[str, dict[str, float]]  # which the link has weighed for those odds
    usual_prior: float  # a vessel's log odds against a stranger, when nothing is known about it
    are_two: AreTwo


class Join(NamedTuple):
    first_id: str
    second_id: str


class Part(NamedTuple):
    vessel_id: str
    track_ids: list[str]  # these are another vessel than its other passages


class Scorer:
    """Keep one, for its `likenesses`. Several threads may use it."""

    def __init__(
        self,
        manifest: IdentityManifest,
        settings: IdentitySettings,
        correlate: Callable[[Embeddings, Sequence[Embeddings]], Floats] | None = None,
    ) -> None:
        self.likenesses = Likenesses(manifest, settings.completion)
        self.link_weights = manifest.decision.link  # a site may adapt them
        self._shortlist = manifest.shortlist
        self._settings = settings
        self._correlate = correlate
        self._returning = float(logit(settings.returning_share))

    def appearance(self, query: Observed, known: Known, clues: Clues) -> Appearance:
        """The slow part. Excluded vessels are compared too: they show how alike another vessel can be."""
        neighbourhood = self._ranked(query, self._near(query, known), known.passage_count())
        ranked = neighbourhood.vessel_ids[:CANDIDATES]
        compared, log_ratios, terms = {}, {}, {}
        for vessel in dict.fromkeys([*ranked, *clues.suggested]):
            passages = [one for one in neighbourhood.passages if one.vessel_id == vessel]
            if vessel in ranked[:FINALISTS] or vessel in clues.suggested:
                passages += known.of_vessel(vessel)
            others = {one.track_id: one for one in passages if one.track_id != query.track_id}
            if group := self._ranked(query, list(others.values())[:MOST_COMPARED]).passages:
                compared[vessel] = group
                log_ratios[vessel] = max(one.log_ratio for one in self.likenesses.between(query, group))
                terms[vessel] = self._matching(query, group, neighbourhood.without(vessel))
        log_odds = dict(sorted(((one, self._weigh(terms[one])) for one in terms), key=lambda item: -item[1]))
        prior = usual_prior(self._settings)
        are_two = cache(known.are_two)  # it asks the gallery, and one decision takes its odds several times
        return Appearance(query, neighbourhood, compared, log_ratios, log_odds, terms, prior, are_two)

    def odds(self, appearance: Appearance, clues: Clues) -> Odds:
        """The cheap part, which adds the clues."""
        others = clues.excluded | {vessel for vessel, text in clues.texts.items() if text.is_conflict}
        others -= {appearance.query.vessel_id}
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
            at_large = appearance.log_ratios[vessel]
            # Look-alikes can make a likeness worthless, but they do not turn it into evidence against a clue.
            ratio = max(by_appearance - alike - appearance.usual_prior, min(at_large, 0))
            if text:
                # A text's ceiling already allows for sister ships. The neighbourhood would do so a second time.
                ratio = text.with_appearance(max(at_large, ratio) if text.ceiling < math.inf else ratio)
            log_odds[vessel] = ratio + (appearance.usual_prior if prior is None else prior)
        return posterior_odds(log_odds, appearance.are_two)

    def odds_by_appearance(self, appearance: Appearance, clues: Clues) -> Odds:
        """As if nothing had been read or heard: without those clues, and without the vessels that they suggested."""
        found = appearance.neighbourhood.vessel_ids[:CANDIDATES]
        log_odds = {vessel: one for vessel, one in appearance.log_odds.items() if vessel in found}
        return self.odds(replace(appearance, log_odds=log_odds), Clues(excluded=clues.excluded))

    def revisions(self, appearance: Appearance, clues: Clues, odds: Odds) -> Iterator[Join | Part]:
        """What this passage shows about the ids that it is like. Apply one at most, and then score it again.

        Their passages are weighed in its neighbourhood, which holds the look-alikes that have come since they did.
        """
        if odds.best >= self._settings.match_probability:
            yield from _with_one_number(odds.candidates[0].vessel_id, appearance, clues)
        if likely := [one.vessel_id for one in odds.candidates if appearance.log_odds[one.vessel_id] >= LEAST_REVISED]:
            yield from filter(None, [self._part(appearance, likely[0])])
            # A passage whose paint or company says that it is another vessel shows only that there are sisters.
            if likely[0] == odds.candidates[0].vessel_id and odds.best >= self._settings.match_probability:
                yield from filter(None, [self._join(appearance, likely[0], likely[1:FINALISTS])])

    def link(self, question: Question, first: Group, second: Group, around: Neighbourhood) -> float:
        """The log odds that two groups show one vessel. `around` holds only other vessels' passages."""
        return self._weigh(self.terms(question, first, second, around))

    def terms(self, question: Question, first: Group, second: Group, around: Neighbourhood) -> dict[str, float]:
        across = [pair for one in first for pair in self.likenesses.between(one, second)]
        within = self.likenesses.within(first) + self.likenesses.within(second)
        around_other = around.likenesses
        if (best := max(across)).likeness >= CLOSE_CALL:
            pairs = self.likenesses.between(second[across.index(best) % len(second)], around.passages[:SHARED])
            around_other = [one.likeness for one in pairs]
        return link_terms(question, across, within, around.likenesses, around_other, around.searched)

    def _matching(self, query: Observed, group: Group, around: Neighbourhood) -> dict[str, float]:
        """The terms of the whole vessel, or of the former id that the query is most like, whichever speak more for it.

        A boat may have got two ids because it looks different laden. Merging them must not make it harder to know.
        """
        former = [one for one in group if one.enrolment_id == group[0].enrolment_id]
        groups = [group, former] if len(former) < len(group) else [group]
        return max((self.terms("matching", [query], each, around) for each in groups), key=self._weigh)

    def _weigh(self, terms: dict[str, float]) -> float:
        return float(self.link_weights(terms)) + self._returning

    def _part(self, appearance: Appearance, vessel_id: str) -> Part | None:
        query = appearance.query
        if not appearance.compared[vessel_id][1:]:
            return None
        own, other = self._halves([query, *appearance.compared[vessel_id]])
        if not own[1:]:  # they are more like each other than like this passage
            return None
        if expit(self.link("parting", own, other, appearance.neighbourhood.without(vessel_id))) >= PART_PROBABILITY:
            return None
        # The id's passages that were not compared are likelier to be of the larger half.
        return Part(vessel_id, [one.track_id for one in min(other, own[1:], key=len)])

    def _join(self, appearance: Appearance, vessel_id: str, other_ids: list[str]) -> Join | None:
        if expit(appearance.log_odds[vessel_id]) < self._settings.match_probability:
            return None
        own = [appearance.query, *appearance.compared[vessel_id]]
        twins = []
        for other in other_ids:
            around = appearance.neighbourhood.without(vessel_id, other)
            same = expit(self.link("joining", own, appearance.compared[other], around))
            if same >= self._settings.merge_probability and not appearance.are_two(vessel_id, other):
                twins.append(other)
        if not twins or any(appearance.are_two(twins[0], one) for one in twins[1:]):  # as like one sister as the other
            return None
        return Join(vessel_id, twins[0])

    def _halves(self, passages: Group) -> list[list[Observed]]:
        """The two groups that are least alike, by average linkage. The first passage stays first."""
        likenesses = np.array(self.likenesses.within(passages))
        tree = to_tree(linkage(likenesses.max() - likenesses, "average"))
        return [
            [passages[n] for n in half] for half in sorted(sorted(one.pre_order()) for one in (tree.left, tree.right))
        ]

    def _ranked(self, query: Observed, passages: list[Observed], searched: int = 0) -> Neighbourhood:
        likenesses = [one.likeness for one in self.likenesses.between(query, passages)]
        order = sorted(range(len(passages)), key=lambda place: -likenesses[place])
        return Neighbourhood(passages, likenesses, searched).at(order)

    def _near(self, query: Observed, known: Known) -> list[Observed]:
        """A vector search gives a shortlist, and global correlation ranks its tail a second time.

        Correlation gives no evidence itself: its score for a pair changes with the rest of the list.
        """
        found = known.nearest(query.embedding.search_key, self._shortlist + 1)
        shortlist = [one for one in found if one.track_id != query.track_id][: self._shortlist]
        tail = shortlist[NEIGHBOURS:]
        if self._correlate and len(shortlist) == self._shortlist and tail[CORRELATED:]:
            correlated = self._correlate(query.embedding, [one.embedding for one in shortlist])
            tail = [tail[place] for place in np.argsort(-correlated[NEIGHBOURS:])]
        return shortlist[:NEIGHBOURS] + tail[:CORRELATED]


def _with_one_number(vessel_id: str, appearance: Appearance, clues: Clues) -> list[Join]:
    """Ids on which the same registration was surely read are one vessel, unless their hulls differ."""
    numbers = {
        one: text.registration.key
        for one, text in clues.texts.items()
        if text.registration and text.registration.is_sure and appearance.log_ratios.get(one, -1) >= 0
    }
    return [Join(vessel_id, one) for one, key in numbers.items() if one != vessel_id and key == numbers.get(vessel_id)]


def usual_prior(settings: IdentitySettings) -> float:
    return float(logit(settings.returning_share)) - math.log(USUAL_FLEET)
