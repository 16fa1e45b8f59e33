"""Runs the pipeline over recordings, with a gallery of its own and no broker, and keeps what it saw."""

import json
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from edge.app.camera_worker import CameraWorker, FrameResult
from edge.app.pipeline import Pipeline
from edge.cli.evaluate.labels import Mark
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.detect.detector import Detector
from edge.reid.embedder import Embedder
from edge.store.database import open_state
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.video.status import StatusChange


@dataclass
class Watched:
    """One camera's camera_worker, and what went through it."""

    camera_worker: CameraWorker
    times_s: list[float] = field(default_factory=list)  # of every frame
    looked_at: set[int] = field(default_factory=set)
    tracks: list[Mark] = field(default_factory=list)

    def wants(self, frame: Frame) -> bool:
        self.times_s.append(frame.stream_s)
        return self.camera_worker.wants(frame)

    def __call__(self, item: Frame | StatusChange) -> FrameResult | StatusChange:
        if isinstance(report := self.camera_worker(item), FrameResult):
            self.looked_at.add(number := bisect_left(self.times_s, report.frame.stream_s))
            self.tracks += [Mark(number, str(track.number), track.box) for track in report.seen]
        return report


@dataclass(frozen=True)
class Replay:
    events: list[dict[str, Any]]
    cameras: dict[str, Watched]


def replay(site: Site, detector: Detector, embedder: Embedder) -> Replay:
    events: list[dict[str, Any]] = []
    feeds = Feeds([Source.of(camera) for camera in site.cameras])
    with TemporaryDirectory(prefix="hullprint-") as state, open_state(Path(state)) as database:
        pipeline = Pipeline(site, detector, embedder, database, lambda event: events.append(json.loads(event)))
        cameras = {name: Watched(camera_worker) for name, camera_worker in pipeline.camera_workers.items()}
        for item in tqdm(feeds.read(cameras, threading.Event()), "watching", unit=" frames", delay=2, mininterval=2):
            if isinstance(item, StatusChange):
                pipeline.end_tracks(item.camera)
            else:
                pipeline.process(item)
    return Replay(events, cameras)
