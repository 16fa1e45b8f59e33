"""Writes a node's queued changes to the shared gallery.

A change may safely be written twice, and before or after any change from another node.
"""

import json
from collections.abc import Callable, Iterable

from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata
from edge.store.packing import StoredEmbedding
from edge.store.passages import SHARED_COLUMNS
from edge.store.shared.identities import SharedIdentities
from edge.store.shared.server import Server
from edge.store.sync_queue import PASSAGE
from edge.store.vessel import TRANSPONDER


class OutgoingBatch:
    """One transaction on the server. For each changed row, it sends the row's present content."""

    def __init__(self, gallery: Gallery, server: Server) -> None:
        self._gallery = gallery
        self._server = server
        self._local = gallery.sql
        self._remote = server.sql
        self._identities = SharedIdentities(gallery, server)
        self._sent_tracks: set[str] = set()
        self._moved_tracks: set[str] = set()
        self._still_merged: set[str] = set()  # vessels whose merge could not be undone
        self.conflicts = self._identities.conflicts
        self.unchecked: list[str] = []  # track ids of views that have not been compared with other nodes' vessels

    def send(self, changes: Iterable[tuple[str, str]]) -> int:
        """Takes the kind and key of each entry of the sync queue. Returns the revision that it has made."""
        operations: dict[str, Callable[..., None]] = {
            "merge": self._send_merge,
            "unmerge": self._send_unmerge,
            "forget": self._identities.forget,
        }
        rows = {"vessel": self._identities.resolve, "view": self._send_view, PASSAGE: self._send_passage}
        with self._remote.transaction():
            for kind, key in changes:
                if kind in operations:
                    operations[kind](**json.loads(key))
                elif kind in rows:
                    rows[kind](key)
                else:
                    self._send_detail(kind, key)
            self._align_views()
            return self._make_revision()

    def _make_revision(self) -> int:
        identities = self._identities
        origin = read_metadata(self._local, "origin")
        # The gallery's row stays locked until the commit, so revisions become visible in their order.
        ((revision,),) = self._remote.execute(
            """WITH next AS (UPDATE hullprint.gallery SET revision = revision + 1, vessels = vessels + %s
                             RETURNING revision),
                    moved AS (UPDATE hullprint.sightings SET moved = revision FROM next WHERE track_id = ANY (%s)),
                    touched AS (UPDATE hullprint.vessels SET revision = next.revision FROM next WHERE id = ANY (%s)),
                    forgotten AS (UPDATE hullprint.forgotten_tracks AS own SET revision = next.revision FROM next
                                  WHERE own.revision IS NULL)
               INSERT INTO hullprint.deliveries SELECT %s, revision FROM next
               ON CONFLICT (origin) DO UPDATE SET revision = excluded.revision RETURNING revision""",
            (identities.vessels_added, list(self._moved_tracks), list(identities.touched), origin),
        ).fetchall()
        return int(revision)

    def _send_merge(self, gone: str, kept: str) -> None:
        revived = self._identities.revive(gone, kept)
        self._identities.merge(gone, kept)
        if revived and (vessel := self._gallery.vessel(kept)):  # send again what the other node had deleted
            query = """SELECT id FROM unnest(%s::text[]) AS id
                       WHERE NOT EXISTS (SELECT FROM hullprint.sightings WHERE track_id = id)"""
            for (track_id,) in self._remote.execute(query, (self._gallery.tracks_of(vessel.id),)).fetchall():
                self._send_passage(track_id)
                self._send_view(track_id)

    def _send_unmerge(self, gone: str, kept: str, former_ids: list[str]) -> None:
        if not self._identities.unmerge(gone, kept, former_ids):
            self._still_merged.add(kept)  # so that it also keeps the name and notes that the merge gave it

    def _send_detail(self, name: str, vessel_id: str) -> None:
        """If two nodes change the same detail of a vessel, the change that arrives later wins."""
        vessel = self._gallery.stored_vessel(vessel_id)
        if not (vessel and (shared_id := self._identities.resolve(vessel_id))) or vessel_id in self._still_merged:
            return
        if shared_id != vessel_id and name not in TRANSPONDER:  # another node has merged it meanwhile
            self._identities.set_details(vessel_id, {name: getattr(vessel, name)})
            self._identities.merge_detail(shared_id, vessel, name)
        else:
            self._identities.set_details(shared_id, {name: getattr(vessel, name)})

    def _align_views(self) -> None:
        """Move or delete each view whose passage another node has moved or forgotten meanwhile."""
        if not self._sent_tracks:
            return
        for statement in (
            """UPDATE hullprint.views SET vessel_id = sightings.vessel_id FROM hullprint.sightings
               WHERE views.track_id = ANY (%s) AND sightings.track_id = views.track_id
               AND sightings.vessel_id != views.vessel_id RETURNING views.vessel_id""",
            """DELETE FROM hullprint.views USING hullprint.forgotten_tracks
               WHERE views.track_id = ANY (%s) AND forgotten_tracks.track_id = views.track_id RETURNING vessel_id""",
        ):
            for (vessel_id,) in self._remote.execute(statement, (list(self._sent_tracks),)).fetchall():
                self._identities.touch(vessel_id)

    def _send_view(self, track_id: str) -> None:
        """Store, replace or delete the track's shared view, so that it is the same as the node's."""
        self._sent_tracks.add(track_id)
        query = "SELECT vessel_id, stamp, model_id, search_key, description FROM views WHERE track_id = ?"
        local = self._local.execute(query, (track_id,)).fetchone()
        crops = self._gallery.views.crops(track_id)
        shared_id = self._identities.resolve(local["vessel_id"]) if local and crops else None
        query = "SELECT vessel_id FROM hullprint.views WHERE track_id = %s"
        for (previous_id,) in self._remote.execute(query, (track_id,)):
            self._identities.touch(previous_id)
        query = "DELETE FROM hullprint.views WHERE track_id = %s AND stamp IS DISTINCT FROM %s"
        self._remote.execute(query, (track_id, local["stamp"] if shared_id else None))
        if not shared_id:
            return
        placements = [crop.placement for crop in crops]
        jpegs = [crop.jpeg for crop in crops]
        ((checked,),) = self._remote.execute(
            """INSERT INTO hullprint.views VALUES (%s, %s, %s, %s, false, %s, %b)
               ON CONFLICT (track_id) DO UPDATE SET vessel_id = excluded.vessel_id RETURNING checked""",
            (track_id, shared_id, local["stamp"], read_metadata(self._local, "origin"), placements, jpegs),
        ).fetchall()
        if local["model_id"]:
            self._server.add_embedding(track_id, local["stamp"], StoredEmbedding(*local[2:]))
            if not checked:
                self.unchecked.append(track_id)

    def _send_passage(self, track_id: str) -> None:
        """Any node may change a passage's assignment. Only the node that saw it changes its times and data."""
        query = f"SELECT {SHARED_COLUMNS} FROM sightings WHERE track_id = ?"
        local = self._local.execute(query, (track_id,)).fetchone()
        if not local:
            return
        shared_id = self._identities.resolve(local["vessel_id"])
        if local["vessel_id"] and not shared_id:  # its vessel has been forgotten
            return
        query = "SELECT vessel_id, confirmed FROM hullprint.sightings WHERE track_id = %s"
        before = self._remote.execute(query, (track_id,)).fetchone()
        if before and (before[0] != shared_id or before[1] != local["confirmed"]):
            self._identities.touch(before[0])
            self._moved_tracks.add(track_id)
        query = "DELETE FROM hullprint.forgotten_tracks WHERE track_id = %s"
        if not before and (shared_id or local["verdict"]) and self._remote.execute(query, (track_id,)).rowcount:
            self._moved_tracks.add(track_id)  # this node had moved it away from a vessel that another has forgotten
        if before or shared_id or track_id in self._moved_tracks:
            self._sent_tracks.add(track_id)
            row = dict(local) | {"vessel_id": shared_id, "node": local["node"] or self._gallery.node}
            updated = ["vessel_id", "verdict", "confirmed"]
            if not local["node"]:
                updated += ["last_s", "last_at", "mmsi", "data", "readings"]
            values = ", ".join(f"%({name})s" for name in row)
            changes = ", ".join(f"{name} = excluded.{name}" for name in updated)
            self._remote.execute(
                f"""INSERT INTO hullprint.sightings ({SHARED_COLUMNS}) VALUES ({values})
                    ON CONFLICT (track_id) DO UPDATE SET {changes}""",
                row,
            )
