"""Keeps the register: the one listener that the daemon needs for it."""

from collections.abc import Sequence

from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.register.area_events import AreaEvents
from edge.register.berths import BerthStays
from edge.store.gallery import Gallery


class RegisterKeeper(PassageListener):
    def __init__(self, gallery: Gallery, site: Site, live: bool = False) -> None:
        """A run that is not `live` may have only some of the site's cameras."""
        self._areas = AreaEvents(gallery)
        self._berths = BerthStays(gallery, site.stays)
        if live:
            self.set_cameras(site.cameras)

    def set_cameras(self, cameras: Sequence[CameraSettings]) -> None:
        """These are now all of the site's cameras."""
        self._berths.end_unwatched([camera.name for camera in cameras])

    def on_seen(self, passage: Passage) -> None:
        self._areas.on_seen(passage)
        self._berths.on_seen(passage)

    def on_frame(self, frame: Frame, passages: Sequence[Passage]) -> None:
        self._berths.on_frame(frame, passages)

    def on_end(self, passage: Passage) -> None:
        self._areas.on_end(passage)
        self._berths.on_end(passage)
