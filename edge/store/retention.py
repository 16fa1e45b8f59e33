"""Deletes the oldest passages, pictures and sent events.

Vessels, their views, waiting events, and the passages that an operator keeps are never deleted.
"""

import math
import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product

from edge.core.events import timestamp
from edge.core.settings import Limits
from edge.store.events import expire_events
from edge.store.gallery import Gallery
from edge.store.media_space import HAS_ALERT, IS_KEPT, MediaSpace
from edge.store.metadata import read_metadata, write_metadata
from edge.store.tracks import READ_COUNTED

BATCH_SIZE = 200  # rows of each table in one call of `prune`
EVENT_BATCH_SIZE = 1000
DAY_S = 86_400
OBSERVATIONS_MB = 5000  # unless a limit is set
MAX_CLOCK_SPEED = 4  # the steady clock catches up with the system clock at this multiple of real time
EARLIEST_VALID_S = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # a clock that is behind this has not been set yet


class Retention:
    """Age is measured on a steady clock that cannot jump ahead. Otherwise one wrong date would delete everything."""

    def __init__(self, connection: sqlite3.Connection, limits: Limits) -> None:
        self._sql = connection
        self._limits = limits
        self._steady_s: float = read_metadata(connection, "steady_clock_s", 0)
        self._monotonic_s = time.monotonic()

    def before(self, days: float | None) -> str:
        """The timestamp of `days` ago. Without `days` it is empty, and so sorts before every timestamp."""
        monotonic_s = time.monotonic()
        elapsed_s = monotonic_s - self._monotonic_s
        self._monotonic_s = monotonic_s
        now_s = time.time()
        if self._steady_s > EARLIEST_VALID_S:
            now_s = min(now_s, self._steady_s + MAX_CLOCK_SPEED * elapsed_s)
        self._steady_s = max(self._steady_s, now_s)
        return timestamp(datetime.fromtimestamp(max(now_s - days * DAY_S, 0), UTC)) if days else ""

    def prune(self, keep_passages: bool = False, space: MediaSpace | None = None) -> bool:
        """Delete one batch. Returns whether it deleted anything, in which case there may be more to delete.

        The files of the deleted rows are left to `Media.delete_unwanted`, because a disk may be slow at that.
        For the same reason, the caller measures the `space`. Without it, only `limits.pictures_mb` bounds the files.
        """
        limits = self._limits
        gallery = Gallery(self._sql)
        expired: list[str] = []
        with gallery.transaction():
            passages = f"track_id, last_at FROM passages WHERE ended AND NOT {IS_KEPT}"
            old_passages = self._oldest(passages, limits.passage_days, "passages", limits.passages)
            for track_id in () if keep_passages else old_passages:
                self._sql.execute("DELETE FROM passages WHERE track_id = ?", (track_id,))
                expired += [track_id, *gallery.observations.expire(track_id)]
            observations = "track_id, at FROM observations WHERE NOT is_lasting"
            most_bytes = (limits.observations_mb or limits.pictures_mb or OBSERVATIONS_MB) * 1e6
            for track_id in self._oldest(observations, limits.picture_days, "observation_bytes", most_bytes):
                expired += [track_id, *gallery.observations.expire(track_id)]
            for track_id in expired:
                gallery.observations.keep_patches(track_id, [])  # a view that lasts needs none
                self._drop_assertions(track_id)
            for path in self._expired_media(space):
                self._sql.execute("DELETE FROM media WHERE path = ?", (path,))
                expired.append(path)
            event_days = min(limits.event_days, limits.passage_days or math.inf)
            has_expired_events = expire_events(self._sql, self.before(event_days), EVENT_BATCH_SIZE)
            write_metadata(self._sql, steady_clock_s=self._steady_s)
        return bool(expired) or has_expired_events

    def _expired_media(self, space: MediaSpace | None) -> Iterator[str]:
        """First what is too old. Then, for room, clips before frames, and those of alerts last."""
        files = f"path, at FROM media WHERE NOT {IS_KEPT}"
        yield from self._oldest(files, self._limits.picture_days, "media_bytes", math.inf)
        most_bytes = (self._limits.pictures_mb or math.inf) * 1e6
        if space:
            files += f" AND {space.is_there}"
            most_bytes = space.allowed_bytes + space.absent_bytes
        for has_alert, kind in product((False, True), ("clip", "frame")):
            if read_metadata(self._sql, "media_bytes") <= most_bytes:
                return
            some = f"{files} AND kind = '{kind}' AND {HAS_ALERT} = {has_alert}"
            count = 0
            for path in self._oldest(some, None, "media_bytes", most_bytes):
                count += 1
                yield path
            if count == BATCH_SIZE:  # there may be more of these
                return

    def _oldest(self, key_and_time: str, days: float | None, counter: str, limit: float) -> Iterator[str]:
        """The keys of rows that are older than `days`, and of more while the metadata `counter` is above `limit`."""
        cutoff = self.before(days)
        for key, at in self._sql.execute(f"SELECT {key_and_time} ORDER BY rowid LIMIT {BATCH_SIZE}").fetchall():
            if at < cutoff or read_metadata(self._sql, counter) > limit:
                yield key

    def _drop_assertions(self, track_id: str) -> None:
        """Once nothing else is left of a track. They stay while its vessel has its MMSI or its text from them.

        They also stay if an id was made for the track, since that id follows it once it has no other. And each id
        keeps two tracks, so that it is not taken for empty when one is moved.
        """
        later = "SELECT 1 FROM tracks later WHERE vessel_id = tracks.vessel_id AND clock > tracks.clock AND {} NOT NULL"
        is_spare = "(vessel_id IS NULL OR {0} IS NULL OR EXISTS ({1} LIMIT 1 OFFSET {2}))"
        spare = [is_spare.format(one, later.format(one), READ_COUNTED - 1) for one in ("heard", "readings")]
        query = f"""DELETE FROM tracks WHERE track_id = ?1 AND {" AND ".join(spare)}
                    AND misread IS NULL AND album IS NULL AND (enrolment_id IS NULL OR EXISTS (
                        SELECT 1 FROM tracks other WHERE enrolment_id = tracks.enrolment_id LIMIT 1 OFFSET 2))
                    AND NOT EXISTS (SELECT 1 FROM assertions WHERE track_id = ?1 AND kind = 'is'
                                    AND json_extract(value, '$.verdict') = 'new')
                    AND ?1 NOT IN (SELECT track_id FROM passages) AND ?1 NOT IN (SELECT track_id FROM observations)"""
        if self._sql.execute(query, (track_id,)).rowcount:
            self._sql.execute("DELETE FROM assertions WHERE track_id = ? AND kind != 'forgets'", (track_id,))
