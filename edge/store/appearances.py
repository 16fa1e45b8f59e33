"""What appearance alone made of each passage when it got its verdict. The site's labels are held against it later."""

import json
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple


class StoredLink(NamedTuple):
    vessel_id: str  # as it was then
    track_id: str  # of that vessel's most alike observation
    terms: dict[str, float]


@dataclass(frozen=True)
class StoredAppearance:
    is_match: bool  # with the first of the links
    links: list[StoredLink]  # the likeliest first


class Appearances:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def keep(self, track_id: str, decider: str, appearance: StoredAppearance) -> None:
        links = json.dumps(appearance.links, separators=(",", ":"))
        self._sql.execute(
            "INSERT INTO appearances VALUES (?, ?, ?, ?)", (track_id, decider, appearance.is_match, links)
        )

    def get(self, track_id: str, decider: str) -> StoredAppearance | None:
        query = "SELECT is_match, links FROM appearances WHERE track_id = ? AND decider = ?"
        row = self._sql.execute(query, (track_id, decider)).fetchone()
        return StoredAppearance(bool(row[0]), list(map(StoredLink._make, json.loads(row[1])))) if row else None
