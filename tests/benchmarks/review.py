"""What an operator's answers gain on real boats: `python -m tests.benchmarks.review`.

The boats of `canal/train`, which the starter was trained on, pass in the order of their times, as snapshots.
After each day, an operator who is always right about the pictures on the page gives an equal share of the answers.
"""

import json
from collections import Counter, defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge.app.camera_worker import FrameResult
from edge.app.models import Models
from edge.app.pipeline import Pipeline
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.core.frame import Frame, Snapshot, pixel_digest
from edge.core.pictures import read_picture
from edge.core.settings import Site
from edge.identity.questions import questions
from edge.identity.review import Answer, Review
from edge.store.database import open_state
from edge.track.state import TrackState
from tests.benchmarks.footage import DATA

BUDGETS = (25, 50, 100)
MARGIN_PX = 16  # so that no crop touches the edge of its frame, and counts as cut off


class CachingEmbedder:
    """Each crop is embedded once for all runs. It has no verifier, because every crop is a boat."""

    verifier = None

    def __init__(self, embedder):
        self._embedder = embedder
        self._embeddings = {}
        self.model_id = embedder.model_id
        self.manifest = embedder.manifest
        self.correlate = embedder.correlate
        self.extract_features = embedder.extract_features

    def embed(self, crops):
        key = tuple(pixel_digest(crop.picture) for crop in crops)
        if key not in self._embeddings:
            self._embeddings[key] = self._embedder.embed(crops)
        return self._embeddings[key]


def canal_passages():
    return sorted(DATA.glob("canal/train/*/*.jpg"), key=lambda one: one.name)


class Canal:
    def __init__(self, database, state, detector, embedder, **settings):
        cameras = [{"name": "canal", "source": "none", "snapshots": True}]
        site = Site(node="canal", state=state, cameras=cameras, **settings)
        site = with_bundle_defaults(site, detector, embedder)
        self.gallery = prepare_gallery(database, site, embedder)
        self.events = []
        self.pipeline = Pipeline(
            site, detector, embedder, self.gallery, lambda one: self.events.append(json.loads(one))
        )
        self.boats = {}  # by track id
        self.outcomes = Counter()
        self.review = Review(self.gallery)

    def show(self, path):
        crop = read_picture(path)
        picture = np.pad(crop, ((MARGIN_PX,) * 2, (MARGIN_PX,) * 2, (0, 0)), "edge")
        margins = MARGIN_PX / np.array(picture.shape[1::-1])
        at = datetime.strptime(path.name[:15], "%Y%m%d_%H%M%S").replace(tzinfo=UTC)
        file = f"{path.parent.name}/{path.name}"
        frame = Frame("canal", 0, at.timestamp(), picture, file, at, Snapshot("", pixel_digest(picture)))
        track = TrackState(0, np.array([*margins, *1 - margins]), 0, 1, 1, has_moved=True, in_front=np.zeros((0, 4)))
        self.pipeline.process(FrameResult(frame, [track], []))
        track_id = self.events[-1]["data"]["track_id"]
        boat = path.parent.name
        vessel_id, verdict, _ = self.gallery.passages.standing(track_id)
        self.outcomes["returns"] += boat in self.boats.values()
        self.boats[track_id] = boat
        if verdict == "matched":
            first_track = self.gallery.tracks.shown(vessel_id)[0]
            self.outcomes["right" if self.boats[first_track] == boat else "wrong"] += 1

    def is_same(self, question, candidate):
        return self.boats[candidate.track_id] == self.boats[question.track_id]

    def answer_latest_pair(self):
        """One candidate at a time, as `GET /api/review` lists them. Returns whether there was a question."""
        for question in self.review.questions(limit=1):
            likeliest = question.candidates[0]
            return self.review.answer(question.track_id, likeliest.vessel_id, self.is_same(question, likeliest))

    def answer_grid(self):
        """As the console asks."""
        for question in questions(self.gallery)[:1]:
            boat = self.boats[self.gallery.tracks.shown(question.vessel_id)[0]]
            answers = [Answer(one.track_id, one.vessel_id, self.boats[one.track_id] == boat) for one in question.tiles]
            return self.review.answer_grid(question.vessel_id, answers, datetime.now(UTC).date())

    def figures(self):
        ids_of_boat = defaultdict(Counter)
        boats_of_id = defaultdict(set)
        for track_id, boat in self.boats.items():
            if vessel_id := self.gallery.passages.standing(track_id)[0]:
                ids_of_boat[boat][vessel_id] += 1
                boats_of_id[vessel_id].add(boat)
        return {
            "returns recognised": f"{self.outcomes['right']} of {self.outcomes['returns']}",
            "wrong matches": self.outcomes["wrong"],
            "ids": len(boats_of_id),
            "ids of two boats": sum(len(boats) > 1 for boats in boats_of_id.values()),
            "passages under their boat's main id": sum(max(ids.values()) for ids in ids_of_boat.values()),
            "still waiting": self.gallery.comparisons.count_in_doubt(),
        }


@contextmanager
def empty_canal(detector, embedder, **settings):
    with TemporaryDirectory() as folder, open_state(Path(folder)) as database:
        database.execute("PRAGMA synchronous = OFF")
        yield Canal(database, Path(folder), detector, embedder, **settings)


def measure(canal, days, answer, budget):
    given = 0
    for number, paths in enumerate(days, 1):
        for path in paths:
            canal.show(path)
        while given < budget * number // len(days) and answer(canal):
            given += 1
        canal.pipeline.tick()
    return {"answers": given} | canal.figures()


def main():
    models = Models(Site(backend="cpu", threads=1))
    embedder = CachingEmbedder(models.embedder)
    passages = canal_passages()
    days = [list(paths) for _, paths in groupby(passages, key=lambda path: path.name[:8])]
    print(f"{len(passages)} passages of {len({one.parent for one in passages})} boats, on {len(days)} days\n")
    orders = {"latest pair": Canal.answer_latest_pair, "grid": Canal.answer_grid}
    runs = [("none", None, 0)] + [(name, answer, budget) for budget in BUDGETS for name, answer in orders.items()]
    for name, answer, budget in runs:
        with empty_canal(models.detector, embedder) as canal:
            row = {"review": name} | measure(canal, days, answer, budget)
        if not budget:
            print(f"| {' | '.join(row)} |\n|{' --- |' * len(row)}")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
