"""The rim around the pipeline: cameras in; the broker, the events file and the console out."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from edge import systemd
from edge.camera.feeds import Feeds
from edge.camera.presence import Change
from edge.camera.source import Source
from edge.config import Site
from edge.crew import Crew
from edge.gallery.database import open_state, stop_sharing
from edge.journal import journal
from edge.models.loading import Models
from edge.pipeline import Pipeline
from edge.printing import printing_in_background
from edge.publish.broker import embedded_broker
from edge.publish.connection import BrokerAddress
from edge.publish.events import topic
from edge.publish.home_assistant import discovery
from edge.publish.publisher import Publisher
from edge.scout import Report
from edge.upkeep import Upkeep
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
            from edge.sharing.server import ServerAddress

            shared = ServerAddress.of(site.gallery.get_secret_value())
        database = stack.enter_context(open_state(site.state))
        if not shared:
            stop_sharing(database)
        web_port = stack.enter_context(claim_port(site.web)) if site.web.enabled else None
        broker = broker or stack.enter_context(embedded_broker(site.mqtt.embedded_port))
        tell = stack.enter_context(journal(events_file, show))

        pipeline = Pipeline(site, models.detector, models.describer, database, tell)
        feeds.decided = pipeline.decided
        log.info("%s", models)
        log.info("%d vessels known in %s", len(pipeline.gallery), site.state)
        log.info("Publishing to %s under hullprint/%s/", broker, site.node)
        daemon = Daemon(feeds, pipeline, broker, models.backend.name)
        crew, registrar = daemon.crew, pipeline.registrar
        stack.enter_context(crew.on_duty())
        if receiver:
            from edge.ais.witness import Witness

            registrar.witness = Witness(pipeline.site, receiver, pipeline.gallery, registrar.sentry)
            crew.start("AIS", partial(receiver.listen, crew.stop))
        if shared:
            from edge.sharing.link import Link

            calibration = models.describer.manifest.calibration_for(site.identity.completion)
            registrar.link = Link(shared, pipeline.site, calibration)
            crew.start("sharing", registrar.link.keep_up)
        if web_port:
            stack.enter_context(serving(web_port, pipeline, daemon.stats, crew))
        daemon.run()


class Daemon:
    def __init__(self, feeds: Feeds, pipeline: Pipeline, broker: BrokerAddress, backend: str) -> None:
        self._feeds, self._pipeline, self._backend, self._site = feeds, pipeline, backend, pipeline.site
        self.crew, self._upkeep, self._started = Crew(), Upkeep(pipeline), time.monotonic()
        self._publisher = Publisher(broker, self._site.node, self._site.state, self.crew.fail)
        self._status = dict.fromkeys(pipeline.scouts, "offline")

    def run(self) -> None:
        for camera in self._status:
            self._set_status(camera, "offline")
        if self._site.mqtt.home_assistant:
            self._publisher.retain(*discovery(self._site.node, list(self._status)))
        self._publisher.start()
        keeper = self.crew.start("upkeep", self._keep_up)
        systemd.notify("READY=1")
        try:
            with closing(self._feeds.read(self._pipeline.scouts, self.crew.stop)) as reports:
                for item in reports:
                    self._take(item)
        finally:
            self.crew.stop.set()
            keeper.join()
        self.crew.raise_failure()  # without a farewell, so that the will tells subscribers
        systemd.notify("STOPPING=1")
        self._leave()
        self.crew.raise_failure()

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        pipeline, upkeep = self._pipeline, self._upkeep
        link, witness = pipeline.registrar.link, pipeline.registrar.witness
        cameras = {
            name: {"status": self._status[name], "frames": pipeline.frames[name], "tracks": len(visits)}
            | {"dropped_frames": self._feeds.loads[name].dropped}
            for name, visits in pipeline.visits.items()
        }
        problems = [
            upkeep.obstacle,
            upkeep.hangs and "The pipeline is stuck. Restart the daemon.",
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
            "deciding": not (upkeep.obstacle or upkeep.hangs),
            "node": self._site.node,
            "uptime_s": round(time.monotonic() - self._started),
            "broker_connected": self._publisher.connected,
            "gallery_connected": link and not link.problem,
            "backend": self._backend,
            "model_id": pipeline.describer.model_id,
            "overloaded": self._feeds.overloaded,
            "vessels": upkeep.vessels,
            "waiting_events": upkeep.waiting_events,
            "free_mb": upkeep.free_mb,
            "clock_jumps": upkeep.clock_jumps,
            "cameras": cameras,
            "ais": witness and witness.stats(),
        }

    def _take(self, item: Report | Change) -> None:
        if isinstance(item, Change):
            self._pipeline.end_tracks(item.camera)
            self._set_status(item.camera, item.status)
            return
        while not self._upkeep.has_room():
            if self._feeds.live and not item.frame.snapshot:  # a recording or a snapshot can wait
                return self._pipeline.end_tracks(item.frame.camera)
            if self.crew.stop.wait(TICK_S):
                return
        self._pipeline.process(item)

    def _keep_up(self) -> None:
        """A tick needs the pipeline's turn, so the watchdog hears nothing from a pipeline that hangs."""
        report_s = time.monotonic() + STATS_EVERY_S
        while not self.crew.stop.wait(TICK_S):
            self._upkeep.tick()
            if not self._feeds.stuck():
                systemd.notify("WATCHDOG=1")
            if time.monotonic() >= report_s:
                report_s = time.monotonic() + STATS_EVERY_S
                self._report()

    def _leave(self) -> None:
        for camera, status in self._status.items():
            self._pipeline.end_tracks(camera)
            self._set_status(camera, "ended" if status == "ended" else "offline")
        if link := self._pipeline.registrar.link:
            link.finish()
        self._upkeep.tick()
        self._report()
        self._publisher.finish(self.crew.signalled)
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
