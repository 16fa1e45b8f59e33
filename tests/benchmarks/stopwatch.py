"""Adds up the daemon's processor time by stage.

`python -m tests.benchmarks.stopwatch` is `hullprint` with those figures in `/health`, as `stages`. `delays` there
are the longest waits of live cameras in each recent second.
"""

import threading
import time
from collections import Counter, defaultdict
from functools import partial, wraps

from edge.app.camera_worker import CameraWorker
from edge.app.daemon import Daemon
from edge.app.pipeline import Pipeline
from edge.app.writer import Writer
from edge.cli import main as cli
from edge.core.frame import Frame
from edge.detect.change_probe import ChangeProbe
from edge.detect.roi_scheduler import RoiScheduler
from edge.identity.resolver import IdentityResolver
from edge.inference.batcher import Batcher
from edge.media.writer import MediaWriter
from edge.reid.embedder import Embedder
from edge.text.track_text import TrackText
from edge.video.live_scheduling import LiveScheduler
from edge.video.on_demand import OnDemandDecoder
from edge.video.scheduling import CameraJob, Scheduler

LEAST_DELAY_S = 0.05
DELAYS_KEPT_S = 300
PACKETS = "receiving and choosing packets"
REST = "helper threads and the rest"
METHODS = {
    "decoding": [(OnDemandDecoder, "decode")],
    "motion gate and boxes": [(RoiScheduler, "__call__"), (ChangeProbe, "look_ahead")],
    "tracking": [(CameraWorker, "__call__")],
    "identity models": [(Embedder, "embed"), (Embedder, "extract_features")],
    "reading text": [(TrackText, "read")],
    "windows, matching, storing": [(Pipeline, "_process_video_frame"), (IdentityResolver, "resolve")],
    "frames and clips": [(MediaWriter, "_store")],
}

_spent = Counter()
_delays = defaultdict(Counter)  # by name, and by the second of Unix time
_inner = threading.local()
_lock = threading.Lock()
_camera_clocks = set()  # those of the cameras' running threads


def start():
    for stage, methods in METHODS.items():
        for owner, name in methods:
            setattr(owner, name, _timed(stage, getattr(owner, name)))
    serve = {"detector": _timed("detector", Batcher._serve), "trunk": _timed("identity models", Batcher._serve)}
    Batcher._serve = lambda self: serve[threading.current_thread().name.partition("_")[0]](self)
    for name in ("picture", "thumbnail"):
        setattr(Frame, name, property(_timed("converting", getattr(Frame, name).fget)))
    start_thread = Scheduler._start
    Scheduler._start = lambda self, source, job: start_thread(self, source, partial(_run_camera_thread, job))


def stages():
    """Seconds so far. They add up to the process's."""
    with _lock:
        spent = _spent.copy()
        spent[PACKETS] += sum(map(time.clock_gettime, _camera_clocks))
        return dict(spent) | {REST: time.process_time() - spent.total()}


def since(before, now):
    return {stage: seconds - before.get(stage, 0) for stage, seconds in now.items()}


def _timed(stage, function):
    """The calling thread's own processor time, without that of the stages within."""

    @wraps(function)
    def run(*arguments, **keywords):
        outer_s = getattr(_inner, "seconds", 0)
        _inner.seconds = 0
        began_s = time.thread_time()
        try:
            return function(*arguments, **keywords)
        finally:
            seconds = time.thread_time() - began_s
            with _lock:
                _spent[stage] += seconds - _inner.seconds
                _spent[PACKETS] -= (seconds - _inner.seconds) * hasattr(_inner, "is_camera")
            _inner.seconds = outer_s + seconds

    return run


def _run_camera_thread(job):
    """All that no other stage takes of it counts for the packets. Timing each packet would slow the daemon."""
    clock = time.pthread_getcpuclockid(threading.get_ident())
    _inner.is_camera = True
    with _lock:
        _camera_clocks.add(clock)
    try:
        job()
    finally:
        with _lock:
            _camera_clocks.remove(clock)
            _spent[PACKETS] += time.thread_time()


def _note_delay(name, delay_s):
    second = int(time.time())
    with _lock:
        _delays[name][second] = max(_delays[name][second], round(delay_s, 2))
        _delays[name].pop(second - DELAYS_KEPT_S, None)


def _watch_delays():
    chosen, call, stats = CameraJob.chosen, Writer.call, Daemon.stats

    clocks = []  # that of the live cameras, once they are read
    results = LiveScheduler.results
    LiveScheduler.results = lambda self: clocks.append(self._clock_s) or results(self)

    def timed_choice(self, item):
        if clocks and isinstance(item, Frame) and (backlog_s := clocks[0]() - item.clock_s) > LEAST_DELAY_S:
            _note_delay("backlog", backlog_s)
        return chosen(self, item)

    def timed_call(*arguments, **keywords):
        began_s = time.monotonic()
        try:
            return call(*arguments, **keywords)
        finally:
            _note_delay("writer", time.monotonic() - began_s)

    def with_figures(self):
        with _lock:
            delays = {name: list(by_second.items()) for name, by_second in _delays.items()}
        return stats(self) | {"stages": stages(), "delays": delays}

    CameraJob.chosen, Writer.call, Daemon.stats = timed_choice, timed_call, with_figures


if __name__ == "__main__":
    start()
    _watch_delays()
    cli.main()
