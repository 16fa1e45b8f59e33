"""The log of assertions. Changes run in the caller's transaction."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import fields
from uuid import uuid4

from edge.core.assertions import Assertion, Claim, Kind
from edge.core.events import timestamp
from edge.store.database import LAST
from edge.store.metadata import read_metadata

COLUMNS = tuple(field.name for field in fields(Assertion))

_SELECT = f"SELECT {', '.join(COLUMNS)} FROM assertions"
_OF_IDS = "IN (SELECT value FROM json_each(?1))"


class Assertions:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def stamped(self, claims: Sequence[Claim], by: str | None) -> list[Assertion]:
        """The claims as one new act, which follows all that this node knows."""
        clock = max(time.time_ns() // 1000, read_metadata(self._sql, "clock") + 1)
        act = uuid4().hex
        at = timestamp()
        return [
            Assertion(**vars(claim), act=act, position=position, clock=clock, at=at, by=by)
            for position, claim in enumerate(claims)
        ]

    def add(self, assertion: Assertion, is_own: bool) -> bool:
        """Returns False if it is known already, or is about something that has been forgotten."""
        if not outlasts_forgetting(assertion) and self.is_forgotten(assertion):
            return False
        row = vars(assertion) | {"value": json.dumps(assertion.value, separators=(",", ":")), "is_own": is_own}
        query = f"""INSERT INTO assertions ({", ".join(row)}) VALUES ({", ".join(f":{name}" for name in row)})
                    ON CONFLICT DO NOTHING"""
        self._sql.execute("UPDATE metadata SET value = max(value, ?) WHERE name = 'clock'", (assertion.clock,))
        return bool(self._sql.execute(query, row).rowcount)

    def about_track(self, track_id: str) -> list[Assertion]:
        return self._select("track_id = ?", track_id)

    def about_vessels(self, vessel_ids: Iterable[str]) -> list[Assertion]:
        """Without those about their tracks."""
        of_ids = f"SELECT number FROM assertions WHERE track_id IS NULL AND {{}} {_OF_IDS}"
        condition = f"number IN ({of_ids.format('vessel_id')} UNION ALL {of_ids.format('other_id')})"
        return self._select(condition, json.dumps(list(vessel_ids)))

    def about_subject(self, claim: Claim, kind: Kind | None = None) -> list[Assertion]:
        """About its track, or else its vessel. That is all that could take it back, or forget it."""
        subject = "track_id = ?" if claim.track_id else "track_id IS NULL AND vessel_id IS ?"
        return self._select(f"{subject} AND +kind = coalesce(?, kind)", claim.track_id or claim.vessel_id, kind)

    def is_forgotten(self, claim: Claim) -> bool:
        return bool(self.about_subject(claim, "forgets"))

    def enrolment_order(self, vessel_id: str) -> tuple[int, str, int] | tuple[()]:
        """The older id stays in a merge. It is empty for an id that does not exist."""
        enrolments = self.about_subject(Claim("enrols", None, vessel_id), "enrols")
        return min((one.order for one in enrolments), default=())

    def of_act(self, act: str) -> list[Assertion]:
        return self._select("act = ? ORDER BY position", act)

    def subjects(self) -> tuple[list[str], list[str]]:
        """Every track id and every vessel id, in the order in which they became known."""
        queries = (
            "SELECT track_id FROM assertions WHERE track_id NOT NULL GROUP BY track_id ORDER BY min(clock)",
            "SELECT vessel_id FROM assertions WHERE kind = 'enrols' ORDER BY clock",
        )
        track_ids, vessel_ids = ([one for (one,) in self._sql.execute(query)] for query in queries)
        return track_ids, vessel_ids

    def correction(self, number: int) -> Assertion | None:
        return next(iter(self._select("number = ? AND kind = 'correction'", number)), None)

    def correction_number(self, act: str) -> int | None:
        row = self._sql.execute("SELECT number FROM assertions WHERE act = ? AND kind = 'correction'", (act,))
        return next((number for (number,) in row.fetchall()), None)

    def correction_numbers(
        self, vessel_ids: Sequence[str], involving: bool, before: int = LAST, limit: int = -1
    ) -> list[int]:
        """The latest first. Without ids, those of all vessels. `involving` adds those that name one as the other."""
        select = "SELECT number FROM assertions WHERE kind = 'correction' AND number < ?2"
        columns = ["vessel_id", "other_id"] if involving else ["vessel_id"]
        if vessel_ids:  # the unary plus keeps SQLite off the index of all corrections
            select = select.replace("kind", "+kind")
            select = " UNION ".join(f"{select} AND track_id IS NULL AND {column} {_OF_IDS}" for column in columns)
        rows = self._sql.execute(f"{select} ORDER BY number DESC LIMIT ?3", (json.dumps(vessel_ids), before, limit))
        return [number for (number,) in rows]

    def erase(self, forgetting: Assertion) -> list[Assertion]:
        """Delete all else about its subject, and return that. Other tracks keep the bare id in their histories."""
        erased = [one for one in self.about_subject(forgetting) if not outlasts_forgetting(one)]
        query = "DELETE FROM assertions WHERE act = ? AND position = ?"
        self._sql.executemany(query, [(one.act, one.position) for one in erased])
        return erased

    def _select(self, condition: str, *values: object) -> list[Assertion]:
        rows = self._sql.execute(f"{_SELECT} WHERE {condition}", values)
        return [Assertion(**dict(row) | {"value": json.loads(row["value"])}) for row in rows]


def outlasts_forgetting(assertion: Assertion) -> bool:
    """It holds nothing but ids, and tells other nodes and their subscribers what to delete."""
    is_correction = assertion.kind == "correction"
    return assertion.kind == "forgets" or (is_correction and assertion.value["action"] in ("forgotten", "deleted"))
