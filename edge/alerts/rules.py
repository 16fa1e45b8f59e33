"""Raises the alerts that the watchlist asks for, and the one for a hull that contradicts its AIS."""

from weakref import WeakKeyDictionary

from edge.alerts.watchlist import Watchlist
from edge.core.names import painted_key, painted_keys
from edge.identity.painted_names import PaintedNames, ReadIdentity
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.alerting import raise_alert
from edge.store.gallery import Gallery
from edge.store.particulars import fleet_entry
from edge.store.vessels import Vessel
from edge.store.watchlist import Entry
from edge.text.alignment import is_same_line
from edge.text.reader import TextLine
from edge.text.reading import Reading

UNCERTAIN_S = 20  # a vessel that is still uncertain after this is unknown


class AlertRules(PassageListener):
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._watchlist = Watchlist(gallery)
        self._painted: WeakKeyDictionary[Passage, tuple[tuple[TextLine, ...], ReadIdentity]] = WeakKeyDictionary()
        self._entered_while_watched: WeakKeyDictionary[Passage, set[str]] = WeakKeyDictionary()

    def on_seen(self, passage: Passage) -> None:
        self._check(passage, ending=False)

    def on_verdict(self, passage: Passage) -> None:
        self._check(passage, ending=False)

    def on_end(self, passage: Passage) -> None:
        self._check(passage, ending=True)

    def _check(self, passage: Passage, ending: bool) -> None:
        vessel = self._gallery.vessel(passage.vessel_id)
        painted = self._read_on(passage)
        raised = self._gallery.alerts.kinds_of(passage.track_id)
        if "watched" not in raised and (entry := self._watchlist.entry_for(vessel, passage.ais, painted)):
            raise_alert(self._gallery, "watched", passage, entry.note or f"{entry.label} is on the watchlist")
        is_decided = vessel or (passage.verdict and (ending or passage.last_s - passage.first_s > UNCERTAIN_S))
        watched_zones = {} if "unknown" in raised else self._watched_zones(passage)
        if is_decided and watched_zones and not self._is_known(passage, vessel):
            zone, entry = min(watched_zones.items())
            tense = "is" if zone in passage.route.zones else "was"
            raise_alert(self._gallery, "unknown", passage, entry.note or f"An unknown vessel {tense} in {zone}")
        if (
            "other_name" not in raised
            and (ending or passage.schedule.settled)
            and _contradicts_ais(passage, painted.name)
        ):
            assert passage.ais
            reason = f"Its hull says {painted.name}, and MMSI {passage.ais.mmsi:09} sends {passage.ais.name}"
            raise_alert(self._gallery, "other_name", passage, reason)

    def _watched_zones(self, passage: Passage) -> dict[str, Entry]:
        """Those that it has been in while they were watched. Its verdict may come after it has left them."""
        zones = {*self._entered_while_watched.get(passage, ()), *passage.route.zones}
        entries = {zone: entry for zone in zones if (entry := self._watchlist.entry_for_zone(passage.camera, zone))}
        self._entered_while_watched[passage] = set(entries)
        return entries

    def _read_on(self, passage: Passage) -> ReadIdentity:
        """From this passage's text alone."""
        lines, painted = self._painted.get(passage, ((), ReadIdentity()))
        if lines is not passage.lines:
            painted = PaintedNames(self._gallery).identify(passage.readings, passage.vessel_id)
            self._painted[passage] = passage.lines, painted
        return painted

    def _is_known(self, passage: Passage, vessel: Vessel | None) -> bool:
        """A stranger does not become known by having a legible name. That name must be on the fleet list."""
        return bool(
            (passage.ais and passage.ais.name)
            or (vessel and (vessel.name or vessel.ais_name))
            or (vessel and vessel.readings and fleet_entry(vessel, self._gallery.fleet))
        )


def _contradicts_ais(passage: Passage, read_name: str | None) -> bool:
    """The painted name is clear, and no line on the hull is like the name that is sent, or like a part of it."""
    if not (read_name and passage.ais and passage.ais.name and painted_key(read_name).isascii()):
        return False
    sent = Reading.given(passage.ais.name)
    painted = [*map(Reading.given, painted_keys(read_name)), *passage.readings]
    is_clear = any(one.is_clear and is_same_line(one, painted[0]) for one in passage.readings)
    return is_clear and not any(
        one.key in sent.key or sent.key in one.key or is_same_line(one, sent) for one in painted
    )
