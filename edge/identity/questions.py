"""Chooses what the review asks: only what a person can tell from the pictures, and what changes the register.

A question shows one vessel, and a grid of the look-alikes that may be it. They are other ids, passages without an id,
and passages that the models have given to it. Its worth is the number of passages that its answer is expected to put
right.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import Literal

from edge.identity.known import TOGETHER_S
from edge.store.comparisons import StoredCandidate
from edge.store.gallery import Gallery
from edge.store.reviews import Decision, Reviews
from edge.store.vessels import Vessel

DAILY_QUESTIONS = 30
MOST_TILES = 12
MOST_REFERENCES = 3
RECENT_DECISIONS = 5000  # older doubts lapse
LEAST_PROBABILITY = 0.1
LEAD = 2  # a candidate that is less likely than not has to be this many times as likely as the next
LEAST_SHARED_HULL = 0.5
LEAST_WORTH = 0.2
WRONG_MATCH_COST = 2  # against that of a missed one
KNOWN_VESSEL_COST = 3  # one with a name or a number is the one that is billed
MOST_COUNTED_PASSAGES = 10
# Sisters are matched with confidence, so no match or merge of the models counts as safer than this.
LEAST_MATCH_DOUBT = 0.01
MERGE_DOUBT = 0.05


@dataclass(frozen=True)
class Tile:
    kind: Literal["vessel", "passage", "match"]
    track_id: str  # its picture
    vessel_id: str | None
    probability: float  # that it is the question's vessel
    worth: float


@dataclass(frozen=True)
class Question:
    vessel_id: str
    tiles: list[Tile]  # the likeliest first
    references: list[str]  # tracks of the vessel that the tiles were compared with
    worth: float


@dataclass(frozen=True)
class _Link:
    """From a vessel to a look-alike."""

    probability: float
    own_track_id: str
    track_id: str
    vessel_id: str | None

    @property
    def target(self) -> str:
        return self.vessel_id or self.track_id


def questions(gallery: Gallery) -> list[Question]:
    """All that are worth asking, the worthiest first. Nothing is a tile of two of them."""
    return sorted(_Planner(gallery).questions(), key=lambda one: -one.worth)


def left_on(day: date, gallery: Gallery) -> int:
    """How many more may be asked on that day, whoever has answered and however many are open."""
    return max(DAILY_QUESTIONS - Reviews(gallery.sql).answered_on(day), 0)


def is_known(vessel: Vessel) -> bool:
    return bool(vessel.known_as or vessel.registration or vessel.mmsi)


class _Planner:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        reviews = Reviews(gallery.sql)
        self._links: defaultdict[str, list[_Link]] = defaultdict(list)
        self._matches: defaultdict[str, list[Decision]] = defaultdict(list)
        self._denied: dict[str, list[str]] = {}
        for decision in reviews.recent_decisions(RECENT_DECISIONS):
            self._add(decision)
        self._vessels = {one.id: one for one in gallery.vessels.present({*self._links, *self._matches})}
        self._passages = reviews.passage_counts(self._vessels)
        self._taken: set[str] = set()

    def questions(self) -> Iterator[Question]:
        """Known and frequent vessels come first, so that the others gather around them."""
        ranked = sorted(
            self._vessels.values(), key=lambda one: (not is_known(one), -self._size(one.id), one.enrolled_at)
        )
        for vessel in ranked:
            if vessel.id in self._taken:
                continue
            self._taken.add(vessel.id)
            links = list(islice(self._look_alikes(vessel), MOST_TILES))
            tiles = heapq.nlargest(MOST_TILES, [*map(self._tile, links), *self._checks(vessel)], lambda one: one.worth)
            worth = sum(one.worth for one in tiles) * (KNOWN_VESSEL_COST if is_known(vessel) else 1)
            if worth >= LEAST_WORTH:
                self._taken.update(one.vessel_id or one.track_id for one in tiles)
                compared = [one.own_track_id for one in links if one in self._links[vessel.id]]
                references = [one for one in dict.fromkeys(compared) if all(one != tile.track_id for tile in tiles)]
                yield Question(vessel.id, sorted(tiles, key=lambda one: -one.probability), references, worth)

    def _add(self, decision: Decision) -> None:
        own_id = decision.vessel_id
        if own_id and not decision.confirmed and (decision.verdict == "matched" or decision.enrolment_id != own_id):
            self._matches[own_id].append(decision)
        self._denied[decision.track_id] = decision.denied_ids
        # A match that is wrong must not get its whole vessel merged, so an earlier picture stands for that vessel.
        earlier = (one.track_id for one in decision.candidates if one.vessel_id == own_id)
        track_id = next(earlier, None) if decision.verdict == "matched" else decision.track_id
        for one in decision.candidates:
            if track_id and one.vessel_id != own_id and _can_be_told(decision, one):
                self._links[one.vessel_id].append(_Link(one.probability, one.track_id, track_id, own_id))
                if own_id:
                    self._links[own_id].append(_Link(one.probability, track_id, one.track_id, one.vessel_id))

    def _look_alikes(self, vessel: Vessel) -> Iterator[_Link]:
        """The likeliest first. A look-alike's own look-alikes follow, so that one answer can join them all.

        So no two of them may be known to be different vessels.
        """
        seen: set[str] = set()
        group = [vessel]
        waiting = list(self._links[vessel.id])
        while waiting and (link := max(waiting, key=lambda one: one.probability)).probability >= LEAST_PROBABILITY:
            seen.add(link.target)
            if link.target not in self._taken and all(self._may_be(one, link) for one in group):
                yield link
                if link.vessel_id:
                    group.append(self._vessels[link.vessel_id])
                    further = self._links[link.vessel_id]
                    waiting += [replace(one, probability=one.probability * link.probability) for one in further]
            waiting = [one for one in waiting if one.target not in seen]

    def _may_be(self, vessel: Vessel, link: _Link) -> bool:
        if not link.vessel_id:
            return vessel not in map(self._gallery.vessel, self._denied[link.track_id])
        other = self._vessels[link.vessel_id]
        has_other_mmsi = vessel.mmsi and other.mmsi and vessel.mmsi != other.mmsi
        is_apart = has_other_mmsi or other.id in self._gallery.vessels.apart_from(vessel)
        return not (is_apart or self._gallery.passages.seen_together(other.id, vessel.id, TOGETHER_S))

    def _tile(self, link: _Link) -> Tile:
        worth = link.probability * min(self._size(link.vessel_id), MOST_COUNTED_PASSAGES)
        return Tile("vessel" if link.vessel_id else "passage", link.track_id, link.vessel_id, link.probability, worth)

    def _checks(self, vessel: Vessel) -> Iterator[Tile]:
        for one in self._matches[vessel.id]:
            is_match = one.verdict == "matched"
            if is_match or one.clock > vessel.vouched:  # or a person has made that merge
                doubt = max(1 - (one.probability or 1), LEAST_MATCH_DOUBT) if is_match else MERGE_DOUBT
                yield Tile("match", one.track_id, vessel.id, 1 - doubt, WRONG_MATCH_COST * doubt)

    def _size(self, vessel_id: str | None) -> int:
        return self._passages.get(vessel_id or "", 1)


def _can_be_told(decision: Decision, candidate: StoredCandidate) -> bool:
    """Pictures that leave the models between several look-alikes leave a person there too."""
    rival = max((one.probability for one in decision.candidates if one.vessel_id != candidate.vessel_id), default=0)
    is_leading = candidate.probability >= min(max(LEAD * rival, LEAST_PROBABILITY), 0.5)
    return is_leading and not decision.is_poor and _shared_hull(decision.seen, candidate.seen) >= LEAST_SHARED_HULL


def _shared_hull(first: Sequence[float], second: Sequence[float]) -> float:
    """The two may head opposite ways."""
    shared = (sum(min(pair) >= 0.5 for pair in zip(first, each, strict=False)) for each in (second, second[::-1]))
    return max(shared) / max(len(first), 1)
