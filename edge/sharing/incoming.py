"""Takes shared vessels into a node's own gallery. What the node has changed and not yet sent is left as it is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from edge.gallery.corrections import Corrections
from edge.gallery.gallery import DETAILS, Gallery
from edge.sharing.server import SIGHTING, Record

IsUnsent = Callable[[str, str], bool]  # of a kind of change, and its key


def borrow(gallery: Gallery, records: Sequence[Record]) -> None:
    """Add the vessels that the node does not know."""
    with gallery.transaction():
        for record in records:
            if record.vessel and not gallery.vessel(record.asked):
                take_in(gallery, [record])
                # It may have changed since it was read, when no one here was interested yet.
                gallery.sql.execute("INSERT INTO unshared (kind, key) VALUES ('borrowed', ?)", (record.vessel.id,))


def take_in(gallery: Gallery, records: Sequence[Record], moved: Mapping[str, str | None] = {}) -> None:
    with _as_news(gallery) as is_unsent:
        for record in records:
            _take_vessel(gallery, record, is_unsent)
        for track_id, vessel_id in moved.items():
            now = gallery.sql.execute("SELECT vessel_id FROM sightings WHERE track_id = ?", (track_id,)).fetchone()
            if now and not is_unsent("sighting", track_id):
                vessel = gallery.vessel(vessel_id)
                if (present := vessel.id if vessel else None) != now["vessel_id"]:
                    Corrections(gallery).assign(track_id, present, "matched" if vessel else "uncertain")
        for record in records:
            _take_views_and_sightings(gallery, record, is_unsent)


@contextmanager
def _as_news(gallery: Gallery) -> Iterator[IsUnsent]:
    """What comes from the shared gallery is not the node's own change, and is not sent back."""

    def is_unsent(kind: str, key: str) -> bool:
        query = "SELECT 1 FROM unshared WHERE key = ? AND kind = ? AND sequence <= ? LIMIT 1"
        return bool(gallery.sql.execute(query, (key, kind, last)).fetchall())

    with gallery.transaction():
        (last,) = gallery.sql.execute("SELECT coalesce(max(sequence), 0) FROM unshared").fetchone()
        yield is_unsent
        gallery.sql.execute("DELETE FROM unshared WHERE sequence > ?", (last,))


def _take_vessel(gallery: Gallery, record: Record, is_unsent: IsUnsent) -> None:
    shared, asked = record.vessel, gallery.vessel(record.asked)
    if not shared:
        if asked:
            gallery.forget(asked.id)
            Corrections(gallery).record("forgotten", asked.id)
        return
    if not gallery.vessel(shared.id):
        if is_unsent("vessel", shared.id):  # it has just been forgotten here
            return
        gallery.enrol(shared.id, shared.enrolled_at)
    details = {name: getattr(shared, name) for name in DETAILS if not is_unsent(name, shared.id)}
    merging_here = is_unsent("vessel", record.asked)
    if gallery.merge(asked.id if asked else shared.id, shared.id) == shared.id and details and not merging_here:
        gallery.edit(shared.id, **details)


def _take_views_and_sightings(gallery: Gallery, record: Record, is_unsent: IsUnsent) -> None:
    if not (record.vessel and (vessel := gallery.vessel(record.vessel.id))):
        return
    before = {one for (one,) in gallery.sql.execute("SELECT track_id FROM views WHERE vessel_id = ?", (vessel.id,))}
    merging_here = any(is_unsent("vessel", one) for one in (record.asked, vessel.id))
    for track_id in set() if merging_here else before - record.tracks:
        if not is_unsent("view", track_id):
            gallery.views.withdraw(track_id)
    for track_id, view in record.views.items():
        if not is_unsent("view", track_id):
            gallery.views.put(vessel.id, track_id, view.described, view.crops, view.stamp)
    places = ", ".join("?" * len(SIGHTING.split(",")))
    gallery.sql.executemany(
        f"""INSERT INTO sightings ({SIGHTING}, ended) VALUES ({places}, 1) ON CONFLICT DO UPDATE
            SET last_s = excluded.last_s, last_at = excluded.last_at, mmsi = excluded.mmsi, data = excluded.data
            WHERE node IS NOT NULL""",
        [(track_id, vessel.id, *rest) for track_id, _, *rest in record.sightings],
    )
