"""The passages and photographs that have a picture, with all that says who they are apart from their appearance."""

import sqlite3
from dataclasses import dataclass

_QUERY = """
    SELECT track_id, enrolment_id, tracks.vessel_id, tracks.confirmed, vessels.name,
           iif(is_untied OR EXISTS (SELECT 1 FROM alerts WHERE track_id = tracks.track_id AND kind = 'other_hull'),
               NULL, iif(json_extract(heard, '$.sure'), json_extract(heard, '$.mmsi'), NULL)),
           iif(misread IS NULL, tracks.readings, NULL)
    FROM observations CROSS JOIN tracks USING (track_id) LEFT JOIN passages USING (track_id)
    LEFT JOIN vessels ON vessels.id = enrolment_id
    WHERE repeats IS NULL ORDER BY observations.number DESC LIMIT ?
"""


@dataclass(frozen=True)
class TrackFacts:
    track_id: str
    enrolment_id: str | None
    vessel_id: str | None
    confirmed: int  # by an operator
    name: str | None  # that an operator has given to its `enrolment_id`
    mmsi: int | None  # if it was surely this hull's
    readings: str | None  # unless an operator has had to correct them


def latest_tracks(connection: sqlite3.Connection, limit: int) -> list[TrackFacts]:
    """The oldest first. A moored vessel that was found again in its place is left out, since it has not returned."""
    return [TrackFacts(*row) for row in connection.execute(_QUERY, (limit,))][::-1]
