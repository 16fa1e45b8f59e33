"""The known vessels, and the entry point to everything that is stored with them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any
from uuid import uuid4

from edge.core.events import MergeData, timestamp
from edge.core.names import search_words
from edge.core.settings import IdentitySettings
from edge.store.alerts import AlertTable
from edge.store.correction_log import CorrectionLog
from edge.store.crossings import Crossings
from edge.store.database import transaction
from edge.store.evidence import EvidenceTable, StoredCandidate
from edge.store.fleet import FleetTable
from edge.store.media import Media
from edge.store.metadata import read_metadata
from edge.store.mmsis import Mmsis
from edge.store.moorings import Moorings
from edge.store.non_vessels import NonVessels
from edge.store.notifications import Notifications
from edge.store.outbox import Outbox
from edge.store.passages import Passages
from edge.store.photographs import Photographs
from edge.store.stays import Stays
from edge.store.sync_queue import SyncQueue
from edge.store.texts import Texts, unpack_readings
from edge.store.vessel import COLUMNS, DETAILS, READ, Vessel, merged_details
from edge.store.views import Views
from edge.store.visits import Visits
from edge.store.watchlist import Entry, WatchlistTable

LEAST_SEARCHED_SCORE = 0.5  # of a painted line


class Gallery:
    """Any process may open one. It uses the node name and the model id that the daemon last ran with.

    Changes run in the caller's transaction. A merged vessel keeps its row, which points to the vessel that stayed.
    Its id is then a "former id" of that vessel.
    """

    def __init__(self, connection: sqlite3.Connection, default_node: str = "", user: str | None = None) -> None:
        self.sql = connection
        self.user = user  # who makes the changes; None for the daemon itself
        self.node: str = read_metadata(connection, "node", default_node)
        self.model_id: str = read_metadata(connection, "model_id", "none")
        most_views = read_metadata(connection, "most_views", IdentitySettings().most_views)
        self.views = Views(connection, self.model_id, most_views)
        self.passages = Passages(connection)
        self.crossings = Crossings(connection)
        self.visits = Visits(connection)
        self.stays = Stays(connection)
        self.evidence = EvidenceTable(connection)
        self.media = Media(connection)
        self.photographs = Photographs(connection)
        self.correction_log = CorrectionLog(connection)
        self.watchlist = WatchlistTable(connection)
        self.texts = Texts(connection)
        self.fleet = FleetTable(connection)
        self.alerts = AlertTable(connection)
        self.mmsis = Mmsis(connection)
        self.non_vessels = NonVessels(connection)
        self.moorings = Moorings(connection)
        self.outbox = Outbox(connection, self.node)
        self.notifications = Notifications(connection)
        self.sync_queue = SyncQueue(connection)

    def __len__(self) -> int:
        return int(read_metadata(self.sql, "vessels"))

    def __bool__(self) -> bool:
        return True

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.sql)

    def vessel(self, vessel_id: str | None) -> Vessel | None:
        """The vessel with this id or former id."""
        row = self.sql.execute(
            f"""SELECT {", ".join(COLUMNS)} FROM vessels
                WHERE id = (SELECT coalesce(merged_into, id) FROM vessels WHERE id = ?)""",
            (vessel_id,),
        ).fetchone()
        return Vessel(*row) if row else None

    def stored_vessel(self, vessel_id: str) -> Vessel | None:
        """The row with exactly this id. For a former id, that is the vessel as it was before the merge."""
        row = self.sql.execute(f"SELECT {', '.join(COLUMNS)} FROM vessels WHERE id = ?", (vessel_id,)).fetchone()
        return Vessel(*row) if row else None

    def ids_named(self, name: str) -> list[str]:
        query = "SELECT id FROM vessels WHERE name = ? AND merged_into IS NULL"
        return [one for (one,) in self.sql.execute(query, (name,))]

    def former_ids(self, vessel_id: str) -> list[str]:
        return [one for (one,) in self.sql.execute("SELECT id FROM vessels WHERE merged_into = ?", (vessel_id,))]

    def add_former_ids(self, vessel_id: str, enrolled_at_by_id: Mapping[str, str]) -> None:
        """Store ids that other nodes have merged into this vessel. Ids that are already known stay as they are."""
        self.sql.executemany(
            """INSERT INTO vessels (id, enrolled_at, merged_into)
               SELECT ?, ?, coalesce(merged_into, id) FROM vessels WHERE id = ? ON CONFLICT DO NOTHING""",
            [(*former, vessel_id) for former in enrolled_at_by_id.items()],
        )

    def present_ids(self, vessel_ids: Iterable[str]) -> set[str]:
        """Replace each former id with its vessel's present id. An id that only other nodes know stays as it is."""
        return {vessel.id if (vessel := self.vessel(one)) else one for one in vessel_ids}

    def tracks_of(self, vessel_id: str) -> list[str]:
        """Track ids: first of the views without a passage, such as photographs, then of the passages by time."""
        query = """SELECT track_id, '' FROM views WHERE vessel_id = ?1
                   AND NOT EXISTS (SELECT 1 FROM sightings WHERE track_id = views.track_id AND vessel_id = ?1)
                   UNION ALL SELECT track_id, first_at FROM sightings WHERE vessel_id = ?1 ORDER BY 2"""
        return [track_id for track_id, _ in self.sql.execute(query, (vessel_id,))]

    def has_track(self, track_id: str) -> bool:
        """Whether a passage or a view has this track id."""
        query = "SELECT 1 FROM sightings WHERE track_id = ?1 UNION ALL SELECT 1 FROM views WHERE track_id = ?1"
        return bool(self.sql.execute(query, (track_id,)).fetchall())

    def enrol(self, vessel_id: str | None = None, enrolled_at: str | None = None) -> str:
        vessel_id = vessel_id or str(uuid4())
        self.sql.execute("INSERT INTO vessels (id, enrolled_at) VALUES (?, ?)", (vessel_id, enrolled_at or timestamp()))
        return vessel_id

    def edit(self, vessel_id: str, **details: str | float | None) -> None:
        assert set(details) <= set(DETAILS)
        if details.keys() & {"name", "ais_name", *READ} and (vessel := self.stored_vessel(vessel_id)):
            edited: dict[str, Any] = vars(vessel) | details
            details["search_words"] = _search_words(Vessel(**edited))
        changes = ", ".join(f"{name} = :{name}" for name in details)
        self.sql.execute(f"UPDATE vessels SET {changes} WHERE id = :id", details | {"id": vessel_id})

    def merge(self, first: str, second: str, *, prune_views: bool = True) -> str:
        """Returns the id that stays, which is the older."""
        kept, gone = sorted(filter(None, map(self.vessel, (first, second))), key=Vessel.age_order)
        if kept.id == gone.id:
            return kept.id
        self.sync_queue.add_operation("merge", gone=gone.id, kept=kept.id)
        # Only the operation is sent. Sending the rows would overwrite what other nodes have done to them meanwhile.
        with self.sync_queue.suppressed():
            self.edit(kept.id, **merged_details(kept, gone))
            for table in ("views", "sightings", "corrections"):
                self.sql.execute(f"UPDATE {table} SET vessel_id = ? WHERE vessel_id = ?", (kept.id, gone.id))
            query = "UPDATE vessels SET merged_into = ?1 WHERE id = ?2 OR merged_into = ?2"
            self.sql.execute(query, (kept.id, gone.id))
        self._keep_watching(kept, gone)
        if prune_views:
            self.views.prune(kept.id)
        self.outbox.add("vessel.merged", MergeData(from_vessel_id=gone.id, vessel_id=kept.id))
        return kept.id

    def unmerge(self, gone_id: str, former_ids: list[str]) -> None:
        """Make a former id a vessel again, with the details that it had. The caller moves its passages back."""
        kept = self.vessel(gone_id)
        assert kept
        self.sync_queue.add_operation("unmerge", gone=gone_id, kept=kept.id, former_ids=former_ids)
        self.sql.execute("UPDATE vessels SET merged_into = NULL WHERE id = ?", (gone_id,))
        query = "UPDATE vessels SET merged_into = ? WHERE id = ? AND merged_into = ?"
        self.sql.executemany(query, ((gone_id, one, kept.id) for one in former_ids))
        self.watchlist.unmerge(gone_id)
        self.outbox.add("vessel.unmerged", MergeData(from_vessel_id=gone_id, vessel_id=kept.id))

    def watch_entries(self, vessel: Vessel) -> Iterator[Entry]:
        """The watchlist's entries for the vessel's id, MMSI or names."""
        names = vessel.name, vessel.ais_name, vessel.read_name, vessel.read_registration
        return self.watchlist.matching(vessel.id, vessel.mmsi, names)

    def watch_entry(self, vessel_id: str) -> int | None:
        """The number of the watchlist's entry for this vessel id."""
        return next((one.number for one in self.watchlist.matching(vessel_id, None, ())), None)

    def _keep_watching(self, kept: Vessel, gone: Vessel) -> None:
        """A merge can drop the id, name or MMSI that a vessel was watched by. It is then watched by its new id."""
        matching = {one.number for one in self.watch_entries(self.vessel(kept.id) or kept)}
        if lost := [
            one for one in (*self.watch_entries(gone), *self.watch_entries(kept)) if one.number not in matching
        ]:
            self.watchlist.merge(kept.id, gone.id, lost[0].note)

    def candidate_vessel(self, candidate: StoredCandidate) -> Vessel | None:
        """The vessel that has the candidate's view now, after any merges and splits."""
        query = """SELECT vessel_id FROM views WHERE track_id = ?1
                   UNION ALL SELECT vessel_id FROM sightings WHERE track_id = ?1"""
        row = self.sql.execute(query, (candidate.track_id,)).fetchone()
        return self.vessel((row and row["vessel_id"]) or candidate.vessel_id)

    def apart_from(self, vessel_id: str) -> set[str]:
        """The vessels that an operator has said are different from this one. Only other nodes may know some."""
        vessel = self.vessel(vessel_id)
        return self.present_ids(json.loads(vessel.apart)) - {vessel.id} if vessel else set()

    def set_apart(self, first: str, second: str, apart: bool = True) -> None:
        """Record that two vessels are different, or remove that record.

        Former ids in the stored lists are not replaced with present ids, because their merges may be undone.
        """
        for one, other in ((first, second), (second, first)):
            if vessel := self.vessel(one):
                listed = set(json.loads(vessel.apart))
                others = listed | {other} if apart else {each for each in listed if self.present_ids([each]) != {other}}
                self.edit(vessel.id, apart=json.dumps(sorted(others)))

    def forget(self, vessel_id: str) -> None:
        """Delete a vessel with its former ids, passages, pictures, corrections and watchlist entry."""
        track_ids = self.tracks_of(vessel_id)
        unsent = list(filter(self.sync_queue.has_track, track_ids))
        self.sync_queue.add_operation("forget", ids=[vessel_id, *self.former_ids(vessel_id)], track_ids=unsent)
        self.sql.executemany("DELETE FROM saved_views WHERE track_id = ?", zip(track_ids))
        passages = self.sql.execute("SELECT track_id FROM sightings WHERE vessel_id = ?", (vessel_id,)).fetchall()
        for (track_id,) in passages:
            self.forget_passage(track_id)
        with self.sync_queue.suppressed():
            self.sql.execute("DELETE FROM views WHERE vessel_id = ?", (vessel_id,))
        for statement in (
            "DELETE FROM corrections WHERE vessel_id = ?1",
            "DELETE FROM saved_views WHERE vessel_id IN (SELECT id FROM vessels WHERE id = ?1 OR merged_into = ?1)",
            "DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?1",
            "DELETE FROM vessels WHERE id = ?1 OR merged_into = ?1",
        ):
            self.sql.execute(statement, (vessel_id,))

    def delete_passage(self, track_id: str) -> None:
        """Delete a passage that has ended, here and on every other node."""
        self.sync_queue.add_operation("forget", ids=[], track_ids=[track_id])
        self.forget_passage(track_id)
        self.sql.execute("DELETE FROM sightings WHERE track_id = ?", (track_id,))

    def forget_passage(self, track_id: str) -> None:
        """Delete a passage and its pictures. One that is still in view continues without an identity."""
        with self.sync_queue.suppressed():  # the shared gallery deletes its own copy, unless another node needs it
            self.sql.execute("DELETE FROM views WHERE track_id = ?", (track_id,))
        for statement in (
            "DELETE FROM saved_views WHERE track_id = ?",
            "DELETE FROM notifications WHERE track_id = ?",
            "DELETE FROM evidence WHERE track_id = ?",
            "DELETE FROM text_patches WHERE track_id = ?",
            "DELETE FROM media WHERE track_id = ?",
            "UPDATE sightings SET vessel_id = NULL, verdict = NULL, confirmed = 1 WHERE track_id = ? AND NOT ended",
            "DELETE FROM sightings WHERE track_id = ? AND coalesce(vessel_id, verdict) NOT NULL",
        ):
            self.sql.execute(statement, (track_id,))


def _search_words(vessel: Vessel) -> str:
    painted = [one.shown for one in unpack_readings(vessel.readings) if one.score >= LEAST_SEARCHED_SCORE]
    spelled = search_words(vessel.name, vessel.ais_name, vessel.read_name, vessel.read_registration, *painted)
    return " ".join([spelled, *painted])
