"""Lets a run of recordings go on where the last one stopped."""

import math
import time
from datetime import UTC, datetime, timedelta

from edge.app.camera_worker import FrameResult
from edge.app.pipeline import Pipeline
from edge.core.events import timestamp
from edge.store.progress import FootageRead
from edge.video.feeds import Feeds
from edge.video.recording_times import fingerprint
from edge.video.recordings import WATCHED, Span
from edge.video.source import Source
from edge.video.status import StatusChange

MOST_AHEAD = timedelta(days=1)


class Resumer:
    def __init__(self, feeds: Feeds, pipeline: Pipeline) -> None:
        """Tells the feeds what earlier runs have read."""
        self._folders = feeds.recording_folders
        self._writer = pipeline.writer
        self._footage = FootageRead(pipeline.gallery.sql)
        for camera in self._folders:
            read = [Span(*row) for row in self._writer.call(self._footage.spans, camera)]
            watched = [Span(WATCHED, *row) for row in self._writer.call(pipeline.gallery.watched.to_skip, camera)]
            feeds.already_read[camera] = read + watched
        # Files are read faster than real time, so the last run's undated files may have ended in the future.
        latest_s = self._writer.call(self._footage.latest_s, timestamp(datetime.now(UTC) + MOST_AHEAD))
        now_s = max(time.time(), latest_s)
        for source in feeds.sources:
            if (camera := source.camera.name) in feeds.undated_starts:
                feeds.undated_starts[camera] = self._start_of_undated(source, now_s)

    def note(self, result: FrameResult | StatusChange) -> None:
        """Call before the result is decided. A kill then costs at most that frame, and never repeats a decision."""
        if isinstance(result, FrameResult):
            self._store(result.frame.camera, result.frame.stream_s)
        elif result.status == "ended":
            self._store(result.camera, math.inf)

    def _start_of_undated(self, source: Source, now_s: float) -> float:
        if source.kind != "recording" or source.scheme:
            return now_s
        return self._writer.call(self._footage.start_of_undated, source.camera.name, fingerprint(source), now_s)

    def _store(self, camera: str, stream_s: float) -> None:
        if (folder := self._folders.get(camera)) and (spans := folder.spans_until(stream_s)):
            self._writer.call(self._footage.add, camera, spans)
