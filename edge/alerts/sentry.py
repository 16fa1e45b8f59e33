"""Raises each kind of alert once in a visit."""

from base64 import b64encode

from edge.alerts.watchlist import Watchlist
from edge.gallery.gallery import Gallery
from edge.match.visit import Visit
from edge.pictures import as_jpeg
from edge.publish.events import AlertData, timestamp
from edge.window.portrait import portrait

SAME_VISIT_S = 30  # a vessel that is back in view sooner was only hidden
UNCERTAIN_S = 20  # a vessel that is still uncertain after this is unknown


class Sentry:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql, self._watchlist = gallery, gallery.sql, Watchlist(gallery)

    def check(self, visit: Visit, ending: bool = False) -> None:
        vessel = self._gallery.vessel(visit.vessel_id)
        if "watched" not in visit.alerts and (entry := self._watchlist.entry_for(vessel, visit.ais)):
            self.alert("watched", visit, entry.note or f"{entry.label} is on the watchlist")
        decided = vessel or (visit.verdict and (ending or visit.last_s - visit.first_s > UNCERTAIN_S))
        named = (vessel and vessel.known_as) or (visit.ais and visit.ais.name)
        if "unknown" not in visit.alerts and decided and not named:
            for zone in sorted(visit.route.entered):
                if entry := self._watchlist.entry_for_zone(visit.camera, zone):
                    return self.alert("unknown", visit, entry.note or f"An unknown vessel is in {zone}")

    def alert(self, kind: str, visit: Visit, reason: str) -> None:
        if kind in visit.alerts:
            return
        visit.alerts.add(kind)
        with self._gallery.transaction():
            # A repeat is kept without a reason, so that a vessel that is hidden again and again stays one visit.
            repeat = self._was_raised_just_now(kind, visit)
            row = visit.track_id, kind, timestamp(), "" if repeat else reason
            self._sql.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?)", row)
            if not repeat:
                vessel, crops = self._gallery.vessel(visit.vessel_id), visit.window.crops
                picture = b64encode(as_jpeg(portrait(crops), 80)).decode() if crops else None
                known = dict(visit.data()) | (vessel.as_announced() if vessel else {})
                self._gallery.outbox.add(f"alert.{kind}", AlertData(**known, reason=reason, picture=picture))

    def _was_raised_just_now(self, kind: str, visit: Visit) -> bool:
        rows = self._sql.execute(
            """SELECT 1 FROM sightings own JOIN sightings other USING (run, camera)
               JOIN alerts ON alerts.track_id = other.track_id
               WHERE own.track_id = ? AND kind = ? AND other.last_s > own.first_s - ?
               AND (other.vessel_id = ? OR other.mmsi = ?)""",
            (visit.track_id, kind, SAME_VISIT_S, visit.vessel_id, visit.mmsi),
        )
        return bool(rows.fetchall())
