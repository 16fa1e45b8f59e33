"""Writes a node's changes to the shared gallery. Each can be written twice, and in any order with other nodes'."""

import json
from collections.abc import Callable, Iterable

from psycopg import sql

from edge.store.database import fact
from edge.store.gallery import Gallery
from edge.store.packing import StoredDescription
from edge.store.shared.identities import Identities
from edge.store.shared.schema import add_keys, keys_table
from edge.store.shared.server import SIGHTING, Server, vector


def put_key(server: Server, track_id: str, stamp: str, described: StoredDescription) -> None:
    if not server.knows_model(described.model_id):
        add_keys(server.sql, described.model_id, len(described.search_key) // 2)
    query = """INSERT INTO {} SELECT track_id, %s::halfvec, %s FROM hullprint.views WHERE track_id = %s AND stamp = %s
               ON CONFLICT DO NOTHING"""
    row = vector(described.search_key), described.description, track_id, stamp
    server.sql.execute(sql.SQL(query).format(keys_table(described.model_id)), row)


class Delivery:
    """One transaction. It sends how things stand now, for each thing that has changed."""

    def __init__(self, gallery: Gallery, server: Server) -> None:
        self._gallery = gallery
        self._server = server
        self._here = gallery.sql
        self._there = server.sql
        self._identities = Identities(gallery, server)
        self._root = self._identities.root
        self._tracks: set[str] = set()
        self._moved: set[str] = set()
        self._still_merged: set[str] = set()
        self.conflicts = self._identities.conflicts
        self.unchecked: list[str] = []  # the tracks of views that have not been compared with other nodes'

    def send(self, changes: Iterable[tuple[str, str]]) -> int:
        """Returns the revision that it has made."""
        operations: dict[str, Callable[..., None]] = {
            "merge": self._merge,
            "unmerge": self._unmerge,
            "forget": self._identities.forget,
        }
        marks = {"vessel": self._root, "view": self._view, "sighting": self._sighting}
        with self._there.transaction():
            for kind, key in changes:
                if kind in operations:
                    operations[kind](**json.loads(key))
                elif kind in marks:
                    marks[kind](key)
                else:
                    self._detail(kind, key)
            self._align_views()
            return self._make_revision()

    def _make_revision(self) -> int:
        identities = self._identities
        # The gallery's row stays locked until the commit, so revisions appear in their order.
        ((revision,),) = self._there.execute(
            """WITH next AS (UPDATE hullprint.gallery SET revision = revision + 1, vessels = vessels + %s
                             RETURNING revision),
                    moved AS (UPDATE hullprint.sightings SET moved = revision FROM next WHERE track_id = ANY (%s)),
                    touched AS (UPDATE hullprint.vessels SET revision = next.revision FROM next WHERE id = ANY (%s)),
                    forgotten AS (UPDATE hullprint.forgotten_tracks AS own SET revision = next.revision FROM next
                                  WHERE own.revision IS NULL)
               INSERT INTO hullprint.deliveries SELECT %s, revision FROM next
               ON CONFLICT (origin) DO UPDATE SET revision = excluded.revision RETURNING revision""",
            (identities.growth, list(self._moved), list(identities.touched), fact(self._here, "origin")),
        ).fetchall()
        return int(revision)

    def _merge(self, gone: str, kept: str) -> None:
        revived = self._identities.revive(gone, kept)
        self._identities.merge(gone, kept)
        if revived and (vessel := self._gallery.vessel(kept)):
            query = """SELECT id FROM unnest(%s::text[]) AS id
                       WHERE NOT EXISTS (SELECT FROM hullprint.sightings WHERE track_id = id)"""
            for (track_id,) in self._there.execute(query, (self._gallery.tracks_of(vessel.id),)).fetchall():
                self._sighting(track_id)
                self._view(track_id)

    def _unmerge(self, gone: str, kept: str, former_ids: list[str]) -> None:
        if not self._identities.unmerge(gone, kept, former_ids):
            self._still_merged.add(kept)  # so it also keeps the name and the notes that it got

    def _detail(self, name: str, vessel_id: str) -> None:
        """Of two nodes' changes to one detail of one vessel, the later to arrive stays."""
        vessel = self._gallery.stored_vessel(vessel_id)
        if not (vessel and (root := self._root(vessel_id))) or vessel_id in self._still_merged:
            return
        if root != vessel_id and name in ("name", "notes", "apart"):  # another node has merged it meanwhile
            self._identities.set_details(vessel_id, {name: getattr(vessel, name)})
            self._identities.add_detail(root, vessel, name)
        else:
            self._identities.set_details(root, {name: getattr(vessel, name)})

    def _align_views(self) -> None:
        """A view goes with its passage, which another node may have moved or forgotten meanwhile."""
        for statement in (
            """UPDATE hullprint.views SET vessel_id = sightings.vessel_id FROM hullprint.sightings
               WHERE views.track_id = ANY (%s) AND sightings.track_id = views.track_id
               AND sightings.vessel_id != views.vessel_id RETURNING views.vessel_id""",
            """DELETE FROM hullprint.views USING hullprint.forgotten_tracks
               WHERE views.track_id = ANY (%s) AND forgotten_tracks.track_id = views.track_id RETURNING vessel_id""",
        ):
            for (vessel_id,) in (
                self._there.execute(statement, (list(self._tracks),)).fetchall() if self._tracks else ()
            ):
                self._root(vessel_id)

    def _view(self, track_id: str) -> None:
        self._tracks.add(track_id)
        query = "SELECT vessel_id, stamp, model_id, search_key, description FROM views WHERE track_id = ?"
        here, crops = self._here.execute(query, (track_id,)).fetchone(), self._gallery.views.crops(track_id)
        root = self._root(here["vessel_id"]) if here and crops else None
        for (before,) in self._there.execute("SELECT vessel_id FROM hullprint.views WHERE track_id = %s", (track_id,)):
            self._root(before)
        query = "DELETE FROM hullprint.views WHERE track_id = %s AND stamp IS DISTINCT FROM %s"
        self._there.execute(query, (track_id, here["stamp"] if root else None))
        if not root:
            return
        ((checked,),) = self._there.execute(
            """INSERT INTO hullprint.views VALUES (%s, %s, %s, %s, false, %s, %b)
               ON CONFLICT (track_id) DO UPDATE SET vessel_id = excluded.vessel_id RETURNING checked""",
            (track_id, root, here["stamp"], fact(self._here, "origin"), *map(list, zip(*crops, strict=True))),
        ).fetchall()
        if here["model_id"]:
            put_key(self._server, track_id, here["stamp"], StoredDescription(*here[2:]))
            self.unchecked += [] if checked else [track_id]

    def _sighting(self, track_id: str) -> None:
        """Once it is shared, only an operator or a change of the node's own mind gives it to another vessel."""
        if not (
            here := self._here.execute(f"SELECT {SIGHTING} FROM sightings WHERE track_id = ?", (track_id,)).fetchone()
        ):
            return
        root = self._root(here["vessel_id"])
        if here["vessel_id"] and not root:
            return
        row = dict(here) | {"vessel_id": root, "node": here["node"] or self._gallery.node}
        query = "SELECT vessel_id, confirmed FROM hullprint.sightings WHERE track_id = %s"
        before = self._there.execute(query, (track_id,)).fetchone()
        if before and (before[0] != root or before[1] != here["confirmed"]):
            self._root(before[0])
            self._moved.add(track_id)
        query = "DELETE FROM hullprint.forgotten_tracks WHERE track_id = %s"
        if not before and (root or here["verdict"]) and self._there.execute(query, (track_id,)).rowcount:
            self._moved.add(track_id)  # it had left the vessel that was forgotten
        if before or root or track_id in self._moved:
            self._tracks.add(track_id)
            changing = ("vessel_id", "verdict", "confirmed") + (
                () if here["node"] else ("last_s", "last_at", "mmsi", "data")
            )
            changes = ", ".join(f"{name} = excluded.{name}" for name in changing)
            self._there.execute(
                f"""INSERT INTO hullprint.sightings ({SIGHTING}) VALUES ({", ".join(f"%({name})s" for name in row)})
                    ON CONFLICT (track_id) DO UPDATE SET {changes}""",
                row,
            )
