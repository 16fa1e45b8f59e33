"""Undoes a merge or a review answer. If later changes depend on it, the undo is refused and nothing changes."""

import json

from edge.core.errors import HullprintError, NotFoundError
from edge.register.corrections import Corrections
from edge.store.gallery import Gallery
from edge.store.undo_record import AnswerRecord, MergeRecord, UndoRecord
from edge.store.vessel import DETAILS, TRANSPONDER, Vessel

BY_HAND_REMEDY = "Merge or split on the vessel's page instead."
LATER_FIRST_REMEDY = "Undo that first, or split on the vessel's page."


class Undo:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._log = gallery.correction_log
        self._corrections = Corrections(gallery)

    def latest(self, vessel_id: str) -> int:
        """The number of the vessel's last merge or answer that has not been undone."""
        if not (number := self._log.latest_undoable(vessel_id)):
            raise NotFoundError("That vessel has nothing to undo", "`hullprint gallery split` takes passages from it.")
        return number

    def undo(self, number: int) -> list[str]:
        """Returns the ids of the vessels that it has restored."""
        with self._gallery.transaction():
            record = self._load(number)
            merge = record.merge
            answer = record.answer
            if merge:
                self._check_merge(merge, number)
            if answer:
                self._check_answer(answer)
                # A merge may have pruned the passage's own view, after which the answer added another.
                if not answer.had_view or merge:
                    self._withdraw_added_view(answer, number)
            if merge:
                self._undo_merge(merge, answer)
            if answer:
                self._undo_answer(answer, merged=bool(merge))
            self._gallery.views.saved.restore(number)
            vessel_ids = [merge.kept.id, merge.gone_id] if merge else self._vessels_of(answer)
            for vessel_id in vessel_ids:
                self._gallery.views.prune(vessel_id)
                self._corrections.ensure_view(vessel_id)
            self._log.delete_undo_record(number)
            self._record_undo(record, vessel_ids)
        return vessel_ids

    def _record_undo(self, undone: UndoRecord, vessel_ids: list[str]) -> None:
        """Log the undo under the vessel of the answered passage, or else under the vessel that the merge had kept."""
        answer = undone.answer
        vessel = self._gallery.vessel(answer.vessel_before if answer else vessel_ids[0])
        vessel_id = vessel.id if vessel else None
        other_id = next((one for one in vessel_ids if one != vessel_id), None)
        track_ids = [answer.track_id] if answer else []
        self._corrections.record("undone", vessel_id, other_vessel_id=other_id, track_ids=track_ids)

    def _load(self, number: int) -> UndoRecord:
        stored = self._log.undo_record(number)
        if not stored:
            raise NotFoundError("That correction cannot be undone, or has been already", BY_HAND_REMEDY)
        if "version" not in json.loads(stored):
            raise HullprintError(
                "That answer was given under an earlier release, which kept too little", BY_HAND_REMEDY
            )
        return UndoRecord.model_validate_json(stored)

    def _check_merge(self, merge: MergeRecord, number: int) -> None:
        kept_id = merge.kept.id
        former_ids = set(self._gallery.former_ids(kept_id))
        # The daemon may since have enrolled the vessel again and merged that duplicate. This does not block the undo.
        added = [self._gallery.stored_vessel(one) for one in former_ids - set(merge.former_ids)]
        if (
            merge.gone_id not in former_ids
            or any(one and one.enrolled_at < merge.at for one in added)
            or self._log.has_merge_after(kept_id, number)
        ):
            raise HullprintError("The vessel has been merged with another since", LATER_FIRST_REMEDY)
        own = set(self._gallery.tracks_of(kept_id))
        moved = any(map(self._gallery.has_track, set(merge.gone_tracks) - own))
        apart = self._gallery.present_ids(json.loads(merge.merged.apart)) - {kept_id}
        if moved or apart != self._gallery.apart_from(kept_id):
            raise HullprintError("The vessel has been split, or told apart from another, since", BY_HAND_REMEDY)

    def _check_answer(self, answer: AnswerRecord) -> None:
        now = self._gallery.passages.assignment(answer.track_id)
        candidate = self._gallery.vessel(answer.candidate.id)
        if not (now and candidate):
            raise HullprintError("That passage or its candidate has been deleted since", "Go on with the next pair.")
        review_index = self._gallery.evidence.review_index(answer.track_id)
        expected_index = None if answer.vessel_after or answer.place is None else answer.place + 1
        merged_after_rejection = answer.held_apart and candidate.id == answer.vessel_after
        if now.vessel_id != answer.vessel_after or review_index != expected_index or merged_after_rejection:
            raise HullprintError("That passage has been corrected again since", LATER_FIRST_REMEDY)
        if answer.made_vessel:
            self._check_unused(self._corrections.vessel(str(now.vessel_id)), answer)

    def _check_unused(self, vessel: Vessel, answer: AnswerRecord) -> None:
        if vessel.name or vessel.notes or self._gallery.watch_entry(vessel.id):
            raise HullprintError(
                "The vessel that this answer made has a name, notes or a watch now, which an undo would delete",
                "Take them away first, or merge it on its page.",
            )
        if (
            self._gallery.tracks_of(vessel.id) != [answer.track_id]
            or self._gallery.former_ids(vessel.id)
            or self._gallery.apart_from(vessel.id) - self._gallery.present_ids(answer.held_apart)
        ):
            raise HullprintError("The vessel that this answer made has been seen or corrected since", BY_HAND_REMEDY)

    def _withdraw_added_view(self, answer: AnswerRecord, number: int) -> None:
        if not self._gallery.views.saved.still_has_view(number, answer.track_id):
            self._gallery.views.withdraw(answer.track_id)

    def _undo_merge(self, merge: MergeRecord, answer: AnswerRecord | None) -> None:
        """A name or note that has been edited since the merge stays with the kept vessel."""
        later_tracks = self._later_tracks_of_gone(merge)
        returning = {*merge.gone_tracks, *later_tracks}
        track_ids = [one for one in self._gallery.tracks_of(merge.kept.id) if one in returning]
        self._gallery.unmerge(merge.gone_id, merge.gone_former_ids)
        self._restore_details(merge.kept, merge.merged, DETAILS)
        if answer:
            self._restore_verdict(answer)
        for track_id in track_ids:
            self._corrections.move(track_id, merge.gone_id)
        if later_tracks:
            self._corrections.move_transponder(merge.kept.id, merge.gone_id)
        self._log.move(merge.gone_corrections, merge.gone_id)
        self._gallery.evidence.restore_reviews(merge.doubts)

    def _later_tracks_of_gone(self, merge: MergeRecord) -> list[str]:
        """The passages since the merge that were matched to one of the gone vessel's views. They go back with it."""
        gone_tracks = set(merge.gone_tracks)
        later = []
        for track_id, candidates in self._gallery.evidence.candidates_since(merge.kept.id, merge.at).items():
            matched_track = next((one.track_id for one in candidates if one.vessel_id == merge.kept.id), None)
            if matched_track in gone_tracks:
                gone_tracks.add(track_id)
                later.append(track_id)
        return later

    def _undo_answer(self, answer: AnswerRecord, merged: bool) -> None:
        before = self._gallery.vessel(answer.vessel_before)
        if answer.vessel_after:
            for other_id in self._gallery.present_ids(answer.held_apart):
                self._gallery.set_apart(answer.vessel_after, other_id, apart=False)
        if answer.candidate_after:
            self._restore_details(answer.candidate, answer.candidate_after, TRANSPONDER)
        if not merged and answer.vessel_after != answer.vessel_before:
            self._corrections.assign(answer.track_id, before.id if before else None, answer.verdict, confirmed=False)
        self._restore_verdict(answer)
        self._gallery.evidence.set_review(answer.track_id, answer.place)
        if answer.made_vessel:
            self._remove_made_vessel(self._corrections.vessel(str(answer.vessel_after)), before)

    def _remove_made_vessel(self, made: Vessel, source: Vessel | None) -> None:
        """Remove the vessel that an answer made, in a way that tells subscribers, who already know its id.

        Where possible it is merged back, which also keeps the passages that other nodes have given it meanwhile.
        """
        if source and source.age_order() < made.age_order():
            self._gallery.edit(made.id, **dict.fromkeys(TRANSPONDER))
            self._gallery.merge(source.id, made.id)
        else:
            self._log.move(self._log.numbers_of(made.id), source.id if source else None)
            self._corrections.forget(made.id)

    def _restore_verdict(self, answer: AnswerRecord) -> None:
        self._gallery.passages.set_verdict(answer.track_id, answer.verdict, answer.was_confirmed)

    def _restore_details(self, before: Vessel, after: Vessel, details: tuple[str, ...]) -> None:
        """Set each detail back to its value in `before`, unless it has been edited since `after`."""
        now = self._corrections.vessel(before.id)
        # `apart` may list the same vessels under newer ids. `_check_merge` has made sure that they are the same.
        unedited = [name for name in details if name == "apart" or getattr(now, name) == getattr(after, name)]
        if unedited and now.id == before.id:
            self._gallery.edit(now.id, **{name: getattr(before, name) for name in unedited})

    def _vessels_of(self, answer: AnswerRecord | None) -> list[str]:
        vessels = map(self._gallery.vessel, (answer.vessel_before, answer.candidate.id) if answer else ())
        return list(dict.fromkeys(one.id for one in vessels if one))
