"""Lists corrections for people to read, each with the vessels that it concerns."""

import json
import sqlite3
from typing import Any

from edge.store.gallery import Gallery

_SELECT = "SELECT number, at, data, json_extract(undo, '$.version') AS undoable FROM corrections"
_OTHER_VESSEL = "json_extract(data, '$.other_vessel_id')"


class CorrectionHistory:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def page(self, vessel_id: str | None, before: int, limit: int, involving: bool = False) -> list[dict[str, Any]]:
        """The latest first. `involving` adds other vessels' corrections that name this one, such as a split from it."""
        condition = "vessel_id = ?1" if vessel_id else "?1 IS NULL"
        if vessel_id and involving:
            condition = f"(vessel_id = ?1 OR {_OTHER_VESSEL} = ?1)"
        query = f"{_SELECT} WHERE {condition} AND number < ?2 ORDER BY number DESC LIMIT ?3"
        return list(map(self._record, self._gallery.sql.execute(query, (vessel_id, before, limit)).fetchall()))

    def of_passage(self, track_id: str, vessel_id: str | None) -> list[dict[str, Any]]:
        """Those that name the passage and its present vessel, the latest first."""
        query = f"""{_SELECT} WHERE (vessel_id IS ?1 OR {_OTHER_VESSEL} = ?1)
                    AND ?2 IN (SELECT value FROM json_each(data, '$.track_ids')) ORDER BY number DESC"""
        return list(map(self._record, self._gallery.sql.execute(query, (vessel_id, track_id)).fetchall()))

    def _record(self, row: sqlite3.Row) -> dict[str, Any]:
        data = {"reason": None, "by": None} | json.loads(row["data"])
        return {
            "number": row["number"],
            "at": row["at"],
            **data,
            "undoable": bool(row["undoable"]),
            "vessel": self._describe(data["vessel_id"]),
            "other_vessel": self._describe(data["other_vessel_id"]),
        }

    def _describe(self, vessel_id: str | None) -> dict[str, Any] | None:
        """A merged vessel has the name that it had before the merge. A forgotten one is None."""
        vessel = self._gallery.stored_vessel(vessel_id) if vessel_id else None
        return {"vessel_id": vessel.id, "name": vessel.known_as} if vessel else None
