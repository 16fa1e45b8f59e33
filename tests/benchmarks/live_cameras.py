"""Many live RTSP cameras of 1080p25 on two cores, each with a vessel a fifth of the time: `make speed ARGS=live`.

MediaMTX and the cameras run on those cores too.
"""

import os
import statistics
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.benchmarks import full_hd, stopwatch
from tests.benchmarks.processes import idle_s, on_cores, process_status, processor_s
from tests.benchmarks.stored_cameras import StoredCameras
from tests.benchmarks.tables import row, table
from tests.servers import MediaMtx
from tests.support import PATIENCE_S, Node, is_listening, wait_for

CORES = 2
LETTERS = full_hd.KINDS["a vessel a fifth of the time"]
ROWS = 20
MOST_LOG_LINES = 10


@dataclass(frozen=True)
class Sample:
    at: float  # Unix time
    health: dict
    processor_s: dict  # by who has used it
    memory_mb: float

    def total(self, counter):
        return sum(camera[counter] for camera in self.health["cameras"].values())

    def longest_delays_s(self, since_at):
        """Of a packet before its worker takes it, which is dropped after 10 s. And of a call to the writer."""
        delays = (self.health["delays"].get(name, []) for name in ("backlog", "writer"))
        return [max((delay_s for at, delay_s in each if at >= int(since_at)), default=0) for each in delays]


def measure(settings, camera_count, length_s):
    pieces = full_hd.pieces("H.264")
    offsets_s = _staggered(camera_count)
    with ExitStack() as stack:
        stack.enter_context(on_cores(CORES))
        folder = Path(stack.enter_context(TemporaryDirectory()))
        server = stack.enter_context(closing(MediaMtx(folder)))
        cameras = stack.enter_context(StoredCameras(server, [pieces[one] for one in LETTERS], full_hd.FPS, offsets_s))
        settings = settings | {"cameras": list(map(server.camera, offsets_s))}
        node = stack.enter_context(Node(folder / "node", "tests.benchmarks.stopwatch", **settings)).start()
        client = stack.enter_context(httpx.Client(base_url=node.url, trust_env=False, timeout=PATIENCE_S))

        def sample():
            assert node.process.poll() is None, node.log
            health = client.get("/health", headers={"Connection": "close"}).json()
            pids = {"the daemon": node.process.pid, "MediaMTX": server.pid, "the cameras": os.getpid()}
            used = {name: processor_s(pid) for name, pid in pids.items()} | {"idle": idle_s()}
            return Sample(time.time(), health, used, process_status(node.process.pid, "VmRSS") / 1024)

        wait_for(lambda: is_listening(node.port) or node.process.poll() is not None)
        wait_for(lambda: time.sleep(0.5) or all(one["frames"] for one in sample().health["cameras"].values()))
        first, last = _follow(sample, length_s)
        peak_mb = process_status(node.process.pid, "VmHWM") / 1024
        threads = process_status(node.process.pid, "Threads")
        passes = list(_passes(offsets_s, cameras.began_at, first.at, last.at))
        waits_s = _waits_s(passes, node.events())
        # A packet that MediaMTX discards spoils the frames up to the next key frame, and the daemon counts no drop.
        discards = [line for line in (folder / "log").read_text().splitlines() if "too slow" in line]
        warnings = [line for line in node.log.splitlines() if " WARNING " in line or " ERROR " in line]
        is_reading = last.health["text"]["reading"]

    seconds = last.at - first.at
    stages = sorted(stopwatch.since(first.health["stages"], last.health["stages"]).items(), key=lambda one: -one[1])
    rows = [[name, f"{1000 * used_s / seconds / camera_count:.1f}"] for name, used_s in stages]
    table(["stage", "processor ms for a second of each camera"], rows)
    figures = {
        "seconds": round(seconds),
        "frames processed": last.total("frames"),
        "frames dropped, with the start (target 0)": last.total("dropped_frames"),
        "peak MB (target under 1,500)": round(peak_mb),
        "passes with an id": f"{len(waits_s)} of {len(passes)}",
        "median wait for an id, in s (target 3.5)": f"{statistics.median(waits_s):.1f}" if waits_s else "-",
        "longest wait, in s": f"{max(waits_s):.1f}" if waits_s else "-",
        **{f"cores: {name}": used for name, used in _cores(first, last).items()},
        "the daemon's threads": threads,
        "text is read": is_reading,
        "times that MediaMTX discarded packets": len(discards),
        "the most that a camera sent late, in s": f"{cameras.latest_s:.2f}",
    }
    table([f"{camera_count} live cameras", ""], figures.items())
    print(*warnings[:MOST_LOG_LINES], *discards[:MOST_LOG_LINES], sep="\n")


def _staggered(camera_count):
    """Each camera's place in the footage. Their passes are spread evenly, and so are their key frames."""
    between_passes_s = len(LETTERS) * full_hd.PIECE_S / 2
    step_s = (between_passes_s + full_hd.KEY_EVERY / full_hd.FPS) / camera_count
    return {f"camera-{n}": n * step_s + n % 2 * between_passes_s for n in range(camera_count)}


def _follow(sample, length_s):
    """Print how the run goes, and return its first and its last sample."""
    first = sample()
    header = ["s", "frames", "dropped", "longest backlog, s", "longest wait for the writer, s", "tracks", "MB"]
    start = ["start", first.total("frames"), first.total("dropped_frames"), *first.longest_delays_s(0)]
    table([*header, *(f"cores: {name}" for name in first.processor_s)], [start])
    last = first
    steps = max(min(ROWS, length_s // 5), 1)
    for step in range(1, steps + 1):
        time.sleep(max(first.at + step * length_s / steps - time.time(), 0))
        now = sample()
        counts = [now.total(counter) - last.total(counter) for counter in ("frames", "dropped_frames")]
        state = [*now.longest_delays_s(last.at), now.total("tracks"), round(now.memory_mb)]
        row([round(now.at - first.at), *counts, *state, *_cores(last, now).values()])
        last = now
    return first, last


def _cores(before, after):
    used = stopwatch.since(before.processor_s, after.processor_s)
    return {name: f"{used_s / (after.at - before.at):.2f}" for name, used_s in used.items()}


def _passes(offsets_s, began_at, first_at, last_at):
    """Those that lie within these Unix times: the camera, the start, and when the hull is first whole in view."""
    whole_s = full_hd.first_whole_s()
    for camera, offset_s in offsets_s.items():
        for start_at, letter in zip(count(began_at - offset_s, full_hd.PIECE_S), cycle(LETTERS)):
            if start_at + full_hd.PIECE_S > last_at:
                break
            if letter in whole_s and start_at >= first_at:
                yield camera, start_at, start_at + whole_s[letter]


def _waits_s(passes, events):
    """On the clock: from the moment that the camera sends the whole hull, to the event with its first id."""
    ids = [
        (event["data"]["camera"], datetime.fromisoformat(event["time"]).timestamp())
        for event in events
        if ".identity." in event["type"] and event["data"]["vessel_id"]
    ]
    waits_s = []
    for camera, start_at, whole_at in passes:
        if times := [at for name, at in ids if name == camera and 0 <= at - start_at < 2 * full_hd.PIECE_S]:
            waits_s.append(min(times) - whole_at)
    return waits_s
