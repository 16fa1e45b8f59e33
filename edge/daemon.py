"""The rim around the pipeline: cameras in; the broker, the events file and the API out."""

import json
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from edge.camera.feeds import Feeds
from edge.camera.presence import Change
from edge.camera.source import Source
from edge.config import Site
from edge.gallery.database import open_state
from edge.models.loading import Models
from edge.pipeline import Pipeline
from edge.publish.broker import embedded_broker
from edge.publish.connection import BrokerAddress
from edge.publish.publisher import Publisher
from edge.web.server import claim_port, serving

log = logging.getLogger(__name__)

STATS_EVERY_S = 10


def run_daemon(site: Site, events_file: Path | None, show: Callable[[str], None]) -> None:
    """Run until every source has ended, or until SIGINT or SIGTERM."""
    with ExitStack() as stack:
        # Whatever can be refused comes before the models are loaded, and before anything is stored.
        feeds = Feeds([Source.of(camera) for camera in site.cameras])
        models, broker = Models(site, feeds.live), BrokerAddress.of(site.mqtt)
        database = stack.enter_context(open_state(site.state))
        web_port = stack.enter_context(claim_port(site.web)) if site.web.enabled else None
        broker = broker or stack.enter_context(embedded_broker(site.mqtt.embedded_port))
        tell = stack.enter_context(_journal(events_file, show))

        pipeline = Pipeline(site, models.detector, models.describer, database, tell)
        log.info("%s", models)
        log.info("%d vessels known in %s", len(pipeline.gallery), site.state)
        log.info("Publishing to %s under hullprint/%s/", broker, site.node)
        daemon = Daemon(site, feeds, pipeline, broker, models.backend.name)
        if web_port:
            stack.enter_context(serving(web_port, site.web, site.state, daemon.stats))
        daemon.run()


class Daemon:
    def __init__(self, site: Site, feeds: Feeds, pipeline: Pipeline, broker: BrokerAddress, backend: str) -> None:
        self._feeds, self._pipeline, self._backend = feeds, pipeline, backend
        self._stop, self._started = threading.Event(), time.monotonic()
        self._failure: Exception | None = None
        self._publisher = Publisher(broker, site.node, site.state, self._fail)
        self._status = dict.fromkeys(pipeline.scouts, "offline")

    def run(self) -> None:
        for camera in self._status:
            self._set_status(camera, "offline")
        self._publisher.start()
        reporter = threading.Thread(target=self._report, name="stats", daemon=True)
        reporter.start()
        with _stopping_on_signals(self._stop), closing(self._feeds.read(self._pipeline.scouts, self._stop)) as reports:
            for item in reports:
                if isinstance(item, Change):
                    self._pipeline.end_tracks(item.camera)
                    self._set_status(item.camera, item.status)
                else:
                    self._pipeline.process(item)
            if self._failure:  # without a farewell, so that the will tells subscribers
                raise self._failure
            self._stop.set()
            for camera, status in self._status.items():
                self._pipeline.end_tracks(camera)
                self._set_status(camera, "ended" if status == "ended" else "offline")
            reporter.join()
            self._publisher.retain(json.dumps(self.stats()), "stats")
            self._publisher.finish()
        if self._failure:
            raise self._failure
        if waiting := len(self._pipeline.gallery.outbox):
            log.warning("%d events wait for the next run: the broker has not taken them.", waiting)

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        cameras = {
            name: {"status": self._status[name], "frames": self._pipeline.frames[name], "tracks": len(visits)}
            | {"dropped_frames": self._feeds.dropped[name]}
            for name, visits in self._pipeline.visits.items()
        }
        return {
            "healthy": self._publisher.connected and "offline" not in self._status.values(),
            "uptime_s": round(time.monotonic() - self._started),
            "broker_connected": self._publisher.connected,
            "backend": self._backend,
            "overloaded": self._feeds.overloaded,
            "vessels": len(self._pipeline.gallery),
            "cameras": cameras,
        }

    def _report(self) -> None:
        while not self._stop.wait(STATS_EVERY_S):
            self._publisher.retain(json.dumps(self.stats()), "stats")

    def _set_status(self, camera: str, status: str) -> None:
        if status != self._status[camera]:
            log.info("Camera %s: %s", camera, status)
        self._status[camera] = status
        self._publisher.retain(status, camera, "status")

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._stop.set()


@contextmanager
def _journal(path: Path | None, show: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    if not path:
        yield show
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", buffering=1) as lines:

        def append(event: str) -> None:
            lines.write(event + "\n")
            show(event)

        yield append


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first signal ends the run cleanly. A second ends it at once; nothing stored is lost either way."""

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # the interrupted code may hold the event's lock

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
