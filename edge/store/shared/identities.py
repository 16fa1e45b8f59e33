"""Merges, unmerges and forgets vessels in the shared gallery, inside the transaction of one outgoing batch."""

from dataclasses import replace
from typing import NamedTuple

from edge.store.gallery import Gallery
from edge.store.shared.server import Server
from edge.store.vessel import COLUMNS, DETAILS, Vessel, merged_details

NOT_FORGOTTEN = "It was not forgotten, because another node has merged it with a vessel. Split it, or forget it again."
BROUGHT_BACK = (
    "Another node has forgotten a part of it, which the merge has brought back. Split that off, or forget it all."
)
NOT_UNDONE = "The merge was not undone, because other nodes' merges join the same vessels. Split it instead."


class Conflict(NamedTuple):
    vessel_id: str
    reason: str


class SharedIdentities:
    """Where two nodes' changes conflict, the one that deletes nothing wins, in whichever order they arrive.

    A "root" is a vessel's present id in the shared gallery, after all merges.
    """

    def __init__(self, gallery: Gallery, server: Server) -> None:
        self._gallery = gallery
        self._remote = server.sql
        self._resolved: dict[str, str | None] = {}
        self.touched: set[str] = set()  # the ids that other nodes should fetch again
        self.vessels_added = 0  # negative if there are fewer vessels now
        self.conflicts: list[Conflict] = []

    def resolve(self, vessel_id: str | None) -> str | None:
        """The root of this id, or None if the vessel is forgotten. Its row is locked, and marked as touched.

        A vessel that so far only this node knows is added to the shared gallery.
        """
        if vessel_id and vessel_id not in self._resolved:
            if local := self._gallery.stored_vessel(vessel_id):
                query = "INSERT INTO hullprint.vessels (id, enrolled_at) VALUES (%s, %s) ON CONFLICT DO NOTHING"
                self.vessels_added += self._remote.execute(query, (vessel_id, local.enrolled_at)).rowcount
            query = "SELECT merged_into, forgotten FROM hullprint.vessels WHERE id = %s FOR UPDATE"
            merged_into, forgotten = self._remote.execute(query, (vessel_id,)).fetchone() or (None, True)
            if merged_into:
                self._resolved[vessel_id] = self.resolve(merged_into)
            else:
                self._resolved[vessel_id] = None if forgotten else vessel_id
            self.touched.add(vessel_id)
        return self._resolved.get(vessel_id or "")

    def touch(self, vessel_id: str | None) -> None:
        """Make the other nodes fetch this vessel again."""
        self.resolve(vessel_id)

    def set_details(self, vessel_id: str, details: dict[str, str | float | None]) -> None:
        assert set(details) <= set(DETAILS)
        changes = ", ".join(f"{name} = %({name})s" for name in details)
        self._remote.execute(f"UPDATE hullprint.vessels SET {changes} WHERE id = %(id)s", details | {"id": vessel_id})

    def merge_detail(self, root: str, source: Vessel, name: str) -> None:
        """Merge one detail into `root`. It was edited on `source` before the node learned that the two are merged."""
        blank = Vessel.blank(source.id, source.enrolled_at)
        self.set_details(root, merged_details(self._vessel(root), replace(blank, **{name: getattr(source, name)})))

    def revive(self, gone: str, kept: str) -> bool:
        """Bring back one vessel of a merge if another node has forgotten it meanwhile. Returns whether it did."""
        forgotten = [one for one in (gone, kept) if not self.resolve(one)]
        if len(forgotten) != 1 or len(self._gallery.present_ids((gone, kept))) != 1:
            return False
        if not (local := self._gallery.stored_vessel(forgotten[0])):
            return False
        self._remote.execute(
            """UPDATE hullprint.vessels SET forgotten = false
               FROM (SELECT coalesce(merged_into, id) AS root FROM hullprint.vessels WHERE id = %s) AS own
               WHERE id = root OR merged_into = root""",
            (local.id,),
        )
        self._after_regrouping(+1)
        self.set_details(str(self.resolve(local.id)), {name: getattr(local, name) for name in DETAILS})
        self.conflicts.append(Conflict(kept, BROUGHT_BACK))
        return True

    def merge(self, gone: str, kept: str) -> None:
        roots = {self.resolve(gone), self.resolve(kept)}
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
            self._remote.execute(
                statement, {"asked_gone": gone, "asked_kept": kept, "kept": older.id, "gone": younger.id}
            )
        self._after_regrouping(-1)

    def unmerge(self, gone: str, kept: str, former_ids: list[str]) -> bool:
        """Undo a merge, also for the passages that this node does not hold. Returns whether the two are apart now."""
        root = self.resolve(gone)
        joined = root and root == self.resolve(kept)
        rows = self._remote.execute(
            """DELETE FROM hullprint.merges WHERE asked_gone = %s AND asked_kept = %s
               RETURNING gone, former_ids, track_ids""",
            (gone, kept),
        ).fetchall()
        if not joined:
            return True
        if not rows or rows[0][0] == root or self.resolve(rows[0][0]) != root:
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
            self._remote.execute(statement, values)
        self._after_regrouping(+1)
        return True

    def forget(self, ids: list[str], track_ids: list[str]) -> None:
        """Forget a vessel, unless another node has merged it with a vessel that this node did not mean.

        `ids` are all of its ids that the node knew. `track_ids` are its tracks whose changes the node had not sent.
        Its rows stay, marked as forgotten and without details, so that no node adds the vessel again.
        """
        roots = set(filter(None, map(self.resolve, ids)))
        query = """SELECT DISTINCT coalesce(merged_into, id) FROM hullprint.vessels
                   WHERE (id = ANY (%(roots)s) OR merged_into = ANY (%(roots)s)) AND id != ALL (%(ids)s)"""
        if merged := self._remote.execute(query, {"roots": list(roots), "ids": ids}).fetchall():
            self.conflicts += [Conflict(root, NOT_FORGOTTEN) for (root,) in merged]
            return
        values = {"roots": list(roots), "track_ids": track_ids}
        own = "vessel_id = ANY (%(roots)s) OR track_id = ANY (%(track_ids)s)"
        for statement in (
            f"DELETE FROM hullprint.views WHERE {own}",
            f"""WITH deleted AS (DELETE FROM hullprint.sightings WHERE {own} RETURNING track_id)
                INSERT INTO hullprint.forgotten_tracks SELECT track_id FROM deleted ON CONFLICT DO NOTHING""",
            """UPDATE hullprint.vessels SET forgotten = true, name = NULL, notes = '', mmsi = NULL, ais_name = NULL,
                      ship_type = NULL, given_registration = NULL, given_type = NULL, given_length_m = NULL,
                      read_name = NULL, read_registration = NULL, readings = NULL
               WHERE id = ANY (%(roots)s) OR merged_into = ANY (%(roots)s)""",
        ):
            self._remote.execute(statement, values)
        self._after_regrouping(-len(roots))

    def _vessel(self, vessel_id: str) -> Vessel:
        query = f"SELECT {', '.join(COLUMNS)} FROM hullprint.vessels WHERE id = %s"
        return Vessel(*self._remote.execute(query, (vessel_id,)).fetchall()[0])

    def _after_regrouping(self, vessels_added: int) -> None:
        """A merge, unmerge, revival or deletion changes the count of vessels, and makes the cached roots stale."""
        self.vessels_added += vessels_added
        self._resolved.clear()
