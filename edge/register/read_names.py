"""Works out each vessel's texts, painted name and registration from those of its passages.

They are derived, and not kept as they come. So after a merge, a split or an undo they are right again by themselves.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from edge.core.names import painted_keys, registration_key
from edge.store.gallery import Gallery
from edge.store.particulars import fleet_entry
from edge.store.texts import Staleness, pack_readings, unpack_readings
from edge.store.vessel import Vessel
from edge.text.alignment import combined, grouped
from edge.text.layout import looks_like_a_name, possible_names
from edge.text.reading import Reading, likely_keys
from edge.text.scoring import have_one_form, listed_key, name_forms

PASSAGES_COMBINED = 12  # the latest, so a vessel that is repainted gets its new name in time
MOST_LINES = 6
INDEXED_KEYS = 6  # for each line
SOUGHT_KEYS = 24
MOST_HOLDERS = 2  # a word on more vessels is not a name
VESSELS_IN_A_REFRESH = 20


class ReadIdentity(NamedTuple):
    name: str | None = None
    registration: str | None = None


class ReadNames:
    """Changes run in the caller's transaction."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._texts = gallery.texts

    def refresh(self, completely: bool = False) -> None:
        """Bring some of the vessels up to date whose passages, names or list entries have changed, or all."""
        for _ in count() if completely else range(VESSELS_IN_A_REFRESH):
            if not (stale := self._texts.next_stale()):
                return
            self._refresh_vessel(*stale)
            self._texts.mark_fresh(stale[0])

    def texts_of(self, vessel: Vessel, except_track: str | None = None) -> list[Reading]:
        """What was read on it, and what operators, AIS and the fleet list say that it is called."""
        readings = self._combine(vessel.id, except_track) if except_track else unpack_readings(vessel.readings)
        entry = fleet_entry(vessel, self._gallery.fleet) if readings or not vessel.readings else None
        names = vessel.name, vessel.ais_name, entry and entry.name
        registrations = vessel.given_registration, entry and entry.registration
        return [
            *readings,
            *map(Reading.given, dict.fromkeys(key for name in names if name for key in painted_keys(name))),
            *(Reading.given(key, "registration") for one in registrations if one and (key := registration_key(one))),
        ]

    def identify(self, readings: Sequence[Reading], vessel_id: str | None) -> ReadIdentity:
        """An entry of the fleet list or the watchlist is recognised even if its reading alone is not sure."""
        registrations = sorted((one for one in readings if one.is_registration), key=lambda one: -one.score)
        words = possible_names(readings)
        sure = next((one for one in registrations if one.is_sure), None)
        registration = sure.shown if sure else None
        for reading in (*registrations, *words):
            if listed := self._listed(reading, sure):
                name = listed.name or self._unlisted_name(words, vessel_id)
                return ReadIdentity(name, listed.registration or registration)
        return ReadIdentity(self._unlisted_name(words, vessel_id), registration)

    def _refresh_vessel(self, vessel_id: str, step: Staleness) -> None:
        vessel = self._gallery.stored_vessel(vessel_id)
        if not vessel or vessel != self._gallery.vessel(vessel_id):  # it has been forgotten or merged
            return self._texts.index(vessel_id, [])
        if step >= Staleness.NAME:
            readings = self._combine(vessel_id) if step == Staleness.COMBINE else unpack_readings(vessel.readings)
            name, registration = self.identify(readings, vessel_id)
            details = {"readings": pack_readings(readings), "read_name": name, "read_registration": registration}
            if any(getattr(vessel, column) != value for column, value in details.items()):
                self._gallery.edit(vessel_id, **details)
                vessel = self._gallery.vessel(vessel_id) or vessel
        texts = self.texts_of(vessel)
        self._texts.index(vessel_id, likely_keys([form for one in texts for form in name_forms(one)], INDEXED_KEYS))
        if step == Staleness.COMBINE:
            self._rename_sharers(texts, vessel_id)

    def _rename_sharers(self, texts: Sequence[Reading], vessel_id: str) -> None:
        """The first vessels of an owner may have been named after it."""
        for word in (one for one in texts if one.count and not one.is_registration):
            if len(holders := self._texts.vessels_with(likely_keys([word], INDEXED_KEYS))) > MOST_HOLDERS:
                for other in filter(None, map(self._gallery.vessel, holders)):
                    if other.read_name and other.id != vessel_id:
                        self._texts.mark_stale(other.id, Staleness.NAME)

    def _combine(self, vessel_id: str, except_track: str | None = None) -> tuple[Reading, ...]:
        passages = self._texts.of_passages(vessel_id, PASSAGES_COMBINED)
        readings = [one for track_id, each in passages.items() if track_id != except_track for one in each]
        groups = sorted(grouped(readings), key=lambda group: -len(group) * (1 + group[0].is_registration))
        return tuple(map(combined, groups[:MOST_LINES]))

    def _listed(self, reading: Reading, sure_registration: Reading | None) -> ReadIdentity | None:
        keys = likely_keys(name_forms(reading), SOUGHT_KEYS)
        in_fleet = self._gallery.fleet.find(keys)
        watched = self._gallery.watchlist.labels_of(keys)
        if not (in_fleet or watched):
            return None
        length = self._gallery.fleet.count() + self._gallery.watchlist.count()
        if not (key := listed_key(reading, dict.fromkeys([*(one.key for one in in_fleet), *watched]), length)):
            return None
        for found in (one for one in in_fleet if one.key == key):
            entry = found.entry
            if found.kind == "registration":
                return ReadIdentity(entry.name, entry.registration)
            if not _contradicts(sure_registration, entry.registration):
                return ReadIdentity(entry.name)
        label = watched.get(key)
        return (ReadIdentity(None, label) if reading.is_registration else ReadIdentity(label)) if label else None

    def _unlisted_name(self, words: Sequence[Reading], vessel_id: str | None) -> str | None:
        """The largest sure word near an end of the hull that few other vessels have."""
        for word in words:
            if word.is_sure and looks_like_a_name(word) and not word.key.isdigit():
                holders = self._texts.vessels_with(likely_keys([word], INDEXED_KEYS))
                if len(set(holders) - {vessel_id}) < MOST_HOLDERS:
                    return word.text
        return None


def _contradicts(read: Reading | None, listed: str | None) -> bool:
    given = Reading.given(registration_key(listed or ""), "registration")
    return bool(read and have_one_form(read, given) and read.key != given.key)
