"""Two nodes with the real models, under a seeded hail of faults: `python -m tests.benchmarks.faults [SEED]`."""

import json
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from tqdm import tqdm

from edge.store.packing import StoredCrop, unpack_crops
from edge.store.shared.address import ServerAddress
from edge.sync.whole import whole_gallery
from edge.synthetic.harbour import CAMERAS, FPS, render_video
from tests.audit import disagreements
from tests.cameras import Camera
from tests.servers import MediaMtx, Mosquitto, Postgres
from tests.support import Node, wait_for

FAULTS = {"kill": 50, "broker": 20, "camera": 20, "database": 5}
PAUSE_S, OUTAGE_S = (0, 8), (1, 12)


class Coast:
    """Faults overlap: a part that is down comes back by itself, some seconds later."""

    def __init__(self, stack, folder):
        self.broker = stack.enter_context(closing(Mosquitto(folder / "broker")))
        self.database = stack.enter_context(closing(Postgres()))
        streams, self.url = stack.enter_context(closing(MediaMtx(folder))), self.database.new_database()
        self._start_broker()
        self.heard = self.broker.subscribe("--disable-clean-session", "--id", "auditor")
        self.cameras = [stack.enter_context(_demo_camera(streams, name, folder)) for name in CAMERAS]
        site = {"cameras": list(map(streams.camera, CAMERAS)), "mqtt": {"url": self.broker.url}, "gallery": self.url}
        nodes = (Node(folder / name, "edge", backend="cpu", threads=1, **site) for name in ("north", "south"))
        self.nodes, self._down = [stack.enter_context(one.start()) for one in nodes], {}

    def strike(self, fault, which, for_s):
        node, camera = self.nodes[which], self.cameras[which]
        if fault == "kill":
            assert node.process.poll() is None, node.log
            node.kill()
            node.start()
            return
        part, stop, start = {
            "broker": (self.broker, self.broker.stop, self._start_broker),
            "database": (self.database, self.database.crash, self.database.start),
            "camera": (camera, camera.__exit__, camera.__enter__),
        }[fault]
        while part in self._down:
            self.wait(0.1)
        stop()
        self._down[part] = time.monotonic() + for_s, start

    def wait(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for part in [part for part, (at, _) in self._down.items() if at < time.monotonic()]:
                self._down.pop(part)[1]()
            time.sleep(0.05)

    def _start_broker(self):
        kept = ["persistence true", f"persistence_location {self.broker.folder}/", "max_queued_messages 0"]
        self.broker.start("allow_anonymous true", *kept)


def _demo_camera(streams, name, folder):
    render_video(CAMERAS[name], video := folder / f"{name}.mp4")
    with av.open(str(video)) as stored:
        return Camera(streams, name, [one.to_ndarray(format="rgb24") for one in stored.decode()], fps=FPS)


def unshared(node, shared):
    """What the node holds and the shared gallery does not, or holds otherwise."""
    query = "SELECT track_id, vessel_id FROM passages WHERE vessel_id NOT NULL"
    with node.gallery() as gallery:
        differing = dict(gallery.sql.execute(query)).items() - dict(shared.sql.execute(query)).items()
    return [f"track {track} is not shared with its vessel" for track, _ in differing]


def damage(server, shared):
    faults = []
    pictured = set()
    for track_id, placements, jpegs in server.sql.execute(
        "SELECT track_id, placements, jpegs FROM hullprint.observations"
    ):
        if not (jpegs and all(crop.picture.ndim == 3 for crop in unpack_crops(map(StoredCrop, placements, jpegs)))):
            faults.append(f"the shared view {track_id} is damaged")
        elif vessel := shared.vessel_of(track_id):
            pictured.add(vessel.id)
    vessels = {one for (one,) in shared.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL")}
    return faults + [f"shared vessel {vessel} has lost its views" for vessel in vessels - pictured]


def main(seed=0):
    rng, began = np.random.default_rng(int(seed)), time.monotonic()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        coast = Coast(stack, Path(folder))
        for fault in tqdm(rng.permutation(np.repeat(list(FAULTS), list(FAULTS.values()))), mininterval=30):
            coast.wait(rng.uniform(*PAUSE_S))
            coast.strike(fault, rng.integers(2), rng.uniform(*OUTAGE_S))
        coast.wait(OUTAGE_S[1] + 1)
        for node in coast.nodes:
            wait_for(lambda node=node: node.health().get("healthy"))
        for node in coast.nodes:
            node.stop()
        wait_for(lambda: [payload for _, payload in coast.heard()].count("stopped") >= 2)
        events = [json.loads(payload) for _, payload in coast.heard() if payload.startswith('{"specversion"')]
        with closing(ServerAddress.of(coast.url).connect()) as server, whole_gallery(server) as shared:
            faults = damage(server, shared)
            for node in coast.nodes:
                faults += disagreements(node, events) + unshared(node, shared)
                faults += [f"{node.folder.name} logged a traceback"] * ("Traceback" in node.log)
            vessels = len(shared.vessels)
    kinds = list({one["id"]: one["type"] for one in events}.values())
    print(f"{FAULTS} in {time.monotonic() - began:.0f} s: {len(kinds)} events, {len(events) - len(kinds)} repeats")
    print({kind: kinds.count(kind) for kind in sorted(set(kinds))}, f"{vessels} vessels")
    print("\n".join(faults) or "None lost, none out of order, no vessel damaged.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
