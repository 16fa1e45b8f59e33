"""Takes shared vessels into a node's own gallery. What the node has changed and not yet sent is left as it is."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from edge.gallery.corrections import Corrections
from edge.gallery.gallery import DETAILS, Gallery
from edge.sharing.server import SIGHTING, Record


def borrow(gallery: Gallery, records: Sequence[Record]) -> None:
    """Add the vessels that the node does not know."""
    with gallery.transaction():
        for record in records:
            if record.vessel and not gallery.vessel(record.asked):
                take_in(gallery, [record])
                # It may have changed since it was read, when no one here was interested yet.
                gallery.sql.execute("INSERT INTO unshared (kind, key) VALUES ('borrowed', ?)", (record.vessel.id,))


def take_in(gallery: Gallery, records: Sequence[Record], moved: Mapping[str, str | None] = {}) -> None:
    with _as_news(gallery):
        for record in records:
            _take_vessel(gallery, record)
        for track_id, vessel_id in moved.items():
            now = gallery.sql.execute("SELECT vessel_id FROM sightings WHERE track_id = ?", (track_id,)).fetchone()
            if now and not _is_unsent(gallery, "sighting", track_id):
                vessel = gallery.vessel(vessel_id)
                if (present := vessel.id if vessel else None) != now["vessel_id"]:
                    Corrections(gallery).assign(track_id, present, "matched" if vessel else "uncertain")
        for record in records:
            _take_views_and_sightings(gallery, record)


@contextmanager
def _as_news(gallery: Gallery) -> Iterator[None]:
    """What comes from the shared gallery is not sent back to it."""
    with gallery.transaction():
        (last,) = gallery.sql.execute("SELECT coalesce(max(sequence), 0) FROM unshared").fetchone()
        yield
        gallery.sql.execute("DELETE FROM unshared WHERE sequence > ?", (last,))


def _is_unsent(gallery: Gallery, kind: str, key: str) -> bool:
    return bool(
        gallery.sql.execute("SELECT 1 FROM unshared WHERE key = ? AND kind = ? LIMIT 1", (key, kind)).fetchall()
    )


def _take_vessel(gallery: Gallery, record: Record) -> None:
    shared, asked = record.vessel, gallery.vessel(record.asked)
    if not shared:
        if asked:
            gallery.forget(asked.id)
            Corrections(gallery).record("forgotten", asked.id)
        return
    if not gallery.vessel(shared.id):
        if _is_unsent(gallery, "vessel", shared.id):  # it has just been forgotten here
            return
        gallery.enrol(shared.id, shared.enrolled_at)
    details = {name: getattr(shared, name) for name in DETAILS if not _is_unsent(gallery, name, shared.id)}
    merging_here = _is_unsent(gallery, "vessel", record.asked)
    if gallery.merge(asked.id if asked else shared.id, shared.id) == shared.id and details and not merging_here:
        gallery.edit(shared.id, **details)


def _take_views_and_sightings(gallery: Gallery, record: Record) -> None:
    if not (record.vessel and (vessel := gallery.vessel(record.vessel.id))):
        return
    before = dict(
        gallery.sql.execute("SELECT track_id, vessel_id FROM views WHERE vessel_id = ?", (vessel.id,)).fetchall()
    )
    merging_here = any(_is_unsent(gallery, "vessel", one) for one in (record.asked, vessel.id))
    for track_id in set() if merging_here else set(before) - record.tracks:
        if not _is_unsent(gallery, "view", track_id):
            gallery.views.withdraw(track_id)
    for track_id, view in record.views.items():
        if not _is_unsent(gallery, "view", track_id):
            gallery.views.put(vessel.id, track_id, view.described, view.crops, view.stamp)
    places = ", ".join("?" * len(SIGHTING.split(",")))
    gallery.sql.executemany(
        f"""INSERT INTO sightings ({SIGHTING}, ended) VALUES ({places}, 1) ON CONFLICT DO UPDATE
            SET last_s = excluded.last_s, last_at = excluded.last_at, mmsi = excluded.mmsi, data = excluded.data
            WHERE node IS NOT NULL""",
        [(track_id, vessel.id, *rest) for track_id, _, *rest in record.sightings],
    )
