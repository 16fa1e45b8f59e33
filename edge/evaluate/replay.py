"""Runs the pipeline over recordings, with a gallery of its own and no broker, and keeps what it saw."""

import json
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from edge.camera.feeds import Feeds
from edge.camera.frame import Frame
from edge.camera.presence import Change
from edge.camera.source import Source
from edge.config import Site
from edge.detect.detector import Detector
from edge.evaluate.labels import Mark
from edge.gallery.database import open_state
from edge.models.describer import Describer
from edge.pipeline import Pipeline
from edge.scout import Report, Scout


@dataclass
class Watched:
    """One camera's scout, and what went through it."""

    scout: Scout
    times_s: list[float] = field(default_factory=list)  # of every frame
    looked_at: set[int] = field(default_factory=set)
    tracks: list[Mark] = field(default_factory=list)

    def claims(self, frame: Frame) -> bool:
        self.times_s.append(frame.stream_s)
        return self.scout.claims(frame)

    def __call__(self, item: Frame | Change) -> Report | Change:
        if isinstance(report := self.scout(item), Report):
            self.looked_at.add(number := bisect_left(self.times_s, report.frame.stream_s))
            self.tracks += [Mark(number, str(track.number), track.box) for track in report.seen]
        return report


@dataclass(frozen=True)
class Replay:
    events: list[dict[str, Any]]
    cameras: dict[str, Watched]


def replay(site: Site, detector: Detector, describer: Describer) -> Replay:
    events: list[dict[str, Any]] = []
    feeds = Feeds([Source.of(camera) for camera in site.cameras])
    with TemporaryDirectory(prefix="hullprint-") as state, open_state(Path(state)) as database:
        pipeline = Pipeline(site, detector, describer, database, lambda event: events.append(json.loads(event)))
        cameras = {name: Watched(scout) for name, scout in pipeline.scouts.items()}
        for item in tqdm(feeds.read(cameras, threading.Event()), "watching", unit=" frames", delay=2, mininterval=2):
            if isinstance(item, Change):
                pipeline.end_tracks(item.camera)
            else:
                pipeline.process(item)
    return Replay(events, cameras)
