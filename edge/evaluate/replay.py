"""Runs the pipeline over recordings, with a gallery of its own and no broker, and keeps what it saw."""

import json
import threading
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from edge.camera.feeds import Change, Feeds
from edge.camera.reader import Frame
from edge.camera.source import Source
from edge.config import Site
from edge.detect.detector import Detector
from edge.evaluate.labels import Mark
from edge.gallery.database import open_state
from edge.models.describer import Describer
from edge.pipeline import Pipeline


@dataclass
class Watched:
    """One camera."""

    times_s: list[float] = field(default_factory=list)  # of every frame
    looked_at: set[int] = field(default_factory=set)
    tracks: list[Mark] = field(default_factory=list)


@dataclass(frozen=True)
class Replay:
    events: list[dict[str, Any]]
    cameras: dict[str, Watched]


def replay(site: Site, detector: Detector, describer: Describer) -> Replay:
    seen = Replay([], {camera.name: Watched() for camera in site.cameras})
    feeds = Feeds([Source.of(camera) for camera in site.cameras])
    with TemporaryDirectory(prefix="hullprint-") as state, open_state(Path(state)) as database:
        pipeline = Pipeline(site, detector, describer, database, lambda event: seen.events.append(json.loads(event)))

        def wanted(frame: Frame) -> bool:
            seen.cameras[frame.camera].times_s.append(frame.stream_s)
            return pipeline.wants(frame)

        for item in tqdm(feeds.read(wanted, threading.Event()), "watching", unit=" frames", delay=2, mininterval=2):
            if isinstance(item, Change):
                pipeline.end_tracks(item.camera)
                continue
            pipeline.process(item)
            camera = seen.cameras[item.camera]
            camera.looked_at.add(number := len(camera.times_s) - 1)
            visits = pipeline.watches[item.camera].visits.values()
            camera.tracks += [Mark(number, one.track_id, one.track.box) for one in visits if not one.track.misses]
    return seen
