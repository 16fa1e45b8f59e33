"""Reads recordings into the state of a daemon that is running. Such a run is that daemon's guest.

It has a pipeline of its own, so it can fill in for a camera that is also being watched live. It only stores: the
daemon publishes, notifies, syncs and deletes.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edge.app.camera_worker import FrameResult
from edge.app.maintenance import Maintenance
from edge.app.pipeline import Pipeline
from edge.app.resuming import Resumer
from edge.app.supervisor import Supervisor
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.store.database import open_state_beside_daemon
from edge.store.gallery import Gallery
from edge.store.outbox import Outbox
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.video.status import StatusChange

log = logging.getLogger(__name__)

HOST_LOCK = "host.lock"
GUEST_LOCK = "guest.lock"
TICK_S = 0.5
NICENESS = 10


def hosting_guests(state: Path) -> FileLock:
    """A daemon holds this lock while it serves. The state's own lock may also be held for a restore or an upgrade."""
    return FileLock(state / HOST_LOCK)


def _has_host(state: Path) -> bool:
    if not (state / HOST_LOCK).exists():
        return False
    try:
        with FileLock(state / HOST_LOCK, blocking=False):
            return False
    except Timeout:
        return True


def as_guest(site: Site, named: Collection[str]) -> Site | None:
    """The site without all that the daemon does. None unless a daemon is running, and the sources are recordings.

    If any cameras were `named` on the command line, the others are left to the daemon.
    """
    cameras = [camera for camera in site.cameras if camera.name in named or not named]
    if not cameras or any(Source.of(camera).live for camera in cameras) or not _has_host(site.state):
        return None
    ais = site.ais.model_copy(update={"source": None}) if "://" in (site.ais.source or "") else site.ais
    web = site.web.model_copy(update={"enabled": False})
    return site.model_copy(update={"cameras": cameras, "ais": ais, "web": web, "notify": [], "gallery": None})


@contextmanager
def open_as_guest(state: Path) -> Iterator[sqlite3.Connection]:
    try:
        held = FileLock(state / GUEST_LOCK).acquire(blocking=False)
    except Timeout:
        raise HullprintError(f"Another run is reading recordings into {state}", "Wait for it to end.") from None
    if hasattr(os, "nice"):  # live cameras cannot wait for the processor, and recordings can
        os.nice(NICENESS)
    with held, open_state_beside_daemon(state) as connection:
        yield connection


class _GuestOutbox(Outbox):
    def release(self, on_event: Callable[[str], None]) -> None:
        """The daemon does this, so that its `--events` file misses nothing."""


def guest_gallery(database: sqlite3.Connection, model_id: str) -> Gallery:
    gallery = Gallery(database)
    if gallery.model_id != model_id:
        cause = f"The running daemon uses the model {gallery.model_id}, and this run {model_id}"
        raise HullprintError(cause, "Give the daemon's --config or --models.")
    gallery.outbox = _GuestOutbox(database, gallery.node)
    return gallery


def read_as_guest(
    feeds: Feeds,
    pipeline: Pipeline,
    supervisor: Supervisor,
    on_frame: Sequence[Callable[[FrameResult], None]],
    finish: Callable[[bool], None],
) -> None:
    """It ends if the daemon does, because a daemon that starts ends all open passages.

    `finish` is told whether it ended early.
    """
    state = pipeline.site.state
    log.info("A daemon is running on %s. It publishes what is found in these recordings", state)
    resumer = Resumer(feeds, pipeline)
    maintenance = Maintenance(pipeline)
    stop = supervisor.stop
    next_tick_s = 0.0
    has_host = True
    with closing(feeds.read(pipeline.camera_workers, stop, pipeline.decided)) as results:
        for result in results:
            while time.monotonic() >= next_tick_s and not stop.is_set():
                pipeline.tick()
                if not (has_host := _has_host(state)):
                    stop.set()
                elif maintenance.has_room():
                    next_tick_s = time.monotonic() + TICK_S
                else:
                    stop.wait(TICK_S)
            if stop.is_set():
                break
            resumer.note(result)
            if isinstance(result, StatusChange):
                pipeline.end_tracks(result.camera)
                continue
            pipeline.process(result)
            for notify in on_frame:
                notify(result)
    for camera in pipeline.camera_workers:
        pipeline.end_tracks(camera)
    finish(stop.is_set())
    if not has_host:
        raise HullprintError("The daemon has stopped, so this run has too", "Run it again to read the rest.")
