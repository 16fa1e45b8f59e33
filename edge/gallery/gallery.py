"""The known vessels, and all that is stored with them."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from edge.config import IdentitySettings
from edge.gallery.database import fact, transaction
from edge.gallery.evidence import Evidence, Likeness
from edge.gallery.outbox import Outbox
from edge.gallery.sightings import Sightings
from edge.gallery.views import Views
from edge.gallery.watches import entries_matching
from edge.publish.events import MergeData, timestamp


@dataclass(frozen=True)
class Vessel:
    id: str
    enrolled_at: str
    name: str | None
    notes: str
    apart: str  # JSON
    mmsi: int | None
    ais_name: str | None
    ship_type: str | None

    @property
    def known_as(self) -> str | None:
        return self.name or self.ais_name

    def as_announced(self) -> dict[str, Any]:
        return {"name": self.known_as, "mmsi": self.mmsi, "ship_type": self.ship_type}


COLUMNS = tuple(field.name for field in fields(Vessel))
DETAILS, TRANSPONDER = COLUMNS[2:], COLUMNS[5:]


class Gallery:
    """Any process may have one. It goes by the node and the model that the daemon last ran with.

    Changes are part of the caller's transaction.
    """

    def __init__(self, connection: sqlite3.Connection, default_node: str = "") -> None:
        self.sql = connection
        self.node: str = fact(connection, "node", default_node)
        self.model_id: str = fact(connection, "model_id", "none")
        self.views = Views(connection, self.model_id, fact(connection, "most_views", IdentitySettings().most_views))
        self.sightings, self.outbox = Sightings(connection), Outbox(connection, self.node)
        self.evidence = Evidence(connection)

    def __len__(self) -> int:
        return int(fact(self.sql, "vessels"))

    def __bool__(self) -> bool:
        return True

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.sql)

    def vessel(self, vessel_id: str | None) -> Vessel | None:
        """The vessel that has this id, or has taken it over."""
        row = self.sql.execute(
            f"""SELECT {", ".join(COLUMNS)} FROM vessels
                WHERE id = (SELECT coalesce(merged_into, id) FROM vessels WHERE id = ?)""",
            (vessel_id,),
        ).fetchone()
        return Vessel(*row) if row else None

    def enrol(self, vessel_id: str | None = None, enrolled_at: str | None = None) -> str:
        row = vessel_id or str(uuid4()), enrolled_at or timestamp()
        self.sql.execute("INSERT INTO vessels (id, enrolled_at) VALUES (?, ?)", row)
        return row[0]

    def edit(self, vessel_id: str, **details: str | int | None) -> None:
        assert set(details) <= set(DETAILS)
        changes = ", ".join(f"{name} = :{name}" for name in details)
        self.sql.execute(f"UPDATE vessels SET {changes} WHERE id = :id", details | {"id": vessel_id})

    def merge(self, first: str, second: str) -> str:
        """Returns the id that stays. That is the older, so that every node, in whatever order, comes to the same."""
        pair = filter(None, map(self.vessel, (first, second)))
        kept, gone = sorted(pair, key=lambda one: (one.enrolled_at, one.id))
        if kept.id == gone.id:
            return kept.id
        other_name = f"Also named {gone.name}" if kept.name and gone.name not in (None, kept.name) else ""
        transmitter = kept if kept.mmsi else gone
        self.edit(
            kept.id,
            name=kept.name or gone.name,
            notes="\n".join(dict.fromkeys(filter(None, (kept.notes, gone.notes, other_name)))),
            apart=json.dumps(sorted((self.apart_from(kept.id) | self.apart_from(gone.id)) - {kept.id, gone.id})),
            **{name: getattr(transmitter, name) for name in TRANSPONDER},
        )
        for table in ("views", "sightings", "corrections"):
            self.sql.execute(f"UPDATE {table} SET vessel_id = ? WHERE vessel_id = ?", (kept.id, gone.id))
        self.sql.execute("UPDATE vessels SET merged_into = ?1 WHERE id = ?2 OR merged_into = ?2", (kept.id, gone.id))
        self._keep_watching(kept, gone)
        self.views.thin(kept.id)
        self.outbox.add("vessel.merged", MergeData(from_vessel_id=gone.id, vessel_id=kept.id))
        return kept.id

    def watch_entries(self, vessel: Vessel) -> Iterator[sqlite3.Row]:
        return entries_matching(self.sql, vessel.id, vessel.mmsi, (vessel.name, vessel.ais_name))

    def _keep_watching(self, kept: Vessel, gone: Vessel) -> None:
        """Also if it was watched by a name or an MMSI that it no longer has."""
        matching = {one["number"] for one in self.watch_entries(self.vessel(kept.id) or kept)}
        for entry in [*self.watch_entries(gone), *self.watch_entries(kept)]:
            if entry["number"] not in matching:
                query = "INSERT OR IGNORE INTO watchlist VALUES (NULL, 'vessel', ?, '', ?)"
                self.sql.execute(query, (kept.id, entry["note"]))
        self.sql.execute("DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?", (gone.id,))

    def owner(self, likeness: Likeness) -> Vessel | None:
        """The vessel that has the view now, after any merges and splits."""
        query = """SELECT vessel_id FROM views WHERE track_id = ?1
                   UNION ALL SELECT vessel_id FROM sightings WHERE track_id = ?1"""
        row = self.sql.execute(query, (likeness.track_id,)).fetchone()
        return self.vessel((row and row["vessel_id"]) or likeness.vessel_id)

    def apart_from(self, vessel_id: str) -> set[str]:
        """The vessels that an operator has said it is not. Some may be known only to other nodes."""
        vessel = self.vessel(vessel_id)
        others = json.loads(vessel.apart) if vessel else ()
        return {other.id if (other := self.vessel(one)) else one for one in others}

    def hold_apart(self, first: str, second: str, held: bool = True) -> None:
        for one, other in ((first, second), (second, first)):
            others = self.apart_from(one) - {other} | ({other} if held else set())
            self.edit(one, apart=json.dumps(sorted(others)))

    def forget(self, vessel_id: str) -> None:
        """A track that is still in view goes on without an identity."""
        for statement in (
            "DELETE FROM evidence WHERE track_id IN (SELECT track_id FROM sightings WHERE vessel_id = ?1)",
            "UPDATE sightings SET vessel_id = NULL, verdict = NULL, confirmed = 1 WHERE vessel_id = ?1 AND NOT ended",
            "DELETE FROM sightings WHERE vessel_id = ?1",
            "DELETE FROM views WHERE vessel_id = ?1",
            "DELETE FROM corrections WHERE vessel_id = ?1",
            "DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?1",
            "DELETE FROM vessels WHERE id = ?1 OR merged_into = ?1",
        ):
            self.sql.execute(statement, (vessel_id,))
