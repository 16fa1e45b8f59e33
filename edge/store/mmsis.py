"""Which vessels and passages have sent which MMSI."""

import sqlite3


class Mmsis:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def vessels_with(self, mmsi: int | None, limit: int) -> list[str]:
        """The most recently active first."""
        query = "SELECT id FROM vessels WHERE mmsi = ? AND merged_into IS NULL ORDER BY active_at DESC LIMIT ?"
        return [vessel_id for (vessel_id,) in self._sql.execute(query, (mmsi, limit))]

    def latest_of(self, vessel_id: str, limit: int) -> list[int]:
        """The MMSIs of the vessel's latest passages that have one."""
        query = "SELECT mmsi FROM sightings WHERE vessel_id = ? AND mmsi IS NOT NULL ORDER BY last_at DESC LIMIT ?"
        return [mmsi for (mmsi,) in self._sql.execute(query, (vessel_id, limit))]

    def set_predicted(self, track_id: str, mmsi: int | None) -> None:
        """Store the MMSI of the vessel that appearance alone matched this passage to."""
        self._sql.execute("UPDATE sightings SET mmsi_by_looks = ? WHERE track_id = ?", (mmsi, track_id))

    def prediction_accuracy(self, limit: int) -> tuple[int, float | None]:
        """How many of the latest passages have both a predicted and a received MMSI, and the share where they agree."""
        count, share = self._sql.execute(
            """SELECT count(*), avg(mmsi = mmsi_by_looks) FROM (SELECT mmsi, mmsi_by_looks FROM sightings
               WHERE mmsi IS NOT NULL AND mmsi_by_looks IS NOT NULL ORDER BY first_at DESC LIMIT ?)""",
            (limit,),
        ).fetchone()
        return count, share
