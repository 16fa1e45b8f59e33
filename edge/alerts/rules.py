"""Raises the alerts that the watchlist asks for."""

from edge.alerts.watchlist import Watchlist
from edge.register.alerting import raise_alert
from edge.register.interfaces import PassageListener
from edge.register.passage import Passage
from edge.store.gallery import Gallery

UNCERTAIN_S = 20  # a vessel that is still uncertain after this is unknown


class AlertRules(PassageListener):
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._watchlist = Watchlist(gallery)

    def on_seen(self, passage: Passage) -> None:
        self._check(passage, ending=False)

    def after_verdict(self, passage: Passage) -> None:
        self._check(passage, ending=False)

    def on_end(self, passage: Passage) -> None:
        self._check(passage, ending=True)

    def _check(self, passage: Passage, ending: bool) -> None:
        vessel = self._gallery.vessel(passage.vessel_id)
        if "watched" not in passage.alerts and (entry := self._watchlist.entry_for(vessel, passage.ais)):
            raise_alert(self._gallery, "watched", passage, entry.note or f"{entry.label} is on the watchlist")
        is_decided = vessel or (passage.verdict and (ending or passage.last_s - passage.first_s > UNCERTAIN_S))
        is_named = (vessel and vessel.known_as) or (passage.ais and passage.ais.name)
        if "unknown" not in passage.alerts and is_decided and not is_named:
            for zone in sorted(passage.route.entered):
                if entry := self._watchlist.entry_for_zone(passage.camera, zone):
                    raise_alert(self._gallery, "unknown", passage, entry.note or f"An unknown vessel is in {zone}")
