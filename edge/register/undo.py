"""Undoes a merge or an answer. If later work rests on it, the undo is refused and nothing changes."""

import json

from edge.core.errors import HullprintError, NotFoundError
from edge.register.corrections import Corrections
from edge.store.gallery import DETAILS, TRANSPONDER, Gallery, Vessel
from edge.store.undo_record import AnswerRecord, MergeRecord, UndoRecord

BY_HAND = "Merge or split on the vessel's page instead."
LATER_FIRST = "Undo that first, or split on the vessel's page."


class Undo:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._sql = gallery.sql
        self._corrections = Corrections(gallery)

    def latest(self, vessel_id: str) -> int:
        """The number of the vessel's last merge or answer that has not been undone."""
        query = "SELECT max(number) FROM corrections WHERE vessel_id = ? AND undo NOT NULL"
        if not (number := self._sql.execute(query, (vessel_id,)).fetchone()[0]):
            raise NotFoundError("That vessel has nothing to undo", "`hullprint gallery split` takes passages from it.")
        return int(number)

    def undo(self, number: int) -> list[str]:
        """Returns the ids of the vessels that it has set back."""
        with self._gallery.transaction():
            record = self._stored(number)
            merge = record.merge
            answer = record.answer
            if merge:
                self._check_merge(merge, number)
            if answer:
                self._check_answer(answer)
                if not answer.had_view or merge:  # in a merge, its own view may have been thinned and then replaced
                    self._withdraw_added_view(answer, number)
            if merge:
                self._undo_merge(merge, answer)
            if answer:
                self._undo_answer(answer, merged=bool(merge))
            self._gallery.views.saved.restore(number)
            vessel_ids = [merge.kept.id, merge.gone_id] if merge else self._vessels_of(answer)
            for vessel_id in vessel_ids:
                self._gallery.views.thin(vessel_id)
                self._corrections.give_view(vessel_id)
            self._sql.execute("UPDATE corrections SET undo = NULL WHERE number = ?", (number,))
            self._record(record, vessel_ids)
        return vessel_ids

    def _record(self, undone: UndoRecord, vessel_ids: list[str]) -> None:
        """It concerns the answered passage's vessel, or else the one that the merge had kept."""
        answer = undone.answer
        vessel = self._gallery.vessel(answer.vessel_before if answer else vessel_ids[0])
        vessel_id = vessel.id if vessel else None
        other_id = next((one for one in vessel_ids if one != vessel_id), None)
        track_ids = [answer.track_id] if answer else []
        self._corrections.record("undone", vessel_id, other_vessel_id=other_id, track_ids=track_ids)

    def _stored(self, number: int) -> UndoRecord:
        row = self._sql.execute("SELECT undo FROM corrections WHERE number = ?", (number,)).fetchone()
        if not (row and row["undo"]):
            raise NotFoundError("That correction cannot be undone, or has been already", BY_HAND)
        if "version" not in json.loads(row["undo"]):
            raise HullprintError("That answer was given under an earlier release, which kept too little", BY_HAND)
        return UndoRecord.model_validate_json(row["undo"])

    def _check_merge(self, merge: MergeRecord, number: int) -> None:
        kept_id = merge.kept.id
        former_ids = set(self._gallery.former_ids(kept_id))
        # The daemon may since have enrolled the vessel again and merged that, which is no one's decision.
        added = [self._gallery.stored_vessel(one) for one in former_ids - set(merge.former_ids)]
        query = (
            "SELECT 1 FROM corrections WHERE vessel_id = ? AND number > ? AND json_extract(undo, '$.merge') NOT NULL"
        )
        if (
            merge.gone_id not in former_ids
            or any(one and one.enrolled_at < merge.at for one in added)
            or self._sql.execute(query, (kept_id, number)).fetchall()
        ):
            raise HullprintError("The vessel has been merged with another since", LATER_FIRST)
        own = set(self._gallery.tracks_of(kept_id))
        query = "SELECT 1 FROM sightings WHERE track_id = ?1 UNION ALL SELECT 1 FROM views WHERE track_id = ?1"
        moved = any(self._sql.execute(query, (one,)).fetchall() for one in set(merge.gone_tracks) - own)
        apart = self._gallery.present_ids(json.loads(merge.merged.apart)) - {kept_id}
        if moved or apart != self._gallery.apart_from(kept_id):
            raise HullprintError("The vessel has been split, or told apart from another, since", BY_HAND)

    def _check_answer(self, answer: AnswerRecord) -> None:
        query = "SELECT vessel_id, doubted FROM sightings LEFT JOIN evidence USING (track_id) WHERE track_id = ?"
        now = self._sql.execute(query, (answer.track_id,)).fetchone()
        candidate = self._gallery.vessel(answer.candidate.id)
        if not (now and candidate):
            raise HullprintError("That passage or its candidate has been deleted since", "Go on with the next pair.")
        next_asked = None if answer.vessel_after else answer.place + 1
        merged_after_no = answer.held_apart and candidate.id == answer.vessel_after
        if (now["vessel_id"], now["doubted"]) != (answer.vessel_after, next_asked) or merged_after_no:
            raise HullprintError("That passage has been corrected again since", LATER_FIRST)
        if answer.made_vessel:
            self._check_unused(self._corrections.vessel(now["vessel_id"]), answer)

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
            raise HullprintError("The vessel that this answer made has been seen or corrected since", BY_HAND)

    def _withdraw_added_view(self, answer: AnswerRecord, number: int) -> None:
        query = "SELECT 1 FROM saved_views WHERE correction = ? AND track_id = ? AND stamp IS NULL"
        if not self._sql.execute(query, (number, answer.track_id)).fetchall():
            self._gallery.views.withdraw(answer.track_id)

    def _undo_merge(self, merge: MergeRecord, answer: AnswerRecord | None) -> None:
        """A detail that has been edited since stays with the id that was kept."""
        later_tracks = self._later_tracks_of_gone(merge)
        returning = {*merge.gone_tracks, *later_tracks}
        track_ids = [one for one in self._gallery.tracks_of(merge.kept.id) if one in returning]
        self._gallery.unmerge(merge.gone_id, merge.gone_former_ids)
        self._set_back(merge.kept, merge.merged, DETAILS)
        if answer:
            self._set_verdict(answer)
        for track_id in track_ids:
            self._corrections.move(track_id, merge.gone_id)
        if later_tracks:
            self._corrections.follow_transponder(merge.kept.id, merge.gone_id)
        query = "UPDATE corrections SET vessel_id = ? WHERE number = ?"
        self._sql.executemany(query, ((merge.gone_id, number) for number in merge.gone_corrections))
        query = """UPDATE evidence SET doubted = ?2
                   WHERE track_id = ?1 AND NOT (SELECT confirmed FROM sightings WHERE track_id = ?1)
                   AND ?2 < json_array_length(candidates)"""
        self._sql.executemany(query, merge.doubts.items())

    def _later_tracks_of_gone(self, merge: MergeRecord) -> list[str]:
        """A passage that was matched since the merge goes with the view that it was matched to."""
        query = """SELECT track_id, candidates FROM sightings JOIN evidence USING (track_id)
                   WHERE vessel_id = ? AND at > ? ORDER BY number"""
        gone_tracks = set(merge.gone_tracks)
        later = []
        for track_id, candidates in self._sql.execute(query, (merge.kept.id, merge.at)).fetchall():
            views = [one["track_id"] for one in json.loads(candidates) if one["vessel_id"] == merge.kept.id]
            if views and views[0] in gone_tracks:
                gone_tracks.add(track_id)
                later.append(track_id)
        return later

    def _undo_answer(self, answer: AnswerRecord, merged: bool) -> None:
        before = self._gallery.vessel(answer.vessel_before)
        if answer.vessel_after:
            for other_id in self._gallery.present_ids(answer.held_apart):
                self._gallery.hold_apart(answer.vessel_after, other_id, held=False)
        if answer.candidate_after:
            self._set_back(answer.candidate, answer.candidate_after, TRANSPONDER)
        if not merged and answer.vessel_after != answer.vessel_before:
            self._corrections.assign(answer.track_id, before.id if before else None, answer.verdict, confirmed=False)
        self._set_verdict(answer)
        self._gallery.evidence.doubt(answer.track_id, answer.place)
        if answer.made_vessel:
            self._remove(self._corrections.vessel(str(answer.vessel_after)), before)

    def _remove(self, made: Vessel, source: Vessel | None) -> None:
        """Subscribers have heard of its id. A merge also keeps what other nodes have given it meanwhile."""
        if source and source.age_order() < made.age_order():
            self._gallery.edit(made.id, **dict.fromkeys(TRANSPONDER))
            self._gallery.merge(source.id, made.id)
        else:
            query = "UPDATE corrections SET vessel_id = ? WHERE vessel_id = ?"
            self._sql.execute(query, (source and source.id, made.id))
            self._corrections.forget(made.id)

    def _set_verdict(self, answer: AnswerRecord) -> None:
        query = "UPDATE sightings SET verdict = ?, confirmed = 0 WHERE track_id = ?"
        self._sql.execute(query, (answer.verdict, answer.track_id))

    def _set_back(self, before: Vessel, after: Vessel, details: tuple[str, ...]) -> None:
        now = self._corrections.vessel(before.id)
        # That `apart` means the same has been checked, though it may name the vessels by later ids.
        unedited = [name for name in details if name == "apart" or getattr(now, name) == getattr(after, name)]
        if unedited and now.id == before.id:
            self._gallery.edit(now.id, **{name: getattr(before, name) for name in unedited})

    def _vessels_of(self, answer: AnswerRecord | None) -> list[str]:
        vessels = map(self._gallery.vessel, (answer.vessel_before, answer.candidate.id) if answer else ())
        return list(dict.fromkeys(one.id for one in vessels if one))
