"""Who is in which snapshot. A model grouped the boats that it was sure of, so some returns are missing or wrong.

In `labels.csv`, `part` is `train` or `val`, and a boat is in only one. Train on no snapshot that is not listed as
`train`: it may show a measured boat. `vessel` is empty where it is not sure. `look` is FAMILY.N: two boats of one
family with different N are surely two. `direction` is where the bow points. The box is in shares of the picture.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

LABELS = Path(__file__).with_name("labels.csv")
GROUPS = ("work_boats", "fleets", "buses")
SAME_PASSAGE_S = 300  # between two snapshots of one boat
SAME_BOX = 0.4


@dataclass(frozen=True)
class Label:
    file: str
    part: str
    vessel: str
    group: str
    looks: frozenset[str]  # of all its vessel's snapshots
    direction: str
    box: tuple[float, ...]

    @property
    def at(self):
        return datetime.strptime(self.file[:15], "%Y%m%d_%H%M%S")

    def is_same(self, other):
        """Whether two snapshots show one boat. None if the labels do not say."""
        if self.vessel and other.vessel:
            return self.vessel == other.vessel
        are_alike = any(one.split(".")[0] == two.split(".")[0] for one in self.looks for two in other.looks)
        return False if are_alike and self.looks.isdisjoint(other.looks) else None


def read_labels(types):
    """By file, in the order of time. `types` are the archive's, and a boat's first snapshot gives its group."""
    by_boat = defaultdict(list)
    with LABELS.open(newline="") as table:
        for row in csv.DictReader(table):
            by_boat[row["vessel"] or row["file"]].append(row)
    labels = {}
    for rows in by_boat.values():
        group = _group(types.get(rows[0]["file"]))
        looks = frozenset(row["look"] for row in rows if row["look"])
        for row in rows:
            box = tuple(float(row[edge]) for edge in ("left", "top", "right", "bottom"))
            labels[row["file"]] = Label(row["file"], row["part"], row["vessel"], group, looks, row["direction"], box)
    return dict(sorted(labels.items()))


def _group(boat_type):
    """Work boats differ from each other. Fleets are taxis, ferries and the city's services, which have sisters."""
    return "buses" if boat_type == "bus" else "work_boats" if boat_type in ("cargo", "rowed", "small") else "fleets"


def iou(first, second):
    def area(left, top, right, bottom):
        return max(right - left, 0) * max(bottom - top, 0)

    shared = area(*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:]))
    return shared and shared / (area(*first) + area(*second) - shared)


def is_landing_stage(box):
    """It floats in the picture's top right corner."""
    left, top, _, bottom = box
    return left > 0.85 and top < 0.03 and bottom < 0.45


def is_sliver(box):
    """The last of a boat that leaves the picture, or the first of one that enters."""
    left, _, right, _ = box
    return right - left < 0.2 and (left < 0.01 or right > 0.99) and not is_landing_stage(box)
