"""The register's queries: passages, crossings and stays by filter, and their counts.

Each walks an index in the order of time, so a page takes as long among millions of passages as among a few.
"""

import json
import sqlite3
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from edge.core.errors import NotFoundError
from edge.core.events import seconds_between, timestamp
from edge.core.local_time import Period
from edge.store.gallery import Gallery
from edge.store.particulars import particulars, with_guess
from edge.store.passages import as_corrected
from edge.store.register_filter import (
    IS_PASSAGE,
    Filter,
    Selection,
    select_crossings,
    select_passages,
    select_rows_of_passages,
    select_stays,
)
from edge.store.stays import STAY_IS_TRACKED, STAY_LAST_SEEN_AT, STAY_TRACK_ID

Record = dict[str, Any]

_OF_PASSAGE = """passages.vessel_id, iif(is_untied, NULL, mmsi) AS mmsi,
                 json_extract(data, '$.measured_length_m') AS measured_length_m"""


class Register:
    """Pages go by key: `after` is the last `track_id`, `number` or `stay_id` of the page before."""

    def __init__(self, gallery: Gallery, latest_first: bool = True) -> None:
        self._gallery = gallery
        self._sql = gallery.sql
        self._latest_first = latest_first

    def passages(self, wanted: Filter, after: str | None, limit: int) -> list[Record]:
        return self.passages_by_id(self._page(select_passages(wanted), "track_id", wanted, wanted.period, after, limit))

    def passages_by_id(self, track_ids: Sequence[str]) -> list[Record]:
        ids = json.dumps(track_ids)
        crossings = self._by_track("line, direction, direction_name, at FROM crossings", ids)
        visits = self._by_track("zone, entered_at, left_at, stay_id FROM visits", ids)
        rows = self._sql.execute(
            f"""SELECT track_id, {_OF_PASSAGE}, node, camera, first_at, last_at, ended, passages.verdict,
                       passages.confirmed, data, is_untied, misread,
                       EXISTS (SELECT 1 FROM comparisons WHERE track_id = passages.track_id) AS has_evidence
                FROM json_each(?) AS wanted CROSS JOIN passages ON passages.track_id = wanted.value
                LEFT JOIN tracks USING (track_id) ORDER BY wanted.key""",
            (ids,),
        )
        return self._with_particulars(
            self._passage(row, crossings[row["track_id"]], visits[row["track_id"]]) for row in rows
        )

    def crossings(self, wanted: Filter, after: int | None, limit: int) -> list[Record]:
        numbers = self._page(select_crossings(wanted), "number", wanted, wanted.period, after, limit)
        query = f"""SELECT crossings.number, at, crossings.camera, line, direction, direction_name, track_id, is_sure,
                           {_OF_PASSAGE}
                    FROM json_each(?) AS wanted CROSS JOIN crossings ON crossings.number = wanted.value
                    CROSS JOIN passages USING (track_id) LEFT JOIN tracks USING (track_id) ORDER BY wanted.key"""
        rows = self._sql.execute(query, (json.dumps(numbers),))
        return self._with_particulars(dict(row) | {"is_sure": bool(row["is_sure"])} for row in rows)

    def stays(self, wanted: Filter, after: str | None, limit: int, only_open: bool = False) -> list[Record]:
        """The stays that overlap the period, in the order of their arrivals."""
        ids = self._page(select_stays(wanted, only_open), "id", wanted, Period(until=wanted.period.until), after, limit)
        query = f"""SELECT stays.id AS stay_id, stays.camera, berth, arrived_at, left_at, arrival_seen, departure_seen,
                           {STAY_LAST_SEEN_AT} AS last_seen_at, {STAY_IS_TRACKED} AS tracked,
                           {STAY_TRACK_ID} AS track_id, vessel_id, is_sure, earliest_at,
                           nullif(latest_at, '~') AS latest_at, unwatched,
                           (SELECT max(json_extract(data, '$.measured_length_m')) FROM visits
                            JOIN passages USING (track_id) WHERE stay_id = stays.id) AS measured_length_m
                    FROM json_each(?) AS wanted CROSS JOIN stays ON stays.id = wanted.value ORDER BY wanted.key"""
        return self._with_particulars(map(self._stay, self._sql.execute(query, (json.dumps(ids),))))

    def count_passages(self, wanted: Filter, parts: Sequence[Period]) -> list[int]:
        """How many of the passages that fit the filter are in each of these consecutive parts of its period."""
        selection = select_rows_of_passages(wanted)
        if selection.table == "passages" and not wanted.vessel_id:
            query = f"SELECT count(*) {selection.sql}"
            return [self._sql.execute(query, _parameters(wanted, part)).fetchone()[0] for part in parts]
        query = f"SELECT min({selection.time}) {selection.sql} GROUP BY +track_id"
        return [counter.total() for counter in self._count_in_one_pass(query, wanted, parts)]

    def count_crossings(self, wanted: Filter, parts: Sequence[Period]) -> list[list[Record]]:
        """For each part, a count for each direction of each line that was crossed."""
        names = ("camera", "line", "direction", "direction_name")
        columns = ", ".join(names)
        selection = select_crossings(wanted)
        if not wanted.vessel_id:
            query = f"SELECT {columns}, count(*) AS count {selection.sql} GROUP BY {columns}"
            return [list(map(dict, self._sql.execute(query, _parameters(wanted, part)))) for part in parts]
        return [
            [dict(zip(names, values, strict=True), count=count) for values, count in counter.items()]
            for counter in self._count_in_one_pass(f"SELECT at, {columns} {selection.sql}", wanted, parts)
        ]

    def count_by_vessel(self, wanted: Filter) -> list[tuple[str | None, str | None, str | None, int, int]]:
        """For each vessel and heading, how many of its passages are surely its own, and how many it has.

        The third value is the guessed type of those without a vessel.
        """
        query = f"""SELECT vessel_id, json_extract(data, '$.heading'),
                           (SELECT type FROM passage_types WHERE vessel_id IS NULL AND track_id = passages.track_id),
                           sum(EXISTS (SELECT 1 FROM sure_tracks WHERE track_id = passages.track_id)), count(*)
                    FROM passages WHERE track_id IN (SELECT track_id {select_passages(wanted).sql}) GROUP BY 1, 2, 3"""
        return self._sql.execute(query, _parameters(wanted, wanted.period)).fetchall()

    def known_before(self, vessel_ids: Iterable[str], at: str) -> set[str]:
        """Those of the vessels that had passed, or had been enrolled, by this time."""
        query = """SELECT id FROM vessels WHERE id IN (SELECT value FROM json_each(?1)) AND (enrolled_at < ?2
                   OR EXISTS (SELECT 1 FROM passages WHERE vessel_id = id AND last_at < ?2))"""
        return {one for (one,) in self._sql.execute(query, (json.dumps(list(vessel_ids)), at))}

    def latest_at(self) -> str | None:
        """When the last passage began that is not in the future."""
        query = f"SELECT max(first_at) FROM passages WHERE {IS_PASSAGE} AND first_at <= ?"
        return next(at for (at,) in self._sql.execute(query, (timestamp(),)).fetchall())

    def span(self) -> tuple[str, str] | None:
        """When the first passage began, and the last time at which one began, crossed a line or entered a zone."""
        first, *lasts = self._sql.execute(
            f"""SELECT (SELECT min(first_at) FROM passages WHERE {IS_PASSAGE}),
                       (SELECT max(first_at) FROM passages WHERE {IS_PASSAGE}), (SELECT max(at) FROM crossings),
                       (SELECT entered_at FROM visits ORDER BY number DESC LIMIT 1)"""
        ).fetchone()
        return (first, max(filter(None, lasts))) if first else None

    def _count_in_one_pass(self, query: str, wanted: Filter, parts: Sequence[Period]) -> list[Counter[tuple[Any, ...]]]:
        """For rows that no index can count by time. The first column is the time, and the others are counted."""
        starts = [part.since for part in parts]
        counters: list[Counter[tuple[Any, ...]]] = [Counter() for _ in parts]
        for time, *values in self._sql.execute(query, _parameters(wanted, Period(starts[0], parts[-1].until))):
            counters[bisect_right(starts, time) - 1][tuple(values)] += 1
        return counters

    def _page(
        self, selection: Selection, key: str, wanted: Filter, times: Period, after: str | int | None, limit: int
    ) -> list[Any]:
        """The `key` of the rows in this range of times that follow the row whose key is `after`."""
        order, comparison = ("DESC", "<") if self._latest_first else ("ASC", ">")
        parameters = _parameters(wanted, times) | {"limit": limit}
        follows = "true"
        if after:
            time, rowid = self._place(selection, key, parameters | {"after": after})
            parameters |= {"time": time, "rowid": rowid}
            follows = f"(+{selection.time}, +rowid) {comparison} (:time, :rowid)"
            # SQLite uses only one bound on each side of an index, so the page's start replaces the period's.
            parameters |= (
                {"stop": min(time + "~", times.until)} if self._latest_first else {"start": max(time, times.since)}
            )
        query = (
            f"SELECT {key} {selection.sql} AND {follows} ORDER BY {selection.time} {order}, rowid {order} LIMIT :limit"
        )
        return [value for (value,) in self._sql.execute(query, parameters)]

    def _place(self, selection: Selection, key: str, parameters: dict[str, Any]) -> tuple[str, int]:
        """Where the page before ended. That row may have changed since, and no longer fit the filter."""
        query = f"""SELECT {selection.time}, rowid FROM {selection.table} AS found WHERE {key} = :after
                    ORDER BY ({selection.where} AND {selection.time} >= :start) DESC LIMIT 1"""
        if not (row := self._sql.execute(query, parameters).fetchone()):
            raise NotFoundError(f"The register has no entry {parameters['after']!r}", "Start again at the first page.")
        return row[0], row[1]

    def _with_particulars(self, records: Iterable[Record]) -> list[Record]:
        @cache
        def of(vessel_id: str | None, heard_mmsi: int | None, track_id: str | None) -> Record:
            known = particulars(self._gallery.vessel(vessel_id), self._gallery.fleet, heard_mmsi)
            return with_guess(known, self._gallery.types.guess(vessel_id, track_id))

        return [
            one | of(one["vessel_id"], one.get("mmsi"), None if one["vessel_id"] else one["track_id"])
            for one in records
        ]

    def _by_track(self, columns_and_table: str, ids: str) -> defaultdict[str, list[Record]]:
        query = (
            f"SELECT track_id, {columns_and_table} WHERE track_id IN (SELECT value FROM json_each(?)) ORDER BY +number"
        )
        records = defaultdict(list)
        for record in map(dict, self._sql.execute(query, (ids,))):
            records[record.pop("track_id")].append(record)
        return records

    def _stay(self, row: sqlite3.Row) -> Record:
        duration_s = seconds_between(row["arrived_at"], row["left_at"] or row["last_seen_at"])
        unwatched = json.loads(row["unwatched"])
        return (
            dict(row)
            | {name: bool(row[name]) for name in ("arrival_seen", "departure_seen", "tracked", "is_sure")}
            | {"duration_s": duration_s, "track_ids": self._gallery.stays.track_ids(row["stay_id"])}
            | {"watched_s": round(max(duration_s - sum(seconds_between(*one) for one in unwatched), 0), 1)}
            | {"unwatched": [{"since": since, "until": until} for since, until in unwatched]}
        )

    def _passage(self, row: sqlite3.Row, crossings: list[Record], visits: list[Record]) -> Record:
        record = dict(row)
        data = json.loads(record.pop("data"))
        data = as_corrected(data, record.pop("is_untied"), record.pop("misread"))
        if row["node"]:  # a shared gallery keeps only what the passage's last event held
            crossings = [one | {"direction_name": None, "at": None} for one in data["crossings"]]
        for visit in visits:
            visit["dwell_s"] = seconds_between(visit["entered_at"], visit["left_at"] or row["last_at"])
        return (
            record
            | {name: bool(record[name]) for name in ("ended", "confirmed", "has_evidence")}
            | {"node": row["node"] or self._gallery.node, "zones": data.get("zones"), "ais": data.get("ais")}
            | {"crossings": crossings, "visits": visits, "texts": data.get("texts", []), "heading": data.get("heading")}
            | {"no_id_reason": None if row["vessel_id"] else data.get("no_id_reason") or row["verdict"]}
        )


def _parameters(wanted: Filter, times: Period) -> dict[str, Any]:
    return wanted.parameters() | {"start": times.since, "stop": times.until}
