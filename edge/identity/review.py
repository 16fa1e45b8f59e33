"""Takes the answers of the review: about a grid of look-alikes, or about one doubtful passage and its candidates.

A doubt is not stored. It is open for as long as the assertions leave one of its candidates possible.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from edge.core.assertions import Claim
from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.identity.claims import correction, founding, placing
from edge.identity.corrections import Corrections
from edge.identity.undo import undo
from edge.store.comparisons import StoredComparison
from edge.store.database import LAST
from edge.store.gallery import Gallery
from edge.store.reviews import Reviews
from edge.store.tracks import Track

MIN_REVIEW_PROBABILITY = 0.02  # a less likely candidate is not shown
MAX_RANKED = 1000  # only the latest are ranked, so that a long backlog does not slow the page


@dataclass(frozen=True)
class Answer:
    """About one tile of a grid."""

    track_id: str
    vessel_id: str | None  # its own, as the operator saw it
    same: bool | None  # None if the pictures do not tell


class Review:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._corrections = Corrections(gallery)

    def questions(self, before: int = LAST, limit: int = MAX_RANKED) -> list[StoredComparison]:
        """The latest first."""
        return self._gallery.comparisons.in_doubt(before, limit)

    def question(self, track_id: str) -> StoredComparison | None:
        return next(iter(self._gallery.comparisons.in_doubt(LAST, 1, track_id)), None) if track_id else None

    def most_useful(self, skipped: Collection[str] = ()) -> StoredComparison | None:
        """The question whose answer is likeliest to correct the gallery. `skipped` holds track ids."""
        waiting = (one for one in self.questions(LAST, MAX_RANKED + len(skipped)) if one.track_id not in skipped)
        return max(waiting, key=self._usefulness, default=None)

    def answer(self, track_id: str, candidate_id: str, same: bool) -> int:
        """About the likeliest candidate only. Returns the number of the correction."""
        with self._gallery.transaction():
            question = self.question(track_id)
            candidate = self._gallery.vessel(candidate_id)
            if not (question and candidate and candidate.id == question.candidates[0].vessel_id):
                raise NotFoundError("That pair has been settled meanwhile", "Go on with the next.")
            track = self._corrections.track(track_id)
            if same:
                return self._confirm(track, candidate.id, with_its_vessel=True)
            if track.vessel_id or not question.candidates[1:]:
                return self._reject(track, [candidate.id])
            denial = Claim("is_not", track_id, candidate.id)
            return self._corrections.say(denial, correction("rejected", None, candidate.id, [track_id]))

    def choose(self, track_id: str, vessel_id: str | None, shown: Sequence[str], same: Sequence[str]) -> list[int]:
        """Answer for all candidates at once. Returns the numbers of the corrections.

        The vessels in `same` are merged. With none, the passage is none of those `shown`. The answer is refused unless
        `vessel_id`, the passage's own vessel, and `shown` are still what the operator saw.
        """
        with self._gallery.transaction():
            if not (question := self.question(track_id)):
                raise NotFoundError("That passage has been settled meanwhile", "Go on with the next.")
            track = self._corrections.track(track_id)
            # If it was matched with one of them, that comes first.
            choices = sorted((one.vessel_id for one in question.candidates), key=lambda one: one != track.vessel_id)
            if track.vessel_id != vessel_id or set(choices) != set(shown):
                raise ConflictError("Its vessels have been changed meanwhile", "Look at it again.")
            if not set(same) <= set(choices):
                raise HullprintError("That vessel is not one of the candidates", "Assign the passage to it instead.")
            if not same:
                return [self._reject(track, choices)]
            first_id, *other_ids = (one for one in choices if one in same)
            # If the operator has passed over the vessel that it was matched with, only the passage moves.
            number = self._confirm(track, first_id, with_its_vessel=track.vessel_id not in choices)
            return [number, *(self._corrections.merge(first_id, other_id) for other_id in other_ids)]

    def answer_grid(self, vessel_id: str, answers: Sequence[Answer], day: date) -> list[int]:
        """Say of each tile whether it is this vessel. Returns the numbers of the corrections."""
        gallery = self._gallery
        with gallery.transaction():
            vessel = gallery.vessel(vessel_id)
            tracks = [gallery.tracks.get(one.track_id) for one in answers]
            apart = gallery.vessels.apart_from(vessel) if vessel else set()
            if not (vessel and vessel.id == vessel_id) or any(
                not track or track.vessel_id != one.vessel_id or track.vessel_id in apart
                for one, track in zip(answers, tracks, strict=True)
            ):
                raise ConflictError("Those vessels have been changed meanwhile", "Look at them again.")
            track_of = self._corrections.track
            # A merge may change the vessel's id, so those come last.
            numbers = [self._set_apart(track_of(one.track_id), vessel_id) for one in answers if one.same is False]
            for one in (one for one in answers if one.same):
                present_id = gallery.existing_vessel(vessel_id).id
                numbers.append(self._confirm(track_of(one.track_id), present_id, with_its_vessel=True))
            reviews = Reviews(gallery.sql)
            reviews.set_undecidable([one.track_id for one in answers if one.same is None], True)
            reviews.count_answers(day, 1)
        return numbers

    def take_back(self, numbers: Sequence[int], undecidable: Sequence[str], day: date) -> None:
        """All of an answer about a grid, or nothing."""
        with self._gallery.transaction():
            for number in sorted(numbers, reverse=True):
                undo(self._gallery, number)
            reviews = Reviews(self._gallery.sql)
            reviews.set_undecidable(undecidable, False)
            reviews.count_answers(day, -1)

    def _set_apart(self, track: Track, vessel_id: str) -> int:
        """An id that was merged into the vessel comes back. A passage that was matched with it becomes a new vessel."""
        was_merged = track.verdict == "new" and track.enrolment_id != vessel_id
        if track.vessel_id == vessel_id and not was_merged:
            return self._reject(track, [vessel_id])
        own_id = track.enrolment_id if track.vessel_id == vessel_id else track.vessel_id
        denial = Claim("different", None, own_id, vessel_id) if own_id else Claim("is_not", track.track_id, vessel_id)
        return self._corrections.say(denial, correction("rejected", own_id, vessel_id, [track.track_id]))

    def _confirm(self, track: Track, candidate_id: str, with_its_vessel: bool) -> int:
        corrections = self._corrections
        if with_its_vessel and track.vessel_id not in (None, candidate_id):
            kept, gone = corrections.by_age(str(track.vessel_id), candidate_id)
            claims = [Claim("same", None, kept, gone), placing(track.track_id, track.enrolment_id)]
        else:
            kept = candidate_id
            claims = corrections.placing(track, self._gallery.existing_vessel(kept))
        return corrections.say(*claims, correction("confirmed", kept, candidate_id, [track.track_id]))

    def _reject(self, track: Track, candidate_ids: list[str]) -> int:
        """It stays the vessel that it was enrolled as, or else becomes a new one."""
        if track.vessel_id and track.vessel_id not in candidate_ids:
            own_id = track.vessel_id
            claims = [placing(track.track_id, track.enrolment_id, track.verdict or "new")]
        else:
            claims = founding([track.track_id])
            own_id = str(claims[0].vessel_id)
        apart = [Claim("different", None, own_id, one) for one in dict.fromkeys([*candidate_ids, *track.denied_ids])]
        return self._corrections.say(
            *claims, *apart, correction("rejected", own_id, candidate_ids[0], [track.track_id])
        )

    def _usefulness(self, question: StoredComparison) -> float:
        """The chance that the answer corrects the gallery, by the models' own probabilities."""
        best, *others = (one.probability for one in question.candidates)
        track = self._gallery.tracks.get(question.track_id)
        if track and track.verdict == "matched":  # it may be wrong, or the runner-up a second id of the same vessel
            return max([1 - best, *others])
        return min(best + sum(others), 1)
