"""Views that an undo may have to bring back. A view is copied only when it is about to be deleted."""

import sqlite3

_DESCRIPTION = "model_id, search_key, description, stamp"


class SavedViews:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def reserve(self, vessel_id: str) -> None:
        """The vessel's present views, for the correction that this transaction goes on to `attach`."""
        self._sql.execute(
            """INSERT INTO saved_views (view_id, vessel_id, track_id)
               SELECT id, vessel_id, track_id FROM views WHERE vessel_id = ?""",
            (vessel_id,),
        )

    def attach(self, correction: int) -> None:
        self._sql.execute("UPDATE saved_views SET correction = ? WHERE correction IS NULL", (correction,))

    def save(self, track_id: str) -> None:
        """If the track's view is reserved."""
        saved = self._sql.execute(
            f"""UPDATE saved_views SET ({_DESCRIPTION}) = (SELECT {_DESCRIPTION} FROM views WHERE id = view_id)
                WHERE track_id = ?1 AND stamp IS NULL AND view_id = (SELECT id FROM views WHERE track_id = ?1)
                RETURNING number, view_id""",
            (track_id,),
        ).fetchall()
        query = "INSERT INTO saved_crops SELECT ?, position, placement, jpeg FROM crops WHERE view_id = ?"
        self._sql.executemany(query, saved)

    def restore(self, correction: int) -> None:
        """Under their old ids, which say in what order a vessel got its views."""
        rows = self._sql.execute(
            """SELECT number, view_id FROM saved_views saved LEFT JOIN sightings USING (track_id)
               WHERE correction = ? AND stamp NOT NULL AND (camera IS NULL OR sightings.vessel_id = saved.vessel_id)
               AND NOT EXISTS (SELECT 1 FROM views WHERE track_id = saved.track_id)""",
            (correction,),
        ).fetchall()
        for number, view_id in rows:
            columns = f"vessel_id, track_id, {_DESCRIPTION}"
            query = f"INSERT INTO views (id, {columns}) SELECT view_id, {columns} FROM saved_views WHERE number = ?"
            self._sql.execute(query, (number,))
            query = "INSERT INTO crops SELECT ?, position, placement, jpeg FROM saved_crops WHERE saved_view = ?"
            self._sql.execute(query, (view_id, number))
