"""Turns the difference between two states of the identities into events. docs/mqtt.md says how to follow them."""

from dataclasses import dataclass, field

from edge.core.assertions import Assertion
from edge.core.events import AnnouncedCorrectionData, IdentityData, MergeData, ParticularsData, TrackData
from edge.store.gallery import Gallery
from edge.store.passages import as_corrected
from edge.store.tracks import Track
from edge.store.vessels import Vessel

# By a correction's action: each of its values, and the field of `Vessel` that holds it.
_PARTICULARS = {
    "registration": "given_registration",
    "mmsi": "given_mmsi",
    "ship_type": "given_type",
    "length_m": "given_length_m",
}
VALUES = {"named": {"name": "name"}, "noted": {"notes": "notes"}, "described": _PARTICULARS, "untied": _PARTICULARS}


@dataclass
class Change:
    """What a derivation has touched, as it was before."""

    tracks: dict[str, tuple[Track | None, bool]] = field(default_factory=dict)  # and whether a person changed it
    ids_before: dict[str, str | None] = field(default_factory=dict)  # the vessel that each id stood for
    vessels_before: dict[str, Vessel | None] = field(default_factory=dict)
    by_person: bool = False  # whether a person has regrouped the ids


def announce(gallery: Gallery, change: Change, decided_track: str | None = None) -> None:
    """First the ids that part, then those that join, and then each passage that those events leave wrong."""
    vessels = {one: gallery.vessel(one) for one in change.ids_before}
    ids_now = {one: vessel.id if vessel else None for one, vessel in vessels.items()}
    for one, before in change.ids_before.items():
        if before and before != one == ids_now[one]:
            gallery.outbox.add("vessel.unmerged", MergeData(from_vessel_id=one, vessel_id=before))
    for one, now in ids_now.items():
        if now and now != one == change.ids_before[one]:
            gallery.outbox.add("vessel.merged", MergeData(from_vessel_id=one, vessel_id=now))

    moved: dict[str, bool] = {}  # and whether by a person
    for one, before in change.ids_before.items():
        if before and ids_now.get(before) != ids_now[one]:
            moved |= dict.fromkeys(gallery.tracks.enrolled_as(one), change.by_person)
    for track_id, (was, by_person) in change.tracks.items():
        was = was or Track(track_id)
        now_track = gallery.tracks.get(track_id) or was
        expected = ids_now.get(was.vessel_id or ""), was.verdict, was.confirmed
        if (now_track.vessel_id, now_track.verdict, now_track.confirmed) != expected:
            moved[track_id] = by_person
    for track_id, by_person in moved.items():
        if track_id != decided_track and (data := gallery.passages.own_data(track_id)):  # each node tells of its own
            was = change.tracks[track_id][0] if track_id in change.tracks else gallery.tracks.get(track_id)
            _announce_identity(gallery, data, by_person, is_revision=bool(was and was.verdict))

    for one, vessel in vessels.items():
        if ids_now[one] == one or (not vessel and gallery.assertions.enrolment_order(one)):  # not merged or forgotten
            was_known, is_known = (
                (each or Vessel(one, "")).as_announced() for each in (change.vessels_before.get(one), vessel)
            )
            if is_known != was_known:
                gallery.outbox.add("particulars.changed", ParticularsData(vessel_id=one, **is_known))


def announce_correction(gallery: Gallery, made: Assertion, change: Change) -> None:
    """With the values that it has left, and the passages whose vessel it has changed."""
    data = AnnouncedCorrectionData.model_validate(made.value)
    if vessel := gallery.vessel(data.vessel_id):
        fields = VALUES.get(data.undone or data.action, {})
        data.values = {name: getattr(vessel, column) or None for name, column in fields.items()}
    for one in gallery.assertions.of_act(made.act):
        if one.kind == "misread":
            data.values["text"] = one.value["text"]
    regrouped = [one for one, before in change.ids_before.items() if before and before != _present_id(gallery, one)]
    moved = (track_id for one in regrouped for track_id in gallery.tracks.enrolled_as(one))
    data.track_ids = data.track_ids or list(moved)
    gallery.outbox.add("correction.made", data)


def _present_id(gallery: Gallery, vessel_id: str) -> str | None:
    vessel = gallery.vessel(vessel_id)
    return vessel.id if vessel else None


def _announce_identity(gallery: Gallery, data: TrackData, by_person: bool, is_revision: bool) -> None:
    track = gallery.tracks.get(data.track_id) or Track(data.track_id)
    vessel = gallery.vessel(track.vessel_id)
    comparison = gallery.comparisons.get(track.track_id)
    seen = as_corrected(data.with_vessel(track.vessel_id).model_dump(), track.is_untied, track.misread)
    verdict = track.verdict or "uncertain"
    revised = IdentityData(
        **seen | (vessel.as_announced() if vessel else {}),
        probability=(track.confirmed or track.probability) * (verdict == "matched"),
        new_probability=verdict == "new",
        candidates=[],
        previous=gallery.passages.previous(vessel.id, track.track_id) if vessel else None,
        hull_seen=round(sum(comparison.seen) / len(comparison.seen), 2) if comparison else 0,
        model_id=gallery.model_id,
        decided_by="operator" if by_person else "models",
        revision=is_revision,
    )
    gallery.outbox.add(f"identity.{verdict}", revised)
