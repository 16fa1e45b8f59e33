"""The daemon's main loop: it passes the cameras' results to the pipeline, reports its health, and shuts down."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from edge.app import systemd
from edge.app.camera_worker import FrameResult
from edge.app.maintenance import Maintenance
from edge.app.models import Models
from edge.app.pipeline import Pipeline
from edge.app.resuming import Resumer
from edge.app.supervisor import Supervisor
from edge.core.events import topic
from edge.identity.self_check import SelfCheck
from edge.mqtt.home_assistant import discovery
from edge.mqtt.publisher import Publisher
from edge.store.announced_cameras import note_cameras
from edge.video.feeds import Feeds
from edge.video.status import StatusChange

if TYPE_CHECKING:  # neither is imported unless it is configured
    from edge.ais.clues import AisClues
    from edge.sync.client import SyncClient

log = logging.getLogger(__name__)

TICK_S = 0.5
STATS_EVERY_S = 10


class Daemon:
    def __init__(
        self,
        feeds: Feeds,
        pipeline: Pipeline,
        publisher: Publisher,
        supervisor: Supervisor,
        models: Models,
        self_check: SelfCheck,
        ais: "AisClues | None" = None,
        sync: "SyncClient | None" = None,
    ) -> None:
        self.text: dict[str, Any] = {}  # whether painted names are read, and if not, why
        self.problem_sources: list[Callable[[], list[str]]] = []  # what else can make the daemon unhealthy
        self.on_frame: list[Callable[[FrameResult], None]] = []  # called once a frame has been decided
        self._feeds = feeds
        self._pipeline = pipeline
        self._publisher = publisher
        self._supervisor = supervisor
        self._backend = models.backend.name
        self._bundle_id = models.bundle.manifest.bundle_id
        self._self_check = self_check
        self._ais = ais
        self._sync = sync
        self._site = pipeline.site
        self._maintenance = Maintenance(pipeline, keeps_passages=not feeds.paced)
        self._resumer = Resumer(feeds, pipeline)
        self._started_s = time.monotonic()
        self._status = dict.fromkeys(pipeline.camera_workers, "offline")
        self._reasons: dict[str, str | None] = {}  # why a camera is offline
        self._has_lost_all_cameras = False

    def run(self, between_results: Callable[[], None]) -> None:
        for camera in self._status:
            self._set_status(camera, "offline")
        self._announce_cameras()
        self._publisher.start()
        stop = self._supervisor.stop
        pipeline = self._pipeline
        with self._supervisor.running("maintenance", self._maintain, stop.set):
            systemd.notify("READY=1")
            results = self._feeds.read(
                pipeline.camera_workers, stop, pipeline.decided, between_results, pipeline.wait_before_snapshot
            )
            with closing(results):
                for result in results:
                    self._handle(result)
        self._supervisor.raise_failure()  # without a clean disconnect, so that the MQTT will tells subscribers
        systemd.notify("STOPPING=1")
        self._shut_down()
        self._supervisor.raise_failure()

    def note_camera(self, camera: str, exists: bool) -> None:
        """A camera has been added, restarted or removed. An empty payload deletes a retained topic."""
        others = {name: status for name, status in self._status.items() if name != camera}
        self._status = others | ({camera: "offline"} if exists else {})
        self._reasons.pop(camera, None)
        self._has_lost_all_cameras = not self._status
        self._publisher.retain(topic(self._site.node, camera, "status"), "offline" if exists else "")
        self._announce_cameras()

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        maintenance = self._maintenance
        problems = self._problems()
        cameras = {
            name: {
                "status": self._status.get(name, "offline"),
                "reason": self._reasons.get(name),
                "frames": self._pipeline.frames[name],
                "tracks": len(passages),
                "dropped_frames": load.dropped if (load := self._feeds.loads.get(name)) else 0,
            }
            for name, passages in self._pipeline.passages.items()
        }
        return {
            "healthy": not problems,
            "problems": problems,
            "deciding": not (maintenance.pause_reason or maintenance.is_stuck),
            "node": self._site.node,
            "uptime_s": round(time.monotonic() - self._started_s),
            "broker_connected": self._publisher.connected,
            "gallery_connected": self._sync and not self._sync.problem,
            "backend": self._backend,
            "bundle_id": self._bundle_id,
            "model_id": self._pipeline.gallery.model_id,
            "overloaded": self._feeds.overloaded,
            "vessels": maintenance.vessels,
            "waiting_events": maintenance.waiting_events,
            "free_mb": maintenance.free_mb,
            "evidence": maintenance.evidence,
            "clock_jumps": maintenance.clock_jumps,
            "cameras": cameras,
            "text": self.text,
            "appearance": self._self_check.stats(),
            "ais": self._ais and self._ais.stats() | self._self_check.match_precision(),
        }

    def _problems(self) -> list[str]:
        problems = [
            self._maintenance.pause_reason,
            "The pipeline is stuck. Restart the daemon." if self._maintenance.is_stuck else None,
            "All cameras have been removed, so nothing is watched. Add one." if self._has_lost_all_cameras else None,
            self._publisher.problem,
            self._sync.problem if self._sync else None,
            *(problem for problems in self.problem_sources for problem in problems()),
            *(
                f"Camera {name} is offline. {self._reasons.get(name) or 'It has not answered yet.'}"
                for name, status in self._status.items()
                if status == "offline"
            ),
            *(
                f"Camera {name}'s main stream is offline, so its vessels are identified in the small one."
                for name, main in self._feeds.main_streams.copy().items()
                if main.is_offline and self._status.get(name) == "online"
            ),
            *(f"Camera {name} is stuck." for name in self._feeds.stuck()),
            *(
                f"Camera {name} loses {share:.0%} of its frames to overload. Lower detect.rate_hz, or add cores."
                for name, share in self._feeds.lasting_losses().items()
            ),
        ]
        return list(filter(None, problems))

    def _handle(self, result: FrameResult | StatusChange) -> None:
        if isinstance(result, StatusChange):
            self._resumer.note(result)
            self._pipeline.end_tracks(result.camera)
            self._reasons[result.camera] = result.reason
            self._set_status(result.camera, result.status)
            return
        while not self._maintenance.has_room():
            if self._feeds.live and not result.frame.snapshot:  # a recording or a snapshot can wait
                return self._pipeline.end_tracks(result.frame.camera)
            if self._supervisor.stop.wait(TICK_S):
                return
        self._resumer.note(result)
        self._pipeline.process(result)
        for notify in self.on_frame:
            notify(result)

    def _maintain(self) -> None:
        """A tick waits for the writer, so systemd's watchdog hears nothing while the writer hangs."""
        next_stats_s = time.monotonic() + STATS_EVERY_S
        while not self._supervisor.stop.wait(TICK_S):
            self._maintenance.tick()
            if not (self._feeds.stuck() or self._pipeline.is_stuck):
                systemd.notify("WATCHDOG=1")
            if time.monotonic() >= next_stats_s:
                next_stats_s = time.monotonic() + STATS_EVERY_S
                self._publish_stats()

    def _shut_down(self) -> None:
        for camera, status in self._status.items():
            self._pipeline.end_tracks(camera)
            self._set_status(camera, "ended" if status == "ended" else "offline")
        self._pipeline.wait_for_matches()
        self._supervisor.raise_failure()
        if self._sync:
            self._sync.finish()
        self._maintenance.finish()
        self._publish_stats()
        self._publisher.finish(self._supervisor.signalled)
        if waiting := self._pipeline.writer.call(len, self._pipeline.gallery.outbox):
            log.warning("%d events wait for the next run: the broker has not taken them.", waiting)

    def _announce_cameras(self) -> None:
        """A run of recordings, or of the console alone, need not have the site's cameras, and so removes none."""
        cameras = list(self._status)
        pipeline = self._pipeline
        has_the_sites = self._feeds.live and (cameras or self._has_lost_all_cameras)
        removed = pipeline.writer.call(note_cameras, pipeline.gallery.sql, cameras) if has_the_sites else []
        for camera in removed:
            self._publisher.retain(topic(self._site.node, camera, "status"), "")
        if self._site.mqtt.home_assistant:
            self._publisher.retain(*discovery(self._site.node, cameras, removed))

    def _publish_stats(self) -> None:
        self._publisher.retain(topic(self._site.node, "stats"), json.dumps(self.stats()))

    def _set_status(self, camera: str, status: str) -> None:
        if status != self._status[camera]:
            log.info("Camera %s: %s", camera, status)
        self._status[camera] = status
        self._publisher.retain(topic(self._site.node, camera, "status"), status)
