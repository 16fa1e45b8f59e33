"""What operators change in the gallery. Each change is logged with its time, and published as an event."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.events import Action, CorrectionData, IdentityData, TrackData, Transmission, timestamp
from edge.core.names import clean_name
from edge.register.read_names import ReadNames
from edge.store.database import erase_deleted_content
from edge.store.gallery import Gallery
from edge.store.packing import NOT_EMBEDDED
from edge.store.passages import Assignment
from edge.store.undo_record import MergeRecord, UndoRecord
from edge.store.vessel import TRANSPONDER, Vessel

MAX_NOTES_LENGTH = 10_000


class Corrections:
    """`edit`, `untie`, `merge`, `split` and `forget` are whole corrections, each in a transaction of its own.

    The other methods are steps that review, undo and sync also use. They run in the caller's transaction.
    """

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def vessel(self, vessel_id: str) -> Vessel:
        """Like `Gallery.vessel`, but a missing vessel is an error."""
        if vessel := self._gallery.vessel(vessel_id):
            return vessel
        raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")

    def edit(
        self,
        vessel_id: str,
        name: str | None = None,
        notes: str | None = None,
        previous_name: str | None = None,
        previous_notes: str | None = None,
    ) -> None:
        """Change the name, the notes or both. None leaves a value as it is, and an empty name removes the name.

        The previous values are those that the user saw. If someone has changed them since, the edit is refused.
        """
        if notes and (len(notes) > MAX_NOTES_LENGTH or "Cs" in map(unicodedata.category, notes) or "\0" in notes):
            raise HullprintError("Those notes cannot be kept", f"Give up to {MAX_NOTES_LENGTH:,} characters of text.")
        with self._gallery.transaction():
            vessel = self.vessel(vessel_id)
            for field, new, previous, stored in (
                ("name", name, previous_name, vessel.name or ""),
                ("notes", notes, previous_notes, vessel.notes),
            ):
                if new is not None and previous is not None and stored not in (previous, new):
                    raise ConflictError(f"Someone has changed its {field} meanwhile", "Read it again, and then save.")
            if name is not None and (cleaned := clean_name(name) or None) != vessel.name:
                self._gallery.edit(vessel.id, name=cleaned)
                self.record("named", vessel.id, name=cleaned)
            if notes is not None and notes != vessel.notes:
                self._gallery.edit(vessel.id, notes=notes)
                self.record("noted", vessel.id)

    def untie(self, vessel_id: str) -> None:
        """Remove a wrong MMSI from a vessel and its passages, with the name and ship type that came from AIS."""
        with self._gallery.transaction():
            vessel = self.vessel(vessel_id)
            if vessel.mmsi:
                self._set_transponder(vessel.id, None)
                self._gallery.passages.remove_mmsi(vessel.id, vessel.mmsi)
                self.record("untied", vessel.id)

    def merge(self, first: str, second: str) -> str:
        """Returns the id that stays."""
        with self._gallery.transaction():
            if self.vessel(first) == self.vessel(second):
                raise HullprintError("These are one vessel already", "Choose another to merge with.")
            merge = self.merge_undoably(self.vessel(first), self.vessel(second))
            self.record("merged", merge.kept.id, UndoRecord(merge=merge), other_vessel_id=merge.gone_id)
        return merge.kept.id

    def split(self, vessel_id: str, track_ids: Sequence[str], keep_identity: bool = False) -> str:
        """Move these passages or photographs to a new vessel, and return its id.

        With `keep_identity`, they keep the id, name, notes and watchlist entry, and all the others move instead.
        """
        with self._gallery.transaction():
            vessel = self.vessel(vessel_id)
            chosen = set(track_ids)
            own = self._gallery.tracks_of(vessel.id)
            if foreign := chosen.difference(own):
                raise NotFoundError(f"{min(foreign)!r} is not a passage of this vessel", "Choose among its own.")
            if not chosen or len(chosen) == len(own):
                raise HullprintError("A split needs passages on both sides", "Choose some of them, and not all.")
            moved = [one for one in own if one not in chosen] if keep_identity else list(dict.fromkeys(track_ids))
            new_id = self.split_off(vessel.id, moved)
            self._gallery.set_apart(vessel.id, new_id)
            self.record("split", new_id, other_vessel_id=vessel.id, track_ids=moved)
        return new_id

    def forget(self, vessel_id: str, former_id_count: int | None = None) -> None:
        """Delete a vessel. It is refused if the vessel has more former ids than the user saw, due to a later merge."""
        with self._gallery.transaction():
            self.delete(vessel_id, former_id_count)
        self._gallery.media.delete_unwanted()

    def delete(self, vessel_id: str, former_id_count: int | None, reason: str | None = None) -> None:
        """The part of `forget` that changes the database. Its files are deleted after the transaction."""
        erase_deleted_content(self._gallery.sql)
        vessel_id = self.vessel(vessel_id).id
        if former_id_count is not None and len(self._gallery.former_ids(vessel_id)) > former_id_count:
            raise ConflictError("It has been merged with another vessel meanwhile", "Look at it again first.")
        self._gallery.forget(vessel_id)
        self.record("forgotten", vessel_id, reason=reason)

    def merge_undoably(self, first: Vessel, second: Vessel) -> MergeRecord:
        """Merge two vessels, and return what an undo needs. The caller passes that to `record`."""
        gallery = self._gallery
        kept, gone = sorted((first, second), key=Vessel.age_order)
        gone_former_ids = gallery.former_ids(gone.id)
        gone_tracks = gallery.tracks_of(gone.id)
        gone_corrections = gallery.correction_log.numbers_of(gone.id)
        reviews = gallery.evidence.reviews_of(kept.id, gone.id)
        for one in (kept, gone):
            gallery.views.saved.reserve(one.id)
        merged = self.vessel(gallery.merge(kept.id, gone.id))
        return MergeRecord(
            at=timestamp(),
            kept=kept,
            merged=merged,
            former_ids=gallery.former_ids(kept.id),
            gone_id=gone.id,
            gone_former_ids=gone_former_ids,
            gone_tracks=gone_tracks,
            gone_corrections=gone_corrections,
            doubts=reviews,
        )

    def split_off(self, vessel_id: str, track_ids: Sequence[str]) -> str:
        """Move these tracks to a new vessel, and return its id."""
        new_id = self._gallery.enrol()
        for index, track_id in enumerate(track_ids):
            self.assign(track_id, new_id, "matched" if index else "new")
        for one in (vessel_id, new_id):
            self.ensure_view(one)
        self.move_transponder(vessel_id, new_id)
        return new_id

    def move_transponder(self, from_id: str, to_id: str) -> None:
        """After passages have moved between two vessels, move the MMSI that was heard in them too."""
        if heard := self._gallery.passages.last_transmission(to_id):
            self._set_transponder(to_id, heard)
            if self.vessel(from_id).mmsi == heard.mmsi:  # it may have had the MMSI only from those passages
                self._set_transponder(from_id, self._gallery.passages.last_transmission(from_id))

    def move(self, track_id: str, vessel_id: str) -> None:
        """Give a track to a vessel without changing its verdict, its confirmation or its place in the review."""
        _, verdict, confirmed = self._gallery.passages.assignment(track_id) or (None, None, False)
        review_index = self._gallery.evidence.review_index(track_id)
        self.assign(track_id, vessel_id, verdict or "matched", confirmed)
        self._gallery.evidence.set_review(track_id, review_index)

    def assign(self, track_id: str, vessel_id: str | None, verdict: str, confirmed: bool = True) -> None:
        """Give a track to a vessel or to none, and publish an identity event that overrides the earlier one."""
        if vessel_id:
            self._gallery.views.move(track_id, vessel_id)
        else:
            self._gallery.views.withdraw(track_id)
        self._gallery.evidence.set_review(track_id, None)
        # Each node publishes the events of its own passages only.
        if own_passage := self._gallery.passages.assign(track_id, Assignment(vessel_id, verdict, confirmed)):
            self._announce(own_passage, self._gallery.vessel(vessel_id), verdict)

    def add_view(self, vessel_id: str, track_id: str) -> None:
        """Make a view from the crops of a passage's evidence, unless the passage has a view already."""
        if not self._gallery.views.crops(track_id) and (crops := self._gallery.evidence.crops(track_id)):
            self._gallery.views.keep(vessel_id, track_id, NOT_EMBEDDED, crops)

    def ensure_view(self, vessel_id: str) -> None:
        """Add a view to a vessel that has none, because it would otherwise never be recognised."""
        if not self._gallery.views.stamps(vessel_id) and (track_id := self._gallery.evidence.any_track_of(vessel_id)):
            self.add_view(vessel_id, track_id)

    def record(self, action: Action, vessel_id: str | None, undo: UndoRecord | None = None, **fields: Any) -> int:
        """Log and publish a correction. Returns its number."""
        ReadNames(self._gallery).refresh()  # the daemon would do it too, but may not be running
        data = CorrectionData(action=action, vessel_id=vessel_id, by=self._gallery.user, **fields)
        self._gallery.outbox.add("correction.made", data)
        number = self._gallery.correction_log.add(data, undo.model_dump_json() if undo else None)
        self._gallery.views.saved.attach(number)
        return number

    def _set_transponder(self, vessel_id: str, heard: Transmission | None) -> None:
        if heard:
            self._gallery.edit(vessel_id, mmsi=heard.mmsi, ais_name=heard.name, ship_type=heard.ship_type)
        else:
            self._gallery.edit(vessel_id, **dict.fromkeys(TRANSPONDER))

    def _announce(self, track: TrackData, vessel: Vessel | None, verdict: str) -> None:
        evidence = self._gallery.evidence.get(track.track_id)
        data = IdentityData(
            **dict(track.with_vessel(vessel.id if vessel else None)) | (vessel.as_announced() if vessel else {}),
            probability=float(verdict == "matched"),
            new_probability=float(verdict == "new"),
            candidates=[],
            previous=self._gallery.passages.previous(vessel.id, track.track_id) if vessel else None,
            hull_seen=round(sum(evidence.seen) / len(evidence.seen), 2) if evidence else 0,
            model_id=self._gallery.model_id,
            decided_by="operator",
        )
        self._gallery.outbox.add(f"identity.{verdict}", data)
