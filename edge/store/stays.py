"""Keeps the table of stays as `stay_rules` derives it. Changes run in the caller's transaction."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import astuple
from typing import Literal, NamedTuple
from uuid import uuid4

from edge.core.events import shifted
from edge.core.local_time import Period
from edge.core.settings import StaySettings
from edge.store.metadata import read_metadata, write_metadata
from edge.store.movements import Crossings
from edge.store.stay_rules import LONGEST_OUTAGE_S, Coverage, Stay, StayRules, Visit
from edge.store.watched import Watched

# Subqueries on a row of `stays`.
_ITS_VISITS = "FROM visits JOIN passages USING (track_id) WHERE stay_id = stays.id"
_LAST_SEEN = "coalesce(visits.left_at, max(entered_at, last_at))"
STAY_LAST_SEEN_AT = f"(SELECT max({_LAST_SEEN}) {_ITS_VISITS})"
STAY_TRACK_ID = f"(SELECT track_id {_ITS_VISITS} ORDER BY {_LAST_SEEN} DESC, number DESC LIMIT 1)"
STAY_IS_TRACKED = "EXISTS (SELECT 1 FROM visits WHERE stay_id = stays.id AND +visits.left_at IS NULL)"

_DERIVED = Stay._fields[1:]


class StayChange(NamedTuple):
    kind: Literal["began", "resumed", "ended", "withdrawn"]
    stay_id: str
    berth: str
    arrived_at: str
    at: str
    observed: bool
    vessel_id: str | None
    visit: int  # the number of the one that shows it


class Stays:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def set_settings(self, settings: StaySettings) -> None:
        """They are stored, because a command that corrects a passage derives stays too."""
        write_metadata(self._sql, stay_settings=settings.model_dump_json())

    def mark_stale(self, camera: str, berth: str, since: str) -> None:
        self._sql.execute("INSERT INTO stale_berths VALUES (?, ?, ?, 0)", (camera, berth, since))

    def any_lately(self, camera: str, berth: str, at: str) -> bool:
        """Whether the berth has a stay that a vessel which is found there at this time might continue."""
        query = """SELECT 1 FROM stays WHERE camera = ? AND berth = ? AND latest_at >= ? AND NOT departure_seen
                   LIMIT 1"""
        return bool(self._sql.execute(query, (camera, berth, shifted(at, -LONGEST_OUTAGE_S))).fetchall())

    def track_ids(self, stay_id: str) -> list[str]:
        query = "SELECT track_id FROM visits WHERE stay_id = ? GROUP BY track_id ORDER BY min(entered_at)"
        return [one for (one,) in self._sql.execute(query, (stay_id,))]

    def derive(self) -> list[StayChange]:
        """Derive the stays again whose facts have changed. Returns what subscribers have to hear, in order."""
        query = "SELECT camera, berth, min(since), min(is_quiet) FROM stale_berths GROUP BY camera, berth"
        stale = self._sql.execute(query).fetchall()
        changes = []
        for camera, berth, since, is_quiet in stale:
            found = list(self._derive_berth(camera, berth, since))
            changes += [] if is_quiet else found
        if stale:
            self._sql.execute("DELETE FROM stale_berths")
        return sorted(changes, key=lambda one: (one.kind != "withdrawn", one.at))

    def _derive_berth(self, camera: str, berth: str, since: str) -> Iterator[StayChange]:
        settings = StaySettings.model_validate_json(read_metadata(self._sql, "stay_settings", "{}"))
        cutoff = shifted(since, -StayRules.reach_s(settings))
        query = "SELECT * FROM stays WHERE camera = ? AND berth = ? AND latest_at >= ?"
        before = {row["id"]: row for row in self._sql.execute(query, (camera, berth, cutoff))}
        visits = self._visits(camera, berth, cutoff, before)
        coverage = self._coverage(camera, min([cutoff, *(one.entered_at for one in visits)]))
        stay_ids: dict[int, str] = {}
        for stay in StayRules(settings, coverage, Crossings(self._sql).times_of).stays(visits):
            stay_id = next((one.stay_id for one in stay.visits if one.stay_id in before), None) or str(uuid4())
            stay_ids |= {one.number: stay_id for one in stay.visits}
            stored = before.pop(stay_id, None)
            self._save(stay_id, camera, berth, stay, stored)
            yield from _changes(stay_id, berth, stay, stored)
        for stay_id, row in before.items():
            query = "SELECT number FROM visits WHERE stay_id = ? LIMIT 1"
            for (number,) in self._sql.execute(query, (stay_id,)).fetchall():  # none, if it has been forgotten
                arrived_at = row["arrived_at"]
                yield StayChange("withdrawn", stay_id, berth, arrived_at, arrived_at, False, row["vessel_id"], number)
            self._sql.execute("UPDATE visits SET stay_id = NULL WHERE stay_id = ?", (stay_id,))
            self._sql.execute("DELETE FROM stays WHERE id = ?", (stay_id,))
        moved = [(stay_ids.get(one.number), one.number) for one in visits if stay_ids.get(one.number) != one.stay_id]
        self._sql.executemany("UPDATE visits SET stay_id = ? WHERE number = ?", moved)

    def _visits(self, camera: str, berth: str, cutoff: str, stay_ids: Collection[str]) -> list[Visit]:
        """Those of these stays, and all later ones."""
        rows = self._sql.execute(
            f"""SELECT number, track_id, vessel_id,
                       EXISTS (SELECT 1 FROM sure_tracks WHERE track_id = visits.track_id), entered_at,
                       {_LAST_SEEN}, left_at IS NULL, entry_seen, exit_seen, first_box, resting_box, stay_id
                FROM visits CROSS JOIN passages USING (track_id) WHERE is_berth AND number IN (
                    SELECT number FROM visits WHERE stay_id IN (SELECT value FROM json_each(?))
                    UNION SELECT number FROM visits WHERE zone = ? AND entered_at >= ? AND camera = ?)
                ORDER BY entered_at, number""",
            (json.dumps(list(stay_ids)), berth, cutoff, camera),
        )
        return [
            Visit._make([*facts, json.loads(first_box), json.loads(resting_box), stay_id])
            for *facts, first_box, resting_box, stay_id in rows
        ]

    def _coverage(self, camera: str, since: str) -> Coverage:
        watched = Watched(self._sql)
        period = Period(watched.clear_before(camera, since))
        return Coverage(
            watched.times(camera, ["clear", "dim"], period),
            watched.times(camera, ["clear"], period),
            watched.times(camera, ["clear", "unrecorded"], period),
            watched.goes_on(camera),
        )

    def _save(self, stay_id: str, camera: str, berth: str, stay: Stay, stored: sqlite3.Row | None) -> None:
        values = *stay[1:-1], json.dumps(list(map(astuple, stay.unwatched)))
        columns, places = ", ".join(_DERIVED), ", ".join("?" * len(_DERIVED))
        if not stored:
            query = f"INSERT INTO stays (id, camera, berth, {columns}) VALUES (?, ?, ?, {places})"
            self._sql.execute(query, (stay_id, camera, berth, *values))
        elif values != tuple(stored[name] for name in _DERIVED):
            self._sql.execute(f"UPDATE stays SET ({columns}) = ({places}) WHERE id = ?", (*values, stay_id))


def _changes(stay_id: str, berth: str, stay: Stay, stored: sqlite3.Row | None) -> Iterator[StayChange]:
    if stored and (stored["arrived_at"], stored["left_at"]) == (stay.arrived_at, stay.left_at):
        return
    first, last = stay.visits[0], max(stay.visits, key=lambda one: one.last_at)
    began = StayChange(
        "began", stay_id, berth, stay.arrived_at, stay.arrived_at, stay.arrival_seen, stay.vessel_id, first.number
    )
    if not stored:
        yield began
    if stay.left_at:
        yield began._replace(kind="ended", at=stay.left_at, observed=stay.departure_seen, visit=last.number)
    elif stored:
        yield began._replace(kind="resumed", at=last.last_at, visit=last.number)
