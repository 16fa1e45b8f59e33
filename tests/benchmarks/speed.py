"""Prints the tables in docs/speed.md: `make speed`, or `make speed ARGS="cameras gallery"` for some."""

import argparse
import json
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app.models import Models
from edge.core.settings import Site
from tests.benchmarks import footage, full_hd, large_gallery, live_cameras, real_water, slow_peers
from tests.benchmarks.processes import on_cores
from tests.benchmarks.quality import UNHURRIED
from tests.benchmarks.tables import table
from tests.support import of_kind, read_events

VESSELS = 20
VARIANTS = {
    "`cpu`": {"backend": "cpu"},
    "`openvino`": {"backend": "openvino"},
    "`cpu` in `fp32`, every look at the whole frame": {"backend": "cpu"} | UNHURRIED,
}


def daemon(videos, settings):
    names = [f"{video.stem}-{n}" if video in videos[:n] else video.stem for n, video in enumerate(videos)]
    cameras = [{"name": name, "source": str(video)} for name, video in zip(names, videos, strict=True)]
    began = time.time()
    given = json.dumps(settings | {"cameras": cameras})
    figures = json.loads(footage.output([sys.executable, "-m", "tests.benchmarks.timed_run", given]))
    return figures | {"start_s": figures["first_frame_at"] - began}


def crops_in(name, videos):
    """One for each vessel in each frame. A real clip shows one vessel throughout."""
    if name == "staged":
        return sum(len(one["boxes"]) for one in json.loads(videos[0].with_name("truth.json").read_text())["passes"])
    return sum(footage.length(video)[1] for video in videos) if name == "real clips" else 0


def peers(settings):
    sets = {"staged": footage.staged(VESSELS), "real clips": footage.clips(), "empty water": footage.empty_water()}
    runs = {name: daemon(videos, settings) for name, videos in sets.items()}
    seconds = {name: sum(footage.length(video)[0] for video in videos) for name, videos in sets.items()}
    columns = []
    for name, videos in sets.items():
        ours, decoding = runs[name]["wall_s"], slow_peers.decoding_s(videos)
        tracking, detecting = slow_peers.ultralytics_s(videos)
        papers = decoding + detecting + crops_in(name, videos) * slow_peers.papers_s_per_crop()
        rates = [f"{seconds[name] / one:.3g}" for one in (ours, decoding, tracking, papers)]
        columns.append([*rates, *(f"{one:.1f}×" for one in (tracking / ours, papers / ours, ours / decoding))])
    names = ["Hullprint", "decoding alone", "Ultralytics `track`", "the papers taken literally"]
    names += ["speed, against Ultralytics", "speed, against the papers", "time, against decoding"]
    table(["seconds of video a second", *sets], zip(names, *columns, strict=True))
    stages = sorted(runs["staged"]["stages"], key=runs["staged"]["stages"].get, reverse=True)
    rows = [
        [one, *(f"{1000 * runs[name]['stages'].get(one, 0) / seconds[name]:.1f}" for name in sets)] for one in stages
    ]
    table(["processor ms for a second of video", *sets], rows)


def hd(settings):
    """Processor time after start-up, on 1080p25."""
    rows, peer_rows = [], []
    for codec in full_hd.ENCODERS:
        pieces = full_hd.pieces(codec)
        for kind, letters in full_hd.KINDS.items():
            with TemporaryDirectory() as folder:
                video = full_hd.joined(Path(folder, "fairway.mp4"), [pieces[letter] for letter in letters])
                events = Path(folder, "events.jsonl")
                ours = daemon([video], settings | {"events": str(events)})["processor_s"]
                decoding = sum(slow_peers.decoding_processor_s(pieces[letter]) for letter in letters)
                costs = [f"{1000 * one / footage.length(video)[0]:.0f}" for one in (ours, decoding)]
                identified = len({one["track_id"] for one in of_kind(read_events(events), "identity")})
                passes = len(letters.replace(".", ""))
                rows.append([f"{codec}, {kind}", *costs, f"{ours / decoding:.2f}", f"{identified} of {passes}"])
                if codec == "H.264" and "fifth" in kind:
                    for name, every in (("every frame", 1), ("2.5 frames a second", 10)):
                        peer_rows.append([name, f"{slow_peers.ultralytics_processor_s(video, every) / ours:.1f}×"])
    table(["1080p25", "processor ms for a second", "decoding alone", "against decoding", "passes identified"], rows)
    table(["Ultralytics `track`, with a vessel a fifth of the time", "its processor time, against ours"], peer_rows)


def real(settings):
    """Processor time after start-up, on real moving water."""
    rows = []
    for name, video in (("a distant ferry", real_water.ferry()), ("five moored boats", real_water.moored())):
        with TemporaryDirectory() as folder:
            run = daemon([video], settings | {"events": str(events := Path(folder, "events.jsonl"))})
            ids = {one["vessel_id"] for one in of_kind(read_events(events), "identity")} - {None}
        seconds = footage.length(video)[0]
        stages = sorted(run["stages"].items(), key=lambda item: -item[1])[:4]
        costs = ", ".join(f"{stage} {1000 * spent_s / seconds:.0f}" for stage, spent_s in stages)
        rows.append([name, f"{run['processor_s'] / slow_peers.decoding_processor_s(video):.2f}", len(ids), costs])
    table(["1080p25", "against decoding", "ids", "processor ms for a second"], rows)


def fast(settings):
    """Boats that cross the 1080p picture in 3 s."""
    video, starts_s = full_hd.fast_boats()
    with TemporaryDirectory() as folder:
        daemon([video], settings | {"events": str(events := Path(folder, "events.jsonl"))})
        times_s = [[one["stream_s"] for one in of_kind(read_events(events), kind)] for kind in ("track.st", "identity")]
    counts = [sum(any(0 <= at_s - one <= full_hd.FAST_S for at_s in each) for one in starts_s) for each in times_s]
    table(["boats that cross in 3 s", "tracked", "identified"], [[len(starts_s), *counts]])


def cores(settings):
    """Four recordings of 1080p25, each with a vessel half of the time."""
    pieces, rows = full_hd.pieces("H.264"), []
    with TemporaryDirectory() as folder:
        orders = ("a.", "b.", ".a", ".b")
        videos = [full_hd.joined(Path(folder, f"{n}.mp4"), map(pieces.get, one)) for n, one in enumerate(orders)]
        seconds = sum(footage.length(video)[0] for video in videos)
        for count in (1, 2):
            with on_cores(count):
                run = daemon(videos, settings)
            rows.append([count, f"{seconds / run['wall_s']:.1f}", f"{run['processor_s'] / run['wall_s']:.2f}"])
    table(["cores", "seconds of video a second", "cores in use"], rows)


def cameras(settings):
    video, rows = footage.staged(VESSELS)[1], []
    for count in (1, 4, 16):
        run, seconds = daemon([video] * count, settings), count * footage.length(video)[0]
        costs = (f"{1000 * run[kind] / seconds:.1f}" for kind in ("wall_s", "processor_s"))
        rows.append([count, *costs, round(run["peak_mb"]), f"{run['start_s']:.1f}"])
    table(["720p cameras", "ms for a second of each", "processor ms", "peak MB", "s to the first frame"], rows)


def backends(settings):
    videos, rows = footage.staged(VESSELS), []
    seconds = sum(footage.length(video)[0] for video in videos)
    for name, changes in VARIANTS.items():
        with TemporaryDirectory() as folder:
            events = str(Path(folder, "events.jsonl"))
            run = daemon(videos, settings | changes | {"events": events})
            score = json.loads(footage.tool("score.py", "passes", videos[0].parent, events))
        figures = [score[figure] for figure in ("precision", "recall", "median_wait_s")]
        rows.append([name, f"{seconds / run['wall_s']:.3g}", round(run["peak_mb"]), *figures])
    table(["staged", "seconds of video a second", "peak MB", "`precision`", "`recall`", "`median_wait_s`"], rows)


def gallery(settings):
    measured = large_gallery.measure(Models(Site(**settings)).embedder, (1000, 10_000, 100_000))
    rows = [[f"{size:,}", f"{match:.1f}", f"{crop:.1f}", f"{same:.3f}"] for size, match, crop, same in measured]
    table(["vessels", "ms for a match", "ms to embed one crop", "same best as exact search"], rows)


def main():
    parts = {one.__name__: one for one in (peers, hd, real, fast, cores, cameras, backends, gallery)}
    names = [*parts, "live"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--models")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--cameras", type=int, default=16, help="of `live`")
    parser.add_argument("--seconds", type=int, default=600, help="of `live`")
    given = parser.parse_args()
    parts["live"] = partial(live_cameras.measure, camera_count=given.cameras, length_s=given.seconds)
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    if not footage.DATA.is_dir():
        parser.error(f"{footage.DATA} does not exist: see docs/design.md#development")
    for name in given.parts:
        parts[name]({"models": given.models, "backend": given.backend})


if __name__ == "__main__":
    main()
