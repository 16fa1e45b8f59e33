"""Writes a node's changes to the shared gallery. Each can be written twice, and in any order with other nodes'."""

from collections.abc import Iterable

from psycopg import sql

from edge.gallery.database import fact
from edge.gallery.gallery import DETAILS, Gallery
from edge.gallery.packing import StoredDescription
from edge.sharing.schema import add_keys, keys_table
from edge.sharing.server import SIGHTING, Server, vector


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
        self._gallery, self._server, self._here, self._there = gallery, server, gallery.sql, server.sql
        self._roots: dict[str, str | None] = {}
        self._touched: set[str] = set()
        self._moved: list[str] = []
        self._growth = 0
        self.unchecked: list[str] = []  # the tracks of views that have not been compared with other nodes'

    def send(self, changes: Iterable[tuple[str, str]]) -> int:
        """Returns the revision that it has made."""
        senders = {"vessel": self._vessel, "view": self._view, "sighting": self._sighting}
        with self._there.transaction():
            for kind, key in changes:
                senders[kind](key) if kind in senders else self._detail(kind, key)
            # The gallery's row stays locked until the commit, so revisions appear in their order.
            ((revision,),) = self._there.execute(
                """WITH next AS (UPDATE hullprint.gallery SET revision = revision + 1, vessels = vessels + %s
                                 RETURNING revision),
                        moved AS (UPDATE hullprint.sightings SET moved = revision FROM next WHERE track_id = ANY (%s)),
                        touched AS (UPDATE hullprint.vessels SET revision = next.revision FROM next WHERE id = ANY (%s))
                   INSERT INTO hullprint.deliveries SELECT %s, revision FROM next
                   ON CONFLICT (origin) DO UPDATE SET revision = excluded.revision RETURNING revision""",
                (self._growth, self._moved, list(self._touched), fact(self._here, "origin")),
            ).fetchall()
        return int(revision)

    def _root(self, vessel_id: str | None) -> str | None:
        """The shared vessel that has this id or has taken it over, locked. None if it is forgotten."""
        if vessel_id and vessel_id not in self._roots:
            for (at,) in self._here.execute("SELECT enrolled_at FROM vessels WHERE id = ?", (vessel_id,)).fetchall():
                query = "INSERT INTO hullprint.vessels (id, enrolled_at) VALUES (%s, %s) ON CONFLICT DO NOTHING"
                self._growth += self._there.execute(query, (vessel_id, at)).rowcount
            query = "SELECT merged_into, forgotten FROM hullprint.vessels WHERE id = %s FOR UPDATE"
            merged_into, forgotten = self._there.execute(query, (vessel_id,)).fetchone() or (None, True)
            self._roots[vessel_id] = self._root(merged_into) if merged_into else None if forgotten else vessel_id
            self._touched.add(vessel_id)
        return self._roots.get(vessel_id or "")

    def _vessel(self, vessel_id: str) -> None:
        here, root = self._gallery.vessel(vessel_id), self._root(vessel_id)
        if root and not here:
            self._forget(root)
        elif root and here and (other := self._root(here.id)) and other != root:
            self._merge(root, other)

    def _merge(self, *pair: str) -> None:
        query = "SELECT id, enrolled_at FROM hullprint.vessels WHERE id = ANY (%s)"
        kept, gone = (one for one, _ in sorted(self._there.execute(query, (list(pair),)), key=lambda row: row[::-1]))
        for statement in (
            """UPDATE hullprint.vessels kept SET name = coalesce(kept.name, gone.name),
                      notes = coalesce(nullif(kept.notes, ''), gone.notes), mmsi = coalesce(kept.mmsi, gone.mmsi),
                      ais_name = coalesce(kept.ais_name, gone.ais_name),
                      ship_type = coalesce(kept.ship_type, gone.ship_type)
               FROM hullprint.vessels gone WHERE kept.id = %(kept)s AND gone.id = %(gone)s""",
            "UPDATE hullprint.views SET vessel_id = %(kept)s WHERE vessel_id = %(gone)s",
            "UPDATE hullprint.sightings SET vessel_id = %(kept)s WHERE vessel_id = %(gone)s",
            "UPDATE hullprint.vessels SET merged_into = %(kept)s WHERE id = %(gone)s OR merged_into = %(gone)s",
        ):
            self._there.execute(statement, {"kept": kept, "gone": gone})
        self._growth -= 1
        self._roots.clear()

    def _forget(self, vessel_id: str) -> None:
        """Its id stays, so that no node brings it back."""
        for statement in (
            "DELETE FROM hullprint.views WHERE vessel_id = %(id)s",
            "DELETE FROM hullprint.sightings WHERE vessel_id = %(id)s",
            """UPDATE hullprint.vessels SET forgotten = true, name = NULL, notes = '', mmsi = NULL, ais_name = NULL,
                      ship_type = NULL WHERE id = %(id)s OR merged_into = %(id)s""",
        ):
            self._there.execute(statement, {"id": vessel_id})
        self._growth -= 1
        self._roots.clear()

    def _detail(self, name: str, vessel_id: str) -> None:
        """Of two nodes' changes to one detail, the later to arrive stays."""
        assert name in DETAILS
        if (vessel := self._gallery.vessel(vessel_id)) and (root := self._root(vessel_id)):
            self._there.execute(
                f"UPDATE hullprint.vessels SET {name} = %s WHERE id = %s", (getattr(vessel, name), root)
            )

    def _view(self, track_id: str) -> None:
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
            self._moved.append(track_id)
        if before or root:
            changing = ("vessel_id", "verdict", "confirmed") + (
                () if here["node"] else ("last_s", "last_at", "mmsi", "data")
            )
            changes = ", ".join(f"{name} = excluded.{name}" for name in changing)
            self._there.execute(
                f"""INSERT INTO hullprint.sightings ({SIGHTING}) VALUES ({", ".join(f"%({name})s" for name in row)})
                    ON CONFLICT (track_id) DO UPDATE SET {changes}""",
                row,
            )
