"""Types by example on the canal: `python -m tests.benchmarks.types SNAPSHOTS [BUNDLE]`.

SNAPSHOTS is the folder of the canal's week. The examples are `train` snapshots of March, and the measured ones are all
those of 12 April that have one of eight types. A snapshot's vessel is its largest. Tokens are kept for each model.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge.app.models import Models
from edge.core.boxes import sizes
from edge.core.pictures import read_picture
from edge.core.settings import read_site
from edge.register.classifier import guess_types
from edge.window.crop import Crop
from tests.benchmarks.footage import DATA, VIDEOS

TYPES = ["ambulance", "cargo", "ferry", "police", "refuse", "rowed", "small", "taxi"]
POOL = 40  # March's snapshots of each type, from which the examples are drawn
BUSES = 40  # they have no example
DRAWS = 10


def chosen_rows():
    with (DATA / "canal/week.csv").open() as table:
        rows = np.random.default_rng(0).permutation(list(csv.DictReader(table)))
    march = [one for one in rows if one["file"].startswith("201303") and one["part"] == "train"]
    april = [one for one in rows if one["file"].startswith("20130412")]
    pool = [row for name in TYPES for row in [one for one in march if one["type"] == name][:POOL]]
    buses = [one for one in april if one["type"] == "bus"][:BUSES]
    return pool + [one for one in april if one["type"] in TYPES] + buses


def class_token(models, path):
    """Of the whole snapshot, if no vessel is found in it."""
    picture = read_picture(path)
    if len(boxes := models.detector(picture, models.detector.scores.start_score).boxes):
        box = boxes[sizes(boxes).prod(1).argmax()]
        left, top, right, bottom = (box * np.tile(picture.shape[1::-1], 2)).round().astype(int)
        picture = picture[top:bottom, left:right]
    return models.embedder.embed([Crop.of_photograph(picture)]).trunk[0]


def measure(rows, tokens):
    truth = np.array([TYPES.index(one["type"]) if one["type"] in TYPES else -1 for one in rows])
    may_teach = np.array([one["file"].startswith("201303") for one in rows])
    measured = ~may_teach & (truth >= 0)
    print(f"| examples a type | right, of {measured.sum():,} | spread | mean probability | that of buses |")
    print("| --- | --- | --- | --- | --- |")
    generator = np.random.default_rng(0)
    for count in (5, 20):
        figures = []
        for _ in range(DRAWS):
            given = np.full(len(rows), -1)
            for label in range(len(TYPES)):
                given[generator.permutation(np.flatnonzero(may_teach & (truth == label)))[:count]] = label
            guessed, probabilities = guess_types(tokens, given)
            is_right = guessed == truth
            figures.append([is_right[measured].mean(), probabilities[measured].mean(), probabilities[truth < 0].mean()])
        right, probability, of_buses = np.mean(figures, 0)
        print(f"| {count} | {right:.3f} | {np.std(figures, 0)[0]:.3f} | {probability:.2f} | {of_buses:.2f} |")


def main(snapshots, bundle=None):
    models = Models(read_site(None, {"models": bundle}, []))
    rows = chosen_rows()
    kept = VIDEOS / f"types-{models.bundle.manifest.model_id}.npy"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, [class_token(models, Path(snapshots, one["file"])) for one in tqdm(rows, "embedding")])
    measure(rows, np.load(kept))


if __name__ == "__main__":
    main(*sys.argv[1:])
