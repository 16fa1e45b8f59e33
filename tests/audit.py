"""Compares the events that a subscriber received with what a stopped node has stored."""

from collections import defaultdict

from edge.store.database import open_state_beside_daemon
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops


def disagreements(node, published):
    """A sentence for each fault found. An event may arrive twice, if both copies are the same."""
    own_source = f"/hullprint/{node.settings['node']}"
    received = [one for one in published if f"{one['source']}/".startswith(f"{own_source}/")]
    unique = {one["id"]: one for one in received}
    stored = {one["id"]: one for one in node.events()}
    faults = [f"event {event_id} was lost" for event_id in stored.keys() - unique.keys()]
    faults += [f"event {one['id']} is not as it was stored" for one in received if one != stored.get(one["id"])]
    for source in {one["source"] for one in stored.values()}:
        received_order = [one["id"] for one in unique.values() if one["source"] == source]
        stored_order = [one["id"] for one in stored.values() if one["source"] == source and one["id"] in unique]
        if received_order != stored_order:
            faults.append(f"the events of {source} are out of order")
    with open_state_beside_daemon(node.state) as connection:
        return faults + list(_unannounced(Gallery(connection), unique.values())) + list(_damage(Gallery(connection)))


def _unannounced(gallery, events):
    kinds = defaultdict(list)
    announced = {}
    for event in events:
        if track_id := event["data"].get("track_id"):
            kind = event["type"].removeprefix("hullprint.")
            kinds[track_id].append(kind)
            if kind.startswith("identity."):
                announced[track_id] = event["data"]["vessel_id"]
    stored = dict(gallery.sql.execute("SELECT track_id, vessel_id FROM passages WHERE node IS NULL").fetchall())
    for track_id in stored.keys() | kinds.keys():
        if [kind for kind in kinds[track_id] if kind.startswith("track.")] != ["track.started", "track.ended"]:
            yield f"track {track_id} was not started and ended once"
        announced_id = announced.get(track_id)
        vessel = gallery.vessel(announced_id)
        if track_id not in stored or stored[track_id] != (vessel.id if vessel else announced_id):
            yield f"track {track_id} is not stored with the vessel that was announced"


def _damage(gallery):
    if gallery.sql.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
        yield "the file is damaged"
    if gallery.sql.execute("PRAGMA foreign_key_check").fetchall():
        yield "a reference is broken"
    vessels = [one for (one,) in gallery.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL")]
    if len(vessels) != len(gallery.vessels):
        yield "the count of vessels is wrong"
    for vessel_id in vessels:
        windows = [unpack_crops(gallery.observations.crops(one)) for one in gallery.observations.views(vessel_id)]
        if not (windows and all(crops and all(crop.picture.ndim == 3 for crop in crops) for crops in windows)):
            yield f"vessel {vessel_id} has lost its views"
