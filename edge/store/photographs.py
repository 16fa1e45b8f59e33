"""Which photographs have been enrolled, also those that are no longer among their vessel's views."""

import sqlite3


class Photographs:
    """An album is the vessel name that a photograph's folder gave."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, track_id: str, vessel_id: str, album: str) -> None:
        self._sql.execute("REPLACE INTO photographs VALUES (?, ?, ?)", (track_id, vessel_id, album))

    def vessel_id(self, track_id: str) -> str | None:
        """The vessel that has the photograph. Its view counts first, because a split moves only the view."""
        query = """SELECT vessel_id FROM views WHERE track_id = ?1
                   UNION ALL SELECT vessel_id FROM photographs WHERE track_id = ?1"""
        rows = self._sql.execute(query, (track_id,)).fetchall()
        return rows[0]["vessel_id"] if rows else None

    def albums_of(self, vessel_id: str) -> dict[str, str | None]:
        """By track id, the album of each of the vessel's photographs, or None where that was not stored."""
        query = """SELECT track_id, NULL FROM views LEFT JOIN sightings USING (track_id)
                   WHERE views.vessel_id = ?1 AND camera IS NULL
                   UNION ALL SELECT track_id, album FROM photographs
                   WHERE vessel_id IN (SELECT id FROM vessels WHERE id = ?1 OR merged_into = ?1)"""
        return dict(self._sql.execute(query, (vessel_id,)).fetchall())
