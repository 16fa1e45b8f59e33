"""The rim around the pipeline: cameras in; the broker, the events file and the console out."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from edge.app import systemd
from edge.app.camera_worker import FrameResult
from edge.app.event_log import journal
from edge.app.maintenance import Maintenance
from edge.app.models import Models
from edge.app.pipeline import Pipeline
from edge.app.supervisor import Supervisor
from edge.core.events import topic
from edge.core.printing import printing_in_background
from edge.core.settings import Site
from edge.mqtt.broker import embedded_broker
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.home_assistant import discovery
from edge.mqtt.publisher import Publisher
from edge.store.database import open_state
from edge.store.sync_queue import stop_syncing
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.video.status import StatusChange
from edge.web.server import claim_port, serving

log = logging.getLogger(__name__)

TICK_S = 0.5
STATS_EVERY_S = 10


def run_daemon(site: Site, events_file: Path | None, show: Callable[[str], None], looped: bool = False) -> None:
    """Run until every source has ended, or until SIGINT or SIGTERM. `looped` recordings never end."""
    with ExitStack() as stack:
        stack.enter_context(printing_in_background())
        # Whatever can be refused comes before the models are loaded, and before anything is stored.
        feeds = Feeds([Source.of(camera, looped) for camera in site.cameras])
        models, broker, receiver, shared = Models(site, feeds.live), BrokerAddress.of(site.mqtt), None, None
        if site.ais.source:
            from edge.ais.receiver import Receiver

            receiver = stack.enter_context(closing(Receiver(site, feeds)))
        if site.gallery:
            from edge.store.shared.address import ServerAddress

            shared = ServerAddress.of(site.gallery.get_secret_value())
        database = stack.enter_context(open_state(site.state))
        if not shared:
            stop_syncing(database)
        web_port = stack.enter_context(claim_port(site.web)) if site.web.enabled else None
        broker = broker or stack.enter_context(embedded_broker(site.mqtt.embedded_port))
        tell = stack.enter_context(journal(events_file, show))

        pipeline = Pipeline(site, models.detector, models.embedder, database, tell)
        feeds.decided = pipeline.decided
        log.info("%s", models)
        log.info("%d vessels known in %s", len(pipeline.gallery), site.state)
        log.info("Publishing to %s under hullprint/%s/", broker, site.node)
        daemon = Daemon(feeds, pipeline, broker, models.backend.name)
        supervisor, resolver = daemon.supervisor, pipeline.resolver
        stack.enter_context(supervisor.on_duty())
        if receiver:
            from edge.ais.evidence import AisEvidence

            resolver.ais_evidence = AisEvidence(pipeline.site, receiver, pipeline.gallery, resolver.alert_rules)
            supervisor.start("AIS", partial(receiver.listen, supervisor.stop))
        if shared:
            from edge.sync.client import SyncClient

            calibration = models.embedder.manifest.calibration_for(site.identity.completion)
            resolver.link = SyncClient(shared, pipeline.site, calibration)
            supervisor.start("sharing", resolver.link.keep_up)
        if web_port:
            stack.enter_context(serving(web_port, pipeline, daemon.stats, supervisor))
        daemon.run()


class Daemon:
    def __init__(self, feeds: Feeds, pipeline: Pipeline, broker: BrokerAddress, backend: str) -> None:
        self._feeds, self._pipeline, self._backend, self._site = feeds, pipeline, backend, pipeline.site
        self.supervisor, self._maintenance, self._started = Supervisor(), Maintenance(pipeline), time.monotonic()
        self._publisher = Publisher(broker, self._site.node, self._site.state, self.supervisor.fail)
        self._status = dict.fromkeys(pipeline.camera_workers, "offline")

    def run(self) -> None:
        for camera in self._status:
            self._set_status(camera, "offline")
        if self._site.mqtt.home_assistant:
            self._publisher.retain(*discovery(self._site.node, list(self._status)))
        self._publisher.start()
        keeper = self.supervisor.start("maintenance", self._keep_up)
        systemd.notify("READY=1")
        try:
            with closing(self._feeds.read(self._pipeline.camera_workers, self.supervisor.stop)) as reports:
                for item in reports:
                    self._take(item)
        finally:
            self.supervisor.stop.set()
            keeper.join()
        self.supervisor.raise_failure()  # without a farewell, so that the will tells subscribers
        systemd.notify("STOPPING=1")
        self._leave()
        self.supervisor.raise_failure()

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        pipeline, maintenance = self._pipeline, self._maintenance
        link, ais_evidence = pipeline.resolver.link, pipeline.resolver.ais_evidence
        cameras = {
            name: {"status": self._status[name], "frames": pipeline.frames[name], "tracks": len(passages)}
            | {"dropped_frames": self._feeds.loads[name].dropped}
            for name, passages in pipeline.passages.items()
        }
        problems = [
            maintenance.obstacle,
            maintenance.hangs and "The pipeline is stuck. Restart the daemon.",
            self._publisher.problem,
            link and link.problem,
            *(f"Camera {name} is offline." for name, status in self._status.items() if status == "offline"),
            *(f"Camera {name} is stuck." for name in self._feeds.stuck()),
            *(
                f"Camera {name} loses {share:.0%} of its frames to overload. Lower detect.rate_hz, or add cores."
                for name, share in self._feeds.lasting_losses().items()
            ),
        ]
        return {
            "healthy": not any(problems),
            "problems": list(filter(None, problems)),
            "deciding": not (maintenance.obstacle or maintenance.hangs),
            "node": self._site.node,
            "uptime_s": round(time.monotonic() - self._started),
            "broker_connected": self._publisher.connected,
            "gallery_connected": link and not link.problem,
            "backend": self._backend,
            "model_id": pipeline.embedder.model_id,
            "overloaded": self._feeds.overloaded,
            "vessels": maintenance.vessels,
            "waiting_events": maintenance.waiting_events,
            "free_mb": maintenance.free_mb,
            "clock_jumps": maintenance.clock_jumps,
            "cameras": cameras,
            "ais": ais_evidence and ais_evidence.stats(),
        }

    def _take(self, item: FrameResult | StatusChange) -> None:
        if isinstance(item, StatusChange):
            self._pipeline.end_tracks(item.camera)
            self._set_status(item.camera, item.status)
            return
        while not self._maintenance.has_room():
            if self._feeds.live and not item.frame.snapshot:  # a recording or a snapshot can wait
                return self._pipeline.end_tracks(item.frame.camera)
            if self.supervisor.stop.wait(TICK_S):
                return
        self._pipeline.process(item)

    def _keep_up(self) -> None:
        """A tick needs the pipeline's turn, so the watchdog hears nothing from a pipeline that hangs."""
        report_s = time.monotonic() + STATS_EVERY_S
        while not self.supervisor.stop.wait(TICK_S):
            self._maintenance.tick()
            if not self._feeds.stuck():
                systemd.notify("WATCHDOG=1")
            if time.monotonic() >= report_s:
                report_s = time.monotonic() + STATS_EVERY_S
                self._report()

    def _leave(self) -> None:
        for camera, status in self._status.items():
            self._pipeline.end_tracks(camera)
            self._set_status(camera, "ended" if status == "ended" else "offline")
        if link := self._pipeline.resolver.link:
            link.finish()
        self._maintenance.tick()
        self._report()
        self._publisher.finish(self.supervisor.signalled)
        with self._pipeline.turn:
            if waiting := len(self._pipeline.gallery.outbox):
                log.warning("%d events wait for the next run: the broker has not taken them.", waiting)

    def _report(self) -> None:
        self._publisher.retain(topic(self._site.node, "stats"), json.dumps(self.stats()))

    def _set_status(self, camera: str, status: str) -> None:
        if status != self._status[camera]:
            log.info("Camera %s: %s", camera, status)
        self._status[camera] = status
        self._publisher.retain(topic(self._site.node, camera, "status"), status)
