"""A vessel's painted text, name and registration, from what was read on its passages and what people say it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from edge.core.names import painted_keys, registration_key
from edge.store.gallery import Gallery
from edge.store.packing import pack_readings, unpack_readings
from edge.store.particulars import fleet_entry
from edge.store.tracks import READ_COUNTED
from edge.store.vessels import Vessel
from edge.text.alignment import combined, grouped, is_same_line
from edge.text.layout import looks_like_a_name, possible_names
from edge.text.reading import PREFIXES, Reading, likely_keys
from edge.text.scoring import have_one_form, listed_key, name_forms

MOST_LINES = 6
INDEXED_KEYS = 6  # for each line
SOUGHT_KEYS = 24
MOST_HOLDERS = 2  # a word on more vessels is not a name


class ReadIdentity(NamedTuple):
    name: str | None = None
    registration: str | None = None


class PaintedNames:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._vessels = gallery.vessels

    def with_paint(self, vessel: Vessel) -> Vessel:
        """This also marks the vessels as stale that may be named after a word which has now become common."""
        lines, misreadings = self._combine(vessel)
        name, registration = self.identify(lines, vessel.id)
        packed = pack_readings(lines)
        if packed != (self._vessels.exactly(vessel.id) or vessel).readings:
            self._doubt_sharers(lines, vessel.id)
        return replace(
            vessel,
            readings=packed,
            misreadings=pack_readings(misreadings),
            read_name=name,
            read_registration=registration,
        )

    def index_keys(self, vessel: Vessel) -> list[str]:
        return likely_keys([form for one in self.texts_of(vessel) for form in name_forms(one)], INDEXED_KEYS)

    def own_texts(self, vessel: Vessel) -> list[Reading]:
        """What is painted on it, as far as is known."""
        key = registration_key(vessel.given_registration or "")
        return [*unpack_readings(vessel.readings), *([Reading.given(key, "registration")] if key else [])]

    def texts_of(self, vessel: Vessel, except_track: str | None = None) -> list[Reading]:
        """All that its paint may be read as: what was read and misread, and what operators, AIS and the list say."""
        stored = unpack_readings(vessel.readings), unpack_readings(vessel.misreadings)
        lines, misreadings = self._combine(vessel, except_track) if except_track else stored
        entry = fleet_entry(vessel, self._gallery.fleet) if lines or not vessel.readings else None
        names = vessel.name, vessel.ais_name, entry and entry.name
        registrations = vessel.given_registration, entry and entry.registration
        return [
            *lines,
            *misreadings,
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

    def _doubt_sharers(self, lines: Sequence[Reading], vessel_id: str) -> None:
        """The first vessels of an owner may have been named after it."""
        for word in (one for one in lines if not one.is_registration):
            holders = set(self._vessels.with_text(likely_keys([word], INDEXED_KEYS))) - {vessel_id}
            for other in filter(None, map(self._gallery.vessel, holders if len(holders) >= MOST_HOLDERS else ())):
                if other.read_name:
                    self._vessels.mark_stale(other.id)

    def _combine(self, vessel: Vessel, except_track: str | None = None) -> tuple[Sequence[Reading], Sequence[Reading]]:
        """Its lines, and what else they have been read as.

        A line that a person has corrected on one passage is corrected on all, also on those that are still to come.
        What was surely read on a passage that a person has vouched for is this vessel's, even if it is outvoted.
        """
        tracks = [one for one in self._gallery.tracks.read(vessel.id, vessel.vouched) if one.track_id != except_track]
        right_texts = {key: text for one in tracks[::-1] for key, text in json.loads(one.misread or "{}").items()}
        read = [(track, one) for track in tracks for one in unpack_readings(track.readings)]
        if key := registration_key(vessel.given_registration or ""):
            given = Reading.given(key, "registration")
            near = (one for _, one in read if one.is_registration and one.key != key and is_same_line(one, given))
            right_texts = dict.fromkeys((one.key for one in near), vessel.given_registration) | right_texts
        latest = [_corrected(one, right_texts) for track, one in read if track in tracks[:READ_COUNTED]]
        groups = grouped([one for one in latest if one.slots])
        groups.sort(key=lambda group: -len(group) * (1 + group[0].is_registration))
        right_keys = {_corrected(one, right_texts).key for _, one in read if one.key in right_texts}
        lines = [
            next((replace(one, count=len(group)) for one in group if one.key in right_keys), None) or _line(group)
            for group in groups[:MOST_LINES]
        ]
        misreadings = {
            one.key: one
            for track, one in read[::-1]
            if right_texts.get(one.key, one.is_sure and (track.confirmed or track.clock < vessel.vouched))
            and all(one.key != line.key for line in lines)
        }
        return lines, list(misreadings.values())[-MOST_LINES:]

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
                holders = self._vessels.with_text(likely_keys([word], INDEXED_KEYS))
                if len(set(holders) - {vessel_id}) < MOST_HOLDERS:
                    return word.text
        return None


def _line(group: Sequence[Reading]) -> Reading:
    """Doubtful readings do not unsettle a surely read word, which may be all that tells two sisters apart."""
    line = combined(group)
    sure = [one for one in group if one.is_sure]
    return line if line.is_sure or line.is_registration or not sure else replace(combined(sure), count=len(group))


def _corrected(line: Reading, right_texts: Mapping[str, str | None]) -> Reading:
    if (text := right_texts.get(line.key)) is None:
        return line
    text = text.removeprefix(PREFIXES.get(line.kind, ""))
    return replace(line, text=text, slots=Reading.given(text).slots)


def _contradicts(read: Reading | None, listed: str | None) -> bool:
    given = Reading.given(registration_key(listed or ""), "registration")
    return bool(read and have_one_form(read, given) and read.key != given.key)
