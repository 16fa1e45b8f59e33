"""The passages and photographs that retraining can learn from, with all that is stored about their identity."""

import sqlite3
from dataclasses import dataclass

_QUERY = """
    SELECT track_id, tracks.vessel_id, tracks.verdict, tracks.confirmed, iif(is_untied, NULL, mmsi) AS mmsi,
           run, camera, first_s, last_s, json_extract(data, '$.file') AS file,
           EXISTS (SELECT 1 FROM alerts WHERE track_id = tracks.track_id AND kind = 'other_hull') AS other_hull
    FROM observations JOIN tracks USING (track_id) LEFT JOIN passages USING (track_id)
    ORDER BY tracks.confirmed OR heard NOT NULL OR camera IS NULL DESC, last_at DESC, track_id LIMIT ?
"""


@dataclass(frozen=True)
class TrainingTrack:
    """A photograph, or a view whose passage has expired, has None in the fields that come from a passage."""

    track_id: str
    vessel_id: str | None
    verdict: str | None
    confirmed: int | None  # by an operator
    mmsi: int | None
    run: str | None
    camera: str | None
    first_s: float | None
    last_s: float | None
    file: str | None
    other_hull: int  # it raised the alert that its MMSI was last sent by another hull


def training_tracks(connection: sqlite3.Connection, limit: int) -> list[TrainingTrack]:
    """Tracks that an operator or AIS has identified come first, and then the latest."""
    return [TrainingTrack(*row) for row in connection.execute(_QUERY, (limit,))]
