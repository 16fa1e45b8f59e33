"""The published systems that Hullprint is measured beside, in one run."""

import os
import time
from statistics import median
from types import SimpleNamespace

import numpy as np

from edge.app.models import Models
from edge.cli.evaluate.labels import NamedBox, read_mot
from edge.cli.evaluate.measures import idf1
from edge.core.frame import Frame
from edge.core.pictures import read_picture
from edge.core.settings import CameraSettings, Site, TrackSettings
from edge.track.panning import PanEstimator
from edge.track.tracker import Tracker
from edge.video.reader import read_frames
from edge.video.source import Source


def time_beside_detr(bundle, frames):
    """Both on every core, from a decoded frame to boxes."""
    import torch

    from trainer.detector.teacher import find_boats

    torch.set_num_threads(os.cpu_count())
    detector, pictures = Models(Site(models=bundle)).detector, [read_picture(frame) for frame in frames]
    ours, theirs = (
        median(_milliseconds(detect, picture) for picture in pictures)
        for detect in (lambda picture: detector(picture, detector.scores.keep_score), find_boats)
    )
    return {"ms": round(ours), "detr_ms": round(theirs), "share_of_detr_time": round(ours / theirs, 3)}


def _milliseconds(function, argument):
    began = time.perf_counter()
    function(argument)
    return 1000 * (time.perf_counter() - began)


def track_beside_bytetrack(bundle, video):
    """Both get the same boxes: on every frame, and on every fourth, as a daemon that hurries would."""
    detector, frames = Models(Site(models=bundle)).detector, []
    for frame in read_frames(Source.of(CameraSettings(name="boat", source=str(video)))):
        frames.append((len(frames), frame.stream_s, picture := frame.picture, detector(picture, 0.1)))
    labels, figures = read_mot(video.with_suffix(".txt"), *picture.shape[1::-1]), {}
    for step, suffix in ((1, ""), (4, "_every_fourth_frame")):
        judged = [mark for mark in labels if mark.frame % step == 0]
        for name, follow in (("idf1", by_hullprint), ("bytetrack_idf1", by_bytetrack)):
            figures[name + suffix] = idf1([(judged, list(follow(frames[::step])))])
    return figures


def by_hullprint(frames):
    tracker, panning = Tracker(TrackSettings()), PanEstimator()
    for number, time_s, picture, found in frames:
        found = found[found.scores >= TrackSettings().keep_score]
        tracker.pan(panning.measure(Frame("boat", time_s, time_s, picture).thumbnail, found.boxes))
        for track in tracker.update(found, time_s)[0]:
            yield NamedBox(number, str(track.number), track.box)


def by_bytetrack(frames):
    """Ultralytics' ByteTrack, with the settings that it ships."""
    os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true")
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BYTETracker
    from ultralytics.utils import ROOT, YAML

    tracker = BYTETracker(SimpleNamespace(**YAML.load(ROOT / "cfg/trackers/bytetrack.yaml")))
    for number, _, picture, found in frames:
        size = np.tile(picture.shape[1::-1], 2)
        boxes = Boxes(np.column_stack([found.boxes * size, found.scores, np.zeros(len(found))]), picture.shape[:2])
        for row in tracker.update(boxes, picture):
            yield NamedBox(number, str(int(row[4])), row[:4] / size)
