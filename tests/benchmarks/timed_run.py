"""One run of the daemon, with a stopwatch on each stage: `python -m tests.benchmarks.timed_run SETTINGS_AS_JSON`."""

import json
import logging
import sys
import threading
import time
from collections import Counter
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app import wiring
from edge.app.camera_worker import CameraWorker
from edge.app.pipeline import Pipeline
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.detect.roi_scheduler import RoiScheduler
from edge.inference.batcher import Batcher
from edge.reid.embedder import Embedder
from edge.text.track_text import TrackText
from edge.video.reading import Reading

spent, inner, lock = Counter(), threading.local(), threading.Lock()


def timed(stage, function):
    """The calling thread's own processor time, without that of the stages within."""

    @wraps(function)
    def run(*arguments):
        outer, inner.seconds, began = getattr(inner, "seconds", 0), 0, time.thread_time()
        try:
            return function(*arguments)
        finally:
            seconds = time.thread_time() - began
            with lock:
                spent[stage] += seconds - inner.seconds
            inner.seconds = outer + seconds

    return run


def main(settings):
    for stage, owner, name in (
        ("changes and boxes", RoiScheduler, "__call__"),
        ("tracking", CameraWorker, "__call__"),
        ("identity models", Embedder, "embed"),
        ("reading", TrackText, "read"),
        ("windows, matching, storing", Pipeline, "_process_video_frame"),
    ):
        setattr(owner, name, timed(stage, getattr(owner, name)))
    serve = {"detector": timed("detector", Batcher._serve), "trunk": timed("identity models", Batcher._serve)}
    Batcher._serve = lambda self: serve[threading.current_thread().name.partition("_")[0]](self)
    Frame.picture, Frame.thumbnail = (
        property(timed("converting", one.fget)) for one in (Frame.picture, Frame.thumbnail)
    )
    start, in_step, figures = Reading._start, Reading.in_step, {}
    Reading._start = lambda self, job, *arguments: start(self, timed("decoding", job), *arguments)

    def watching(self):
        figures["first_frame_at"], began = time.time(), time.process_time()
        yield from in_step(self)
        figures.update(wall_s=time.time() - figures["first_frame_at"], processor_s=time.process_time() - began)

    Reading.in_step = watching
    logging.basicConfig()
    with TemporaryDirectory() as state:
        quiet = {"state": state, "mqtt": {"embedded_port": 0}, "web": {"address": "127.0.0.1:0"}}
        events = settings.pop("events", None)
        wiring.run_daemon(Site.model_validate(quiet | settings), events and Path(events), lambda _: None)
    spent["helper threads and the rest"] = figures["processor_s"] - sum(spent.values())
    # getrusage would give the parent's peak, if that is higher.
    peak_mb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps(figures | {"peak_mb": peak_mb, "stages": spent}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
