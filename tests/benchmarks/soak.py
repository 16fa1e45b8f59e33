"""Memory, threads and open files over ten times the staged footage: `python -m tests.benchmarks.soak`."""

import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from tests.benchmarks import footage
from tests.support import Node, wait_for

VESSELS, ROUNDS = 40, 10


def repeated(video, folder):
    with av.open(str(path := folder / video.name), "w") as out:
        for number in range(ROUNDS):
            with av.open(str(video)) as original:
                source = original.streams.video[0]
                stream = out.streams.video[0] if number else out.add_stream_from_template(source)
                for packet in (one for one in original.demux(source) if one.size):
                    packet.pts, packet.dts = (one + number * source.duration for one in (packet.pts, packet.dts))
                    packet.stream = stream
                    out.mux(packet)
    return path


def sample(process):
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) // 1024, int(status["Threads"]), len(list((process / "fd").iterdir()))


def main():
    videos, samples = footage.staged(VESSELS), []
    with TemporaryDirectory() as folder, Node(Path(folder), "edge", backend="cpu") as node:
        node.start(*(repeated(one, Path(folder)) for one in videos))
        wait_for(node.events)
        while node.process.poll() is None:
            with suppress(KeyError, OSError):  # it has just ended
                samples.append(sample(Path(f"/proc/{node.process.pid}")))
            time.sleep(0.5)
        node.finish()
        hours = sum(footage.length(one)[0] for one in videos) * ROUNDS / 3600
        print(f"{hours:.1f} hours of video, {len(node.events())} events")
    tenths = np.array([np.median(part, 0) for part in np.array_split(samples, ROUNDS)], int)
    print(f"| tenth of the run | {' | '.join(map(str, range(1, ROUNDS + 1)))} |\n|{' --- |' * (ROUNDS + 1)}")
    for name, row in zip(("memory, MB", "threads", "open files"), tenths.T, strict=True):
        print(f"| {name} | {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
