"""Stores an alert and its event. A passage raises each kind of alert at most once."""

from base64 import b64encode

from edge.core.events import AlertData
from edge.core.pictures import as_jpeg
from edge.passages.passage import Passage
from edge.store.gallery import Gallery
from edge.window.portrait import portrait

SAME_PASSAGE_S = 30  # a vessel that is back in view sooner was only hidden


def raise_alert(gallery: Gallery, kind: str, passage: Passage, reason: str) -> None:
    if kind in gallery.alerts.kinds_of(passage.track_id):
        return
    with gallery.transaction():
        # A repeat is stored too, so that a vessel that is hidden again and again raises only one alert.
        is_repeat = gallery.alerts.was_raised(kind, passage.track_id, passage.vessel_id, passage.mmsi, SAME_PASSAGE_S)
        gallery.alerts.add(passage.track_id, kind, "" if is_repeat else reason)
        if not is_repeat:
            vessel = gallery.vessel(passage.vessel_id)
            crops = passage.window.crops
            picture = b64encode(as_jpeg(portrait(crops), 80)).decode() if crops else None
            known = dict(passage.data()) | (vessel.as_announced() if vessel else {})
            alert = AlertData(**known, reason=reason, picture=picture)
            gallery.outbox.add(f"alert.{kind}", alert)
            gallery.notifications.add(kind, alert)
