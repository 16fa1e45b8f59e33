"""Lines up two readings character by character, and combines several readings of one line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from edge.text.reading import UNLISTED, Place, Reading, Slot, normalised

GAP = math.log(0.02)  # the cost of a character that only one reading has
MISMATCH = 0.004  # added to the agreement of two slots, so that one wrong character costs less than two gaps
SAME_LINE = 0.6  # the least `Alignment.similarity` of two readings of one line
# The recogniser makes the same mistake in picture after picture. With this correlation between its errors, any number
# of pictures count as about three independent ones.
CORRELATION = 0.3
LONGER_VOTES = 0.6  # for each character, because characters are hidden or dropped more often than they are made up


@dataclass(frozen=True)
class Alignment:
    pairs: list[tuple[int, int]]  # the slots that are the same character
    agreements: list[float]  # for each pair, the probability that both show the same
    length: int  # the pairs and the gaps

    @property
    def gaps(self) -> int:
        return self.length - len(self.pairs)

    @property
    def similarity(self) -> float:
        """About the share of the characters that may be the same."""
        return sum(min(5 * one, 1) for one in self.agreements) / max(self.length, 1)


def agreement(first: Slot, second: Slot) -> float:
    return sum(p * second[character] for character, p in first.items() if character in second) + UNLISTED


def align(first: Reading, second: Reading) -> Alignment:
    """The alignment of the least cost, by the Needleman-Wunsch algorithm."""
    table = [[agreement(one, other) for other in second.slots] for one in first.slots]
    scores = [[GAP * column for column in range(len(second.slots) + 1)]]
    for agreements in table:
        above = scores[-1]
        row = [above[0] + GAP]
        for column, value in enumerate(agreements):
            row.append(max(above[column] + math.log(value + MISMATCH), above[column + 1] + GAP, row[-1] + GAP))
        scores.append(row)
    pairs = []
    i = len(first.slots)
    j = len(second.slots)
    while i and j:
        if scores[i][j] == scores[i - 1][j] + GAP:
            i -= 1
        elif scores[i][j] == scores[i][j - 1] + GAP:
            j -= 1
        else:
            i -= 1
            j -= 1
            pairs.append((i, j))
    pairs.reverse()
    return Alignment(pairs, [table[i][j] for i, j in pairs], len(first.slots) + len(second.slots) - len(pairs))


def is_same_line(first: Reading, second: Reading) -> bool:
    return align(first, second).similarity >= SAME_LINE


def combined(readings: Sequence[Reading], correlation: float = CORRELATION) -> Reading:
    """One reading from several of the same line. It has the length that the most and the surest of them have."""
    if len(readings) == 1:
        return replace(readings[0], count=1)
    votes = {len(one.slots): LONGER_VOTES * len(one.slots) for one in readings}
    for one in readings:
        votes[len(one.slots)] += (1 + one.score) / 2
    base = max(readings, key=lambda one: (votes[len(one.slots)], one.is_registration, one.score))
    columns: list[list[Slot]] = [[] for _ in base.slots]
    for one in readings:
        for i, j in align(base, one).pairs:
            columns[i].append(one.slots[j])
    places = [one.place for one in readings if one.place]
    place = Place(*map(median, zip(*places, strict=True))) if places else None
    slots = (_product(column, correlation) for column in columns)
    return replace(base.with_slots(slots), place=place, count=len(readings))


def grouped(readings: Sequence[Reading]) -> list[list[Reading]]:
    """Sort readings into groups that show one line each. The surest reading of a group comes first."""
    groups: list[list[Reading]] = []
    for one in sorted(readings, key=lambda one: -one.score):
        similarities = [align(group[0], one).similarity for group in groups]
        if similarities and max(similarities) >= SAME_LINE:
            groups[similarities.index(max(similarities))].append(one)
        else:
            groups.append([one])
    return groups


def _product(slots: Sequence[Slot], correlation: float) -> Slot:
    power = 1 / (1 + correlation * (len(slots) - 1))
    characters = dict.fromkeys(character for slot in slots for character in slot)
    return normalised({one: math.prod(slot.get(one, UNLISTED) ** power for slot in slots) for one in characters})
