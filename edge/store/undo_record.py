"""What is needed to undo a correction. These models are stored as JSON, so their fields keep their names."""

from typing import Literal

from pydantic import BaseModel

from edge.store.vessel import Vessel


class MergeRecord(BaseModel):
    """Of two merged vessels, the "kept" one keeps its id, and the "gone" one's id becomes a former id."""

    at: str
    kept: Vessel  # before the merge
    merged: Vessel  # the kept vessel after the merge
    former_ids: list[str]  # of the kept vessel after the merge
    gone_id: str
    gone_former_ids: list[str]
    gone_tracks: list[str]
    gone_corrections: list[int]
    doubts: dict[str, int]  # by track id, the index of the candidate that waited for review


class AnswerRecord(BaseModel):
    """An operator's answer, in the review or on a passage's page: whether a passage shows a candidate vessel."""

    track_id: str
    place: int | None  # the index of the candidate that waited for review, if any
    verdict: str  # before the answer
    was_confirmed: bool = False
    had_view: bool
    vessel_before: str | None
    vessel_after: str | None = None  # None if the review went on to the next candidate
    made_vessel: bool = False
    candidate: Vessel  # before the answer
    candidate_after: Vessel | None = None  # set if the answer split the candidate, which may have changed its MMSI
    held_apart: list[str] = []  # the vessels that this answer marked as different from `vessel_after`


class UndoRecord(BaseModel):
    version: Literal[2] = 2  # the records of the first release have no version
    merge: MergeRecord | None = None
    answer: AnswerRecord | None = None
