"""How well painted text is read, and what it adds: `python -m tests.benchmarks.text [ROW...]`.

`sisters` flatters the finding of text, because its snapshots are among those in which a text detector found the number.
`staged` is not blind: its failures led to the rule for numbered sisters, to splitting lines, and to searching the
negative.
"""

import argparse
import json
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from edge.app.models import Models
from edge.core.names import painted_key
from edge.core.pictures import read_picture
from edge.core.settings import Site
from edge.identity.painted_names import PaintedNames
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.text import recogniser
from edge.text.reading import UNLISTED
from tests.benchmarks import footage, named_sisters, quality
from tests.benchmarks.footage import DATA, output, shared_tool, tool
from tests.support import command, read_events

DIGITS = "0123456789"
COST_VESSELS = 20
WITHOUT = {"text": {"enabled": False}}


def calibrate():
    """Fits the digits' bias on the water buses of the training data, and tests it on each bus that it has not seen."""
    recogniser.DIGIT_BIAS.update(dict.fromkeys(DIGITS, 0))
    reader = Models(Site(backend="cpu")).reader
    photographs = sorted((DATA / "canal/train").glob("VE */*"))
    logs, buses = [], []
    for path in photographs:
        for one in reader.identifying_texts(read_picture(path)):
            if one.is_registration and len(one.slots) == 6:
                logs.append(np.log([[slot.get(digit, UNLISTED) for digit in DIGITS] for slot in one.slots[2:]]))
                buses.append(path.parent.name[3:])
    logs, buses = np.array(logs), np.array(buses)
    truth = np.array([list(map(int, bus)) for bus in buses])
    held_out = np.array(
        [one + _bias(logs[buses != bus], truth[buses != bus]) for one, bus in zip(logs, buses, strict=True)]
    )
    pairs = list(combinations(set(buses), 2))
    differing = Counter(4 - next(n for n in range(4) if first[n] != second[n]) for first, second in pairs)
    return {
        "pictures": len(photographs),
        "numbers found": len(logs),
        "exact without the bias": int((logs.argmax(2) == truth).all(1).sum()),
        "exact with a held-out bias": int((held_out.argmax(2) == truth).all(1).sum()),
        "bias": _bias(logs, truth).round(2).tolist(),
        "first differing digit, from the end": {n: round(differing[n] / len(pairs), 3) for n in sorted(differing)},
    }


def _bias(logs, truth):
    """Each digit weighs the same, so that the bias does not learn which are common on these buses."""
    logs, truth = logs.reshape(-1, 10), truth.ravel()
    weights = 1 / np.bincount(truth)[truth] / 10

    def loss(bias):
        return 0.003 * bias @ bias - weights @ log_softmax(logs + bias, 1)[np.arange(len(truth)), truth]

    return minimize(loss, np.zeros(10)).x


def snapshots(name, settings=None):
    events = quality.watched(f"text-{name}", ["--snapshots", DATA / "canal" / name], [], settings)
    return json.loads(tool("score.py", "returns", DATA / f"canal/{name}.csv", events))


def fleet():
    """A folder is named after its vessel, sometimes with the word "dredge", which is not part of the name."""
    photographs = sorted((DATA / "fleet").glob("*/*"))
    names = {path: " ".join(word for word in path.parent.name.split("-") if word != "dredge") for path in photographs}
    reader = Models(Site(backend="cpu")).reader
    figures = Counter(photographs=len(photographs))
    with TemporaryDirectory() as state, open_state(Path(state)) as database:
        gallery = Gallery(database)
        import_fleet(gallery, "\n".join(["name", *dict.fromkeys(names.values())]).encode(), "The list")
        for path, name in names.items():
            readings = [line.reading for line in reader.read_still(read_picture(path))]
            figures["a line is the name"] += any(one.key == painted_key(name) for one in readings)
            figures["a line holds the name"] += any(painted_key(name) in one.key for one in readings)
            given = PaintedNames(gallery).identify(list(filter(reader.classifier.may_identify, readings)), None).name
            kind = (
                "right listed name"
                if given == name
                else "wrong listed name"
                if given in names.values()
                else "unlisted name"
            )
            figures[kind] += bool(given)
    compared = quality.scored("retrieval", output(command("edge", "compare", *photographs, "--json")))
    return {"wrong listed name": 0} | figures | compared


def staged(hulls="test"):
    """A passage is read exactly if one of its tracks ends with the name among its texts, and none has another name."""
    video = named_sisters.filmed(hulls)
    events = quality.watched(f"named-sisters-{hulls}", [video], [])
    score = shared_tool("score")
    truth = json.loads((video.parent / "truth.json").read_text())
    ended = {one["data"]["track_id"]: one["data"] for one in read_events(events) if one["type"].endswith("track.ended")}
    texts = [[] for _ in truth["passes"]]
    for track_id, data in ended.items():
        (track,) = score.read_tracks([one for one in read_events(events) if one["data"].get("track_id") == track_id])
        if (index := score.pass_of(track, truth["passes"], truth["fps"])) is not None:
            texts[index] += [painted_key(one["text"]) for one in data["texts"]]
    names = [painted_key(one["vessel"]) for one in truth["passes"]]
    missed = [(name, read) for name, read in zip(names, texts, strict=True) if set(read) & set(names) != {name}]
    figures = {"read exactly": len(names) - len(missed), "missed": missed}
    return figures | json.loads(tool("score.py", "passes", video.parent, events))


def cost():
    cameras = [{"name": video.stem, "source": str(video)} for video in footage.staged(COST_VESSELS)]
    runs = [
        json.loads(
            output(command("tests.benchmarks.timed_run", json.dumps({"backend": "cpu", "cameras": cameras} | one)))
        )
        for one in ({}, WITHOUT)
    ]
    return {
        "processor s, with and without": [round(one["processor_s"], 1) for one in runs],
        "more": round(runs[0]["processor_s"] / runs[1]["processor_s"] - 1, 3),
        "s of reading": round(runs[0]["stages"]["reading text"], 1),
        "peak MB, with and without": [round(one["peak_mb"]) for one in runs],
    }


ROWS = {
    "calibrate": calibrate,
    "sisters": lambda: snapshots("sisters"),
    "sisters-without": lambda: snapshots("sisters", WITHOUT),
    "canal": lambda: snapshots("val"),
    "canal-without": lambda: snapshots("val", WITHOUT),
    "fleet": fleet,
    "staged": staged,
    "staged-train": lambda: staged("train"),
    "cost": cost,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    rows = parser.parse_args().rows
    if unknown := set(rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    for name in rows:
        print(name, json.dumps(ROWS[name]()), flush=True)


if __name__ == "__main__":
    main()
