"""Views that an undo may have to bring back.

A correction only reserves its vessels' views. A reserved view is copied when it is about to be deleted.
"""

import sqlite3

_COPIED_COLUMNS = "model_id, search_key, description, stamp"


class SavedViews:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def reserve(self, vessel_id: str) -> None:
        """Reserve the vessel's present views. Call `attach` in the same transaction."""
        self._sql.execute(
            """INSERT INTO saved_views (view_id, vessel_id, track_id)
               SELECT id, vessel_id, track_id FROM views WHERE vessel_id = ?""",
            (vessel_id,),
        )

    def attach(self, correction: int) -> None:
        """Give the new reservations the number of their correction."""
        self._sql.execute("UPDATE saved_views SET correction = ? WHERE correction IS NULL", (correction,))

    def still_has_view(self, correction: int, track_id: str) -> bool:
        """Whether the track's view was reserved for this correction, and has not been deleted since."""
        query = "SELECT 1 FROM saved_views WHERE correction = ? AND track_id = ? AND stamp IS NULL"
        return bool(self._sql.execute(query, (correction, track_id)).fetchall())

    def save_if_reserved(self, track_id: str) -> None:
        saved = self._sql.execute(
            f"""UPDATE saved_views SET ({_COPIED_COLUMNS}) = (SELECT {_COPIED_COLUMNS} FROM views WHERE id = view_id)
                WHERE track_id = ?1 AND stamp IS NULL AND view_id = (SELECT id FROM views WHERE track_id = ?1)
                RETURNING number, view_id""",
            (track_id,),
        ).fetchall()
        query = "INSERT INTO saved_crops SELECT ?, position, placement, jpeg FROM crops WHERE view_id = ?"
        self._sql.executemany(query, saved)

    def restore(self, correction: int) -> None:
        """Bring back the correction's saved views. They keep their ids, because pruning depends on their order."""
        rows = self._sql.execute(
            """SELECT number, view_id FROM saved_views saved LEFT JOIN sightings USING (track_id)
               WHERE correction = ? AND stamp NOT NULL AND (camera IS NULL OR sightings.vessel_id = saved.vessel_id)
               AND NOT EXISTS (SELECT 1 FROM views WHERE track_id = saved.track_id)""",
            (correction,),
        ).fetchall()
        columns = f"vessel_id, track_id, {_COPIED_COLUMNS}"
        for number, view_id in rows:
            query = f"INSERT INTO views (id, {columns}) SELECT view_id, {columns} FROM saved_views WHERE number = ?"
            self._sql.execute(query, (number,))
            query = "INSERT INTO crops SELECT ?, position, placement, jpeg FROM saved_crops WHERE saved_view = ?"
            self._sql.execute(query, (view_id, number))
