"""The review: an operator sees each doubtful passage beside a candidate vessel, and says whether they are the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.register.corrections import Corrections
from edge.register.passage_corrections import PassageCorrections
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
        self._passages = PassageCorrections(gallery)

    def pairs(self, before: int, limit: int) -> list[ReviewPair]:
        """The latest first. This also removes from the review each pair that another correction has settled."""
        pairs: list[ReviewPair] = []
        while len(pairs) < limit and (waiting := self._gallery.evidence.latest_for_review(before)):
            before, track_id = waiting
            if pair := self.pair(track_id):
                pairs.append(pair)
            else:
                with self._gallery.transaction():
                    self._gallery.evidence.set_review(track_id, None)
        return pairs

    def answer(self, track_id: str, candidate_id: str, same: bool) -> int:
        """Returns the number of the correction, by which it can be undone."""
        with self._gallery.transaction():
            pair = self.pair(track_id)
            candidate = self._gallery.vessel(candidate_id)
            if not (pair and candidate and candidate.id == pair.candidate_id):
                raise NotFoundError("That pair has been settled meanwhile", "Go on with the next.")
            return self._apply(pair, pair.index, same)

    def choices(self, pair: ReviewPair) -> dict[str, int]:
        """Every vessel that the passage may still be, the likeliest first, each with the index of its candidate."""
        apart = self._gallery.apart_from(pair.vessel_id) if pair.vessel_id else set()
        choices = {pair.candidate_id: pair.index}
        for index in range(pair.index + 1, self._last_index(pair) + 1):
            vessel = self._gallery.candidate_vessel(pair.candidates[index])
            if vessel and vessel.id not in apart and (pair.verdict == "matched" or vessel.id != pair.vessel_id):
                choices.setdefault(vessel.id, index)
        return choices

    def choose(self, track_id: str, vessel_id: str | None, shown: Sequence[str], same: Sequence[str]) -> list[int]:
        """Answer for all choices at once. Returns the numbers of the corrections.

        The vessels in `same` are merged. With none, the passage is none of those `shown`. The answer is refused unless
        `vessel_id`, the passage's own vessel, and `shown` are still what the operator saw.
        """
        with self._gallery.transaction():
            if not (pair := self.pair(track_id)):
                raise NotFoundError("That passage has been settled meanwhile", "Go on with the next.")
            choices = self.choices(pair)
            if pair.vessel_id != vessel_id or set(choices) != set(shown):
                raise ConflictError("Its vessels have been changed meanwhile", "Look at it again.")
            if not set(same) <= set(choices):
                raise HullprintError("That vessel is not one of the candidates", "Assign the passage to it instead.")
            own_id = pair.vessel_id if pair.vessel_id in choices else None
            if not same:
                asked = replace(pair, index=self._last_index(pair), candidate_id=own_id or pair.candidate_id)
                return [self._apply(asked, pair.index, same=False)]
            first_id, *other_ids = sorted(set(same), key=lambda one: (one != own_id, choices[one]))
            # If the operator has passed over the vessel that it was matched with, only the passage moves.
            numbers = [self._apply(replace(pair, candidate_id=first_id), pair.index, same=True, merge=not own_id)]
            return numbers + [self._merge(first_id, other_id) for other_id in other_ids]

    def pair(self, track_id: str) -> ReviewPair | None:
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

    def _apply(self, pair: ReviewPair, review_index: int, same: bool, merge: bool = True) -> int:
        answer = AnswerRecord(
            track_id=pair.track_id,
            place=review_index,
            verdict=pair.verdict,
            had_view=bool(self._gallery.views.crops(pair.track_id)),
            vessel_before=pair.vessel_id,
            candidate=self._corrections.vessel(pair.candidate_id),
        )
        undo = self._passages.give_to_candidate(answer, merge) if same else self._reject(pair, answer)
        return self._corrections.record(
            "confirmed" if same else "rejected",
            answer.vessel_after,
            undo,
            other_vessel_id=pair.candidate_id,
            track_ids=[pair.track_id],
        )

    def _merge(self, first_id: str, second_id: str) -> int:
        merge = self._corrections.merge_undoably(*map(self._corrections.vessel, (first_id, second_id)))
        return self._corrections.record("merged", merge.kept.id, UndoRecord(merge=merge), other_vessel_id=merge.gone_id)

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

    def _last_index(self, pair: ReviewPair) -> int:
        """Of the last candidate that is likely enough to be shown."""
        return max(sum(one.probability >= MIN_REVIEW_PROBABILITY for one in pair.candidates) - 1, pair.index)

    def _has_next_candidate(self, pair: ReviewPair) -> bool:
        rest = pair.candidates[pair.index + 1 :]
        return bool(rest and rest[0].probability >= MIN_REVIEW_PROBABILITY and self._gallery.candidate_vessel(rest[0]))
