"""Brings a node and the shared gallery into step, a round at a time."""

import logging
from uuid import uuid4

from edge.config import Site
from edge.fuse.fusion import Calibration
from edge.gallery.database import fact, note_facts
from edge.gallery.gallery import DETAILS, Gallery
from edge.match.alibis import Alibis
from edge.match.odds import weigh
from edge.match.search import findings_among
from edge.sharing.incoming import borrow, take_in
from edge.sharing.outgoing import Delivery
from edge.sharing.server import Server

log = logging.getLogger(__name__)

CHANGES_AT_ONCE = 200
REVISIONS_AT_ONCE = 200
SHORTLIST = 16


class Exchange:
    """It never waits for the server while it holds the node's own file."""

    def __init__(self, gallery: Gallery, server: Server, site: Site, calibration: Calibration) -> None:
        self._gallery, self._sql, self._server, self._calibration = gallery, gallery.sql, server, calibration
        self._settings, self._alibis = site.identity, Alibis(gallery, site.identity)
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
        sent, seen = self._send(), fact(self._sql, "shared_revision")
        if seen < state.revision:
            until = min(state.revision, seen + REVISIONS_AT_ONCE)
            self._refresh(*self._server.changed(seen, until))
            note_facts(self._sql, shared_revision=until)
        return sent or seen < state.revision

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
                "'sighting', track_id FROM sightings WHERE vessel_id IS NOT NULL",
                "'view', track_id FROM views ORDER BY id",
            ):
                self._sql.execute(f"INSERT INTO unshared (kind, key) SELECT {things}")

    def _send(self) -> bool:
        rows = self._sql.execute("SELECT * FROM unshared ORDER BY sequence LIMIT ?", (CHANGES_AT_ONCE,)).fetchall()
        if not rows:
            return False
        changes = list(dict.fromkeys((kind, key) for _, kind, key in rows))
        if own := [change for change in changes if change[0] != "borrowed"]:
            delivery = Delivery(self._gallery, self._server)
            note_facts(self._sql, delivered=delivery.send(own))
            # Each node looks only after it has sent, so of two that enrol at once, at least one sees the other.
            for track_id in delivery.unchecked:
                self._join_twin(track_id)
            self._server.sql.execute(
                "UPDATE hullprint.views SET checked = true WHERE track_id = ANY (%s)", (delivery.unchecked,)
            )
        self._refresh([key for kind, key in changes if kind == "borrowed"], {})
        with self._gallery.transaction():
            self._sql.execute("DELETE FROM unshared WHERE sequence <= ?", (rows[-1]["sequence"],))
        return True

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
                if own and twin and not self._alibis.are_two(own.id, twin.id):
                    self._gallery.merge(own.id, twin.id)

    def _refresh(self, vessel_ids: list[str], moved: dict[str, str | None]) -> None:
        query = "SELECT 1 FROM sightings WHERE track_id = ?"
        moved = {track: vessel for track, vessel in moved.items() if self._sql.execute(query, (track,)).fetchall()}
        known = {one: vessel.id for one in vessel_ids if (vessel := self._gallery.vessel(one))}
        if wanted := list(dict.fromkeys([*known, *filter(None, moved.values())])) or moved:
            query = "SELECT track_id, stamp FROM views WHERE vessel_id = ?"
            held = {track: stamp for one in known.values() for track, stamp in self._sql.execute(query, (one,))}
            take_in(self._gallery, self._server.records(wanted, self._gallery.model_id, held), moved)
