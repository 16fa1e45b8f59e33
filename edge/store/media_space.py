"""How much room the frames and clips may take, and how far back they reach."""

import re
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from edge.core.events import seconds_between, timestamp
from edge.core.settings import Limits
from edge.store.media import FOLDER, disk_of
from edge.store.metadata import read_metadata

FREE_SHARE = 0.1  # of the disk is left to other files
LEAST_SPARE_BYTES = 1e9  # and at least this much above `limits.least_free_mb`
ASSURED_BYTES = 5e9  # on a disk that is too full for that, they still get this, or half of the room that there is

DAY = re.compile(r"\d{4}-\d\d-\d\d")
IS_KEPT = "track_id IN (SELECT track_id FROM kept_passages)"
HAS_ALERT = "EXISTS (SELECT 1 FROM alerts WHERE alerts.track_id = media.track_id)"


class MediaSpace:
    """Files whose day has no folder, as while their disk is away, are not held, and giving them up frees nothing."""

    def __init__(self, connection: sqlite3.Connection, state: Path, limits: Limits) -> None:
        self._sql = connection
        days = _days_with_folders(state)
        self.is_there = f"substr(path, {len(FOLDER) + 2}, 10) IN ({', '.join(map(repr, days))})"  # an SQL condition
        # Only the paths between those folders are read. `0` is the character that follows `/`.
        gaps = zip(
            ["", *(f"{FOLDER}/{one}0" for one in days)], [*(f"{FOLDER}/{one}/" for one in days), "~"], strict=True
        )
        query = "SELECT coalesce(sum(bytes), 0) FROM media WHERE path >= ? AND path < ?"
        self.absent_bytes: int = sum(connection.execute(query, gap).fetchone()[0] for gap in gaps)
        self.allowed_bytes = limits.pictures_mb * 1e6 if limits.pictures_mb else self._room(state, limits)

    def holdings(self) -> dict[str, float | None]:
        """For `/health`. Marked passages do not count towards the days, because they outlast those around them."""
        query = f"""SELECT at FROM media WHERE kind = ? AND {self.is_there} AND NOT {IS_KEPT} AND NOT {HAS_ALERT}
                    ORDER BY number LIMIT 1"""
        figures: dict[str, float | None] = {}
        for kind in ("frame", "clip"):
            oldest = self._sql.execute(query, (kind,)).fetchone()
            figures[f"{kind}_days"] = round(seconds_between(oldest[0], timestamp()) / 86_400, 1) if oldest else None
        return figures | {"used_mb": round(self._used_bytes() / 1e6), "limit_mb": round(self.allowed_bytes / 1e6)}

    def _used_bytes(self) -> int:
        return max(int(read_metadata(self._sql, "media_bytes")) - self.absent_bytes, 0)

    def _room(self, state: Path, limits: Limits) -> float:
        disk = shutil.disk_usage(disk_of(state))
        used = self._used_bytes()
        reserve = max(FREE_SHARE * disk.total, limits.least_free_mb * 1e6 + LEAST_SPARE_BYTES)
        allowed = max(used + disk.free - reserve, min(ASSURED_BYTES, (used + disk.free) / 2))
        # While files cannot be deleted, giving up more of them would free nothing.
        is_stuck = self._sql.execute("SELECT 1 FROM unwanted_files WHERE NOT (being_written OR was_absent)").fetchall()
        return max(allowed, used) if is_stuck else allowed


def _days_with_folders(state: Path) -> list[str]:
    with suppress(OSError):
        return sorted(one.name for one in (state / FOLDER).iterdir() if DAY.fullmatch(one.name))
    return []
