"""What operators change in the gallery. Each change is kept with its time, and published."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.events import Action, CorrectionData, IdentityData, TrackData, Transmission, timestamp
from edge.core.names import clean_name
from edge.store.gallery import TRANSPONDER, Gallery, Vessel
from edge.store.packing import UNDESCRIBED
from edge.store.undo_record import MergeRecord, UndoRecord

LONGEST_NOTES = 10_000


class Corrections:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql = gallery, gallery.sql

    def vessel(self, vessel_id: str) -> Vessel:
        if vessel := self._gallery.vessel(vessel_id):
            return vessel
        raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")

    def describe(
        self,
        vessel_id: str,
        name: str | None = None,
        notes: str | None = None,
        previous_name: str | None = None,
        previous_notes: str | None = None,
    ) -> None:
        """What is None stays as it is. An empty name is no name. The previous values are those that the user saw."""
        if notes and (len(notes) > LONGEST_NOTES or {"Cs"} & set(map(unicodedata.category, notes)) or "\0" in notes):
            raise HullprintError("Those notes cannot be kept", f"Give up to {LONGEST_NOTES:,} characters of text.")
        with self._gallery.transaction():
            vessel = self.vessel(vessel_id)
            for what, new, previous, stored in (
                ("name", name, previous_name, vessel.name or ""),
                ("notes", notes, previous_notes, vessel.notes),
            ):
                if new is not None and previous is not None and stored not in (previous, new):
                    raise ConflictError(f"Someone has changed its {what} meanwhile", "Read it again, and then save.")
            if name is not None and (cleaned := clean_name(name) or None) != vessel.name:
                self._gallery.edit(vessel.id, name=cleaned)
                self.record("named", vessel.id, name=cleaned)
            if notes is not None and notes != vessel.notes:
                self._gallery.edit(vessel.id, notes=notes)
                self.record("noted", vessel.id)

    def untie(self, vessel_id: str) -> None:
        """Its MMSI was another vessel's."""
        with self._gallery.transaction():
            if (vessel := self.vessel(vessel_id)).mmsi:
                self._gallery.edit(vessel.id, **dict.fromkeys(TRANSPONDER))
                self._sql.execute(
                    """UPDATE sightings SET mmsi = NULL, data = json_set(data, '$.ais', NULL)
                       WHERE vessel_id = ? AND mmsi = ?""",
                    (vessel.id, vessel.mmsi),
                )
                self.record("untied", vessel.id)

    def merge(self, first: str, second: str) -> str:
        """Returns the id that stays."""
        with self._gallery.transaction():
            if self.vessel(first) == self.vessel(second):
                raise HullprintError("These are one vessel already", "Choose another to merge with.")
            merge = MergeRecord.of_merging(self._gallery, self.vessel(first), self.vessel(second))
            self.record("merged", merge.kept.id, UndoRecord(merge=merge), other_vessel_id=merge.gone_id)
        return merge.kept.id

    def split(self, vessel_id: str, track_ids: Sequence[str], keep_identity: bool = False) -> str:
        """These passages, or photographs, are of another vessel than the rest. Returns the new vessel's id.

        The rest keeps the id, the name, the notes and the watch; with `keep_identity`, these do.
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
            new = self.split_off(vessel.id, moved)
            self._gallery.hold_apart(vessel.id, new)
            self.record("split", new, other_vessel_id=vessel.id, track_ids=moved)
        return new

    def forget(self, vessel_id: str, former_id_count: int | None = None) -> None:
        """The count is the one that the user saw. A larger one means that another vessel has been merged with it."""
        self._sql.execute("PRAGMA secure_delete = ON")
        with self._gallery.transaction():
            vessel_id = self.vessel(vessel_id).id
            if former_id_count is not None and len(self._gallery.former_ids(vessel_id)) > former_id_count:
                raise ConflictError("It has been merged with another vessel meanwhile", "Look at it again first.")
            self._gallery.forget(vessel_id)
            self.record("forgotten", vessel_id)

    def tracks_of(self, vessel_id: str) -> set[str]:
        return set(self._gallery.tracks_of(vessel_id))

    def split_off(self, vessel_id: str, track_ids: Sequence[str]) -> str:
        new = self._gallery.enrol()
        for place, track_id in enumerate(track_ids):
            self.assign(track_id, new, "matched" if place else "new")
        for side in (vessel_id, new):
            self.give_view(side)
        self.follow_transponder(vessel_id, new)
        return new

    def follow_transponder(self, from_id: str, to_id: str) -> None:
        """After passages have moved, the MMSI that was heard in them goes along."""
        if heard := self._last_heard(to_id):
            self._gallery.edit(to_id, mmsi=heard.mmsi, ais_name=heard.name, ship_type=heard.ship_type)
            if self.vessel(from_id).mmsi == heard.mmsi:  # which it may have had from those passages alone
                left = self._last_heard(from_id)
                details = (left.mmsi, left.name, left.ship_type) if left else (None,) * 3
                self._gallery.edit(from_id, **dict(zip(TRANSPONDER, details, strict=True)))

    def move(self, track_id: str, vessel_id: str) -> None:
        """Give a track to a vessel. Its verdict stays, and so does a pair that waits for review."""
        query = (
            "SELECT verdict, confirmed, doubted FROM sightings LEFT JOIN evidence USING (track_id) WHERE track_id = ?"
        )
        verdict, confirmed, doubted = self._sql.execute(query, (track_id,)).fetchone() or (None, False, None)
        self.assign(track_id, vessel_id, verdict or "matched", confirmed)
        self._gallery.evidence.doubt(track_id, doubted)

    def assign(self, track_id: str, vessel_id: str | None, verdict: str, confirmed: bool = True) -> None:
        """Give a track to a vessel, and override its identity event."""
        if vessel_id:
            self._sql.execute("UPDATE views SET vessel_id = ? WHERE track_id = ?", (vessel_id, track_id))
        else:
            self._gallery.views.withdraw(track_id)
        self._gallery.evidence.doubt(track_id, None)
        sightings = self._sql.execute(
            "UPDATE sightings SET vessel_id = ?, verdict = ?, confirmed = ? WHERE track_id = ? RETURNING data, node",
            (vessel_id, verdict, confirmed, track_id),
        )
        for data, node in sightings.fetchall():
            if node is None:  # another node's track is that node's to announce
                self._announce(TrackData.model_validate_json(data), self._gallery.vessel(vessel_id), verdict)

    def add_view(self, vessel_id: str, track_id: str) -> None:
        if not self._gallery.views.crops(track_id) and (crops := self._gallery.evidence.crops(track_id)):
            self._gallery.views.keep(vessel_id, track_id, UNDESCRIBED, crops)

    def give_view(self, vessel_id: str) -> None:
        """A vessel without a view would never be recognised."""
        query = """SELECT track_id FROM sightings JOIN evidence USING (track_id)
                   WHERE vessel_id = ?1 AND NOT EXISTS (SELECT 1 FROM views WHERE vessel_id = ?1) LIMIT 1"""
        for (track_id,) in self._sql.execute(query, (vessel_id,)).fetchall():
            self.add_view(vessel_id, track_id)

    def record(self, action: Action, vessel_id: str | None, undo: UndoRecord | None = None, **more: Any) -> int:
        data = CorrectionData(action=action, vessel_id=vessel_id, **more)
        self._gallery.outbox.add("correction.made", data)
        row = timestamp(), vessel_id, data.model_dump_json(), undo.model_dump_json() if undo else None
        number = self._sql.execute("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
        self._gallery.views.saved.attach(number)
        return number

    def _last_heard(self, vessel_id: str) -> Transmission | None:
        query = "SELECT data FROM sightings WHERE vessel_id = ? AND mmsi IS NOT NULL ORDER BY last_at DESC LIMIT 1"
        row = self._sql.execute(query, (vessel_id,)).fetchone()
        return TrackData.model_validate_json(row["data"]).ais if row else None

    def _announce(self, track: TrackData, vessel: Vessel | None, verdict: str) -> None:
        case = self._gallery.evidence.case(track.track_id)
        data = IdentityData(
            **dict(track) | {"vessel_id": vessel and vessel.id} | (vessel.as_announced() if vessel else {}),
            probability=float(verdict == "matched"),
            new_probability=float(verdict == "new"),
            candidates=[],
            previous=self._gallery.passages.previous(vessel.id, track.track_id) if vessel else None,
            hull_seen=round(sum(case.seen) / len(case.seen), 2) if case else 0,
            model_id=self._gallery.model_id,
            decided_by="operator",
        )
        self._gallery.outbox.add(f"identity.{verdict}", data)
