"""One line of text, as probabilities for each of its characters. The field names are part of the stored format."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from edge.core.events import TextKind
from edge.core.names import painted_key

Slot = Mapping[str, float]  # the probabilities of one character, by its `painted_key`

KEPT_CHARACTERS = 10  # in a slot
UNLISTED = 3e-4  # the probability of a character that a slot does not list
SURE = 0.9
CLEAR_LETTERS_PX = 7
PREFIXES = {"imo": "IMO ", "eni": "ENI "}


class Place(NamedTuple):
    """Where a line is on its hull. It does not depend on the vessel's direction."""

    along: float  # its distance from the nearer end, as a share of the hull's length
    down: float  # its distance from the top, as a share of the hull's height
    size: float  # its letters' height, as a share of the hull's height
    height_px: float  # the same in the camera's pixels


@dataclass(frozen=True)
class Reading:
    text: str  # the likeliest characters, with spaces and punctuation
    slots: tuple[Slot, ...]  # one for each letter or digit of `text`
    kind: TextKind = "text"
    place: Place | None = None
    count: int = 1  # how many frames or passages it was combined from. 0 for a text that was given

    @classmethod
    def given(cls, text: str, kind: TextKind = "text") -> Self:
        """A text that was not read, but comes from an operator, a list or AIS."""
        key = painted_key(text)
        return cls(key, tuple({character: 1.0} for character in key), kind, count=0)

    @cached_property
    def key(self) -> str:
        return "".join(map(likeliest, self.slots))

    @cached_property
    def score(self) -> float:
        """The probability that every character is right."""
        return math.prod(max(slot.values()) for slot in self.slots)

    @property
    def legibility(self) -> float:
        """The geometric mean of its characters' probabilities."""
        return float(self.score ** (1 / len(self.slots))) if self.slots else 0

    @property
    def is_sure(self) -> bool:
        return self.score >= SURE

    @property
    def is_clear(self) -> bool:
        """Sure, and large enough for that to be trusted letter by letter."""
        return self.is_sure and (not self.place or self.place.height_px >= CLEAR_LETTERS_PX)

    @property
    def is_registration(self) -> bool:
        return self.kind != "text"

    @property
    def form(self) -> str:
        """Where its letters and its digits are."""
        return "".join("#" if one.isdigit() else "@" for one in self.key)

    @property
    def shown(self) -> str:
        return PREFIXES.get(self.kind, "") + self.text

    def with_slots(self, slots: Iterable[Slot]) -> Self:
        """Characters that stay the likeliest keep their case and their accents."""
        slots = tuple(slots)
        characters = list(self.text)
        for index, slot in zip(self._indices, slots, strict=True):
            if painted_key(characters[index]) != likeliest(slot):
                characters[index] = likeliest(slot)
        return replace(self, text="".join(characters), slots=slots)

    def part(self, start: int, end: int) -> Self:
        """These slots only."""
        text = self.text[self._indices[start] : self._indices[end - 1] + 1]
        return replace(self, text=text, slots=self.slots[start:end])

    def word_starts(self) -> list[int]:
        """The first slot of each word, and then the number of slots."""
        indices = self._indices
        return [n for n, index in enumerate(indices) if not n or index > indices[n - 1] + 1] + [len(indices)]

    def alternatives(self, count: int) -> list[tuple[float, str]]:
        """The likeliest keys with their probabilities, the best first."""
        best = [(1.0, "")]
        for slot in self.slots:
            best = heapq.nlargest(count, ((p * q, key + one) for p, key in best for one, q in slot.items()))
        return best

    @property
    def _indices(self) -> list[int]:
        return [index for index, character in enumerate(self.text) if painted_key(character)]


def likeliest(slot: Slot) -> str:
    return max(slot, key=slot.__getitem__)


def normalised(weights: Mapping[str, float]) -> Slot:
    total = sum(weights.values())
    kept = heapq.nlargest(KEPT_CHARACTERS, weights.items(), key=lambda item: item[1])
    return {character: round(weight / total, 4) for character, weight in kept if weight / total > UNLISTED}


def likely_keys(readings: Sequence[Reading], count: int) -> list[str]:
    """What to look up in an index, to find the texts that these readings may be."""
    return list(dict.fromkeys(key for one in readings for p, key in one.alternatives(count) if p > 0.002 * one.score))
