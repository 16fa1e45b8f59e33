"""Doubtful decisions as pairs, for an operator to settle."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from edge.errors import HullprintError, NotFoundError
from edge.gallery.corrections import Corrections
from edge.gallery.evidence import Case, Likeness
from edge.gallery.gallery import Gallery
from edge.gallery.merger import Merger

WORTH_ASKING = 0.02  # the probability from which a candidate is shown


@dataclass(frozen=True)
class Pair:
    number: int
    track_id: str
    vessel_id: str | None  # the track's own
    verdict: str
    case: Case
    place: int
    candidate_id: str  # as it is now, after any merges

    @property
    def candidate(self) -> Likeness:
        return self.case.candidates[self.place]


class Review:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql, self._corrections = gallery, gallery.sql, Corrections(gallery)

    def pairs(self, before: int, most: int) -> list[Pair]:
        """The latest first. A doubt that a merge or a forgetting has settled is dropped on the way."""
        query = "SELECT number, track_id FROM evidence WHERE doubted IS NOT NULL AND number < ? ORDER BY number DESC"
        pairs: list[Pair] = []
        while len(pairs) < most and (row := self._sql.execute(f"{query} LIMIT 1", (before,)).fetchone()):
            before = row["number"]
            if pair := self._pair(row["track_id"]):
                pairs.append(pair)
            else:
                with self._gallery.transaction():
                    self._gallery.evidence.doubt(row["track_id"], None)
        return pairs

    def answer(self, track_id: str, candidate_id: str, same: bool) -> int:
        """Returns the number of the correction, for `undo`."""
        with self._gallery.transaction():
            pair, asked = self._pair(track_id), self._gallery.vessel(candidate_id)
            if not (pair and asked and asked.id == pair.candidate_id):
                raise NotFoundError("That pair has been settled meanwhile", "Go on with the next.")
            undo = {"track_id": track_id, "place": pair.place, "verdict": pair.verdict, "same": same}
            undo |= {"vessel_id": pair.vessel_id, "candidate_id": pair.candidate_id}
            vessel_id = self._confirm(pair, undo) if same else self._reject(pair)
            others = {"other_vessel_id": pair.candidate_id, "track_ids": [track_id]}
            return self._corrections.record("confirmed" if same else "rejected", vessel_id, undo, **others)

    def undo(self, number: int) -> None:
        """The passages are grouped as before. An id that a merge has ended stays ended: its vessel gets a new one."""
        with self._gallery.transaction():
            row = self._sql.execute("SELECT vessel_id, undo FROM corrections WHERE number = ?", (number,)).fetchone()
            if not (row and row["undo"]):
                raise NotFoundError("That answer cannot be undone", "Merge or split on the vessel's page instead.")
            undo = json.loads(row["undo"])
            track_id, candidate = undo["track_id"], self._gallery.vessel(undo["candidate_id"])
            now = self._sql.execute("SELECT vessel_id FROM sightings WHERE track_id = ?", (track_id,)).fetchone()
            if not (candidate and now and now["vessel_id"] == row["vessel_id"]):
                raise HullprintError("That passage has changed since", "Merge or split on the vessel's page instead.")
            if "merger" in undo:
                Merger(**undo["merger"]).take_back(self._gallery, candidate.id)
            else:
                self._reassign(undo, now["vessel_id"], candidate.id)
            query = "UPDATE sightings SET verdict = ?, confirmed = 0 WHERE track_id = ? RETURNING vessel_id"
            ((vessel_id,),) = self._sql.execute(query, (undo["verdict"], track_id)).fetchall()
            self._gallery.evidence.doubt(track_id, undo["place"])
            self._sql.execute("UPDATE corrections SET undo = NULL WHERE number = ?", (number,))
            self._corrections.record("undone", vessel_id, track_ids=[track_id])

    def _pair(self, track_id: str) -> Pair | None:
        case = self._gallery.evidence.case(track_id)
        if not case or case.doubted is None:
            return None
        query = "SELECT number, vessel_id, verdict FROM evidence JOIN sightings USING (track_id) WHERE track_id = ?"
        number, vessel_id, verdict = self._sql.execute(query, (track_id,)).fetchone()
        candidate = self._gallery.owner(case.candidates[case.doubted])
        if not candidate or (verdict != "matched" and vessel_id == candidate.id):
            return None
        if vessel_id and candidate.id in self._gallery.apart_from(vessel_id):
            return None
        return Pair(number, track_id, vessel_id, verdict, case, case.doubted, candidate.id)

    def _confirm(self, pair: Pair, undo: dict[str, Any]) -> str:
        vessel_id = pair.candidate_id
        if pair.vessel_id not in (None, vessel_id):
            merger = Merger.make(self._gallery, str(pair.vessel_id), vessel_id)
            vessel_id, undo["merger"] = merger.kept["id"], asdict(merger)
        self._corrections.assign(pair.track_id, vessel_id, "matched")
        self._corrections.add_view(vessel_id, pair.track_id)
        return vessel_id

    def _reject(self, pair: Pair) -> str | None:
        """While the track has no vessel of its own, the next candidate is asked about."""
        rest = pair.case.candidates[pair.place + 1 :]
        if not pair.vessel_id and rest and rest[0].probability >= WORTH_ASKING and self._gallery.owner(rest[0]):
            self._gallery.evidence.doubt(pair.track_id, pair.place + 1)
            return None
        if pair.vessel_id and pair.vessel_id != pair.candidate_id:
            vessel_id = pair.vessel_id
            self._gallery.evidence.doubt(pair.track_id, None)
            self._sql.execute("UPDATE sightings SET confirmed = 1 WHERE track_id = ?", (pair.track_id,))
        else:
            vessel_id = self._corrections.split_off(pair.candidate_id, [pair.track_id])
        for rejected in filter(None, map(self._gallery.owner, pair.case.candidates[: pair.place + 1])):
            self._gallery.hold_apart(vessel_id, rejected.id)
        return vessel_id

    def _reassign(self, undo: dict[str, Any], present_id: str | None, candidate_id: str) -> None:
        before = self._gallery.vessel(undo["vessel_id"])
        before_id = before.id if before else None
        if present_id and not undo["same"]:
            self._gallery.hold_apart(present_id, candidate_id, held=False)
        if present_id != before_id:
            self._corrections.assign(undo["track_id"], before_id, undo["verdict"], confirmed=False)
            if present_id and not self._corrections.tracks_of(present_id):
                self._sql.execute("UPDATE corrections SET vessel_id = ? WHERE vessel_id = ?", (before_id, present_id))
                self._gallery.forget(present_id)
        if undo["verdict"] == "matched":  # it was too doubtful for a view
            self._gallery.views.withdraw(undo["track_id"])
            self._corrections.give_view(candidate_id)
