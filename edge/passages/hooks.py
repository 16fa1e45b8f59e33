"""The two ways to take part in the life of a passage. `edge/app/wiring.py` lists who does.

Every method does nothing by default. All but `prefetch` run on the writer's thread, and so must not wait for anything.
"""

from collections.abc import Sequence

from edge.core.assertions import Claim
from edge.core.frame import Frame
from edge.passages.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings
from edge.reid.known import Clues
from edge.reid.scorer import Appearance
from edge.store.tracks import Track


class ClueSource:
    """Knows something about who a passage is, beside its appearance: AIS, its paint, its berth, other nodes."""

    def observe(self, frame: Frame, passages: Sequence[Passage]) -> None:
        """Called for each processed video frame, with the passages in it, before any of them is matched."""

    def observe_snapshot(self, frame: Frame, passages: Sequence[Passage]) -> None:
        """The same for each snapshot."""

    def prefetch(self, request: MatchRequest, embedding: Embeddings) -> None:
        """Do slow work for a coming match, such as a call to a server. It must not use the writer's connection."""

    def before_search(self, passage: Passage) -> Clues:
        """Which vessels to leave out of the search, and which to add."""
        return Clues()

    def after_search(self, passage: Passage, appearance: Appearance) -> Clues:
        """Clues about the vessels that were compared."""
        return Clues()

    def claims(self, passage: Passage, stored: Track) -> list[Claim]:
        """What it has to assert about the passage, with each verdict and at its end, beyond what is stored."""
        return []


class PassageListener:
    """Acts on passages and verdicts, for example by raising an alert. It changes no passage and no identity."""

    def on_seen(self, passage: Passage) -> None:
        """The passage is in another frame."""

    def on_frame(self, frame: Frame, passages: Sequence[Passage]) -> None:
        """A video frame has been processed, with or without vessels in it."""

    def on_verdict(self, passage: Passage) -> None:
        """A match was attempted. This runs in its transaction, after its identity event."""

    def on_end(self, passage: Passage) -> None:
        """Runs in the transaction that ends the passage."""

    def on_tick(self) -> None:
        """Called about twice a second, whether or not frames arrive."""
