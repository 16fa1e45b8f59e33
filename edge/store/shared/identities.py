"""Merges, undoes merges and forgets in the shared gallery, within one delivery's transaction."""

from dataclasses import replace
from typing import NamedTuple

from edge.store.gallery import COLUMNS, DETAILS, Gallery, Vessel, merged_details
from edge.store.shared.server import Server

NOT_FORGOTTEN = "It was not forgotten, because another node has merged it with a vessel. Split it, or forget it again."
BROUGHT_BACK = (
    "Another node has forgotten a part of it, which the merge has brought back. Split that off, or forget it all."
)
NOT_UNDONE = "The merge was not undone, because other nodes' merges join the same vessels. Split it instead."


class Conflict(NamedTuple):
    vessel_id: str
    reason: str


class Identities:
    """Where two nodes' changes conflict, the one that deletes nothing wins, in whichever order they arrive."""

    def __init__(self, gallery: Gallery, server: Server) -> None:
        self._gallery = gallery
        self._there = server.sql
        self._roots: dict[str, str | None] = {}
        self.touched: set[str] = set()
        self.growth = 0
        self.conflicts: list[Conflict] = []

    def root(self, vessel_id: str | None) -> str | None:
        """The shared vessel that has this id or has taken it over, locked. None if it is forgotten."""
        if vessel_id and vessel_id not in self._roots:
            if here := self._gallery.stored_vessel(vessel_id):
                query = "INSERT INTO hullprint.vessels (id, enrolled_at) VALUES (%s, %s) ON CONFLICT DO NOTHING"
                self.growth += self._there.execute(query, (vessel_id, here.enrolled_at)).rowcount
            query = "SELECT merged_into, forgotten FROM hullprint.vessels WHERE id = %s FOR UPDATE"
            merged_into, forgotten = self._there.execute(query, (vessel_id,)).fetchone() or (None, True)
            self._roots[vessel_id] = self.root(merged_into) if merged_into else None if forgotten else vessel_id
            self.touched.add(vessel_id)
        return self._roots.get(vessel_id or "")

    def set_details(self, vessel_id: str, details: dict[str, str | int | None]) -> None:
        assert set(details) <= set(DETAILS)
        changes = ", ".join(f"{name} = %({name})s" for name in details)
        self._there.execute(f"UPDATE hullprint.vessels SET {changes} WHERE id = %(id)s", details | {"id": vessel_id})

    def add_detail(self, root: str, source: Vessel, name: str) -> None:
        """As a merge would have, had the source had this detail by then."""
        blank = Vessel(source.id, source.enrolled_at, None, "", "[]", None, None, None)
        self.set_details(root, merged_details(self._vessel(root), replace(blank, **{name: getattr(source, name)})))

    def revive(self, gone: str, kept: str) -> bool:
        """If one side of a merge has been forgotten meanwhile. Returns whether it had to."""
        forgotten = [one for one in (gone, kept) if not self.root(one)]
        if len(forgotten) != 1 or len(self._gallery.present_ids((gone, kept))) != 1:
            return False
        if not (here := self._gallery.stored_vessel(forgotten[0])):
            return False
        self._there.execute(
            """UPDATE hullprint.vessels SET forgotten = false
               FROM (SELECT coalesce(merged_into, id) AS root FROM hullprint.vessels WHERE id = %s) AS own
               WHERE id = root OR merged_into = root""",
            (here.id,),
        )
        self._regrouped(+1)
        self.set_details(str(self.root(here.id)), {name: getattr(here, name) for name in DETAILS})
        self.conflicts.append(Conflict(kept, BROUGHT_BACK))
        return True

    def merge(self, gone: str, kept: str) -> None:
        roots = {self.root(gone), self.root(kept)}
        if None in roots or len(roots) == 1:
            return
        older, younger = sorted(map(self._vessel, filter(None, roots)), key=Vessel.age_order)
        self.set_details(older.id, merged_details(older, younger))
        for statement in (
            "DELETE FROM hullprint.merges WHERE asked_gone = %(asked_gone)s AND asked_kept = %(asked_kept)s",
            """INSERT INTO hullprint.merges VALUES (%(asked_gone)s, %(asked_kept)s, %(gone)s,
                   ARRAY(SELECT id FROM hullprint.vessels WHERE merged_into = %(gone)s),
                   ARRAY(SELECT track_id FROM hullprint.views WHERE vessel_id = %(gone)s
                         UNION SELECT track_id FROM hullprint.sightings WHERE vessel_id = %(gone)s))""",
            "UPDATE hullprint.views SET vessel_id = %(kept)s WHERE vessel_id = %(gone)s",
            "UPDATE hullprint.sightings SET vessel_id = %(kept)s WHERE vessel_id = %(gone)s",
            "UPDATE hullprint.vessels SET merged_into = %(kept)s WHERE id = %(gone)s OR merged_into = %(gone)s",
        ):
            self._there.execute(
                statement, {"asked_gone": gone, "asked_kept": kept, "kept": older.id, "gone": younger.id}
            )
        self._regrouped(-1)

    def unmerge(self, gone: str, kept: str, former_ids: list[str]) -> bool:
        """Also gives back the passages that the node does not hold. Returns whether the two are apart now."""
        root = self.root(gone)
        joined = root and root == self.root(kept)
        rows = self._there.execute(
            """DELETE FROM hullprint.merges WHERE asked_gone = %s AND asked_kept = %s
               RETURNING gone, former_ids, track_ids""",
            (gone, kept),
        ).fetchall()
        if not joined:
            return True
        if not rows or rows[0][0] == root or self.root(rows[0][0]) != root:
            self.conflicts.append(Conflict(kept, NOT_UNDONE))
            return False
        ((vessel_id, shared_former_ids, track_ids),) = rows
        former_ids = shared_former_ids + (former_ids if vessel_id == gone else [])
        values = {"id": vessel_id, "root": root, "former_ids": former_ids, "track_ids": track_ids}
        for statement in (
            "UPDATE hullprint.vessels SET merged_into = NULL WHERE id = %(id)s",
            """UPDATE hullprint.vessels SET merged_into = %(id)s
               WHERE id = ANY (%(former_ids)s) AND merged_into = %(root)s""",
            *(
                f"UPDATE {table} SET vessel_id = %(id)s WHERE track_id = ANY (%(track_ids)s) AND vessel_id = %(root)s"
                for table in ("hullprint.views", "hullprint.sightings")
            ),
        ):
            self._there.execute(statement, values)
        self._regrouped(+1)
        return True

    def forget(self, ids: list[str], track_ids: list[str]) -> None:
        """`ids` are all that the node knew the vessel by; `track_ids` it had given to it without sending that.

        The ids stay, so that no node brings the vessel back.
        """
        roots = set(filter(None, map(self.root, ids)))
        query = """SELECT DISTINCT coalesce(merged_into, id) FROM hullprint.vessels
                   WHERE (id = ANY (%(roots)s) OR merged_into = ANY (%(roots)s)) AND id != ALL (%(ids)s)"""
        if merged := self._there.execute(query, {"roots": list(roots), "ids": ids}).fetchall():
            self.conflicts += [Conflict(root, NOT_FORGOTTEN) for (root,) in merged]
            return
        values = {"roots": list(roots), "track_ids": track_ids}
        own = "vessel_id = ANY (%(roots)s) OR track_id = ANY (%(track_ids)s)"
        for statement in (
            f"DELETE FROM hullprint.views WHERE {own}",
            f"""WITH deleted AS (DELETE FROM hullprint.sightings WHERE {own} RETURNING track_id)
                INSERT INTO hullprint.forgotten_tracks SELECT track_id FROM deleted ON CONFLICT DO NOTHING""",
            """UPDATE hullprint.vessels SET forgotten = true, name = NULL, notes = '', mmsi = NULL, ais_name = NULL,
                      ship_type = NULL WHERE id = ANY (%(roots)s) OR merged_into = ANY (%(roots)s)""",
        ):
            self._there.execute(statement, values)
        self._regrouped(-len(roots))

    def _vessel(self, vessel_id: str) -> Vessel:
        query = f"SELECT {', '.join(COLUMNS)} FROM hullprint.vessels WHERE id = %s"
        return Vessel(*self._there.execute(query, (vessel_id,)).fetchall()[0])

    def _regrouped(self, growth: int) -> None:
        self.growth += growth
        self._roots.clear()
