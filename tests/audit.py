"""Holds what a subscriber heard against what a stopped node has stored."""

from collections import defaultdict

from edge.store.database import open_state_beside_daemon
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops


def disagreements(node, published):
    """An event may come twice, as the same event."""
    own = f"/hullprint/{node.settings['node']}"
    heard = [one for one in published if f"{one['source']}/".startswith(f"{own}/")]
    once, stored = {one["id"]: one for one in heard}, {one["id"]: one for one in node.events()}
    faults = [f"event {name} was lost" for name in stored.keys() - once.keys()]
    faults += [f"event {one['id']} is not as it was stored" for one in heard if one != stored.get(one["id"])]
    for source in {one["source"] for one in stored.values()}:
        told, kept = ([name for name, one in some.items() if one["source"] == source] for some in (once, stored))
        faults += [f"the events of {source} are out of order"] * (told != [name for name in kept if name in once])
    with open_state_beside_daemon(node.state) as connection:
        return faults + list(_unannounced(Gallery(connection), once.values())) + list(_damage(Gallery(connection)))


def _unannounced(gallery, events):
    kinds, announced = defaultdict(list), {}
    for event in events:
        if track_id := event["data"].get("track_id"):
            kinds[track_id].append(kind := event["type"].removeprefix("hullprint."))
            if kind.startswith("identity."):
                announced[track_id] = event["data"]["vessel_id"]
    stored = dict(gallery.sql.execute("SELECT track_id, vessel_id FROM sightings WHERE node IS NULL").fetchall())
    for track_id in stored.keys() | kinds.keys():
        if [kind for kind in kinds[track_id] if kind.startswith("track.")] != ["track.started", "track.ended"]:
            yield f"track {track_id} was not started and ended once"
        vessel = gallery.vessel(told := announced.get(track_id))
        if track_id not in stored or stored[track_id] != (vessel.id if vessel else told):
            yield f"track {track_id} is not stored with the vessel that was announced"


def _damage(gallery):
    if gallery.sql.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
        yield "the file is damaged"
    if gallery.sql.execute("PRAGMA foreign_key_check").fetchall():
        yield "a reference is broken"
    vessels = [one for (one,) in gallery.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL")]
    if len(vessels) != len(gallery):
        yield "the count of vessels is wrong"
    for vessel_id in vessels:
        windows = [unpack_crops(gallery.views.crops(view.track_id)) for view in gallery.views.of_vessel(vessel_id)]
        if not (windows and all(crops and all(crop.picture.ndim == 3 for crop in crops) for crops in windows)):
            yield f"vessel {vessel_id} has lost its views"
