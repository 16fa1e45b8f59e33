"""Runs the pipeline on cameras for a while, with a temporary gallery, and notes what becomes of each track."""

import logging
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from edge.app.pipeline import Pipeline
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.core.boxes import sizes, waterline_middle
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.pictures import Picture
from edge.core.scaling import no_wider_than
from edge.core.settings import Site
from edge.detect.detector import Detector
from edge.inference.verifier import Content
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.passages.placement import SeenTrack, placement_reason
from edge.reid.embedder import Embedder
from edge.reid.verification import USUAL
from edge.store.database import open_state
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.video.status import StatusChange
from edge.window.crop import Crop

log = logging.getLogger(__name__)

CROP_WIDTH_PX = 224


@dataclass
class CameraView:
    """What one camera showed."""

    tracks: list[SeenTrack] = field(default_factory=list)
    picture: Picture | None = None  # the frame with the most tracks
    most_tracks: int = -1
    watched: float = 0  # seconds, or snapshots
    is_snapshots: bool = False
    first_s: float | None = None

    def add_frame(self, frame: Frame, tracks: int) -> None:
        self.is_snapshots = bool(frame.snapshot)
        self.first_s = frame.stream_s if self.first_s is None else self.first_s
        self.watched = self.watched + 1 if frame.snapshot else frame.stream_s - self.first_s
        if tracks > self.most_tracks:
            self.picture = frame.picture
            self.most_tracks = tracks


class _Collector(PassageListener):
    def __init__(self, cameras: Sequence[str], embedder: Embedder) -> None:
        self.views = {name: CameraView() for name in cameras}
        self.frame: Frame | None = None  # the one that the pipeline is working on
        self._embedder = embedder
        self.ended: dict[str, SeenTrack] = {}  # by track id
        self._open: dict[Passage, SeenTrack] = {}

    def on_seen(self, passage: Passage) -> None:
        assert self.frame
        box = passage.track.box
        seen = self._open.get(passage)
        if not seen or (sizes(box)[0] > sizes(seen.box)[0] and not passage.verdict):
            picture = self.frame.picture
            left, top, right, bottom = (box * np.tile(picture.shape[1::-1], 2)).astype(int)
            crop = no_wider_than(picture[top : bottom + 1, left : right + 1], CROP_WIDTH_PX).copy()
            seen = self._open[passage] = SeenTrack(box, int(right - left), crop, seen.positions if seen else set())
        seen.positions.add(tuple(waterline_middle(box).round(2)))

    def on_end(self, passage: Passage) -> None:
        seen = self._open.pop(passage)
        seen.has_moved = bool(passage.travel.heading) if passage.snapshot else passage.track.has_moved
        seen.reason = placement_reason(passage)
        if seen.reason == "low_score" and self._is_scenery(seen.crop):
            seen.reason = "not_a_vessel"
        self.views[passage.camera].tracks.append(seen)
        self.ended[passage.track_id] = seen

    def _is_scenery(self, picture: Picture) -> bool:
        if not (verifier := self._embedder.verifier):
            return False
        (probabilities,) = verifier(self._embedder.summaries([Crop.of_photograph(picture)]))
        return bool(probabilities[Content.SCENERY] > USUAL.most_scenery)


def watch_cameras(site: Site, detector: Detector, embedder: Embedder, limit: float) -> dict[str, CameraView]:
    """Watch for `limit` seconds, or that many snapshots of a folder. Give live cameras together, and others alone."""
    feeds = Feeds([Source.of(camera) for camera in site.cameras])
    collector = _Collector([camera.name for camera in site.cameras], embedder)
    stop = threading.Event()
    timer = threading.Timer(limit, stop.set)
    timer.daemon = True
    with TemporaryDirectory(prefix="hullprint-") as state, open_state(Path(state)) as database:
        site = with_bundle_defaults(site, detector, embedder).model_copy(update={"state": Path(state)})
        gallery = prepare_gallery(database, site, embedder)
        pipeline = Pipeline(site, detector, embedder, gallery, lambda _event: None, listeners=[collector])
        if feeds.live:
            log.info("Watching %s for %.0f s", ", ".join(collector.views), limit)
            timer.start()
        with closing(feeds.read(pipeline.camera_workers, stop)) as results:
            for result in tqdm(results, "watching", unit=" frames", delay=2, mininterval=2, leave=False):
                if isinstance(result, StatusChange):
                    pipeline.end_tracks(result.camera)
                    continue
                collector.frame = result.frame
                pipeline.process(result)
                view = collector.views[result.frame.camera]
                with suppress(HullprintError):  # a damaged picture, which the camera worker has reported
                    view.add_frame(result.frame, len(result.seen))
                if not feeds.live and view.watched >= limit:
                    break
        for camera in collector.views:
            pipeline.end_tracks(camera)
        for track_id, seen in collector.ended.items():  # the camera may have learned since that it is scenery
            if (stored := gallery.passages.own_data(track_id)) and stored.no_id_reason == "not_a_vessel":
                seen.reason = "not_a_vessel"
    return collector.views
