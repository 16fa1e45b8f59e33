"""The times at which each camera was watched, live or in a recording. Changes run in the caller's transaction."""

import sqlite3
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Literal

from edge.core.local_time import Period

# What the picture was like. An earlier release did not store when it watched, so its whole time is `unrecorded`.
View = Literal["clear", "dim", "turned", "unrecorded"]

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

    def to_skip(self, camera: str) -> list[tuple[float, float]]:
        """The Unix times that a recording of this camera need not be read for."""
        spans = [
            (_unix_s(one.since) + LEAD_IN_S, _unix_s(one.until) - LEAD_IN_S)
            for one in self.times(camera, ["clear", "dim", "turned"], Period())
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


def _unix_s(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()
