"""Raises each kind of alert once in a passage."""

from base64 import b64encode

from edge.alerts.watchlist import Watchlist
from edge.core.events import AlertData, timestamp
from edge.core.pictures import as_jpeg
from edge.register.passage import Passage
from edge.store.gallery import Gallery
from edge.window.portrait import portrait

SAME_VISIT_S = 30  # a vessel that is back in view sooner was only hidden
UNCERTAIN_S = 20  # a vessel that is still uncertain after this is unknown


class AlertRules:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql, self._watchlist = gallery, gallery.sql, Watchlist(gallery)

    def check(self, passage: Passage, ending: bool = False) -> None:
        vessel = self._gallery.vessel(passage.vessel_id)
        if "watched" not in passage.alerts and (entry := self._watchlist.entry_for(vessel, passage.ais)):
            self.alert("watched", passage, entry.note or f"{entry.label} is on the watchlist")
        decided = vessel or (passage.verdict and (ending or passage.last_s - passage.first_s > UNCERTAIN_S))
        named = (vessel and vessel.known_as) or (passage.ais and passage.ais.name)
        if "unknown" not in passage.alerts and decided and not named:
            for zone in sorted(passage.route.entered):
                if entry := self._watchlist.entry_for_zone(passage.camera, zone):
                    return self.alert("unknown", passage, entry.note or f"An unknown vessel is in {zone}")

    def alert(self, kind: str, passage: Passage, reason: str) -> None:
        if kind in passage.alerts:
            return
        passage.alerts.add(kind)
        with self._gallery.transaction():
            # A repeat is kept without a reason, so that a vessel that is hidden again and again stays one passage.
            repeat = self._was_raised_just_now(kind, passage)
            row = passage.track_id, kind, timestamp(), "" if repeat else reason
            self._sql.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?)", row)
            if not repeat:
                vessel, crops = self._gallery.vessel(passage.vessel_id), passage.window.crops
                picture = b64encode(as_jpeg(portrait(crops), 80)).decode() if crops else None
                known = dict(passage.data()) | (vessel.as_announced() if vessel else {})
                self._gallery.outbox.add(f"alert.{kind}", AlertData(**known, reason=reason, picture=picture))

    def _was_raised_just_now(self, kind: str, passage: Passage) -> bool:
        rows = self._sql.execute(
            """SELECT 1 FROM sightings own JOIN sightings other USING (run, camera)
               JOIN alerts ON alerts.track_id = other.track_id
               WHERE own.track_id = ? AND kind = ? AND other.last_s > own.first_s - ?
               AND (other.vessel_id = ? OR other.mmsi = ?)""",
            (passage.track_id, kind, SAME_VISIT_S, passage.vessel_id, passage.mmsi),
        )
        return bool(rows.fetchall())
