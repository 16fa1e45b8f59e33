"""Keeps the register: the one listener that the daemon needs for it. It stores facts, and the rest is derived."""

from collections.abc import Sequence

from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.area_events import AreaEvents
from edge.register.berths import BerthVisits
from edge.register.watching import WatchedTimes
from edge.store.drawings import with_drawings
from edge.store.gallery import Gallery


class RegisterKeeper(PassageListener):
    def __init__(self, gallery: Gallery, site: Site, live: bool = False) -> None:
        """A run that is not `live` may have only some of the site's cameras."""
        self._gallery = gallery
        self._watched = WatchedTimes(gallery)
        self._areas = AreaEvents(gallery, self._watched, site.stays.arrival_s)
        self._berths = BerthVisits(gallery, self._watched, site.stays)
        self.set_cameras(site.cameras, are_all=live)

    def set_cameras(self, cameras: Sequence[CameraSettings], are_all: bool = True) -> None:
        with self._gallery.transaction():
            for camera in cameras:
                self._gallery.places.note(with_drawings(self._gallery.sql, camera))
            if are_all:
                self._gallery.watched.set_cameras([camera.name for camera in cameras if not camera.snapshots])

    def on_seen(self, passage: Passage) -> None:
        self._areas.on_seen(passage)
        self._berths.on_seen(passage)

    def on_frame(self, frame: Frame, passages: Sequence[Passage]) -> None:
        self._watched.note(frame)

    def on_end(self, passage: Passage) -> None:
        self._areas.on_end(passage)
        self._berths.on_end(passage)

    def on_tick(self) -> None:
        self._watched.save_recordings()
