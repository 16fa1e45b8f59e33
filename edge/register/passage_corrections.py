"""What operators do to a single passage: give it to a vessel, make it a vessel of its own, or delete it."""

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.register.corrections import Corrections
from edge.store.database import erase_deleted_content
from edge.store.gallery import Gallery
from edge.store.passages import Assignment
from edge.store.undo_record import AnswerRecord, UndoRecord


class PassageCorrections:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._corrections = Corrections(gallery)

    def assign(self, track_id: str, vessel_id: str) -> int:
        """Returns the number of the correction, by which it can be undone.

        If this is its vessel's only passage, the two vessels are merged, so that no empty vessel is left.
        """
        with self._gallery.transaction():
            before = self._assignment(track_id)
            answer = AnswerRecord(
                track_id=track_id,
                place=self._gallery.evidence.review_index(track_id),
                verdict=before.verdict or "uncertain",
                was_confirmed=before.confirmed,
                had_view=bool(self._gallery.views.crops(track_id)),
                vessel_before=before.vessel_id,
                candidate=self._corrections.vessel(vessel_id),
            )
            undo = self.give_to_candidate(answer, merge=self._is_only_track(track_id, before))
            other_id = before.vessel_id if before.vessel_id != answer.vessel_after else None
            if undo.merge:
                other_id = undo.merge.gone_id
            elif other_id:
                self._corrections.ensure_view(other_id)
            return self._corrections.record(
                "assigned", answer.vessel_after, undo, other_vessel_id=other_id, track_ids=[track_id]
            )

    def enrol(self, track_id: str) -> str:
        """Make the passage a new vessel, and return its id."""
        with self._gallery.transaction():
            before = self._assignment(track_id)
            if self._is_only_track(track_id, before):
                raise HullprintError("This passage is a vessel of its own already", "Name it on the vessel's page.")
            if before.vessel_id:
                return self._corrections.split(before.vessel_id, [track_id])
            vessel_id = self._gallery.enrol()
            self._corrections.assign(track_id, vessel_id, "new")
            self._corrections.ensure_view(vessel_id)
            self._corrections.record("enrolled", vessel_id, track_ids=[track_id])
            return vessel_id

    def delete(self, track_id: str) -> None:
        """Delete a passage with its pictures and alerts. Its vessel stays."""
        erase_deleted_content(self._gallery.sql)
        with self._gallery.transaction():
            before = self._assignment(track_id)
            if not self._gallery.passages.has_ended(track_id):
                raise ConflictError("That vessel is still in view", "Delete the passage when it has ended.")
            if self._is_only_track(track_id, before):
                raise ConflictError("This is all that is known of its vessel", "Forget the vessel instead.")
            self._gallery.delete_passage(track_id)
            if before.vessel_id:
                self._corrections.ensure_view(before.vessel_id)
            self._corrections.record("deleted", before.vessel_id, track_ids=[track_id])
        self._gallery.media.delete_unwanted()

    def give_to_candidate(self, answer: AnswerRecord, merge: bool) -> UndoRecord:
        """With `merge`, the passage's whole vessel goes with it. This runs in the caller's transaction."""
        merged = None
        if merge and answer.vessel_before and answer.vessel_before != answer.candidate.id:
            merged = self._corrections.merge_undoably(self._corrections.vessel(answer.vessel_before), answer.candidate)
        else:
            self._gallery.views.saved.reserve(answer.candidate.id)
        answer.vessel_after = merged.kept.id if merged else answer.candidate.id
        self._corrections.assign(answer.track_id, answer.vessel_after, "matched")
        self._corrections.add_view(answer.vessel_after, answer.track_id)
        return UndoRecord(merge=merged, answer=answer)

    def _assignment(self, track_id: str) -> Assignment:
        if assignment := self._gallery.passages.assignment(track_id):
            return assignment
        raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")

    def _is_only_track(self, track_id: str, assignment: Assignment) -> bool:
        return bool(assignment.vessel_id and self._gallery.tracks_of(assignment.vessel_id) == [track_id])
