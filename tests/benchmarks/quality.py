"""Prints the table in docs/quality.md: `make benchmark`, or `make benchmark ARGS="fleet tracks"` for some rows."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import footage, peers
from tests.benchmarks.footage import DATA, output, tool
from tests.support import command

VESSELS = 150
UNHURRIED = {"precision": "fp32", "detect": {"idle_rate_hz": 2.5, "sweep_s": 0}}
STAGED = {
    "staged": ([], {}),
    "half": (["--half"], {}),
    "half-without-completion": (["--half"], {"identity": {"completion": False}}),
    "unhurried": ([], UNHURRIED),
}
TARGETS = {
    "staged": {
        "precision": 0.99,
        "recall_whole": 0.95,
        "recall_partial": 0.9,
        "tracked": 0.99,
        "tracks_per_pass": "≤ 1.05",
        "ghost_identities": "≤ 2",
        "median_wait_s": "≤ 3",
    },
    "half": {"precision": 0.99, "recall_partial": 0.85},
    "val": {"ap50": 0.33, "share_of_detr_time": "≤ 0.1"},
    "fleet": {"map": 0.55},
    "tracks": {"idf1": "above ByteTrack's"},
}


def scored(kind, printed):
    with TemporaryDirectory() as folder:
        Path(folder, "output").write_text(printed)
        return json.loads(tool("score.py", kind, Path(folder, "output")))


def staged(name, models):
    """Decisions do not depend on the number of threads, so each run takes one core."""
    flags, settings = STAGED[name]
    videos = footage.staged(VESSELS, *flags)
    folder = videos[0].parent
    (events := folder / f"{name}.jsonl").unlink(missing_ok=True)
    with TemporaryDirectory() as state:
        site = {"backend": "cpu", "threads": 1, "mqtt": {"embedded_port": 0}} | settings
        Path(state, "site.yaml").write_text(json.dumps(site))
        place = ["--state", state, "--config", Path(state, "site.yaml"), "--events", events, "--no-web", *models]
        output(command("edge", "run", *videos, *place))
    return json.loads(tool("score.py", "passes", folder, events))


def val(bundle, models):
    frames = sorted((DATA / "detect/images/val").glob("*.jpg"))
    found = output(command("edge", "detect", *frames, "--json", "--min-score", 0.02, *models))
    return scored("boxes", found) | peers.time_beside_detr(bundle, frames[::12])


def fleet(_bundle, models):
    photographs = sorted((DATA / "fleet").glob("*/*"))
    return scored("retrieval", output(command("edge", "compare", *photographs, "--json", *models)))


def tracks(bundle, _models):
    return peers.track_beside_bytetrack(bundle, DATA / "tracks/sequence_3.mp4")


def report(name, figures):
    for figure, value in figures.items():
        print(f"| {name} | `{figure}` | {value} | {TARGETS.get(name, {}).get(figure, '')} |", flush=True)


def main():
    others = {"val": val, "fleet": fleet, "tracks": tracks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*STAGED, *others], help=", ".join([*STAGED, *others]))
    parser.add_argument("--models", type=Path)
    given = parser.parse_args()
    if unknown := set(given.rows) - {*STAGED, *others}:
        parser.error(f"there is no row {min(unknown)}")
    if not DATA.is_dir():
        parser.error(f"{DATA} does not exist: see docs/development.md")
    models, names = ["--models", given.models] if given.models else [], [one for one in given.rows if one in STAGED]
    print("| on | figure | measured | target |\n| --- | --- | --- | --- |")
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        list(cores.map(lambda flags: footage.staged(VESSELS, *flags), {tuple(STAGED[name][0]) for name in names}))
        for name, figures in zip(names, cores.map(lambda name: staged(name, models), names), strict=True):
            report(name, figures)
    for name in given.rows:
        if name in others:
            report(name, others[name](given.models, models))


if __name__ == "__main__":
    main()
