"""How much room the frames and clips may take, and how far back they reach."""

import shutil
import sqlite3
from pathlib import Path

from edge.core.events import seconds_between, timestamp
from edge.core.settings import Limits
from edge.store.media import disk_of
from edge.store.metadata import read_metadata

FREE_SHARE = 0.1  # of the disk is left to other files
LEAST_SPARE_BYTES = 1e9  # and at least this much above `limits.least_free_mb`
ASSURED_BYTES = 5e9  # on a disk that is too full for that, they still get this, or half of the room that there is

IS_KEPT = "track_id IN (SELECT track_id FROM kept_passages)"
HAS_ALERT = "EXISTS (SELECT 1 FROM alerts WHERE alerts.track_id = media.track_id)"


def allowed_bytes(connection: sqlite3.Connection, state: Path, limits: Limits) -> float:
    if limits.pictures_mb:
        return limits.pictures_mb * 1e6
    disk = shutil.disk_usage(disk_of(state))
    used = int(read_metadata(connection, "media_bytes"))
    reserve = max(FREE_SHARE * disk.total, limits.least_free_mb * 1e6 + LEAST_SPARE_BYTES)
    allowed = max(used + disk.free - reserve, min(ASSURED_BYTES, (used + disk.free) / 2))
    # While files cannot be deleted, giving up more of them would free nothing.
    is_stuck = connection.execute("SELECT 1 FROM unwanted_files WHERE NOT (being_written OR was_absent)").fetchall()
    return max(allowed, used) if is_stuck else allowed


def holdings(connection: sqlite3.Connection, allowed: float) -> dict[str, float | None]:
    """For `/health`. Marked passages do not count towards the days, because they outlast those around them."""
    query = f"SELECT at FROM media WHERE kind = ? AND NOT {IS_KEPT} AND NOT {HAS_ALERT} ORDER BY number LIMIT 1"
    figures: dict[str, float | None] = {}
    for kind in ("frame", "clip"):
        oldest = connection.execute(query, (kind,)).fetchone()
        figures[f"{kind}_days"] = round(seconds_between(oldest[0], timestamp()) / 86_400, 1) if oldest else None
    used = read_metadata(connection, "media_bytes")
    return figures | {"used_mb": round(used / 1e6), "limit_mb": round(allowed / 1e6)}
