"""What is stored with a correction so that it can be undone."""

from typing import Literal, Self

from pydantic import BaseModel

from edge.core.events import timestamp
from edge.store.gallery import Gallery, Vessel


class MergeRecord(BaseModel):
    at: str
    kept: Vessel  # as it was before
    merged: Vessel  # the same, after
    former_ids: list[str]  # of the merged vessel
    gone_id: str
    gone_former_ids: list[str]
    gone_tracks: list[str]
    gone_corrections: list[int]
    doubts: dict[str, int]  # by track, the place of the candidate that waited for review

    @classmethod
    def of_merging(cls, gallery: Gallery, first: Vessel, second: Vessel) -> Self:
        """Merges the two."""
        kept, gone = sorted((first, second), key=Vessel.age_order)
        gone_former_ids = gallery.former_ids(gone.id)
        gone_tracks = gallery.tracks_of(gone.id)
        query = "SELECT number FROM corrections WHERE vessel_id = ?"
        gone_corrections = [number for (number,) in gallery.sql.execute(query, (gone.id,))]
        query = """SELECT track_id, doubted FROM sightings JOIN evidence USING (track_id)
                   WHERE vessel_id IN (?, ?) AND doubted NOT NULL"""
        doubts = dict(gallery.sql.execute(query, (kept.id, gone.id)).fetchall())
        for one in (kept, gone):
            gallery.views.saved.reserve(one.id)
        merged = gallery.vessel(gallery.merge(kept.id, gone.id))
        assert merged
        return cls(
            at=timestamp(),
            kept=kept,
            merged=merged,
            former_ids=gallery.former_ids(kept.id),
            gone_id=gone.id,
            gone_former_ids=gone_former_ids,
            gone_tracks=gone_tracks,
            gone_corrections=gone_corrections,
            doubts=doubts,
        )


class AnswerRecord(BaseModel):
    track_id: str
    place: int
    verdict: str
    had_view: bool
    vessel_before: str | None
    vessel_after: str | None = None
    made_vessel: bool = False
    candidate: Vessel  # as it was before
    candidate_after: Vessel | None = None  # set if a split may have changed its MMSI
    held_apart: list[str] = []  # from `vessel_after`, by this answer


class UndoRecord(BaseModel):
    version: Literal[2] = 2  # those of the first release have none
    merge: MergeRecord | None = None
    answer: AnswerRecord | None = None
