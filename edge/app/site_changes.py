"""Changes cameras and other settings while the daemon runs. A change is checked in full before any of it is made."""

import logging
import queue
import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from edge.app.added_settings import AddedSettings, with_added_settings, write_added_settings
from edge.app.camera_list import all_cameras, changed_camera
from edge.app.camera_renames import follow_renames
from edge.app.camera_worker import CameraWorker
from edge.app.daemon import Daemon
from edge.app.notifying import Notifying
from edge.app.pipeline import Pipeline
from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.store.added_cameras import UPLOADS, AddedCameras, write_added_cameras
from edge.store.camera_views import AREAS, keep_views
from edge.store.drawings import with_drawings
from edge.store.metadata import write_metadata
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


class Setup(NamedTuple):
    configured: Site  # by the settings file and the command line
    cameras: AddedCameras  # this and the next through the API
    settings: AddedSettings
    named: Collection[str]  # the cameras of the command line


class SiteChanges:
    """Any thread may ask for a change. The main loop makes it, between two results, when it calls `make_pending`."""

    def __init__(
        self,
        setup: Setup,
        read_settings: Callable[[], Site],
        hangup: Hangup,
        detector: Detector,
        feeds: Feeds,
        pipeline: Pipeline,
        daemon: Daemon,
        notifying: Notifying,
    ) -> None:
        self.on_change: list[Callable[[Sequence[CameraSettings]], None]] = []  # called on the writer's thread
        self.on_new_view: Callable[[str], None] = lambda _camera: None  # it has been removed, or connects again
        self._setup = setup
        self._read_settings = read_settings
        self._hangup = hangup
        self._detector = detector
        self._feeds = feeds
        self._pipeline = pipeline
        self._daemon = daemon
        self._notifying = notifying
        self._pending: queue.Queue[tuple[Callable[[], Changed], Future[Changed]]] = queue.Queue()

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "name": source.camera.name,
                "source": source.shown,
                "added": not self._is_configured(source.camera.name),
                "snapshots": source.camera.snapshots,
            }
            for source in self._feeds.sources
        ]

    def settings(self) -> dict[str, Any]:
        site, configured = self._pipeline.site, self._setup.configured
        in_file = {"time_zone": configured.time_zone, "vessel_days": configured.limits.vessel_days or site.gallery}
        names = {one.name for one in configured.notify}
        return {
            "time_zone": site.time_zone and site.time_zone.key,
            "vessel_days": site.limits.vessel_days,
            "fixed": [name for name, value in in_file.items() if value],
            "notify": [one | {"added": one["name"] not in names} for one in self._notifying.described()],
            "uploads": str(site.state.absolute() / UPLOADS),
        }

    def put(self, name: str, settings: dict[str, Any], replace: bool = True) -> Changed:
        def put() -> Changed:
            self._refuse_configured(name)
            if name in self._setup.cameras and not replace:
                raise ConflictError(f"There is a camera {name!r} already", "Choose another name.")
            return self._switch_to(self._setup._replace(cameras=self._setup.cameras | {name: settings}))

        return self._request(put)

    def patch(self, name: str, settings: dict[str, Any]) -> Changed:
        def patch() -> Changed:
            changed = changed_camera(self._added_camera(name), settings)
            return self._switch_to(self._setup._replace(cameras=self._setup.cameras | {name: changed}))

        return self._request(patch)

    def delete(self, name: str) -> Changed:
        def delete() -> Changed:
            self._added_camera(name)
            return self._switch_to(self._setup._replace(cameras=_without(self._setup.cameras, name)))

        return self._request(delete)

    def change_settings(self, settings: dict[str, Any]) -> Changed:
        if fixed := settings.keys() & self.settings()["fixed"]:
            raise ConflictError(f"The settings file decides `{min(fixed)}`", "Change it there, and restart.")
        return self._request(lambda: self._switch_to(self._setup._replace(settings=self._setup.settings | settings)))

    def change_destination(self, name: str, settings: dict[str, Any] | None, replace: bool = True) -> Changed:
        """None removes it, with the alerts that wait for it."""
        if any(one.name == name for one in self._setup.configured.notify):
            raise ConflictError(f"Notification {name!r} is in the settings file", "Change it there, and restart.")
        if name.isdecimal():  # such a name stands for a position in the list
            raise HullprintError("A number cannot be a notification's name", "Give it a word.")
        if settings and "url" in settings:  # the first takes seconds, for which the main loop must not wait
            self._notifying.prepare(with_added_settings(self._setup.configured, {"notify": {name: settings}}))

        def change() -> Changed:
            notify = self._setup.settings.get("notify", {})
            if name in notify and not replace:
                raise ConflictError(f"There is a notification {name!r} already", "Choose another name.")
            if settings is None and name not in notify:
                raise NotFoundError(f"There is no notification {name!r}", "GET /api/settings lists them.")
            notify = _without(notify, name) if settings is None else notify | {name: notify.get(name, {}) | settings}
            changed = self._switch_to(self._setup._replace(settings=self._setup.settings | {"notify": notify}))
            if settings is None:
                self._pipeline.writer.call(self._pipeline.gallery.notifications.drop_waiting, name)
            return changed

        return self._request(change)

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
        configured = self._setup.configured
        if len(fresh.cameras) < len(configured.cameras) and not fresh.file_lists_cameras:
            cause = "The settings file lists no cameras, as if it were empty or half written"
            raise HullprintError(cause, "To remove them all, write `cameras: []`.")
        configured = configured.model_copy(update={"cameras": fresh.cameras})
        changed = self._switch_to(self._setup._replace(configured=configured))
        log.info("The cameras' settings have been reloaded")
        if others := [name for name, value in fresh if value != getattr(configured, name)]:
            log.warning("The changes to %s take effect only after a restart", ", ".join(others))
        return changed | {"needs_restart": others}

    def _switch_to(self, setup: Setup) -> Changed:
        pipeline = self._pipeline
        site = with_added_settings(setup.configured, setup.settings)
        before = {camera.name: camera for camera in pipeline.site.cameras}
        after = {camera.name: camera for camera in all_cameras(site, setup.cameras)}
        different = [camera for name, camera in after.items() if camera != before.get(name)]
        drawn = {one.name: pipeline.writer.call(with_drawings, pipeline.gallery.sql, one) for one in different}
        sources = {one.name: _live_source(one) for one in different if _needs_connection(before.get(one.name), one)}
        has_new_settings = setup.settings != self._setup.settings
        notifiers = self._notifying.prepare(site) if has_new_settings else None
        keep_views(site.state, different)
        if setup.cameras != self._setup.cameras:
            write_added_cameras(site.state, setup.cameras)
        if has_new_settings:
            write_added_settings(site.state, setup.settings)

        # Nothing below is refused. Routes look a camera up in `site` first, so it has no camera without a worker.
        self._setup = setup
        if has_new_settings:
            pipeline.writer.call(self._take_settings, site)
            self._notifying.switch_to(notifiers)
        stopped = [name for name in before if name in sources or name not in after]
        self._set_cameras([camera for name, camera in before.items() if name not in stopped])
        for name in stopped:
            self._feeds.remove(name)
            pipeline.end_tracks(name)
            pipeline.set_camera_worker(name, None)
            self._daemon.note_camera(name, exists=name in after)
            self.on_new_view(name)
        follow_renames(site.state, list(after.values()), setup.named, pipeline.wait_for_matches)
        for name in drawn:
            camera = pipeline.writer.call(with_drawings, pipeline.gallery.sql, after[name])  # it may have been renamed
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

    def _take_settings(self, site: Site) -> None:
        pipeline = self._pipeline
        pipeline.site = pipeline.site.model_copy(
            update={"time_zone": site.time_zone, "limits": site.limits, "notify": site.notify}
        )
        write_metadata(pipeline.gallery.sql, time_zone=site.time_zone.key if site.time_zone else "")
        pipeline.gallery.notifications.set_destinations(site.notify)

    def _added_camera(self, name: str) -> dict[str, Any]:
        self._refuse_configured(name)
        if name not in self._setup.cameras:
            raise NotFoundError(f"There is no camera {name!r}", "GET /api/cameras lists them.")
        return self._setup.cameras[name]

    def _set_cameras(self, cameras: list[CameraSettings]) -> None:
        self._pipeline.site = self._pipeline.site.model_copy(update={"cameras": cameras})

    def _is_configured(self, name: str) -> bool:
        return any(camera.name == name for camera in self._setup.configured.cameras)

    def _refuse_configured(self, name: str) -> None:
        if self._is_configured(name):
            cause = f"Camera {name!r} comes from the settings file or the command line"
            raise ConflictError(cause, "Change the file, and then send POST /api/reload or SIGHUP.")

    def _refuse_recordings(self) -> None:
        if not self._feeds.live:
            raise ConflictError("A run of recordings cannot change its settings", "Start another run.")


def _needs_connection(before: CameraSettings | None, after: CameraSettings) -> bool:
    unused = AREAS if after.follow else AREAS | {"time_zone"}  # a stream's frames are timed as they arrive
    return not before or before.model_dump(exclude=unused) != after.model_dump(exclude=unused)


def _without(by_name: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: one for key, one in by_name.items() if key != name}


def _live_source(camera: CameraSettings) -> Source:
    source = Source.of(camera)
    if not source.live:
        raise HullprintError(f"Camera {camera.name} is a recording", "Read it in a run of its own.")
    check_source(source)
    return source
