"""What operators change in the gallery. Each change is kept with its time, and published."""

import json
import unicodedata
from collections.abc import Sequence
from typing import Any

from edge.errors import HullprintError, NotFoundError
from edge.gallery.gallery import TRANSPONDER, Gallery, Vessel
from edge.gallery.names import clean_name
from edge.gallery.packing import UNDESCRIBED
from edge.publish.events import Action, CorrectionData, IdentityData, TrackData, Transmission, timestamp

LONGEST_NOTES = 10_000


class Corrections:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql = gallery, gallery.sql

    def vessel(self, vessel_id: str) -> Vessel:
        if vessel := self._gallery.vessel(vessel_id):
            return vessel
        raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")

    def describe(self, vessel_id: str, name: str | None = None, notes: str | None = None) -> None:
        """What is None stays as it is. An empty name is no name."""
        if notes and (len(notes) > LONGEST_NOTES or {"Cs"} & set(map(unicodedata.category, notes)) or "\0" in notes):
            raise HullprintError("Those notes cannot be kept", f"Give up to {LONGEST_NOTES:,} characters of text.")
        with self._gallery.transaction():
            vessel = self.vessel(vessel_id)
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
        with self._gallery.transaction():
            pair = {self.vessel(one).id for one in (first, second)}
            if len(pair) == 1:
                raise HullprintError("These are one vessel already", "Choose another to merge with.")
            kept = self._gallery.merge(*pair)
            self.record("merged", kept, other_vessel_id=(pair - {kept}).pop())
        return kept

    def split(self, vessel_id: str, track_ids: Sequence[str]) -> str:
        """These passages, or photographs, are of another vessel. Returns its id."""
        with self._gallery.transaction():
            vessel, moved = self.vessel(vessel_id), list(dict.fromkeys(track_ids))
            own = self.tracks_of(vessel.id)
            if foreign := set(moved) - own:
                raise NotFoundError(f"{min(foreign)!r} is not a passage of this vessel", "Choose among its own.")
            if not moved or len(moved) == len(own):
                raise HullprintError("A split needs passages on both sides", "Choose some of them, and not all.")
            new = self.split_off(vessel.id, moved)
            self._gallery.hold_apart(vessel.id, new)
            self.record("split", new, other_vessel_id=vessel.id, track_ids=moved)
        return new

    def forget(self, vessel_id: str) -> None:
        self._sql.execute("PRAGMA secure_delete = ON")
        with self._gallery.transaction():
            self._gallery.forget(vessel_id := self.vessel(vessel_id).id)
            self.record("forgotten", vessel_id)

    def tracks_of(self, vessel_id: str) -> set[str]:
        query = (
            "SELECT track_id FROM sightings WHERE vessel_id = ?1 UNION SELECT track_id FROM views WHERE vessel_id = ?1"
        )
        return {track for (track,) in self._sql.execute(query, (vessel_id,))}

    def split_off(self, vessel_id: str, track_ids: Sequence[str]) -> str:
        new = self._gallery.enrol()
        for place, track_id in enumerate(track_ids):
            self.assign(track_id, new, "matched" if place else "new")
        for side in (vessel_id, new):
            self.give_view(side)
        if heard := self._last_heard(new):
            self._gallery.edit(new, mmsi=heard.mmsi, ais_name=heard.name, ship_type=heard.ship_type)
            if self.vessel(vessel_id).mmsi == heard.mmsi:  # which it may have had from those passages alone
                left = self._last_heard(vessel_id)
                details = (left.mmsi, left.name, left.ship_type) if left else (None,) * 3
                self._gallery.edit(vessel_id, **dict(zip(TRANSPONDER, details, strict=True)))
        return new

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

    def record(self, action: Action, vessel_id: str | None, undo: dict[str, Any] | None = None, **more: Any) -> int:
        data = CorrectionData(action=action, vessel_id=vessel_id, **more)
        self._gallery.outbox.add("correction.made", data)
        row = timestamp(), vessel_id, data.model_dump_json(), json.dumps(undo) if undo else None
        return self._sql.execute("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0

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
            previous=self._gallery.sightings.previous(vessel.id, track.track_id) if vessel else None,
            hull_seen=round(sum(case.seen) / len(case.seen), 2) if case else 0,
            model_id=self._gallery.model_id,
            decided_by="operator",
        )
        self._gallery.outbox.add(f"identity.{verdict}", data)
