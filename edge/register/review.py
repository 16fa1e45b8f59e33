"""The review: an operator sees each doubtful passage beside a candidate vessel, and says whether they are the same."""

from dataclasses import dataclass

from edge.core.errors import NotFoundError
from edge.register.corrections import Corrections
from edge.store.evidence import StoredCandidate
from edge.store.gallery import Gallery
from edge.store.undo_record import AnswerRecord, UndoRecord

MIN_REVIEW_PROBABILITY = 0.02  # a less likely candidate is not shown


@dataclass(frozen=True)
class ReviewPair:
    number: int  # of the passage's evidence
    track_id: str
    vessel_id: str | None  # the passage's own vessel
    verdict: str
    candidates: list[StoredCandidate]
    index: int  # of the candidate that the operator is asked about
    candidate_id: str  # that candidate's present id, after any merges and splits

    @property
    def candidate(self) -> StoredCandidate:
        return self.candidates[self.index]


class Review:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._corrections = Corrections(gallery)

    def pairs(self, before: int, limit: int) -> list[ReviewPair]:
        """The latest first. This also removes from the review each pair that another correction has settled."""
        pairs: list[ReviewPair] = []
        while len(pairs) < limit and (waiting := self._gallery.evidence.latest_for_review(before)):
            before, track_id = waiting
            if pair := self._pair(track_id):
                pairs.append(pair)
            else:
                with self._gallery.transaction():
                    self._gallery.evidence.set_review(track_id, None)
        return pairs

    def answer(self, track_id: str, candidate_id: str, same: bool) -> int:
        """Returns the number of the correction, by which it can be undone."""
        with self._gallery.transaction():
            pair = self._pair(track_id)
            candidate = self._gallery.vessel(candidate_id)
            if not (pair and candidate and candidate.id == pair.candidate_id):
                raise NotFoundError("That pair has been settled meanwhile", "Go on with the next.")
            answer = AnswerRecord(
                track_id=track_id,
                place=pair.index,
                verdict=pair.verdict,
                had_view=bool(self._gallery.views.crops(track_id)),
                vessel_before=pair.vessel_id,
                candidate=candidate,
            )
            undo = self._confirm(pair, answer) if same else self._reject(pair, answer)
            return self._corrections.record(
                "confirmed" if same else "rejected",
                answer.vessel_after,
                undo,
                other_vessel_id=pair.candidate_id,
                track_ids=[track_id],
            )

    def _pair(self, track_id: str) -> ReviewPair | None:
        """None if the passage does not wait for review, or if its question has been settled in another way."""
        evidence = self._gallery.evidence.get(track_id)
        assignment = self._gallery.passages.assignment(track_id)
        if not (evidence and assignment) or evidence.review_index is None:
            return None
        vessel_id = assignment.vessel_id
        verdict = assignment.verdict or "uncertain"
        candidate = self._gallery.candidate_vessel(evidence.candidates[evidence.review_index])
        if not candidate or (verdict != "matched" and vessel_id == candidate.id):
            return None
        if vessel_id and candidate.id in self._gallery.apart_from(vessel_id):
            return None
        number = self._gallery.evidence.number(track_id)
        return ReviewPair(
            number, track_id, vessel_id, verdict, evidence.candidates, evidence.review_index, candidate.id
        )

    def _confirm(self, pair: ReviewPair, answer: AnswerRecord) -> UndoRecord:
        merge = None
        if pair.vessel_id and pair.vessel_id != pair.candidate_id:
            merge = self._corrections.merge_undoably(self._corrections.vessel(pair.vessel_id), answer.candidate)
        else:
            self._gallery.views.saved.reserve(pair.candidate_id)
        answer.vessel_after = merge.kept.id if merge else pair.candidate_id
        self._corrections.assign(pair.track_id, answer.vessel_after, "matched")
        self._corrections.add_view(answer.vessel_after, pair.track_id)
        return UndoRecord(merge=merge, answer=answer)

    def _reject(self, pair: ReviewPair, answer: AnswerRecord) -> UndoRecord:
        if not pair.vessel_id and self._has_next_candidate(pair):
            self._gallery.evidence.set_review(pair.track_id, pair.index + 1)
            return UndoRecord(answer=answer)
        if pair.vessel_id and pair.vessel_id != pair.candidate_id:
            vessel_id = pair.vessel_id
            self._gallery.evidence.set_review(pair.track_id, None)
            self._gallery.passages.confirm(pair.track_id)
        else:
            vessel_id = self._corrections.split_off(pair.candidate_id, [pair.track_id])
            answer.made_vessel = True
            answer.candidate_after = self._gallery.vessel(pair.candidate_id)
        rejected = {one.id for one in map(self._gallery.candidate_vessel, pair.candidates[: pair.index + 1]) if one}
        answer.vessel_after = vessel_id
        answer.held_apart = sorted(rejected - self._gallery.apart_from(vessel_id) - {vessel_id})
        for other_id in answer.held_apart:
            self._gallery.set_apart(vessel_id, other_id)
        return UndoRecord(answer=answer)

    def _has_next_candidate(self, pair: ReviewPair) -> bool:
        rest = pair.candidates[pair.index + 1 :]
        return bool(rest and rest[0].probability >= MIN_REVIEW_PROBABILITY and self._gallery.candidate_vessel(rest[0]))
