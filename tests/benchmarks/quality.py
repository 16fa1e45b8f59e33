"""Prints the table in docs/quality.md: `make benchmark`, or `make benchmark ARGS="fleet tracks"` for some rows."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app.models import Models
from edge.cli.evaluate.measures import retrieval_figures
from edge.core.pictures import read_picture
from edge.core.settings import Site
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop
from tests.benchmarks import canal, footage, peers
from tests.benchmarks.footage import DATA, output, tool
from tests.support import command

VESSELS = 150
UNHURRIED = {"precision": "fp32", "detect": {"idle_rate_hz": 2.5, "sweep_s": 0}}
EVERY_FRAME = {"detect": {"key_frame_s": 0}}
STAGED = {
    "staged": ([], {}),
    "half": (["--half"], {}),
    "half-without-completion": (["--half"], {"identity": {"completion": False}}),
    "every-frame": ([], EVERY_FRAME),
    "half-every-frame": (["--half"], EVERY_FRAME),
    "unhurried": ([], UNHURRIED),
}


def scored(kind, printed):
    with TemporaryDirectory() as folder:
        Path(folder, "output").write_text(printed)
        return json.loads(tool("score.py", kind, Path(folder, "output")))


def watched(name, sources, models, settings=None):
    """The events of a daemon with an empty gallery. Decisions do not depend on the threads, so it takes one core."""
    footage.VIDEOS.mkdir(parents=True, exist_ok=True)
    (events := footage.VIDEOS / f"{name}.jsonl").unlink(missing_ok=True)
    with TemporaryDirectory() as state:
        site = {"backend": "cpu", "threads": 1, "mqtt": {"embedded_port": 0}} | (settings or {})
        Path(state, "site.yaml").write_text(json.dumps(site))
        place = ["--state", state, "--config", Path(state, "site.yaml"), "--events", events, "--no-web", *models]
        output(command("edge", "run", *sources, *place))
    return events


def staged(name, models):
    flags, settings = STAGED[name]
    videos = footage.staged(VESSELS, *flags)
    return json.loads(tool("score.py", "passes", videos[0].parent, watched(name, videos, models, settings)))


def snapshots(name, _bundle, models):
    events = watched(name, ["--snapshots", DATA / "canal" / name], models)
    return json.loads(tool("score.py", "returns", DATA / f"canal/{name}.csv", events)) | canal.reliability(name, events)


def canal_video(_bundle, models):
    video = canal.slid_past(canal.crops("val"), "canal-val")
    return json.loads(tool("score.py", "passes", video.parent, watched("canal-video", [video], models)))


def by_cue(photographs, bundle):
    """The mAP of the fused score, as `hullprint compare` gives it, and of each cue alone."""
    embedder = Models(Site(models=bundle, backend="cpu")).embedder
    pictures, vessels = zip(*photographs, strict=True)
    described = Embeddings.joined([embedder.embed([Crop.of_photograph(one)]) for one in pictures])
    comparison = compare(described, described)
    alone = {f"map of {cue}": retrieval_figures(scores, vessels)["map"] for cue, scores in comparison.cues.items()}
    return retrieval_figures(embedder.manifest.calibration.similarity(comparison), vessels) | alone


def canal_crops(bundle, _models):
    return by_cue(canal.crops("val"), bundle)


def val(bundle, models):
    frames = sorted((DATA / "detect/images/val").glob("*.jpg"))
    found = output(command("edge", "detect", *frames, "--json", "--min-score", 0.02, *models))
    return scored("boxes", found) | peers.time_beside_detr(bundle, frames[::12])


def fleet(bundle, _models):
    return by_cue(((read_picture(one), one.parent.name) for one in sorted((DATA / "fleet").glob("*/*"))), bundle)


def tracks(bundle, _models):
    return peers.track_beside_bytetrack(bundle, DATA / "tracks/sequence_3.mp4")


def report(name, figures):
    for figure, value in figures.items():
        print(f"| {name} | `{figure}` | {value} |", flush=True)


def main():
    others = {"canal": partial(snapshots, "val"), "canal-crops": canal_crops, "canal-video": canal_video}
    others |= {"sisters": partial(snapshots, "sisters"), "val": val, "fleet": fleet, "tracks": tracks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*STAGED, *others], help=", ".join([*STAGED, *others]))
    parser.add_argument("--models", type=Path)
    given = parser.parse_args()
    if unknown := set(given.rows) - {*STAGED, *others}:
        parser.error(f"there is no row {min(unknown)}")
    if not DATA.is_dir():
        parser.error(f"{DATA} does not exist: see docs/design.md#development")
    models, names = ["--models", given.models] if given.models else [], [one for one in given.rows if one in STAGED]
    print("| on | figure | measured |\n| --- | --- | --- |")
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        list(cores.map(lambda flags: footage.staged(VESSELS, *flags), {tuple(STAGED[name][0]) for name in names}))
        for name, figures in zip(names, cores.map(lambda name: staged(name, models), names), strict=True):
            report(name, figures)
    for name in given.rows:
        if name in others:
            report(name, others[name](given.models, models))


if __name__ == "__main__":
    main()
