"""Lets embedded passages pass an empty gallery in memory, with the daemon's own scorer, revisions and verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.reid.known import LATEST_OF_A_VESSEL, NEAREST_OF_A_VESSEL, Clues, Observed
from edge.reid.odds import Odds
from edge.reid.scorer import MOST_REVISIONS, Join, Part, Scorer
from edge.reid.verdict import Verdict, judge
from trainer.data.looks import Look, surely_two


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
    """Passages in the order in which they came."""

    passages: Sequence[Observed]
    labels: Mapping[str, Label]  # by track
    weight: float = 1  # less where returns are made up from one photograph
    beside: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for a track, those that were in view with it

    @cached_property
    def keys(self) -> Floats:
        return np.vstack([one.embedding.search_key for one in self.passages])


class KnownInMemory:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._passages: list[Observed] = []
        self._rows: dict[str, int] = {}
        self._members: dict[str | None, list[int]] = defaultdict(list)

    def add(self, passage: Observed) -> None:
        row = self._rows[passage.track_id] = len(self._passages)
        self._passages.append(passage)
        self._members[passage.vessel_id].append(row)

    def revise(self, revision: Join | Part, new_id: str) -> dict[str, str]:
        """Returns the new ids of the passages that have moved. As in a gallery, the oldest passage keeps its id."""
        if isinstance(revision, Join):
            kept, moved = sorted(self._members[one] for one in revision)
            new_id = str(self._passages[kept[0]].vessel_id)
        else:
            rows = {self._rows[one] for one in revision.track_ids}
            _, moved = sorted([sorted(rows), [one for one in self._members[revision.vessel_id] if one not in rows]])
        for row in list(moved):
            passage = self._passages[row]
            self._members[passage.vessel_id] = [one for one in self._members[passage.vessel_id] if one != row]
            self._passages[row] = replace(passage, vessel_id=new_id)
        self._members[new_id] = sorted([*self._members[new_id], *moved])
        return {self._passages[row].track_id: new_id for row in moved}

    def beside(self, track_id: str) -> frozenset[str]:
        rows = (self._rows[one] for one in self._traffic.beside.get(track_id, ()) if one in self._rows)
        return frozenset(filter(None, (self._passages[row].vessel_id for row in rows)))

    def nearest(self, key: Floats, count: int) -> list[Observed]:
        if not self._passages:
            return []
        taken: Counter[str] = Counter()
        nearest: list[Observed] = []
        for row in np.argsort(-(self._traffic.keys[: len(self._passages)] @ key)):
            passage = self._passages[row]
            owner = passage.vessel_id or passage.track_id
            taken[owner] += 1
            if taken[owner] <= NEAREST_OF_A_VESSEL:
                nearest.append(passage)
            if len(nearest) == count:
                break
        return nearest

    def passage_count(self) -> int:
        return len(self._passages)

    def of_vessel(self, vessel_id: str) -> list[Observed]:
        return [self._passages[row] for row in reversed(self._members[vessel_id][-LATEST_OF_A_VESSEL:])]

    def are_two(self, first_id: str, second_id: str) -> bool:
        return any(second_id in self.beside(self._passages[row].track_id) for row in self._members[first_id])


class Step(NamedTuple):
    """What became of one passage."""

    track_id: str
    moved: dict[str, str]  # the new ids of earlier passages, by track, from before its verdict
    verdict: Verdict | None
    vessel_id: str | None
    odds: Odds


def replay(traffic: Traffic, scorer: Scorer, settings: IdentitySettings) -> Iterator[Step]:
    known = KnownInMemory(traffic)
    new_ids = map(str, count())
    for passage in traffic.passages:
        moved: dict[str, str] = {}
        for attempt in count():
            clues = Clues(excluded=known.beside(passage.track_id))
            appearance = scorer.appearance(passage, known, clues)
            odds = scorer.odds(appearance, clues)
            if attempt == MOST_REVISIONS or not (revision := next(scorer.revisions(appearance, clues, odds), None)):
                break
            moved |= known.revise(revision, next(new_ids))
        verdict = judge(odds, settings, complete=True, ending=True, matched_to=None)
        if verdict == "matched":
            vessel_id: str | None = odds.candidates[0].vessel_id
            enrolment_id = appearance.compared[odds.candidates[0].vessel_id][0].enrolment_id
        else:
            vessel_id = enrolment_id = next(new_ids) if verdict == "new" else None
        known.add(replace(passage, vessel_id=vessel_id, enrolment_id=enrolment_id))
        yield Step(passage.track_id, moved, verdict, vessel_id, odds)
