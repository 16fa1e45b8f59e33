"""Runs the pipeline over recordings, with a temporary gallery and no broker, and returns its events and tracks."""

import json
import threading
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from edge.app.camera_worker import CameraWorker, FrameResult
from edge.app.pipeline import Pipeline
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.cli.evaluate.labels import NamedBox
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.detect.detector import Detector
from edge.passages.text_reading import PassageReading
from edge.reid.embedder import Embedder
from edge.store.database import open_state
from edge.text.reader import TextReader
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.video.status import StatusChange


@dataclass
class RecordingWorker:
    """Wraps a camera worker, and records the frames and tracks that go through it."""

    camera_worker: CameraWorker
    times_s: list[float] = field(default_factory=list)  # of every frame
    processed: set[int] = field(default_factory=set)
    tracks: list[NamedBox] = field(default_factory=list)

    def wants(self, frame: Frame) -> bool:
        self.times_s.append(frame.stream_s)
        return self.camera_worker.wants(frame)

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        if isinstance(item, Frame):
            self.times_s.append(item.stream_s)
        return self.camera_worker.select(item)

    @property
    def interval_s(self) -> float:
        return self.camera_worker.interval_s

    def __call__(self, item: Frame | StatusChange) -> FrameResult | StatusChange:
        result = self.camera_worker(item)
        if isinstance(result, FrameResult):
            number = bisect_left(self.times_s, result.frame.stream_s)
            self.processed.add(number)
            self.tracks += [NamedBox(number, str(track.number), track.box) for track in result.seen]
        return result


@dataclass(frozen=True)
class Replay:
    events: list[dict[str, Any]]
    cameras: dict[str, RecordingWorker]


def replay(site: Site, detector: Detector, embedder: Embedder, reader: TextReader | None = None) -> Replay:
    events: list[dict[str, Any]] = []
    feeds = Feeds([Source.of(camera) for camera in site.cameras], on_demand=site.detect.longest_skip_s > 0)
    with TemporaryDirectory(prefix="hullprint-") as state, open_state(Path(state)) as database:
        site = with_bundle_defaults(site, detector, embedder).model_copy(update={"state": Path(state)})
        gallery = prepare_gallery(database, site, embedder)
        sources = [PassageReading(reader, in_background=False)] if reader else []
        pipeline = Pipeline(
            site, detector, embedder, gallery, lambda event: events.append(json.loads(event)), sources=sources
        )
        cameras = {name: RecordingWorker(camera_worker) for name, camera_worker in pipeline.camera_workers.items()}
        for item in tqdm(feeds.read(cameras, threading.Event()), "watching", unit=" frames", delay=2, mininterval=2):
            if isinstance(item, StatusChange):
                pipeline.end_tracks(item.camera)
            else:
                pipeline.process(item)
    return Replay(events, cameras)
