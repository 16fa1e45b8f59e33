"""What a statement is made from, and what closed ones have billed. Changes run in the caller's transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from edge.core.events import timestamp
from edge.core.local_time import Period
from edge.store.metadata import read_metadata, write_metadata
from edge.store.stays import STAY_LAST_SEEN_AT


class Charge(NamedTuple):
    """What a line of a statement counts."""

    vessel_id: str | None
    item: Literal["crossings", "nights", "hours"]
    camera: str
    area: str
    direction: str = ""


class BerthTime(NamedTuple):
    vessel_id: str | None
    is_sure: bool
    camera: str
    berth: str
    seen: Period  # from its arrival until it was last seen
    possible: Period
    unwatched: list[Period]


class BillingPeriod(NamedTuple):
    since: str
    until: str
    since_local: str
    until_local: str
    midnights: dict[str, str]  # by the date of each night's evening, in order

    @property
    def period(self) -> Period:
        return Period(self.since, self.until)


class ClosedPeriod(NamedTuple):
    number: int
    billing: BillingPeriod
    closed_at: str
    closed_by: str | None
    is_changed: bool

    @property
    def since(self) -> str:
        return self.billing.since

    @property
    def until(self) -> str:
        return self.billing.until

    @property
    def period(self) -> Period:
        return self.billing.period


class Billing:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    @property
    def expired_until(self) -> str:
        """Retention has deleted passages up to this time."""
        return str(read_metadata(self._sql, "expired_until", ""))

    @property
    def forgotten_until(self) -> str:
        """Vessels that were last seen before this time have been forgotten by age."""
        return str(read_metadata(self._sql, "forgotten_until", ""))

    def note_forgotten(self, until: str) -> None:
        write_metadata(self._sql, forgotten_until=max(until, self.forgotten_until))

    def crossings(self, period: Period, vessel_id: str | None) -> Iterator[tuple[Charge, int, int]]:
        """Each with the numbers of its sure crossings and of all. A charge comes once for each month of UTC."""
        source = """crossings INDEXED BY crossings_by_month
                    WHERE substr(at, 1, 7) BETWEEN substr(:since, 1, 7) AND substr(:until, 1, 7) AND"""
        if vessel_id:
            source = """crossings INDEXED BY crossings_by_track WHERE track_id IN
                        (SELECT track_id FROM passages WHERE vessel_id = :vessel_id AND last_at >= :since) AND"""
        query = f"""SELECT vessel_id, camera, line, coalesce(direction_name, direction), sum(is_sure), count(*)
                    FROM {source} at >= :since AND at < :until
                    GROUP BY substr(at, 1, 7), vessel_id, camera, line, direction_name, direction"""
        for vessel, camera, line, direction, sure, count in self._sql.execute(
            query, vars(period) | {"vessel_id": vessel_id}
        ):
            yield Charge(vessel, "crossings", camera, line, direction), sure, count

    def berth_times(self, period: Period, vessel_id: str | None) -> Iterator[BerthTime]:
        """Of the stays that may reach into the period, the earliest first."""
        query = f"""SELECT vessel_id, is_sure, camera, berth, arrived_at, coalesce(left_at, {STAY_LAST_SEEN_AT}),
                           earliest_at, latest_at, unwatched FROM stays
                    WHERE latest_at >= :since AND earliest_at <= :until {"AND vessel_id = :vessel_id" * bool(vessel_id)}
                    ORDER BY +arrived_at"""
        for *stay, arrived_at, last_at, earliest_at, latest_at, unwatched in self._sql.execute(
            query, vars(period) | {"vessel_id": vessel_id}
        ):
            gaps = [Period(*one) for one in json.loads(unwatched)]
            yield BerthTime._make([*stay, Period(arrived_at, last_at), Period(earliest_at, latest_at), gaps])

    def closed_periods(self) -> list[ClosedPeriod]:
        """In the order in which they were closed."""
        rows = self._sql.execute("SELECT * FROM closed_periods ORDER BY number")
        return [
            ClosedPeriod(number, BillingPeriod._make([*ends, json.loads(midnights)]), closed_at, closed_by, is_changed)
            for number, *ends, midnights, closed_at, closed_by, is_changed in rows
        ]

    def billed(
        self, vessel_id: str | None, statement: int | None = None, period: int | None = None
    ) -> Iterator[tuple[int, Charge, float]]:
        """What this statement has billed, or what all have for this period. Each starts with its period's number.

        A vessel has its present id, or none if it has been forgotten.
        """
        column = "statement" if statement else "period"
        is_forgotten = """id IS NULL AND EXISTS (SELECT 1 FROM assertions WHERE track_id IS NULL AND kind = 'forgets'
                                                 AND assertions.vessel_id = billed.vessel_id)"""
        query = f"""SELECT period, iif({is_forgotten}, NULL, coalesce(merged_into, vessel_id)),
                           item, camera, area, direction, quantity
                    FROM billed LEFT JOIN vessels ON id = vessel_id WHERE {column} = ?1
                    AND (?2 IS NULL OR vessel_id IN (SELECT id FROM vessels WHERE id = ?2 OR merged_into = ?2))"""
        for number, *charge, quantity in self._sql.execute(query, (statement or period, vessel_id)):
            yield number, Charge(*charge), quantity

    def close(self, period: BillingPeriod, by: str | None) -> int:
        query = """INSERT INTO closed_periods (since, until, since_local, until_local, midnights, closed_at, closed_by)
                   VALUES (?, ?, ?, ?, ?, ?, ?)"""
        return self._sql.execute(query, (*period[:-1], json.dumps(period.midnights), timestamp(), by)).lastrowid or 0

    def bill(self, statement: int, period: int, quantities: Iterable[tuple[Charge, float]]) -> None:
        """With these, all that the period's facts give has been billed."""
        rows = ((statement, period, *charge, quantity) for charge, quantity in quantities)
        self._sql.executemany("INSERT INTO billed VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.note_settled(period)

    def note_settled(self, period: int) -> None:
        """A vessel that was last seen within it, as at dusk, may be found again, which changes no row of `stays`."""
        may_grow = f"EXISTS (SELECT 1 FROM stays WHERE left_at IS NULL AND {STAY_LAST_SEEN_AT} < closed_periods.until)"
        self._sql.execute(f"UPDATE closed_periods SET is_changed = {may_grow} WHERE number = ?", (period,))

    def reopen(self, number: int) -> None:
        """The adjustments that its statement has billed are due again."""
        self._sql.execute("DELETE FROM closed_periods WHERE number = ?", (number,))
        self._sql.execute("UPDATE closed_periods SET is_changed = 1")
