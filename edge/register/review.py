"""Doubtful decisions as pairs, for an operator to settle."""

from dataclasses import dataclass

from edge.core.errors import NotFoundError
from edge.register.corrections import Corrections
from edge.store.evidence import Case, Likeness
from edge.store.gallery import Gallery
from edge.store.undo_record import AnswerRecord, MergeRecord, UndoRecord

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
        """Returns the number of the correction, by which it can be undone."""
        with self._gallery.transaction():
            pair, asked = self._pair(track_id), self._gallery.vessel(candidate_id)
            if not (pair and asked and asked.id == pair.candidate_id):
                raise NotFoundError("That pair has been settled meanwhile", "Go on with the next.")
            answer = AnswerRecord(
                track_id=track_id,
                place=pair.place,
                verdict=pair.verdict,
                had_view=bool(self._gallery.views.crops(track_id)),
                vessel_before=pair.vessel_id,
                candidate=asked,
            )
            undo = self._confirm(pair, answer) if same else self._reject(pair, answer)
            return self._corrections.record(
                "confirmed" if same else "rejected",
                answer.vessel_after,
                undo,
                other_vessel_id=pair.candidate_id,
                track_ids=[track_id],
            )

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

    def _confirm(self, pair: Pair, answer: AnswerRecord) -> UndoRecord:
        merge = None
        if pair.vessel_id and pair.vessel_id != pair.candidate_id:
            merge = MergeRecord.of_merging(self._gallery, self._corrections.vessel(pair.vessel_id), answer.candidate)
        else:
            self._gallery.views.saved.reserve(pair.candidate_id)
        answer.vessel_after = merge.kept.id if merge else pair.candidate_id
        self._corrections.assign(pair.track_id, answer.vessel_after, "matched")
        self._corrections.add_view(answer.vessel_after, pair.track_id)
        return UndoRecord(merge=merge, answer=answer)

    def _reject(self, pair: Pair, answer: AnswerRecord) -> UndoRecord:
        """While the track has no vessel of its own, the next candidate is asked about."""
        rest = pair.case.candidates[pair.place + 1 :]
        if not pair.vessel_id and rest and rest[0].probability >= WORTH_ASKING and self._gallery.owner(rest[0]):
            self._gallery.evidence.doubt(pair.track_id, pair.place + 1)
            return UndoRecord(answer=answer)
        if pair.vessel_id and pair.vessel_id != pair.candidate_id:
            vessel_id = pair.vessel_id
            self._gallery.evidence.doubt(pair.track_id, None)
            self._sql.execute("UPDATE sightings SET confirmed = 1 WHERE track_id = ?", (pair.track_id,))
        else:
            vessel_id = self._corrections.split_off(pair.candidate_id, [pair.track_id])
            answer.made_vessel = True
            answer.candidate_after = self._gallery.vessel(pair.candidate_id)
        rejected = {one.id for one in map(self._gallery.owner, pair.case.candidates[: pair.place + 1]) if one}
        answer.vessel_after = vessel_id
        answer.held_apart = sorted(rejected - self._gallery.apart_from(vessel_id) - {vessel_id})
        for other_id in answer.held_apart:
            self._gallery.hold_apart(vessel_id, other_id)
        return UndoRecord(answer=answer)
