"""Encodes and stores passages' frames and clips, on a thread and a connection of its own."""

import logging
import queue
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import av

from edge.core.boxes import NO_BOXES, rounded
from edge.core.events import timestamp
from edge.core.frame import Frame
from edge.core.packets import KeptPacket
from edge.core.pictures import Floats, as_jpeg
from edge.core.settings import Site
from edge.store.database import connect
from edge.store.media import Media, disk_of
from edge.video.clips import as_mp4, shown_span, without_areas

log = logging.getLogger(__name__)

MOST_WAITING = 256  # the jobs of a crowded picture share one frame
LONGEST_WAIT_S = 30
SPARE_MB = 300  # above `limits.least_free_mb`, so that clips never stop the daemon from deciding


@dataclass(frozen=True)
class MediaJob:
    track_id: str
    frame: Frame
    box: Floats
    packets: list[KeptPacket]


class MediaWriter:
    def __init__(self, site: Site, may_wait: bool) -> None:
        """Recordings `may_wait` for the disk. Live cameras lose a frame and a clip instead."""
        self._site = site
        self._may_wait = may_wait
        self._jobs: queue.Queue[MediaJob | None] = queue.Queue()
        self._room = threading.Semaphore(MOST_WAITING)
        self._problem: str | None = None

    def problems(self) -> list[str]:
        return [self._problem] if self._problem else []

    def submit(self, job: MediaJob) -> None:
        if self._room.acquire(timeout=LONGEST_WAIT_S if self._may_wait else 0):
            self._jobs.put(job)
        else:
            self._report("the disk is too slow")

    def serve(self, after_restart: bool = True) -> None:
        """Store jobs until `close` has been called and none is left.

        `after_restart`, it first deletes unfinished files. A process beside the daemon must not: one may be in use.
        """
        with closing(connect(self._site.state)) as connection:
            media = Media(connection)
            media.delete_unwanted(after_restart)
            while job := self._jobs.get():
                self._room.release()
                try:
                    self._store(job, media)
                except (OSError, av.FFmpegError, sqlite3.OperationalError) as error:
                    self._report(getattr(error, "strerror", None) or str(error))

    def close(self) -> None:
        self._jobs.put(None)

    def _store(self, job: MediaJob, media: Media) -> None:
        if shutil.disk_usage(disk_of(self._site.state)).free / 1e6 < self._site.limits.least_free_mb + SPARE_MB:
            return self._report("the disk is nearly full")
        frame = job.frame
        seen_at = frame.seen_at or datetime.now(UTC)
        if self._site.evidence.frame:
            frame = (frame.in_main_stream and frame.in_main_stream(frame, NO_BOXES)) or frame
            height, width = frame.picture.shape[:2]
            details = {"width": width, "height": height, "box": rounded(job.box), "file": frame.file}
            at = timestamp(seen_at)
            media.add(job.track_id, "frame", as_jpeg(frame.picture), at, at, details)
        if job.packets and (stream_format := job.packets[0].format):
            first_at, last_at = (
                timestamp(seen_at + timedelta(seconds=at_s - frame.stream_s)) for at_s in shown_span(job.packets)
            )
            clip, codec = as_mp4(job.packets), stream_format.codec
            if frame.privacy:
                clip, codec = without_areas(clip, frame.privacy, frame.aspect), "h264"
            media.add(job.track_id, "clip", clip, first_at, last_at, {"codec": codec})
        self._problem = None

    def _report(self, reason: str) -> None:
        problem = f"Frames and clips are not kept: {reason}. Check the state's disk."
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
