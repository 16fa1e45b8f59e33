"""The times at which each camera was watched, live or in a recording. Changes run in the caller's transaction."""

import json
import sqlite3
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Literal

from edge.core.events import seconds_between, timestamp
from edge.core.local_time import Period
from edge.store.metadata import read_metadata, write_metadata

# What the picture was like. An earlier release did not store when it watched, so its whole time is `unrecorded`.
# `expected` marks the moments at which a camera was added and removed, since it may have sent nothing then.
View = Literal["clear", "dim", "turned", "unrecorded", "expected"]
VIEWS: tuple[View, ...] = ("clear", "dim", "turned")  # those in which frames were surely processed

LEAD_IN_S = 15  # a vessel has to be tracked for a while before its crossing can be seen


class Watched:
    """Stretches may overlap, where a recording shows what was also seen live."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def begin(self, camera: str, at: str, view: View) -> int:
        """Returns the number of the new stretch."""
        query = "INSERT INTO watched (camera, since, until, view) VALUES (?1, ?2, ?2, ?3) RETURNING number"
        return int(self._sql.execute(query, (camera, at, view)).fetchall()[0][0])

    def extend(self, number: int, until: str) -> None:
        self._sql.execute("UPDATE watched SET until = ?1 WHERE number = ?2 AND until < ?1", (until, number))

    def times(
        self, camera: str, views: Collection[View], period: Period, without: Collection[int] = ()
    ) -> list[Period]:
        """The stretches with one of these views that touch the period, joined and in order."""
        query = "SELECT number, view, since, until FROM watched WHERE camera = ? AND until >= ? AND since <= ?"
        rows = self._sql.execute(query, (camera, period.since, period.until))
        return joined(Period(*times) for number, view, *times in rows if view in views and number not in without)

    def clear_before(self, camera: str, at: str) -> str:
        """A time so early that some clear stretches lie between it and `at`, however long the outage before that."""
        query = """SELECT since FROM watched WHERE camera = ? AND until < ? AND view = 'clear'
                   ORDER BY until DESC LIMIT 1 OFFSET 20"""
        return next((since for (since,) in self._sql.execute(query, (camera, at)).fetchall()), "")

    def cameras(self) -> dict[str, Period]:
        """From when to when each camera was watched, or should have been. One that sends snapshots is left out."""
        query = """SELECT camera, (SELECT since FROM watched WHERE camera = places.camera ORDER BY until LIMIT 1),
                          (SELECT max(until) FROM watched WHERE camera = places.camera)
                   FROM places WHERE kind = 'camera'"""
        return {camera: Period(since, until) for camera, since, until in self._sql.execute(query) if since}

    def set_cameras(self, cameras: Collection[str]) -> None:
        """These are all the video cameras that the site has now. No vessel is waited for on any other."""
        for camera in set(cameras).symmetric_difference(json.loads(read_metadata(self._sql, "cameras", "[]"))):
            self.begin(camera, timestamp(), "expected")
        write_metadata(self._sql, cameras=json.dumps(sorted(cameras)))
        self._sql.execute(
            "INSERT INTO stale_berths SELECT camera, berth, arrived_at, 0 FROM stays WHERE left_at IS NULL"
        )

    def goes_on(self, camera: str) -> bool:
        """Whether more of its video is to be expected."""
        cameras = read_metadata(self._sql, "cameras")
        is_video = self._sql.execute("SELECT 1 FROM watched WHERE camera = ? LIMIT 1", (camera,)).fetchall()
        return bool(is_video) and (cameras is None or camera in json.loads(cameras))

    def to_skip(self, camera: str) -> list[tuple[float, float]]:
        """The Unix times that a recording of this camera need not be read for."""
        spans = [
            (_unix_s(one.since) + LEAD_IN_S, _unix_s(one.until) - LEAD_IN_S)
            for one in self.times(camera, VIEWS, Period())
        ]
        return [(first_s, last_s) for first_s, last_s in spans if first_s < last_s]


def joined(periods: Iterable[Period]) -> list[Period]:
    """In order, with those that overlap or touch made one."""
    whole: list[Period] = []
    for one in sorted(periods, key=lambda one: one.since):
        if whole and one.since <= whole[-1].until:
            whole[-1] = Period(whole[-1].since, max(whole[-1].until, one.until))
        else:
            whole.append(one)
    return whole


def missing_from(periods: Sequence[Period], whole: Period) -> list[Period]:
    """The parts of `whole` that these joined periods leave out. A moment is a part too."""
    missing = []
    since = whole.since
    for index in range(bisect_left(periods, whole.since, key=lambda one: one.until), len(periods)):
        if (one := periods[index]).since > whole.until:
            break
        if one.since > since:
            missing.append(Period(since, one.since))
        if one.until >= whole.until:
            return missing
        since = one.until
    return [*missing, Period(since, whole.until)]


def seconds_in(periods: Sequence[Period], whole: Period) -> float:
    """How much of `whole` these joined periods cover."""
    missing_s = sum(seconds_between(one.since, one.until) for one in missing_from(periods, whole))
    return max(seconds_between(whole.since, whole.until) - missing_s, 0)


def _unix_s(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()
