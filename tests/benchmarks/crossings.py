"""The register's crossings against staged truth: `python -m tests.benchmarks.crossings [files | live] [FOLDER]`.

`files` reads the footage as a recorder's one-minute files. `live` plays it through RTSP, and kills the daemon three
times. A FOLDER keeps the state and the events.
"""

import csv
import json
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import numpy as np

from edge.store.register import Register
from edge.store.register_filter import Filter
from tests.benchmarks.footage import length, staged
from tests.servers import MediaMtx, Mosquitto
from tests.support import Node, run, wait_for

VESSELS = 40
LINE_X = 0.55  # on `fairway`, that is behind the pylon
START = datetime(2026, 12, 26, 14, 30, tzinfo=UTC)
FILE_S = 60
TOLERANCE_S = 2
KILLS = 3
AREAS = {
    "lines": {"gate": [[LINE_X, 1], [LINE_X, 0]]},
    "directions": {"gate": {"left_to_right": "inbound", "right_to_left": "outbound"}},
}


class Crossing(NamedTuple):
    camera: str
    direction: str
    time_s: float


def true_crossings(folder):
    """When the middle of each vessel's visible box passes the line."""
    truth = json.loads((folder / "truth.json").read_text())
    crossings = []
    for one in truth["passes"]:
        middles = [(int(frame), (box[0] + box[2]) / 2 - LINE_X) for frame, box in one["boxes"].items()]
        frame, after = next((frame, b) for (_, a), (frame, b) in pairwise(middles) if (a < 0) != (b < 0))
        crossings.append(Crossing(one["camera"], "inbound" if after >= 0 else "outbound", frame / truth["fps"]))
    return crossings


def cut(video, folder):
    """Copy the packets into files of a minute each, named by their times, as a recorder does."""
    folder.mkdir(parents=True)
    with av.open(str(video)) as source, ExitStack() as stack:
        next_file_s = 0
        for packet in filter(lambda one: one.size, source.demux(video=0)):
            if packet.is_keyframe and (time_s := float(packet.pts * packet.time_base)) >= next_file_s:
                stack.close()
                name = f"{START + timedelta(seconds=round(time_s)):%Y%m%d_%H%M%S}.mp4"
                out = stack.enter_context(av.open(str(folder / name), "w"))
                stream = out.add_stream_from_template(source.streams.video[0])
                first_pts = packet.pts
                next_file_s += FILE_S
            packet.pts = packet.dts = packet.pts - first_pts
            packet.stream = stream
            out.mux(packet)
    return folder


def listed_crossings(node, start):
    run("edge", "register", "crossings", "--config", node.config, "--csv", node.folder / "crossings.csv")
    rows = csv.DictReader((node.folder / "crossings.csv").read_text("utf-8-sig").splitlines())
    return [
        Crossing(one["camera"], one["direction"], (datetime.fromisoformat(one["crossed_at"]) - start).total_seconds())
        for one in rows
    ]


def report(truth, listed):
    print("| camera | true | listed within 2 s, in the right direction | missed | extra | median error | largest |")
    print(f"|{' --- |' * 7}")
    notes = []
    for camera in sorted({one.camera for one in truth}):
        unused = [one for one in listed if one.camera == camera]
        own = [one for one in truth if one.camera == camera]
        errors = []
        for true in own:
            same_way = [one for one in unused if one.direction == true.direction]
            nearest = min(same_way, key=lambda one, true=true: abs(one.time_s - true.time_s), default=None)
            if nearest and (error := abs(nearest.time_s - true.time_s)) <= TOLERANCE_S:
                unused.remove(nearest)
                errors.append(error)
            else:
                notes.append(f"missed {true}")
        notes += [f"extra {one}" for one in unused]
        counts = f"{len(own)} | {len(errors)} | {len(own) - len(errors)} | {len(unused)}"
        print(f"| {camera} | {counts} | {np.median(errors or [0]):.2f} s | {max(errors, default=0):.2f} s |")
    print("", *notes, sep="\n")


def from_files(videos, folder):
    cameras = [{"name": one.stem, "source": cut(one, folder / "recorder" / one.stem)} | AREAS for one in videos]
    node = Node(folder / "site", "edge", cameras=cameras, time_zone="UTC", threads=1)
    assert node.start().process.wait() == 0, node.log
    listed = listed_crossings(node, START)
    report(true_crossings(videos[0].parent), listed)
    assert node.start().process.wait() == 0, node.log
    print(f"A second run added {len(listed_crossings(node, START)) - len(listed)} crossings.")


def play(video, url, start_s):
    """Publish the video's own packets in real time."""
    with av.open(str(video)) as source, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda one: one.size, source.demux(video=0)):
            time.sleep(max(start_s + float(packet.pts * packet.time_base) - time.time(), 0))
            packet.stream = stream
            out.mux(packet)


def stored_crossings(node):
    with node.gallery() as gallery:
        rows = Register(gallery).crossings(Filter(), None, 1000)
    return Counter((one["track_id"], one["direction"], one["at"]) for one in rows)


def live(videos, folder):
    with ExitStack() as stack:
        broker = stack.enter_context(closing(Mosquitto(folder / "broker")))
        broker.start()
        heard = broker.subscribe()
        server = stack.enter_context(closing(MediaMtx(folder)))
        cameras = [server.camera(one.stem, **AREAS) for one in videos]
        node = Node(folder / "site", "edge", cameras=cameras, mqtt={"url": broker.url}, threads=1)
        stack.enter_context(node.start())
        wait_for(lambda: node.get("/health") is not None)
        start_s = time.time()
        players = [
            threading.Thread(target=play, args=(v, c["source"], start_s)) for v, c in zip(videos, cameras, strict=True)
        ]
        for player in players:
            player.start()
        stored_at_kills = Counter()
        for kill in range(1, KILLS + 1):
            time.sleep(max(start_s + length(videos[0])[0] * kill / (KILLS + 1) - time.time(), 0))
            before = stored_crossings(node)
            wait_for(lambda before=before: stored_crossings(node) != before)  # so that it strikes just after a crossing
            node.kill()
            stored_at_kills |= stored_crossings(node)
            print(f"Killed at {time.time() - start_s:.1f} s, with {stored_at_kills.total()} crossings stored.")
            node.start()
        for player in players:
            player.join()
        node.stop()
        wait_for(lambda: ("hullprint/site/available", "stopped") in heard())
        events = {one["id"]: one["data"] for one in (json.loads(text) for _, text in heard() if "line.crossed" in text)}
    published = Counter((one["track_id"], one["direction"], one["seen_at"]) for one in events.values())
    stored = stored_crossings(node)
    print(f"Of those, {(stored_at_kills - stored).total()} were lost. At the end {stored.total()} are stored.")
    print(f"{(stored - published).total()} never reached the broker, and {(published - stored).total()} reached it")
    print("under a second id or are not stored.\n")
    report(true_crossings(videos[0].parent), listed_crossings(node, datetime.fromtimestamp(start_s, UTC)))


def main(mode="files", keep=None):
    with TemporaryDirectory() as folder:
        Path(keep or folder).mkdir(exist_ok=True)
        {"files": from_files, "live": live}[mode](staged(VESSELS), Path(keep or folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
