"""Lets embedded passages pass an empty gallery in memory, with the daemon's own scorer and verdicts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.identity.revisions import LEAST_REVISED
from edge.reid.known import LATEST_OF_A_VESSEL, NEAREST_OF_A_VESSEL, Clues, Observed
from edge.reid.odds import Odds
from edge.reid.scorer import Join, Scorer
from edge.reid.verdict import Verdict, judge

SEARCHED = 8  # times as many passages as are wanted, since only a few of each vessel count


class KnownInMemory:
    """Two ids are two vessels if one camera saw them at the same moment. A photograph has no camera."""

    def __init__(self, capacity: int) -> None:
        self.passages: list[Observed] = []
        self._keys: Floats | None = None
        self._capacity = capacity
        self._rows: dict[str, int] = {}
        self._members: dict[str | None, list[int]] = defaultdict(list)
        self._moments: dict[tuple[str, float], list[int]] = defaultdict(list)

    def add(self, passage: Observed) -> None:
        key = passage.embedding.search_keys()[0]
        if self._keys is None:
            self._keys = np.empty((self._capacity, len(key)), np.float32)
        row = self._rows[passage.track_id] = len(self.passages)
        self._keys[row] = key
        self.passages.append(passage)
        self._members[passage.vessel_id].append(row)
        if passage.camera:
            self._moments[passage.camera, passage.first_s].append(row)

    def move(self, track_id: str, vessel_id: str) -> None:
        row = self._rows[track_id]
        self._members[self.passages[row].vessel_id].remove(row)
        self._members[vessel_id] = sorted([*self._members[vessel_id], row])
        self.passages[row] = replace(self.passages[row], vessel_id=vessel_id)

    def tracks_of(self, vessel_id: str) -> list[str]:
        return [self.passages[row].track_id for row in self._members[vessel_id]]

    def beside(self, passage: Observed) -> frozenset[str]:
        rows = self._moments.get((passage.camera or "", passage.first_s), ())
        return frozenset(filter(None, (self.passages[row].vessel_id for row in rows)))

    def nearest(self, key: Floats, count: int) -> list[Observed]:
        if self._keys is None:
            return []
        distances = -(self._keys[: len(self.passages)] @ key)
        rows = np.argpartition(distances, min(SEARCHED * count, len(distances) - 1))[: SEARCHED * count]
        taken: Counter[str | None] = Counter()
        nearest = []
        for row in rows[np.argsort(distances[rows], kind="stable")].tolist():
            passage = self.passages[row]
            taken[passage.vessel_id] += 1
            if not passage.vessel_id or taken[passage.vessel_id] <= NEAREST_OF_A_VESSEL:
                nearest.append(passage)
                if len(nearest) == count:
                    break
        return nearest

    def of_vessel(self, vessel_id: str) -> list[Observed]:
        return [self.passages[row] for row in reversed(self._members[vessel_id][-LATEST_OF_A_VESSEL:])]

    def are_two(self, first_id: str, second_id: str) -> bool:
        return any(second_id in self.beside(self.passages[row]) for row in self._members[first_id])


@dataclass(frozen=True)
class Step:
    """What became of one passage, and what was revised after it."""

    track_id: str
    verdict: Verdict | None
    vessel_id: str | None
    odds: Odds
    moved: dict[str, str]  # the new ids of passages, by track


def replay(
    passages: Sequence[Observed],
    scorer: Scorer,
    settings: IdentitySettings,
    known: KnownInMemory | None = None,
    clues_of: Callable[[Observed], Clues] = lambda _: Clues(),
) -> Iterator[Step]:
    known = known or KnownInMemory(len(passages))
    new_ids = map(str, count())
    for passage in passages:
        clues = Clues(excluded=known.beside(passage)) | clues_of(passage)
        appearance = scorer.appearance(passage, known, clues)
        odds = scorer.odds(appearance, clues)
        verdict = judge(odds, settings, complete=True, ending=True, matched_to=None)
        vessel_id = (
            odds.candidates[0].vessel_id if verdict == "matched" else next(new_ids) if verdict == "new" else None
        )
        known.add(replace(passage, vessel_id=vessel_id, neighbourhood=appearance.neighbourhood))
        likely = [one.vessel_id for one in odds.candidates if one.probability >= LEAST_REVISED]
        moved: dict[str, str] = {}
        for revision in scorer.revisions([vessel_id, *likely], known) if vessel_id else ():
            if isinstance(revision, Join):
                moved |= dict.fromkeys(known.tracks_of(revision.first_id), revision.second_id)
            else:
                moved |= dict.fromkeys(revision.track_ids, next(new_ids))
        for track_id, new_id in moved.items():
            known.move(track_id, new_id)
        yield Step(passage.track_id, verdict, vessel_id, odds, moved)
