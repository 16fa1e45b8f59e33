"""A world of painted boxes, for testing the pipeline's logic apart from any trained model.

A vessel is a box of one colour. Two vessels are as alike as their colours. `python -m tests.edge.painted` is
`hullprint` with these models, and so starts in a moment.
"""

import json
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

import cv2
import numpy as np

from edge.alerts.rules import AlertRules
from edge.app import models as loading
from edge.app import wiring
from edge.app.maintenance import embed_next_observation
from edge.app.pipeline import Pipeline
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.cli import main as cli
from edge.core.assertions import Claim
from edge.core.boxes import Detections
from edge.core.frame import Frame
from edge.core.settings import DetectorScores, Site
from edge.identity.claims import founding
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.inference.calibration import Calibration, Weights
from edge.inference.manifest import IdentityManifest
from edge.register.keeper import RegisterKeeper
from edge.reid.embeddings import Embeddings
from tests.support import of_kind

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
STEP_S = 0.4
CUES = ("mcformer", "completion", "trunk")
_WEIGHTS = Weights(cues=dict.fromkeys(CUES, 20), bias=-40)
CALIBRATION = Calibration(whole=_WEIGHTS, disjoint=_WEIGHTS)


def description(*colours):
    vectors = np.array(colours, np.float32) + 1e-3
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    each, ones = np.repeat(vectors[:, None], 6, 1), np.ones((len(colours), 6), np.float32)
    return Embeddings(vectors, each[:, :4], vectors, each, ones, ones, np.zeros(len(colours), np.float32))


class PaintedEmbedder:
    model_id = "painted"
    manifest = IdentityManifest(
        crop=(8, 8),
        window=4,
        shortlist=32,
        calibration=CALIBRATION,
        calibration_without_completion=CALIBRATION,
        crop_features=[],
        description=[],
    )
    verifier = None
    calls = 0

    def embed(self, crops):
        self.calls += 1
        return description(np.median(np.vstack([crop.picture.reshape(-1, 3) for crop in crops]), 0))

    def extract_features(self, crops):
        pass

    def correlate(self, query, shortlist):
        return Embeddings.joined(shortlist).mcformer @ query.mcformer[0]


class TurnedEmbedder(PaintedEmbedder):
    """Another model, to which red is what blue is to the first."""

    model_id = "turned"

    def embed(self, crops):
        return description(super().embed(crops).trunk[0, ::-1])


class PaintedDetector:
    scores = DetectorScores()
    classes = ()

    def __call__(self, picture, *_):
        _, _, patches, _ = cv2.connectedComponentsWithStats(np.uint8(picture.max(2) > 160))
        boxes = [(left, top, left + wide, top + high) for left, top, wide, high, area in patches[1:] if area > 200]
        return Detections(np.reshape(boxes, (-1, 4)) / np.tile(picture.shape[1::-1], 2), np.full(len(boxes), 0.9))

    around = __call__

    def run_pass(self, picture, *_):
        return self(picture)[:0]


class PaintedModels:
    def __init__(self, site=None, *_):
        self.site = site
        self.detector, self.embedder = PaintedDetector(), PaintedEmbedder()
        self.backend = SimpleNamespace(name="cpu")
        self.bundle = SimpleNamespace(manifest=SimpleNamespace(bundle_id="painted"))

    def reader_if_available(self):
        return None, None


def painting(*vessels):
    """Of (colour, box) pairs, the farthest first."""
    picture = np.zeros((180, 320, 3), np.uint8)
    for colour, box in vessels:
        left, top, right, bottom = (np.clip(box, 0, 1) * [320, 180, 320, 180]).astype(int)
        picture[top:bottom, left:right] = colour
    return picture


def procession(*colours):
    """Frames for 5 a second, in which one vessel after another crosses in 5 s, and 1 s of empty water follows each."""
    places = np.arange(-0.25, 1.25, 0.05)
    return [painting((colour, (left, 0.4, left + 0.25, 0.6))) for colour in colours for left in places]


def enrol(gallery, **details):
    """Returns the id of a new vessel that has no pictures. The details are those of `Corrections.edit`."""
    claims = founding([str(uuid4())], "models")
    with gallery.transaction():
        Identities(gallery).say(claims)
        Corrections(gallery).edit(claims[0].vessel_id, **details)
    return claims[0].vessel_id


def hear(gallery, vessel_id, mmsi, name=None, ship_type=None):
    """As if the vessel's latest passage had sent this by AIS."""
    (track,) = gallery.tracks.of_vessel(vessel_id, limit=1)
    sent = {"mmsi": mmsi, "name": name, "ship_type": ship_type, "sure": True}
    with gallery.transaction():
        Identities(gallery).say([Claim("sends", track.track_id, value=sent, source="ais")])


def watch(folder, cameras, show=None, options=None, **settings):
    """Run the whole daemon on recordings, in this process, with its state in the folder. Returns the run's events."""
    events = []
    quiet = {"node": "test", "state": folder / "state", "mqtt": {"embedded_port": 0}, "web": {"enabled": False}}
    site = Site.model_validate(quiet | {"cameras": cameras} | settings)
    with patch.object(wiring, "Models", PaintedModels):
        wiring.run_daemon(site, None, show or events.append, **options or {})
    return list(map(json.loads, events))


class Harbour:
    scores = DetectorScores()
    file = None  # that of its frames, if they stand for a recording

    def __init__(self, database, embedder=PaintedEmbedder, match_queue=None, start=None, **settings):
        """With a `start`, frames have times that begin there. Otherwise they have the time of processing."""
        self.start = start
        cameras = [{"name": name, "source": "none"} for name in ("east", "west")]
        state = Path(database.execute("PRAGMA database_list").fetchone()["file"]).parent
        site = Site.model_validate({"node": "test", "state": state, "cameras": cameras} | settings)
        self.events, self.now_s, self.embedder = [], 0.0, embedder()
        self.site = with_bundle_defaults(site, self, self.embedder)
        self.gallery = prepare_gallery(database, self.site, self.embedder)
        self.sources = []  # a test may add its own
        self.listeners = [RegisterKeeper(self.gallery, self.site), AlertRules(self.gallery)]
        self.pipeline = Pipeline(
            self.site,
            self,
            self.embedder,
            self.gallery,
            lambda text: self.events.append(json.loads(text)),
            sources=self.sources,
            listeners=self.listeners,
            match_queue=match_queue,
        )

    def __call__(self, *_):
        """It is its own detector, and a close-up finds nothing more."""
        return self._found

    around = __call__

    def run_pass(self, *_):
        return self._found[:0]

    def show(self, *vessels, camera="east", score=0.9):
        """One frame of (colour, box) pairs, the farthest first."""
        picture, boxes = painting(*vessels), np.reshape([box for _, box in vessels], (-1, 4)).clip(0, 1)
        self._found = Detections(boxes, np.full(len(boxes), score))[boxes[:, 2] - boxes[:, 0] > 0.03]
        self.now_s += STEP_S
        seen_at = self.start and self.start + timedelta(seconds=self.now_s)
        frame = Frame(camera, self.now_s, self.now_s, picture, seen_at=seen_at, file=self.file)
        self.pipeline.process(self.pipeline.camera_workers[camera](frame))

    def sail(self, *colours, camera="east", length=0.25):
        """Vessels cross the whole view side by side, and the water is left empty."""
        for left in np.arange(-length, 1, 0.05):
            lanes = [(colour, (left, 0.1 + 0.3 * n, left + length, 0.3 + 0.3 * n)) for n, colour in enumerate(colours)]
            self.show(*lanes, camera=camera)
        self.wait(6, camera)

    def wait(self, seconds, camera="east"):
        for _ in range(round(seconds / STEP_S)):
            self.show(camera=camera)

    def verdicts(self):
        """Each identity event's kind, with its vessel numbered by first appearance."""
        events = [one for one in self.events if ".identity." in one["type"]]
        order = list(dict.fromkeys(filter(None, (one["data"]["vessel_id"] for one in events))))
        return [
            (one["type"].rpartition(".")[2], (vessel := one["data"]["vessel_id"]) and order.index(vessel))
            for one in events
        ]

    def tick(self):
        """Take up corrections, as the daemon does between frames."""
        embed_next_observation(self.pipeline)
        self.pipeline.tick()

    def of_kind(self, kind):
        self.tick()
        return of_kind(self.events, kind)

    def ids(self):
        return [one["vessel_id"] for one in self.of_kind("identity.new")]


if __name__ == "__main__":
    wiring.Models = loading.Models = PaintedModels
    cli.main()
