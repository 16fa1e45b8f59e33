"""Syncs a node with the shared gallery in rounds. Each round sends one batch of changes and takes one in."""

import logging
from typing import Any
from uuid import uuid4

from edge.core.settings import Site
from edge.identity.corrections import Corrections
from edge.inference.calibration import Calibration
from edge.register.exclusions import Exclusions
from edge.reid.matcher import Evidence, Matcher
from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata, write_metadata
from edge.store.packing import pack_search_key
from edge.store.shared.outgoing import OutgoingBatch
from edge.store.shared.records import SharedVessel
from edge.store.shared.server import Server
from edge.store.sync_queue import OPERATIONS, REFETCH, QueuedChange
from edge.sync.incoming import add_fetched, apply_changes, undone_merges

log = logging.getLogger(__name__)

CHANGES_PER_ROUND = 200
REVISIONS_PER_ROUND = 200
SHORTLIST = 16  # views that a search of the shared gallery returns


class Exchange:
    """It never waits for the server while it holds the write lock of the node's SQLite file.

    The node's metadata holds its position: the id of the `shared_gallery`, the `shared_revision` that it has taken in,
    the last revision that it has `delivered`, and its own `origin`.
    """

    def __init__(self, gallery: Gallery, server: Server, site: Site, calibration: Calibration) -> None:
        self._gallery = gallery
        self._queue = gallery.sync_queue
        self._server = server
        self._calibration = calibration
        self._settings = site.identity
        self._exclusions = Exclusions(gallery, site.identity)
        self.vessels = 0  # in the shared gallery

    def waiting(self) -> int:
        """The number of entries in the sync queue."""
        return self._queue.count()

    def run_round(self) -> bool:
        """Returns whether there is more to do."""
        state = self._server.state(self._metadata("origin", ""))
        self.vessels = state.vessels
        if self._metadata("shared_gallery") != state.id:
            self._join_gallery(state.id, state.revision)
        elif self._metadata("shared_revision") > state.revision or self._metadata("delivered") > state.delivered:
            log.warning("The shared gallery has been set back to a backup. Every node sends it all that it holds.")
            self._server.renew_id(state.id)
            return True
        queued = self._queue.oldest(CHANGES_PER_ROUND)
        self._send([one for one in queued if one.kind != REFETCH])
        refetches = [one for one in queued if one.kind == REFETCH]
        revision = self._metadata("shared_revision")
        if refetches or revision < state.revision:
            self._receive(refetches, revision, min(state.revision, revision + REVISIONS_PER_ROUND))
        return bool(queued) or revision < state.revision

    def expire(self, before: str) -> None:
        """Delete this node's old passages from the shared gallery."""
        self._server.delete_old_passages(self._gallery.node, before)

    def _metadata(self, name: str, default: Any = None) -> Any:
        return read_metadata(self._gallery.sql, name, default)

    def _join_gallery(self, gallery_id: str, revision: int) -> None:
        """The shared gallery is new to this node, so queue everything for it."""
        log.info("Moving %d vessels into the shared gallery", len(self._gallery))
        with self._gallery.transaction():
            origin = self._metadata("origin") or uuid4().hex
            write_metadata(
                self._gallery.sql, shared_gallery=gallery_id, shared_revision=revision, delivered=0, origin=origin
            )
            self._queue.add_everything()

    def _send(self, changes: list[QueuedChange]) -> None:
        if not changes:
            return
        batch = OutgoingBatch(self._gallery, self._server)
        write_metadata(self._gallery.sql, delivered=batch.send(_without_repeats(changes)))
        # Each node searches only after it has sent. So if two enrol a vessel at once, at least one finds the other's.
        for track_id in batch.unchecked:
            self._merge_duplicate(track_id)
        self._server.mark_checked(batch.unchecked)
        with self._gallery.transaction():
            self._queue.remove(changes)
            for conflict in batch.conflicts:
                (vessel_id,) = self._gallery.present_ids([conflict.vessel_id])
                log.warning("Vessel %s: %s", vessel_id, conflict.reason)
                Corrections(self._gallery).record("conflict", vessel_id, reason=conflict.reason)
                self._queue.add_refetch(vessel_id)

    def _merge_duplicate(self, track_id: str) -> None:
        """If this track was enrolled as a new vessel but matches another node's vessel, merge the two."""
        view = self._gallery.views.of_track(track_id)
        assignment = self._gallery.passages.assignment(track_id)
        if not view or (assignment and (assignment.verdict == "matched" or assignment.confirmed)):
            return
        key = pack_search_key(view.embedding)
        model_id = self._gallery.model_id
        others = self._server.nearest(model_id, key, SHORTLIST, not_from=self._metadata("origin"))
        matcher = Matcher(self._calibration, self._settings.returning_share)
        evidence = Evidence(excluded=frozenset([view.vessel_id]), fleet_size=self.vessels)
        odds = matcher.odds(matcher.appearance(view.embedding, others), evidence)
        if odds.best >= self._settings.match_probability:
            other_id = odds.candidates[0].vessel_id
            add_fetched(self._gallery, self._server.fetch([other_id], model_id))
            with self._gallery.transaction():
                own = self._gallery.vessel(view.vessel_id)
                other = self._gallery.vessel(other_id)
                if own and other and not self._exclusions.are_two(own.id, other.id):
                    self._gallery.merge(own.id, other.id)

    def _receive(self, refetches: list[QueuedChange], after: int, until: int) -> None:
        """Take in these revisions, and the present state of the vessels that are queued to be fetched again."""
        with self._server.consistent_read():
            changes = self._server.changes(after, until)
            assignments = {
                track_id: assignment
                for track_id, assignment in changes.assignments.items()
                if self._gallery.passages.assignment(track_id)
            }
            wanted = [one.key for one in refetches]
            wanted += filter(self._gallery.vessel, changes.vessel_ids)
            wanted += filter(None, (one.vessel_id for one in assignments.values()))
            fetched = self._fetch_with_relatives(wanted)
            for vessel_id in set(undone_merges(self._gallery, fetched).values()):
                assignments |= self._server.assignments(self._gallery.tracks_of(vessel_id))
        with self._gallery.transaction():
            self._queue.remove(refetches)
            if apply_changes(self._gallery, fetched, changes._replace(assignments=assignments)):
                write_metadata(self._gallery.sql, shared_revision=until)
            else:
                for one in refetches:  # to the back of the queue, behind what has to be sent first
                    self._queue.add_refetch(one.key)

    def _fetch_with_relatives(self, wanted: list[str]) -> list[SharedVessel]:
        """Fetch these ids, and every id that is merged with one of them, on this node or in the shared gallery."""
        fetched: list[SharedVessel] = []
        done: set[str] = set()
        while wanted:
            if (vessel_id := wanted.pop()) in done:
                continue
            vessel = self._gallery.vessel(vessel_id)
            stamps = self._gallery.views.stamps(vessel.id) if vessel else {}
            done.add(vessel_id)
            for shared in self._server.fetch([vessel_id], self._gallery.model_id, stamps):
                fetched.append(shared)
                done.update(shared.ids)
                for present_id in self._gallery.present_ids(shared.ids):
                    wanted += [present_id, *self._gallery.former_ids(present_id)]
        return fetched


def _without_repeats(queued: list[QueuedChange]) -> list[tuple[str, str]]:
    """Send each changed row once. After an operation it is sent again, because that changes what the ids mean."""
    changes = []
    sent: set[tuple[str, str]] = set()
    for _, kind, key in queued:
        if kind in OPERATIONS:
            sent.clear()
        if (kind, key) not in sent:
            sent.add((kind, key))
            changes.append((kind, key))
    return changes
