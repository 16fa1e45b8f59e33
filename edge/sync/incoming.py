"""Takes shared vessels into a node's own gallery. What the node has changed and not yet sent is left as it is."""

from collections.abc import Sequence

from edge.register.corrections import Corrections
from edge.store.gallery import DETAILS, Gallery
from edge.store.shared.server import SIGHTING, Changes, Record
from edge.store.sync_queue import has_unsent_operation, unmarked


def borrow(gallery: Gallery, records: Sequence[Record]) -> None:
    """Add the vessels that the node does not know."""
    with gallery.transaction():
        for record in records:
            if not record.vessel or gallery.vessel(record.asked):
                continue
            if not gallery.vessel(record.vessel.id):
                with unmarked(gallery.sql) as last_own:
                    _Intake(gallery, last_own).add(record)
            # It may have changed since it was read, when no one here was interested yet.
            gallery.sql.execute("INSERT INTO unshared (kind, key) VALUES ('borrowed', ?)", (record.vessel.id,))


def take_in(gallery: Gallery, records: Sequence[Record], changes: Changes) -> bool:
    """Returns False, and takes nothing, while a merge or the like is unsent: the records would reverse it."""
    with gallery.transaction(), unmarked(gallery.sql) as last_own:
        if has_unsent_operation(gallery.sql):
            return False
        _Intake(gallery, last_own).update(records, changes)
    return True


def undone_merges(gallery: Gallery, records: Sequence[Record]) -> dict[str, str]:
    """The ids that are merged here and no longer in the shared gallery, each with the vessel that has it here."""
    roots = {one: record.vessel and record.vessel.id for record in records for one in record.ids}
    return {
        one: here.id for one in roots if (here := gallery.vessel(one)) and roots.get(here.id, roots[one]) != roots[one]
    }


class _Intake:
    def __init__(self, gallery: Gallery, last_own: int) -> None:
        self._gallery = gallery
        self._sql = gallery.sql
        self._corrections = Corrections(gallery)
        self._last_own = last_own

    def add(self, record: Record) -> None:
        assert record.vessel
        if not self._is_unsent("vessel", record.vessel.id):  # or else it has just been forgotten here
            self._gallery.enrol(record.vessel.id, record.vessel.enrolled_at)
            self._take_details(record)
            self._take_views_and_sightings(record)

    def update(self, records: Sequence[Record], changes: Changes) -> None:
        """Passages and views move before anything is deleted, so that none goes with a vessel that it has left."""
        living = list({record.vessel.id: record for record in records if record.vessel}.values())
        for vessel_id in undone_merges(self._gallery, records):
            self._gallery.unmerge(vessel_id, [])
        for record in living:
            self._take_merges(record)
            self._take_details(record)
        self._take_moves(changes)
        for record in living:
            self._claim_views(record)
        for record in records:
            if not record.vessel and (vessel := self._gallery.vessel(record.asked)) and vessel.id == record.asked:
                self._gallery.forget(vessel.id)
                self._corrections.record("forgotten", vessel.id)
        for track_id in changes.forgotten_tracks:
            if not self._is_unsent("sighting", track_id):
                self._gallery.forget_passage(track_id)
        for record in living:
            self._take_views_and_sightings(record)

    def _is_unsent(self, kind: str, key: str) -> bool:
        query = "SELECT 1 FROM unshared WHERE key = ? AND kind = ? AND sequence <= ? LIMIT 1"
        return bool(self._sql.execute(query, (key, kind, self._last_own)).fetchall())

    def _take_merges(self, record: Record) -> None:
        assert record.vessel
        if not self._gallery.vessel(record.vessel.id):
            self._gallery.enrol(record.vessel.id, record.vessel.enrolled_at)
        for former_id in record.former_ids:
            if self._gallery.vessel(former_id):  # the node that merged them has chosen which views stay
                self._gallery.merge(record.vessel.id, former_id, thin=False)

    def _take_details(self, record: Record) -> None:
        assert record.vessel
        vessel_id = record.vessel.id
        # With all its ids, the node can say exactly what it means if it forgets the vessel.
        self._sql.executemany(
            """INSERT INTO vessels (id, enrolled_at, merged_into)
               SELECT ?, ?, coalesce(merged_into, id) FROM vessels WHERE id = ? ON CONFLICT DO NOTHING""",
            [(*former, vessel_id) for former in record.former_ids.items()],
        )
        if details := {name: getattr(record.vessel, name) for name in DETAILS if not self._is_unsent(name, vessel_id)}:
            self._gallery.edit(vessel_id, **details)

    def _take_moves(self, changes: Changes) -> None:
        for track_id, move in changes.moves.items():
            query = "SELECT vessel_id, confirmed FROM sightings WHERE track_id = ?"
            now = self._sql.execute(query, (track_id,)).fetchone()
            if not now or self._is_unsent("sighting", track_id):
                continue
            vessel = self._gallery.vessel(move.vessel_id)
            verdict = move.verdict or ("matched" if vessel else "uncertain")
            vessel_id = vessel.id if vessel else None
            if vessel_id != now["vessel_id"]:
                self._corrections.assign(track_id, vessel_id, verdict, bool(move.confirmed))
            elif move.confirmed != now["confirmed"]:
                query = "UPDATE sightings SET verdict = ?, confirmed = ? WHERE track_id = ?"
                self._sql.execute(query, (verdict, move.confirmed, track_id))

    def _claim_views(self, record: Record) -> None:
        """A photograph has no passage that it would move with."""
        if record.vessel and (vessel := self._gallery.vessel(record.vessel.id)):
            self._sql.executemany(
                "UPDATE views SET vessel_id = ?1 WHERE track_id = ?2 AND vessel_id != ?1",
                [(vessel.id, one) for one in record.tracks if not self._is_unsent("view", one)],
            )

    def _take_views_and_sightings(self, record: Record) -> None:
        if not (record.vessel and (vessel := self._gallery.vessel(record.vessel.id))):
            return
        held = {one for (one,) in self._sql.execute("SELECT track_id FROM views WHERE vessel_id = ?", (vessel.id,))}
        for track_id in held - record.tracks:
            if not self._is_unsent("view", track_id):
                self._gallery.views.withdraw(track_id)
        for track_id, view in record.views.items():
            if not self._is_unsent("view", track_id):
                self._gallery.views.put(vessel.id, track_id, view.described, view.crops, view.stamp)
        places = ", ".join("?" * len(SIGHTING.split(",")))
        self._sql.executemany(
            f"""INSERT INTO sightings ({SIGHTING}, ended) VALUES ({places}, 1) ON CONFLICT DO UPDATE
                SET last_s = excluded.last_s, last_at = excluded.last_at, mmsi = excluded.mmsi, data = excluded.data
                WHERE node IS NOT NULL""",
            [(track_id, vessel.id, *rest) for track_id, _, *rest in record.sightings],
        )
