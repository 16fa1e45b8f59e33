"""The passages and photographs that retraining can learn from, with all that is stored about their identity."""

import sqlite3
from dataclasses import dataclass

from edge.store.evidence import StoredCandidate, parse_candidates

_QUERY = """
    SELECT track_id, coalesce(sightings.vessel_id, views.vessel_id) AS vessel_id, verdict, confirmed, sightings.mmsi,
           run, camera, first_s, last_s, json_extract(data, '$.file') AS file, candidates, doubted AS review_index,
           EXISTS (SELECT 1 FROM alerts WHERE alerts.track_id = kept.track_id AND kind = 'other_hull') AS other_hull
    FROM (SELECT track_id FROM evidence UNION SELECT track_id FROM views) AS kept
    LEFT JOIN sightings USING (track_id) LEFT JOIN views USING (track_id) LEFT JOIN evidence USING (track_id)
    ORDER BY coalesce(confirmed OR sightings.mmsi NOT NULL, 1) DESC, last_at DESC, track_id LIMIT ?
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
    candidates: list[StoredCandidate]
    review_index: int | None
    other_hull: int  # it raised the alert that its MMSI was last sent by another hull


def training_tracks(connection: sqlite3.Connection, limit: int) -> list[TrainingTrack]:
    """Tracks that an operator or AIS has identified come first, and then the latest."""
    tracks = []
    for row in connection.execute(_QUERY, (limit,)):
        fields = dict(row)
        fields["candidates"] = parse_candidates(row["candidates"] or "[]")
        tracks.append(TrainingTrack(**fields))
    return tracks
