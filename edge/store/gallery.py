"""The known vessels, and all that is stored with them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from edge.core.events import MergeData, timestamp
from edge.core.settings import IdentitySettings
from edge.store.database import fact, transaction
from edge.store.evidence import Evidence, Likeness
from edge.store.outbox import Outbox
from edge.store.passages import Passages
from edge.store.sync_queue import queue_operation, unmarked
from edge.store.views import Views
from edge.store.watches import entries_matching, merge_watches, unmerge_watches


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

    def age_order(self) -> tuple[str, str]:
        """A merge keeps the first in this order, so that every node, in whatever order it merges, keeps the same."""
        return self.enrolled_at, self.id


COLUMNS = tuple(field.name for field in fields(Vessel))
DETAILS, TRANSPONDER = COLUMNS[2:], COLUMNS[5:]


def merged_details(kept: Vessel, gone: Vessel) -> dict[str, str | int | None]:
    """No name or note is lost, and merging the same again adds nothing."""
    notes = kept.notes
    other_name = f"Also named {gone.name}" if kept.name and gone.name not in (None, kept.name) else ""
    for addition in filter(None, (gone.notes, other_name)):
        if f"\n{addition}\n" not in f"\n{notes}\n":
            notes = f"{notes}\n{addition}" if notes else addition
    apart = {*json.loads(kept.apart), *json.loads(gone.apart)} - {kept.id, gone.id}
    transmitter = kept if kept.mmsi else gone
    return {
        "name": kept.name or gone.name,
        "notes": notes,
        "apart": json.dumps(sorted(apart)),
        **{name: getattr(transmitter, name) for name in TRANSPONDER},
    }


class Gallery:
    """Any process may have one. It goes by the node and the model that the daemon last ran with.

    Changes are part of the caller's transaction.
    """

    def __init__(self, connection: sqlite3.Connection, default_node: str = "") -> None:
        self.sql = connection
        self.node: str = fact(connection, "node", default_node)
        self.model_id: str = fact(connection, "model_id", "none")
        self.views = Views(connection, self.model_id, fact(connection, "most_views", IdentitySettings().most_views))
        self.passages, self.outbox = Passages(connection), Outbox(connection, self.node)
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

    def stored_vessel(self, vessel_id: str) -> Vessel | None:
        """If it has been merged into another, as it was by then."""
        row = self.sql.execute(f"SELECT {', '.join(COLUMNS)} FROM vessels WHERE id = ?", (vessel_id,)).fetchone()
        return Vessel(*row) if row else None

    def former_ids(self, vessel_id: str) -> list[str]:
        return [one for (one,) in self.sql.execute("SELECT id FROM vessels WHERE merged_into = ?", (vessel_id,))]

    def present_ids(self, vessel_ids: Iterable[str]) -> set[str]:
        """After any merges. An id that only other nodes know stays as it is."""
        return {vessel.id if (vessel := self.vessel(one)) else one for one in vessel_ids}

    def tracks_of(self, vessel_id: str) -> list[str]:
        """Its photographs, and then its passages in their order."""
        query = """SELECT track_id, '' FROM views WHERE vessel_id = ?1
                   AND NOT EXISTS (SELECT 1 FROM sightings WHERE track_id = views.track_id AND vessel_id = ?1)
                   UNION ALL SELECT track_id, first_at FROM sightings WHERE vessel_id = ?1 ORDER BY 2"""
        return [track_id for track_id, _ in self.sql.execute(query, (vessel_id,))]

    def enrol(self, vessel_id: str | None = None, enrolled_at: str | None = None) -> str:
        row = vessel_id or str(uuid4()), enrolled_at or timestamp()
        self.sql.execute("INSERT INTO vessels (id, enrolled_at) VALUES (?, ?)", row)
        return row[0]

    def edit(self, vessel_id: str, **details: str | int | None) -> None:
        assert set(details) <= set(DETAILS)
        changes = ", ".join(f"{name} = :{name}" for name in details)
        self.sql.execute(f"UPDATE vessels SET {changes} WHERE id = :id", details | {"id": vessel_id})

    def merge(self, first: str, second: str, *, thin: bool = True) -> str:
        """Returns the id that stays, which is the older."""
        kept, gone = sorted(filter(None, map(self.vessel, (first, second))), key=Vessel.age_order)
        if kept.id == gone.id:
            return kept.id
        queue_operation(self.sql, "merge", gone=gone.id, kept=kept.id)
        with unmarked(self.sql):  # sending these rows would overwrite what other nodes have done to them meanwhile
            self.edit(kept.id, **merged_details(kept, gone))
            for table in ("views", "sightings", "corrections"):
                self.sql.execute(f"UPDATE {table} SET vessel_id = ? WHERE vessel_id = ?", (kept.id, gone.id))
            query = "UPDATE vessels SET merged_into = ?1 WHERE id = ?2 OR merged_into = ?2"
            self.sql.execute(query, (kept.id, gone.id))
        self._keep_watching(kept, gone)
        if thin:
            self.views.thin(kept.id)
        self.outbox.add("vessel.merged", MergeData(from_vessel_id=gone.id, vessel_id=kept.id))
        return kept.id

    def unmerge(self, gone_id: str, former_ids: list[str]) -> None:
        """Make a merged id a vessel again, with the details that it had. The caller gives it its passages."""
        kept = self.vessel(gone_id)
        assert kept
        queue_operation(self.sql, "unmerge", gone=gone_id, kept=kept.id, former_ids=former_ids)
        self.sql.execute("UPDATE vessels SET merged_into = NULL WHERE id = ?", (gone_id,))
        query = "UPDATE vessels SET merged_into = ? WHERE id = ? AND merged_into = ?"
        self.sql.executemany(query, ((gone_id, one, kept.id) for one in former_ids))
        unmerge_watches(self.sql, gone_id)
        self.outbox.add("vessel.unmerged", MergeData(from_vessel_id=gone_id, vessel_id=kept.id))

    def watch_entries(self, vessel: Vessel) -> Iterator[sqlite3.Row]:
        return entries_matching(self.sql, vessel.id, vessel.mmsi, (vessel.name, vessel.ais_name))

    def watch_entry(self, vessel_id: str) -> int | None:
        """The number of the entry that lists it by its id."""
        return next((one["number"] for one in entries_matching(self.sql, vessel_id, None, ())), None)

    def _keep_watching(self, kept: Vessel, gone: Vessel) -> None:
        """Also if it was watched by a name or an MMSI that it no longer has."""
        matching = {one["number"] for one in self.watch_entries(self.vessel(kept.id) or kept)}
        if lost := [
            one for one in (*self.watch_entries(gone), *self.watch_entries(kept)) if one["number"] not in matching
        ]:
            merge_watches(self.sql, kept.id, gone.id, lost[0]["note"])

    def owner(self, likeness: Likeness) -> Vessel | None:
        """The vessel that has the view now, after any merges and splits."""
        query = """SELECT vessel_id FROM views WHERE track_id = ?1
                   UNION ALL SELECT vessel_id FROM sightings WHERE track_id = ?1"""
        row = self.sql.execute(query, (likeness.track_id,)).fetchone()
        return self.vessel((row and row["vessel_id"]) or likeness.vessel_id)

    def apart_from(self, vessel_id: str) -> set[str]:
        """The vessels that an operator has said it is not. Some may be known only to other nodes."""
        vessel = self.vessel(vessel_id)
        return self.present_ids(json.loads(vessel.apart)) - {vessel.id} if vessel else set()

    def hold_apart(self, first: str, second: str, held: bool = True) -> None:
        """The ids that are listed stay as they are, because a merge of those may be undone."""
        for one, other in ((first, second), (second, first)):
            if vessel := self.vessel(one):
                listed = set(json.loads(vessel.apart))
                others = listed | {other} if held else {each for each in listed if self.present_ids([each]) != {other}}
                self.edit(vessel.id, apart=json.dumps(sorted(others)))

    def forget(self, vessel_id: str) -> None:
        track_ids = self.tracks_of(vessel_id)
        query = "SELECT 1 FROM unshared WHERE key = ? AND kind IN ('sighting', 'view')"
        unsent = [one for one in track_ids if self.sql.execute(query, (one,)).fetchall()]
        queue_operation(self.sql, "forget", ids=[vessel_id, *self.former_ids(vessel_id)], track_ids=unsent)
        self.sql.executemany("DELETE FROM saved_views WHERE track_id = ?", zip(track_ids))
        for (track_id,) in self.sql.execute(
            "SELECT track_id FROM sightings WHERE vessel_id = ?", (vessel_id,)
        ).fetchall():
            self.forget_passage(track_id)
        with unmarked(self.sql):
            self.sql.execute("DELETE FROM views WHERE vessel_id = ?", (vessel_id,))
        for statement in (
            "DELETE FROM corrections WHERE vessel_id = ?1",
            "DELETE FROM saved_views WHERE vessel_id IN (SELECT id FROM vessels WHERE id = ?1 OR merged_into = ?1)",
            "DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?1",
            "DELETE FROM vessels WHERE id = ?1 OR merged_into = ?1",
        ):
            self.sql.execute(statement, (vessel_id,))

    def forget_passage(self, track_id: str) -> None:
        """A track that is still in view goes on without an identity."""
        with unmarked(self.sql):  # the shared gallery deletes its own copy, unless another node needs it
            self.sql.execute("DELETE FROM views WHERE track_id = ?", (track_id,))
        for statement in (
            "DELETE FROM saved_views WHERE track_id = ?",
            "DELETE FROM evidence WHERE track_id = ?",
            "UPDATE sightings SET vessel_id = NULL, verdict = NULL, confirmed = 1 WHERE track_id = ? AND NOT ended",
            "DELETE FROM sightings WHERE track_id = ? AND coalesce(vessel_id, verdict) NOT NULL",
        ):
            self.sql.execute(statement, (track_id,))
