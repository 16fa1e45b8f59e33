"""Adds, changes and removes cameras while the daemon runs. A change is checked in full before any of it is made."""

import logging
import queue
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from edge.app.camera_list import AREAS, all_cameras
from edge.app.camera_worker import CameraWorker
from edge.app.daemon import Daemon
from edge.app.pipeline import Pipeline
from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.store.added_cameras import AddedCameras, write_added_cameras
from edge.store.drawings import with_drawings
from edge.video.feeds import Feeds, check_source
from edge.video.source import Source

log = logging.getLogger(__name__)

LONGEST_WAIT_S = 30

Changed = dict[str, list[str]]  # the names of the cameras that were `added`, `changed` and `removed`


@dataclass
class Hangup:
    """A plain flag, because a signal's handler must take no lock."""

    is_pending: bool = False


@contextmanager
def catching_hangups() -> Iterator[Hangup]:
    hangup = Hangup()
    if not hasattr(signal, "SIGHUP"):  # Windows
        yield hangup
        return
    before = signal.signal(signal.SIGHUP, lambda *_: setattr(hangup, "is_pending", True))
    try:
        yield hangup
    finally:
        signal.signal(signal.SIGHUP, before)


class CameraChanges:
    """Any thread may ask for a change. The main loop makes it, between two results, when it calls `make_pending`."""

    def __init__(
        self,
        configured: Site,
        added: AddedCameras,
        read_settings: Callable[[], Site],
        hangup: Hangup,
        detector: Detector,
        feeds: Feeds,
        pipeline: Pipeline,
        daemon: Daemon,
    ) -> None:
        self.on_change: list[Callable[[Sequence[CameraSettings]], None]] = []  # called on the writer's thread
        self._configured = configured
        self._added = added
        self._read_settings = read_settings
        self._hangup = hangup
        self._detector = detector
        self._feeds = feeds
        self._pipeline = pipeline
        self._daemon = daemon
        self._pending: queue.Queue[tuple[Callable[[], Changed], Future[Changed]]] = queue.Queue()

    def listed(self) -> list[dict[str, Any]]:
        return [
            {"name": source.camera.name, "source": source.shown, "added": not self._is_configured(source.camera.name)}
            for source in self._feeds.sources
        ]

    def put(self, name: str, settings: dict[str, Any]) -> Changed:
        def put() -> Changed:
            self._refuse_configured(name)
            return self._switch_to(self._configured, self._added | {name: settings})

        return self._request(put)

    def delete(self, name: str) -> Changed:
        def delete() -> Changed:
            self._refuse_configured(name)
            if name not in self._added:
                raise NotFoundError(f"There is no camera {name!r}", "GET /api/cameras lists them.")
            return self._switch_to(self._configured, {key: one for key, one in self._added.items() if key != name})

        return self._request(delete)

    def reload(self) -> Changed:
        return self._request(self._reload)

    def make_pending(self) -> None:
        if self._hangup.is_pending:
            self._hangup.is_pending = False
            try:
                self._reload()
            except (HullprintError, OSError) as error:
                log.error("The settings were not reloaded, and the old ones go on. %s", error)
        while not self._pending.empty():
            change, answer = self._pending.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(change())
                except HullprintError as error:
                    answer.set_exception(error)
                except OSError as error:
                    answer.set_exception(HullprintError(f"Nothing was changed ({error})", "Check the file."))

    def _request(self, change: Callable[[], Changed]) -> Changed:
        self._refuse_recordings()
        answer: Future[Changed] = Future()
        self._pending.put((change, answer))
        try:
            return answer.result(LONGEST_WAIT_S)
        except TimeoutError:
            if answer.cancel():
                raise ConflictError("The daemon is too busy, and nothing was changed", "See /health.") from None
            return answer.result()

    def _reload(self) -> Changed:
        self._refuse_recordings()
        fresh = self._read_settings()
        if len(fresh.cameras) < len(self._configured.cameras) and not fresh.file_lists_cameras:
            cause = "The settings file lists no cameras, as if it were empty or half written"
            raise HullprintError(cause, "To remove them all, write `cameras: []`.")
        changed = self._switch_to(self._configured.model_copy(update={"cameras": fresh.cameras}), self._added)
        log.info("The cameras' settings have been reloaded")
        if others := [name for name, value in fresh if value != getattr(self._configured, name)]:
            log.warning("The changes to %s take effect only after a restart", ", ".join(others))
        return changed | {"needs_restart": others}

    def _switch_to(self, configured: Site, added: AddedCameras) -> Changed:
        pipeline = self._pipeline
        before = {camera.name: camera for camera in pipeline.site.cameras}
        after = {camera.name: camera for camera in all_cameras(configured, added)}
        different = [camera for name, camera in after.items() if camera != before.get(name)]
        drawn = {one.name: pipeline.writer.call(with_drawings, pipeline.gallery.sql, one) for one in different}
        sources = {one.name: _live_source(one) for one in different if _needs_connection(before.get(one.name), one)}
        if added != self._added:
            write_added_cameras(pipeline.site.state, added)

        # Nothing below is refused. Routes look a camera up in `site` first, so it has no camera without a worker.
        self._configured = configured
        self._added = added
        stopped = [name for name in before if name in sources or name not in after]
        self._set_cameras([camera for name, camera in before.items() if name not in stopped])
        for name in stopped:
            self._feeds.remove(name)
            pipeline.end_tracks(name)
            pipeline.set_camera_worker(name, None)
            self._daemon.note_camera(name, exists=name in after)
        for name, camera in drawn.items():
            if name in sources:
                worker = CameraWorker(camera, pipeline.site, self._detector)
                pipeline.set_camera_worker(name, worker)
                self._daemon.note_camera(name, exists=True)
                self._feeds.add(sources[name], worker)
            else:
                pipeline.set_camera_settings(camera)
        self._set_cameras(list(after.values()))
        for notify in self.on_change:
            pipeline.writer.call(notify, pipeline.site.cameras)

        changed = {
            "added": [name for name in drawn if name not in before],
            "changed": [name for name in drawn if name in before],
            "removed": [name for name in before if name not in after],
        }
        for how, names in changed.items():
            for name in names:
                log.info("Camera %s: %s", name, how)
        return changed

    def _set_cameras(self, cameras: list[CameraSettings]) -> None:
        self._pipeline.site = self._pipeline.site.model_copy(update={"cameras": cameras})

    def _is_configured(self, name: str) -> bool:
        return any(camera.name == name for camera in self._configured.cameras)

    def _refuse_configured(self, name: str) -> None:
        if self._is_configured(name):
            cause = f"Camera {name!r} comes from the settings file or the command line"
            raise ConflictError(cause, "Change the file, and then send POST /api/reload or SIGHUP.")

    def _refuse_recordings(self) -> None:
        if not self._feeds.live:
            raise ConflictError("A run of recordings cannot change its cameras", "Start another run.")


def _needs_connection(before: CameraSettings | None, after: CameraSettings) -> bool:
    return not before or before.model_dump(exclude=AREAS) != after.model_dump(exclude=AREAS)


def _live_source(camera: CameraSettings) -> Source:
    source = Source.of(camera)
    if not source.live:
        raise HullprintError(f"Camera {camera.name} is a recording", "Read it in a run of its own.")
    check_source(source)
    return source
