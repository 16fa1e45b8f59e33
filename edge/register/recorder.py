"""Stores passages, their views and their evidence, and adds their events to the outbox."""

from dataclasses import dataclass

from edge.core.events import IdentityData, RunnerUp
from edge.register.passage import MatchRequest, Passage
from edge.reid.comparison import face_opposite_ways
from edge.reid.embeddings import Embeddings
from edge.reid.matcher import Appearance
from edge.reid.odds import Odds
from edge.store.evidence import StoredCandidate, StoredEvidence
from edge.store.gallery import Gallery
from edge.store.packing import pack_crops, pack_embedding

RUNNERS_UP = 3


@dataclass(frozen=True)
class MatchAttempt:
    request: MatchRequest
    embedding: Embeddings
    appearance: Appearance
    odds: Odds


class PassageRecorder:
    """Every method runs in the caller's transaction."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def save(self, passage: Passage, ended: bool = False) -> None:
        self._gallery.passages.record(passage.data(), passage.verdict, passage.first_s, passage.last_s, ended)

    def save_view(self, attempt: MatchAttempt) -> None:
        passage = attempt.request.passage
        assert passage.vessel_id
        embedding = pack_embedding(self._gallery.model_id, attempt.embedding)
        self._gallery.views.keep(passage.vessel_id, passage.track_id, embedding, pack_crops(attempt.request.crops))

    def save_evidence(self, attempt: MatchAttempt, needs_review: bool) -> None:
        """What the console shows under "Why it was matched"."""
        candidates = []
        for one in attempt.odds.candidates[:RUNNERS_UP]:
            view = attempt.appearance.best_views[one.vessel_id]
            probability = round(one.probability, 4)
            seen = _parts_seen(view.embedding)
            faces_other_way = face_opposite_ways(attempt.embedding, view.embedding)
            candidates.append(StoredCandidate(one.vessel_id, probability, view.track_id, seen, faces_other_way))
        evidence = StoredEvidence(_parts_seen(attempt.embedding), candidates, 0 if needs_review else None)
        self._gallery.evidence.keep(attempt.request.passage.track_id, evidence, pack_crops(attempt.request.crops))

    def announce_identity(self, attempt: MatchAttempt) -> None:
        passage = attempt.request.passage
        passage.announced = passage.identity
        vessel = self._gallery.vessel(passage.vessel_id)
        first_runner_up = 1 if passage.verdict == "matched" else 0
        runners_up = attempt.odds.candidates[first_runner_up:][:RUNNERS_UP]
        data = IdentityData(
            **dict(passage.data()) | (vessel.as_announced() if vessel else {}),
            probability=round(attempt.odds.best, 4),
            new_probability=round(attempt.odds.stranger, 4),
            candidates=[RunnerUp(vessel_id=one.vessel_id, probability=round(one.probability, 4)) for one in runners_up],
            previous=self._gallery.passages.previous(vessel.id, passage.track_id) if vessel else None,
            hull_seen=round(float(attempt.embedding.seen.mean()), 2),
            model_id=self._gallery.model_id,
        )
        self._gallery.outbox.add(f"identity.{passage.verdict}", data)


def _parts_seen(embedding: Embeddings) -> list[float]:
    return [round(float(share), 2) for share in embedding.seen[0]]
