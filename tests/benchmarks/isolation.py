"""Whether slow work elsewhere costs a live camera any frames: `python -m tests.benchmarks.isolation`.

Real canal boats cross an RTSP stream one after another, so that the daemon is matching all the time.
"""

import os
import signal
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import httpx

from tests.benchmarks import canal
from tests.benchmarks.footage import DATA
from tests.cameras import Camera
from tests.servers import MediaMtx, Postgres
from tests.support import Node, wait_for

PHASE_S = 45
BOATS = 20


@contextmanager
def frozen(postgres):
    """Its connections stay open, and nothing answers on them."""
    main = int((postgres.folder / "data/postmaster.pid").read_text().split()[0])
    processes = [main, *map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split())]
    for process in processes:
        os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.kill(process, signal.SIGCONT)


def measure(title, node, disturb):
    def counts():
        camera = node.health()["cameras"]["canal"]
        return camera["frames"], camera["dropped_frames"], len(node.of_kind("identity"))

    before = counts()
    end_s = time.monotonic() + PHASE_S
    calls = 0
    while time.monotonic() < end_s:
        disturb()
        calls += 1
    frames, dropped, identities = (after - earlier for after, earlier in zip(counts(), before, strict=True))
    print(f"| {title.format(calls=calls)} | {frames} | {dropped} | {identities} |", flush=True)


def main():
    with av.open(str(canal.slid_past(islice(canal.crops("val"), BOATS), "canal-short"))) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    photograph = min((DATA / "canal/val").iterdir()).read_bytes()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        server = stack.enter_context(closing(MediaMtx(folder)))
        postgres = stack.enter_context(closing(Postgres()))
        stack.enter_context(Camera(server, "canal", pictures, fps=canal.FPS))
        settings = {"cameras": [server.camera("canal")], "gallery": postgres.new_database()}
        node = stack.enter_context(Node(folder / "node", "edge", **settings)).start()
        wait_for(lambda: node.of_kind("identity"))

        def search():
            httpx.post(f"{node.url}/api/search", content=photograph, trust_env=False, timeout=60).raise_for_status()

        print("| meanwhile | frames processed | frames dropped | identity events |\n| --- | --- | --- | --- |")
        measure("nothing", node, lambda: time.sleep(1))
        measure("{calls} searches by photograph, back to back", node, search)
        with frozen(postgres):
            measure("the shared gallery hangs", node, lambda: time.sleep(1))


if __name__ == "__main__":
    main()
