"""Stores when each camera was watched, and tells what a recording shows a second time."""

from dataclasses import dataclass, field

from edge.core.events import LineData, seconds_between, shifted, timestamp
from edge.core.frame import Frame
from edge.core.local_time import Period
from edge.passages.passage import Passage
from edge.store.gallery import Gallery
from edge.store.watched import VIEWS, View, missing_from

LONGEST_FRAME_GAP_S = 10  # in a longer gap, the camera was not watched
SAVE_EVERY_S = 10
LEAST_LIGHT_S = 60  # dusk must not make a stretch of each frame
CLOCK_ERROR_S = 5  # between a recorder and the daemon


@dataclass
class _Feed:
    """One camera's frames, as long as their times go forward."""

    began_at: str
    view: View
    since: str  # of its present stretch
    until: str
    saved_until: str
    stretches: list[int] = field(default_factory=list)
    crossings: set[int] = field(default_factory=set)  # the stored ones that it has shown


class WatchedTimes:
    """Only a recording can repeat a time. If a live camera seems to, the system clock has been set back."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._feeds: dict[tuple[str, bool], _Feed] = {}  # by camera, and whether it is a recording

    def note(self, frame: Frame) -> None:
        at = timestamp(frame.seen_at)
        view: View = "turned" if frame.view_shift is None else "dim" if frame.is_dim else "clear"
        key = frame.camera, bool(frame.file)
        feed = self._feeds.get(key)
        if not feed or at < feed.until:
            self._save(feed)
            self._feeds[key] = feed = _Feed(at, view, at, at, at)
            self._begin(frame.camera, feed, at, view)
        elif seconds_between(feed.until, at) > LONGEST_FRAME_GAP_S:
            self._begin(frame.camera, feed, at, view)
        elif view != feed.view and ("turned" in (view, feed.view) or seconds_between(feed.since, at) >= LEAST_LIGHT_S):
            self._begin(frame.camera, feed, feed.until, view)
        feed.until = at
        if seconds_between(feed.saved_until, at) >= SAVE_EVERY_S:
            self._save(feed)

    def save_recordings(self) -> None:
        """Their last frame may have come."""
        for (_, is_recording), feed in self._feeds.items():
            if is_recording:
                self._save(feed)

    def was_watched(self, passage: Passage, period: Period) -> bool:
        """Whether all of this time has been watched before."""
        if not (feed := self._recording_of(passage)):
            return False
        return not missing_from(self._gallery.watched.times(passage.camera, VIEWS, period, feed.stretches), period)

    def add_crossing(self, passage: Passage, crossing: LineData) -> bool:
        """Returns False if the register has it already.

        Near the edge of a watched time, it may have been missed then. So there it is looked for.
        """
        at = str(crossing.seen_at)
        around = Period(shifted(at, -CLOCK_ERROR_S), shifted(at, CLOCK_ERROR_S))
        if feed := self._recording_of(passage):
            shown = Period(max(around.since, feed.began_at), around.until)
            twin = next((one for one in self._gallery.crossings.like(crossing, shown) if one not in feed.crossings), 0)
            feed.crossings.add(twin)
            if twin or self.was_watched(passage, around):
                return False
        number = self._gallery.crossings.add(crossing)
        if feed:
            feed.crossings.add(number)
        return True

    def _recording_of(self, passage: Passage) -> _Feed | None:
        return self._feeds.get((passage.camera, True)) if passage.file and not passage.snapshot else None

    def _begin(self, camera: str, feed: _Feed, at: str, view: View) -> None:
        with self._gallery.transaction():
            self._save(feed)
            feed.stretches.append(self._gallery.watched.begin(camera, at, view))
        feed.view = view
        feed.since = feed.until = feed.saved_until = at

    def _save(self, feed: _Feed | None) -> None:
        if feed and feed.saved_until < feed.until:
            with self._gallery.transaction():
                self._gallery.watched.extend(feed.stretches[-1], feed.until)
            feed.saved_until = feed.until
