"""Replays the canal's week from cached embeddings: `python -m tests.benchmarks.week SNAPSHOTS [--fit]`.

SNAPSHOTS is what `tools/week.py unpack` leaves. The first run detects, embeds and compares, which takes half an hour on
one core. Later ones take under a minute. It uses the daemon's scorer, revisions and verdicts, but reads no text.

Each fold of the `train` boats is scored with the patch head that has not seen it, while the other snapshots pass as
traffic. `--fit` first fits the starter's decision on those boats, and writes it into its checkpoint and its manifest.
"""

import argparse
import csv
import pickle
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edge.app.models import Models
from edge.core.pictures import read_picture
from edge.core.scaling import resized
from edge.core.settings import IdentitySettings, Site
from edge.inference.bundle import MANIFEST
from edge.reid.known import Observed
from edge.reid.scorer import Scorer
from edge.track.tracker import is_duplicate
from edge.window.buffer import Observation, SnapshotWindow
from edge.window.crop import layout
from tests.benchmarks.footage import shared_tool
from tests.support import ROOT
from trainer.identity.cases import Compared, KeptLikenesses
from trainer.identity.decision import fit_decision
from trainer.identity.embedding import embed_batch
from trainer.identity.replay import Label, Traffic, replay
from trainer.identity.traffic import near_asked
from trainer.identity.trained import TrainedIdentity

CHECKPOINT = ROOT / "trainer/starter/identity.safetensors"
SAME_BOX = 0.4
FIGURES = ("precision", "recall", "recall_april", "final_together", "final_misfiled")
tool = shared_tool("week")


def sightings(snapshots, models, identifier):
    """Each vessel that is more than a scrap: its file, its box, and what the networks need of its crop."""
    size = identifier.recipe.window
    for path in tqdm(sorted(snapshots.glob("*.jpg")), "detecting"):
        picture = read_picture(path)
        found = models.detector(picture, models.detector.scores.moving_score)
        boxes = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            if is_duplicate(box, boxes):
                continue
            boxes.append(box)
            window = SnapshotWindow(size, IdentitySettings().smallest_px)
            window.offer(Observation(picture, box, score, np.zeros((0, 4)), 0))
            for crop in [] if tool.is_landing_stage(box) or tool.is_sliver(box) else window.crops:
                pixels = torch.from_numpy(resized(crop.picture, *identifier.recipe.crop)[None].copy())
                with torch.no_grad():
                    patches, summary = identifier.trunk(pixels)
                places = torch.from_numpy(layout([crop.placement] * size)[None])
                slots = torch.zeros(1, size, dtype=torch.long)
                yield (
                    path.name,
                    box.tolist(),
                    {"patches": patches, "summary": summary, "layout": places, "slots": slots},
                )


def week_traffic(seen, embeddings, unseen):
    """Only `train` rows give labels. One without a name is asked about if a boat of its family is."""
    known = {file: one for file, one in tool.read_labels(tool.LABELS).items() if one.part == "train"}
    families = {look.split(".")[0] for one in known.values() if one.vessel in unseen for look in one.looks}
    labels, latest, in_file = {}, {}, defaultdict(list)
    for number, (file, box) in enumerate(seen):
        in_file[file].append(str(number))
        if (one := known.get(file)) and tool.iou(box, one.box) >= SAME_BOX:
            last, passage = latest.get(one.vessel, (None, ""))
            passage = passage if one.vessel and last and (one.at - last).total_seconds() < tool.SAME_PASSAGE_S else file
            latest[one.vessel] = one.at, passage
            is_asked = one.vessel in unseen if one.vessel else any(look.split(".")[0] in families for look in one.looks)
            labels[str(number)] = Label(one.vessel, {(0, look) for look in one.looks}, is_asked, passage)
    passages = [Observed(str(number), None, one) for number, one in enumerate(embeddings)]
    beside = {one: tracks for tracks in in_file.values() for one in tracks if tracks[1:]}
    return near_asked(Traffic(passages, labels, beside=beside))


def folds_of_week(snapshots, models, trained):
    """Each sighting's file and box, and for each fold its traffic and a place to keep comparisons."""
    seen, embeddings = [], [[] for _ in trained.folds]
    for file, box, batch in sightings(snapshots, models, trained.identifier):
        seen.append((file, box))
        for fold, own in zip(trained.folds, embeddings, strict=True):
            with trained.identifier.using(fold.head):
                own.append(embed_batch(trained.identifier, batch))
    unseen = [{name.partition("/")[2] for name in fold.vessels} for fold in trained.folds]
    return seen, [(week_traffic(seen, *each), Compared()) for each in zip(embeddings, unseen, strict=True)]


def events_of(steps, seen):
    def event(kind, track_id, vessel_id):
        file, box = seen[int(track_id)]
        return {"type": kind, "data": {"track_id": track_id, "vessel_id": vessel_id, "file": file, "box": box}}

    for step in steps:
        yield from (event("identity.matched", *move) for move in step.moved.items())
        yield event(f"identity.{step.verdict}", step.track_id, step.vessel_id)
        yield event("track.ended", step.track_id, step.vessel_id)


def score_fold(manifest, traffic, kept, seen, folder):
    """The tool scores one part of a table of labels, so this fold gets a part of its own."""
    settings = IdentitySettings().with_defaults(manifest.defaults)
    scorer = Scorer(manifest, settings)
    scorer.likenesses = KeptLikenesses(manifest, kept)
    asked = {seen[int(track_id)][0] for track_id, one in traffic.labels.items() if one.is_asked}
    rows = [row for row in tool.read_rows(tool.LABELS) if row["part"] == "train"]
    boats = {row["vessel"] for row in rows if row["file"] in asked} - {""}
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(
            row | {"part": "fold"} if row["file"] in asked or row["vessel"] in boats else row for row in rows
        )
    return tool.score(list(events_of(replay(traffic, scorer, settings), seen)), folder / "labels.csv", "fold")


def print_folds(scores):
    print(f"| mean of the folds ± its error | {' | '.join(FIGURES)} |\n|{' --- |' * (len(FIGURES) + 1)}")
    for group in ("work_boats", "fleets"):
        values = np.array([[one[group][name] for name in FIGURES] for one in scores], float)
        errors = np.nanstd(values, 0, ddof=1) / len(scores) ** 0.5
        cells = [f"{mean:.3f} ± {error:.3f}" for mean, error in zip(np.nanmean(values, 0), errors, strict=True)]
        print(f"| {sum(one[group]['boats'] for one in scores)} {group} | {' | '.join(cells)} |")
    print(f"\nlook_alikes_wrong: {[one['look_alikes_wrong'] for one in scores]}")
    print(f"wrong matches of buses, whose numbers are not read: {sum(one['buses']['wrong_matches'] for one in scores)}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("snapshots", type=Path)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    models = Models(Site(threads=1))
    manifest = models.bundle.manifest
    trained = TrainedIdentity.load(CHECKPOINT)
    (folder := ROOT / "runs/week" / manifest.model_id).mkdir(parents=True, exist_ok=True)
    cache = folder / "folds.pickle"
    seen, folds = (
        pickle.loads(cache.read_bytes()) if cache.exists() else folds_of_week(arguments.snapshots, models, trained)
    )
    identity = manifest.identity
    if arguments.fit:
        decision = fit_decision(identity, folds)
        identity = identity.model_copy(update={"decision": decision})
        replace(trained, decision=decision).save(CHECKPOINT)
        fitted = manifest.model_copy(update={"identity": identity})
        (models.bundle.folder / MANIFEST).write_text(fitted.model_dump_json(indent=1) + "\n")
    print_folds([score_fold(identity, *fold, seen, folder) for fold in folds])
    cache.write_bytes(pickle.dumps((seen, folds)))


if __name__ == "__main__":
    main()
