"""What the scorer is told: the stored passages, and the clues beside a passage's appearance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from edge.core.pictures import Floats
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import TextRatio

NEAREST_OF_A_VESSEL = 4
LATEST_OF_A_VESSEL = 8


@dataclass(frozen=True, eq=False)
class Observed:
    """One window of a passage or a photograph."""

    track_id: str
    vessel_id: str | None  # its present id
    embedding: Embeddings
    enrolment_id: str | None = None  # the id that it was given, which may since have been merged into the present one


class Known(Protocol):
    """The vessels to choose from: a node's gallery, what a search of the shared one has found, or a replay's."""

    def nearest(self, key: Floats, count: int) -> list[Observed]:
        """By `Embeddings.search_keys`, the nearest first, with or without an id.

        At most `NEAREST_OF_A_VESSEL` are of one vessel, or a regular visitor would hide its look-alikes.
        """

    def passage_count(self) -> int:
        """How many `nearest` chooses from."""

    def of_vessel(self, vessel_id: str) -> list[Observed]:
        """Up to `LATEST_OF_A_VESSEL` passages, the latest first."""

    def are_two(self, first_id: str, second_id: str) -> bool:
        """People, AIS or paint say that these are two vessels, or they were in view together."""


@dataclass(frozen=True)
class Clues:
    """What is known about a passage beside its appearance. `|` combines the clues of two sources."""

    excluded: frozenset[str] = frozenset()  # vessels that it cannot be
    suggested: tuple[str, ...] = ()  # vessels to compare it with, however different they look
    priors: Mapping[str, float] = field(default_factory=dict)  # log odds against a stranger, in place of the usual
    texts: Mapping[str, TextRatio] = field(default_factory=dict)  # what the painted text says about each vessel

    def __or__(self, other: "Clues") -> "Clues":
        priors = {**self.priors, **other.priors}
        for vessel in self.priors.keys() & other.priors.keys():
            # Where both speak for the vessel, the stronger counts. Otherwise the more careful one does.
            both = self.priors[vessel], other.priors[vessel]
            priors[vessel] = max(both) if min(both) > 0 else min(both)
        return Clues(
            self.excluded | other.excluded, self.suggested + other.suggested, priors, {**self.texts, **other.texts}
        )
