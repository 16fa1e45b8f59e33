"""The two ways to take part in the life of a passage. `edge/app/wiring.py` lists who does.

Every method does nothing by default. All but `prefetch` run on the writer's thread, and so must not wait for anything.
"""

from collections.abc import Sequence

from edge.core.frame import Frame
from edge.register.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings
from edge.reid.matcher import Appearance, Evidence
from edge.reid.odds import Odds


class EvidenceSource:
    """Knows something about who a passage is, beside its appearance: AIS, travel times, other nodes."""

    def observe(self, frame: Frame, passages: Sequence[Passage]) -> None:
        """Called for each processed video frame, with the passages in it, before any of them is matched."""

    def observe_snapshot(self, frame: Frame, passages: Sequence[Passage]) -> None:
        """The same for each snapshot."""

    def prefetch(self, request: MatchRequest, embedding: Embeddings) -> None:
        """Do slow work for a coming match, such as a call to a server. It must not use the writer's connection."""

    def before_search(self, passage: Passage) -> Evidence:
        """Which vessels to leave out of the search, and which to add."""
        return Evidence()

    def after_search(self, passage: Passage, appearance: Appearance, odds: Odds, usual_prior: float) -> Evidence:
        """Evidence about the vessels that were compared. `odds` are those from appearance alone."""
        return Evidence()


class PassageListener:
    """Acts on passages and verdicts, for example by raising an alert."""

    def on_seen(self, passage: Passage) -> None:
        """The passage is in another frame."""

    def on_frame(self, frame: Frame) -> None:
        """A video frame has been processed, with or without vessels in it."""

    def on_verdict(self, passage: Passage) -> None:
        """A match was attempted. Changes to the vessel's details still reach the identity event."""

    def after_verdict(self, passage: Passage) -> None:
        """The identity event, if there is one, has been added. This runs in the same transaction."""

    def on_end(self, passage: Passage) -> None:
        """Runs in the transaction that ends the passage."""

    def on_tick(self) -> None:
        """Called about twice a second, whether or not frames arrive."""
