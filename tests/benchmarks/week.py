"""Replays the canal's week from cached embeddings: `python -m tests.benchmarks.week SNAPSHOTS [--fit] [--val]`.

SNAPSHOTS is what `tools/week.py unpack` leaves. The first run detects, embeds and compares, which takes about 15
minutes on one core. Later ones take a minute or two. It uses the daemon's scorer and verdicts, but reads no text.

It scores the `train` boats that the starter's networks did not see, in folds. The other snapshots pass as traffic.
`--fit` first fits the starter's decision on those boats, on yachts and on made-up passages, and writes it into its
manifest. `--val` scores the `val` boats instead, which is for reports only.
"""

import argparse
import csv
import pickle
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge.app.models import Models
from edge.core.pictures import read_picture
from edge.core.settings import IdentitySettings, Site
from edge.inference.bundle import MANIFEST
from edge.reid.known import Observed
from edge.reid.verification import verify
from edge.track.tracker import is_duplicate
from edge.window.buffer import Observation, SnapshotWindow
from edge.window.crop import Crop
from tests.benchmarks.footage import DATA, shared_tool
from tests.held_out import held_out_boats
from tests.support import ROOT
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import read_training_sets
from trainer.data.synthesis import Augmentation
from trainer.identity.decision import CaseCollector, Label, Traffic, fit_decision
from trainer.identity.replay import replay
from trainer.identity.workflow import TrainingData
from trainer.recipe_file import read_recipe
from trainer.recipes.identity import IdentityRecipe

FOLDS = 4
SAME_BOX = 0.4
MADE_UP = ("passing", "sliding", "whole")
FIGURES = ("precision", "recall", "recall_april", "final_together", "final_misfiled")
tool = shared_tool("week")


def cached(path, make):
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def sightings(snapshots, models):
    """Each vessel that a daemon would embed: its file, its box and its embedding."""
    embedder = models.embedder
    for path in tqdm(sorted(snapshots.glob("*.jpg")), "embedding"):
        picture = read_picture(path)
        found = models.detector(picture, models.detector.scores.moving_score)
        boxes = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            if is_duplicate(box, boxes):
                continue
            boxes.append(box)
            window = SnapshotWindow(embedder.manifest.window, IdentitySettings().smallest_px)
            window.offer(Observation(picture, box, score, np.zeros((0, 4)), 0))
            if window.crops and verify(window.crops, embedder.verifier(embedder.summaries(window.crops))).crops:
                yield path.name, box.tolist(), embedder.embed(window.crops)


def week_traffic(seen, unseen):
    """Only `train` rows give labels. All water buses are asked about, since training cannot tell them apart either."""
    known = tool.read_labels(tool.LABELS)
    passages, labels, latest = [], {}, {}
    for number, (file, box, embedding) in enumerate(seen):
        time_s = datetime.strptime(file[:15], "%Y%m%d_%H%M%S").replace(tzinfo=UTC).timestamp()
        passages.append(Observed(str(number), None, "canal", time_s, time_s, embedding))
        if (one := known.get(file)) and one.part == "train" and tool.iou(box, one.box) >= SAME_BOX:
            last_s, passage = latest.get(one.vessel, (0, ""))
            passage = passage if one.vessel and time_s - last_s < tool.SAME_PASSAGE_S else file
            latest[one.vessel] = time_s, passage
            labels[str(number)] = Label(
                one.vessel,
                {(0, look) for look in one.looks},
                one.vessel in {*unseen, ""} or one.group == "buses",
                passage,
            )
    return Traffic(passages, labels)


def other_waters(embedder):
    """The yachts' photographs, and made-up videos of the hulls that the starter set aside."""
    sets = read_training_sets([DATA / "canal/train", DATA / "yachts", DATA / "hulls/train"])
    data = TrainingData.of(
        read_recipe(IdentityRecipe, "starter", {"most_made_up": 200}), sets, Backdrops.from_folder(DATA / "detect")
    )
    set_aside = data.split()[1]
    synthesiser = data.fresh(Augmentation(occlusion=0.2)).synthesiser
    rng = np.random.default_rng(0)
    yachts = [(one, "given") for each in data.vessels.values() for one in each if one.source == 1]
    hulls = [(each[0], kind) for each in set_aside.values() if each[0].source == 2 for kind in MADE_UP]
    for plan, weight in ((yachts, 1), (hulls, 1 / len(MADE_UP))):
        passages, labels = [], {}
        for number in tqdm(rng.permutation(len(plan)), "embedding"):
            passage, kind = plan[number]
            crops = [Crop(one.picture, one.placement) for one in synthesiser.make(passage, kind, rng)]
            passages.append(Observed(f"{passage.source}/{number}", None, None, 0, 0, embedder.embed(crops)))
            labels[passages[-1].track_id] = Label(passage.vessel, set(), passage.vessel in set_aside)
        yield Traffic(passages, labels, weight)


def events_of(steps, seen):
    def event(kind, track_id, vessel_id):
        file, box, _ = seen[int(track_id)]
        return {"type": kind, "data": {"track_id": track_id, "vessel_id": vessel_id, "file": file, "box": box}}

    for step in steps:
        yield event(f"identity.{step.verdict}", step.track_id, step.vessel_id)
        yield event("track.ended", step.track_id, step.vessel_id)
        yield from (event("identity.matched", *move) for move in step.moved.items())


def score_boats(events, rows, boats, folder):
    """The tool scores one part of a table of labels, so these boats get a part of their own."""
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        scored = {*boats, ""}
        table.writerows(row | {"part": "scored" if row["vessel"] in scored else "train"} for row in rows)
    return tool.score(events, folder / "labels.csv", "scored")


def print_folds(events, rows, boats, folder):
    whole = score_boats(events, rows, boats, folder)
    folds = [score_boats(events, rows, boats[first::FOLDS], folder) for first in range(FOLDS)]
    print(f"| ± a standard error | {' | '.join(FIGURES)} |\n|{' --- |' * (len(FIGURES) + 1)}")
    for group in ("work_boats", "fleets"):
        errors = [np.std([one[group][name] or 0 for one in folds], ddof=1) / FOLDS**0.5 for name in FIGURES]
        cells = [f"{whole[group][name]} ± {error:.3f}" for name, error in zip(FIGURES, errors, strict=True)]
        print(f"| {whole[group]['boats']} {group} | {' | '.join(cells)} |")
    print(f"\nlook_alikes_wrong {whole['look_alikes_wrong']}, wrong buses {whole['buses']['wrong_matches']}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("snapshots", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--val", action="store_true")
    arguments = parser.parse_args()
    models = Models(Site(threads=1))
    manifest = models.bundle.manifest
    (folder := ROOT / "runs/week" / manifest.model_id).mkdir(parents=True, exist_ok=True)
    seen = cached(folder / "seen.pickle", lambda: list(sightings(arguments.snapshots, models)))
    pairs = cached(folder / "pairs.pickle", dict)
    rows = [row for row in tool.read_rows(tool.LABELS) if row["part"] == "train"]
    boats = held_out_boats(DATA)
    traffic = week_traffic(seen, set(boats))
    identity = manifest.identity
    if arguments.fit:
        others = cached(folder / "others.pickle", lambda: list(other_waters(models.embedder)))
        identity = identity.model_copy(update={"decision": fit_decision(identity, [traffic, *others], pairs=pairs)})
        fitted = manifest.model_copy(update={"identity": identity})
        (models.bundle.folder / MANIFEST).write_text(fitted.model_dump_json(indent=1) + "\n")
    settings = IdentitySettings().with_defaults(identity.defaults)
    scorer = CaseCollector(identity, settings, replace(traffic, labels={}), pairs)
    events = list(events_of(tqdm(replay(traffic.passages, scorer, settings), "replaying", len(seen)), seen))
    (folder / "pairs.pickle").write_bytes(pickle.dumps(pairs))
    if arguments.val:
        print(tool.score(events))
    else:
        print_folds(events, rows, boats, folder)


if __name__ == "__main__":
    main()
