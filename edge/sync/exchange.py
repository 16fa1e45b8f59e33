"""Brings a node and the shared gallery into step, a round at a time."""

import logging
import sqlite3
from uuid import uuid4

from edge.core.settings import Site
from edge.register.corrections import Corrections
from edge.register.exclusions import Exclusions
from edge.register.search import findings_among
from edge.reid.fusion import Calibration
from edge.reid.odds import weigh
from edge.store.database import fact, note_facts
from edge.store.gallery import DETAILS, Gallery
from edge.store.shared.outgoing import Delivery
from edge.store.shared.server import Record, Server
from edge.store.sync_queue import OPERATIONS
from edge.sync.incoming import borrow, take_in, undone_merges

log = logging.getLogger(__name__)

CHANGES_AT_ONCE = 200
REVISIONS_AT_ONCE = 200
SHORTLIST = 16


class Exchange:
    """It never waits for the server while it holds the node's own file."""

    def __init__(self, gallery: Gallery, server: Server, site: Site, calibration: Calibration) -> None:
        self._gallery, self._sql, self._server, self._calibration = gallery, gallery.sql, server, calibration
        self._settings, self._exclusions = site.identity, Exclusions(gallery, site.identity)
        self.vessels = 0

    def waiting(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM unshared").fetchone()[0])

    def round(self) -> bool:
        """Returns whether there is more to do."""
        state = self._server.state(fact(self._sql, "origin", ""))
        self.vessels = state.vessels
        if fact(self._sql, "shared_gallery") != state.id:
            self._move_in(state.id, state.revision)
        elif fact(self._sql, "shared_revision") > state.revision or fact(self._sql, "delivered") > state.delivered:
            log.warning("The shared gallery has been set back to a backup. Every node sends it all that it holds.")
            self._server.renew(state.id)
            return True
        rows = self._sql.execute("SELECT * FROM unshared ORDER BY sequence LIMIT ?", (CHANGES_AT_ONCE,)).fetchall()
        self._send([row for row in rows if row["kind"] != "borrowed"])
        borrowed = [row for row in rows if row["kind"] == "borrowed"]
        seen = fact(self._sql, "shared_revision")
        if borrowed or seen < state.revision:
            self._refresh(borrowed, seen, min(state.revision, seen + REVISIONS_AT_ONCE))
        return bool(rows) or seen < state.revision

    def expire(self, before: str) -> None:
        """This node's passages."""
        self._server.sql.execute(
            """DELETE FROM hullprint.sightings WHERE track_id IN
               (SELECT track_id FROM hullprint.sightings WHERE node = %s AND last_at < %s LIMIT 10000)""",
            (self._gallery.node, before),
        )

    def _move_in(self, gallery_id: str, revision: int) -> None:
        """The shared gallery is new to this node, and gets everything."""
        log.info("Moving %d vessels into the shared gallery", len(self._gallery))
        with self._gallery.transaction():
            origin = fact(self._sql, "origin") or uuid4().hex
            note_facts(self._sql, shared_gallery=gallery_id, shared_revision=revision, delivered=0, origin=origin)
            for things in (
                "'vessel', id FROM vessels ORDER BY number",
                *(
                    f"'{name}', id FROM vessels WHERE merged_into IS NULL AND {name} NOT IN ('', '[]')"
                    for name in DETAILS
                ),
                "'merge', json_object('gone', id, 'kept', merged_into) FROM vessels WHERE merged_into IS NOT NULL",
                "'sighting', track_id FROM sightings WHERE vessel_id IS NOT NULL",
                "'view', track_id FROM views ORDER BY id",
            ):
                self._sql.execute(f"INSERT INTO unshared (kind, key) SELECT {things}")

    def _send(self, rows: list[sqlite3.Row]) -> None:
        if not rows:
            return
        delivery = Delivery(self._gallery, self._server)
        note_facts(self._sql, delivered=delivery.send(_without_repeats(rows)))
        # Each node looks only after it has sent, so of two that enrol at once, at least one sees the other.
        for track_id in delivery.unchecked:
            self._join_twin(track_id)
        query = "UPDATE hullprint.views SET checked = true WHERE track_id = ANY (%s)"
        self._server.sql.execute(query, (delivery.unchecked,))
        with self._gallery.transaction():
            self._dequeue(rows)
            for vessel_id, reason in delivery.conflicts:
                (vessel_id,) = self._gallery.present_ids([vessel_id])
                log.warning("Vessel %s: %s", vessel_id, reason)
                Corrections(self._gallery).record("conflict", vessel_id, reason=reason)
                self._queue_borrowed(vessel_id)

    def _dequeue(self, rows: list[sqlite3.Row]) -> None:
        self._sql.executemany("DELETE FROM unshared WHERE sequence = ?", [(row["sequence"],) for row in rows])

    def _queue_borrowed(self, vessel_id: str) -> None:
        self._sql.execute("INSERT INTO unshared (kind, key) VALUES ('borrowed', ?)", (vessel_id,))

    def _join_twin(self, track_id: str) -> None:
        """An enrolment that another node's vessel would have matched, had this node known of it."""
        view = self._gallery.views.of_track(track_id)
        query = "SELECT 1 FROM sightings WHERE track_id = ? AND (verdict = 'matched' OR confirmed)"
        if not view or self._sql.execute(query, (track_id,)).fetchall():
            return
        key, model_id = view.description.search_keys().astype("<f2").tobytes(), self._gallery.model_id
        others = self._server.nearest(model_id, key, SHORTLIST, not_from=fact(self._sql, "origin"))
        ratios = findings_among(view.description, others, self._calibration).ratios
        ratios.pop(view.vessel_id, None)
        odds = weigh(ratios, self.vessels, self._settings.returning_share)
        if odds.best >= self._settings.match_probability:
            borrow(self._gallery, self._server.records([twin_id := odds.candidates[0].vessel_id], model_id))
            with self._gallery.transaction():
                own, twin = self._gallery.vessel(view.vessel_id), self._gallery.vessel(twin_id)
                if own and twin and not self._exclusions.are_two(own.id, twin.id):
                    self._gallery.merge(own.id, twin.id)

    def _refresh(self, borrowed: list[sqlite3.Row], after: int, until: int) -> None:
        """Take in these revisions, and the present state of the borrowed vessels."""
        with self._server.snapshot():
            changes = self._server.changed(after, until)
            query = "SELECT 1 FROM sightings WHERE track_id = ?"
            moves = {one: move for one, move in changes.moves.items() if self._sql.execute(query, (one,)).fetchall()}
            wanted = [row["key"] for row in borrowed]
            wanted += filter(self._gallery.vessel, changes.vessel_ids)
            wanted += filter(None, (move.vessel_id for move in moves.values()))
            records = self._records(wanted)
            for vessel_id in set(undone_merges(self._gallery, records).values()):
                moves |= self._server.owners(self._gallery.tracks_of(vessel_id))
        with self._gallery.transaction():
            self._dequeue(borrowed)
            if take_in(self._gallery, records, changes._replace(moves=moves)):
                note_facts(self._sql, shared_revision=until)
            else:
                for row in borrowed:  # behind what has to be sent first
                    self._queue_borrowed(row["key"])

    def _records(self, wanted: list[str]) -> list[Record]:
        """Also of every id that is one vessel with these, here or there, since the two may differ."""
        records: list[Record] = []
        done: set[str] = set()
        while wanted:
            if (vessel_id := wanted.pop()) in done:
                continue
            query = "SELECT track_id, stamp FROM views WHERE vessel_id = ?"
            vessel = self._gallery.vessel(vessel_id)
            held = dict(self._sql.execute(query, (vessel and vessel.id,)).fetchall())
            done.add(vessel_id)
            for record in self._server.records([vessel_id], self._gallery.model_id, held):
                records.append(record)
                done.update(record.ids)
                for present_id in self._gallery.present_ids(record.ids):
                    wanted += [present_id, *self._gallery.former_ids(present_id)]
        return records


def _without_repeats(rows: list[sqlite3.Row]) -> list[tuple[str, str]]:
    """A mark is sent once between two operations, because an operation changes what its ids mean."""
    changes = []
    sent: set[tuple[str, str]] = set()
    for _, kind, key in rows:
        if kind in OPERATIONS:
            sent.clear()
        if (kind, key) not in sent:
            sent.add((kind, key))
            changes.append((kind, key))
    return changes
