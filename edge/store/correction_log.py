"""The history of corrections, each with the record that is needed to undo it."""

import sqlite3
from collections.abc import Iterable

from edge.core.events import CorrectionData, timestamp


class CorrectionLog:
    """An undo record is the JSON of an `UndoRecord`. A correction without one cannot be undone."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, data: CorrectionData, undo_record: str | None) -> int:
        """Returns the correction's number."""
        row = timestamp(), data.vessel_id, data.model_dump_json(), undo_record
        return self._sql.execute("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0

    def numbers_of(self, vessel_id: str) -> list[int]:
        query = "SELECT number FROM corrections WHERE vessel_id = ?"
        return [number for (number,) in self._sql.execute(query, (vessel_id,))]

    def move(self, numbers: Iterable[int], vessel_id: str | None) -> None:
        """Put these corrections into another vessel's history."""
        query = "UPDATE corrections SET vessel_id = ? WHERE number = ?"
        self._sql.executemany(query, ((vessel_id, number) for number in numbers))

    def latest_undoable(self, vessel_id: str) -> int | None:
        query = "SELECT max(number) FROM corrections WHERE vessel_id = ? AND undo NOT NULL"
        number: int | None = self._sql.execute(query, (vessel_id,)).fetchone()[0]
        return number

    def has_merge_after(self, vessel_id: str, number: int) -> bool:
        """Whether the vessel has a later merge that can still be undone."""
        query = """SELECT 1 FROM corrections
                   WHERE vessel_id = ? AND number > ? AND json_extract(undo, '$.merge') NOT NULL"""
        return bool(self._sql.execute(query, (vessel_id, number)).fetchall())

    def undo_record(self, number: int) -> str | None:
        row = self._sql.execute("SELECT undo FROM corrections WHERE number = ?", (number,)).fetchone()
        return row["undo"] if row else None

    def delete_undo_record(self, number: int) -> None:
        """A trigger then deletes the views that were saved for it."""
        self._sql.execute("UPDATE corrections SET undo = NULL WHERE number = ?", (number,))
