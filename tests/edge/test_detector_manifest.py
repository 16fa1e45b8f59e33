"""The bundle's manifest says how the detector is run, and which scores count."""

import json

import numpy as np
import pytest

from edge.app.camera_worker import CameraWorker
from edge.app.startup import with_bundle_defaults
from edge.core.errors import HullprintError
from edge.core.frame import Frame, Snapshot
from edge.core.settings import CameraSettings, DetectorScores, Site
from edge.detect.detector import Detector
from edge.inference.bundle import MANIFEST, STARTER, Bundle
from edge.inference.manifest import DetectorManifest
from tests.edge.painted import PaintedEmbedder

PICTURE = np.zeros((100, 320, 3), np.uint8)
TEXTURED = np.random.default_rng(0).integers(256, size=PICTURE.shape, dtype=np.uint8)  # a blank one starts no track
PASSES = {"looks": [{"side": 320}]}
NO_SUPPRESSION = {"resize": "letterbox", "clip_boxes": False, "nms_overlap": 1, "box_voting": False}


class FixedGraph:
    """Always finds two boxes that overlap by 0.6, and keeps the shape and the mean level of its last input."""

    def __init__(self, score=0.9):
        self.score = score

    def __call__(self, pictures):
        self.shape = pictures.shape[1:3]
        self.level = pictures.mean()
        return np.array([[[100.0, 40, 180, 70], [120, 40, 200, 70]]]), np.array([[self.score, self.score - 0.01]])


def manifest(**fields):
    return DetectorManifest.model_validate(PASSES | fields)


@pytest.mark.parametrize(
    ("fields", "input_shape", "boxes"),
    [
        ({}, (96, 320), 1),
        ({"family": "ultralytics"}, (128, 320), 2),
        ({"family": "transformer", "processing": NO_SUPPRESSION}, (128, 320), 2),
        ({"processing": NO_SUPPRESSION | {"nms_overlap": 0.5}}, (128, 320), 1),
    ],
)
def test_the_manifest_decides_how_input_is_prepared_and_output_is_decoded(fields, input_shape, boxes):
    graph = FixedGraph()
    assert len(Detector(graph, manifest(**fields))(PICTURE, 0.1)) == boxes
    assert graph.shape == input_shape


@pytest.mark.parametrize(("least", "level", "shown"), [(0, 39, 39), (80, 39, 78), (80, 5, 20), (80, 120, 120)])
def test_only_a_dark_frame_is_brightened(least, level, shown):
    graph = FixedGraph()
    Detector(graph, manifest(processing=NO_SUPPRESSION | {"resize": "stretch", "least_brightness": least}))(
        PICTURE + level, 0.1
    )
    assert graph.level == shown


@pytest.mark.parametrize(("coarse_score", "scores"), [(0, [0.3]), (0.5, [0.55])])
def test_a_box_that_fills_the_frame_needs_the_coarse_pass_to_agree(coarse_score, scores):
    def graph(pictures):
        height, width = pictures.shape[1:3]
        return np.array([[[0.0, 0, 0.9 * width, height]]]), np.array([[0.6 if width == 320 else coarse_score]])

    detector = Detector(graph, manifest(looks=[{"side": 320}, {"side": 128, "smallest": 0.55}]))
    assert detector(PICTURE, 0.1).scores == pytest.approx(scores)


def test_a_manifest_without_scores_gets_those_of_the_first_release():
    assert manifest().scores.model_dump() == {
        "start_score": 0.4,
        "keep_score": 0.15,
        "moving_score": 0.45,
        "still_score": 0.65,
        "confident_score": 0.35,
        "search_score": 0.5,
        "occluder_score": 0.6,
    }


def test_a_manifest_is_stored_with_its_released_field_names():
    written = manifest(family="ultralytics", scores={"start_score": 0.2})
    stored = json.loads(written.model_dump_json())
    assert list(stored) == ["family", "looks", "processing", "scores", "classes"]
    assert DetectorManifest.model_validate(stored) == written


def test_an_unknown_family_without_processing_is_refused(tmp_path):
    stored = json.loads((STARTER / MANIFEST).read_text()) | {"detector": PASSES | {"family": "transformer"}}
    (tmp_path / MANIFEST).write_text(json.dumps(stored))
    with pytest.raises(HullprintError, match="'transformer' needs `processing`"):
        Bundle.open(tmp_path)


def test_a_sites_setting_wins_over_the_bundles_score_even_if_it_is_the_usual_value():
    scores = DetectorScores(start_score=0.2, keep_score=0.05, moving_score=0.25, still_score=0.3)
    site = Site(track={"start_score": 0.4}, identity={"still_score": 0.9}).with_detector_scores(scores)
    assert (site.track.start_score, site.track.keep_score) == (0.4, 0.05)
    assert (site.identity.moving_score, site.identity.still_score) == (0.25, 0.9)


@pytest.mark.parametrize("snapshot", [None, Snapshot("", "")])
@pytest.mark.parametrize(("scores", "vessels"), [({}, 0), ({"start_score": 0.2, "moving_score": 0.2}, 1)])
def test_a_camera_follows_the_bundles_scores(scores, vessels, snapshot):
    detector = Detector(FixedGraph(0.3), manifest(scores=scores), whole_frames=True)
    site = with_bundle_defaults(Site(), detector, PaintedEmbedder())
    worker = CameraWorker(CameraSettings(name="quay", source="none"), site, detector)
    results = [worker(Frame("quay", second, second, TEXTURED, snapshot=snapshot)) for second in range(3)]
    assert len(results[-1].seen) == vessels


def test_a_bundles_id_changes_with_any_of_its_models_and_its_embeddings_stay_comparable():
    manifest = Bundle.open().manifest
    changed = [
        manifest.model_copy(update={"checksums": manifest.checksums | {name: "0"}})
        for name in ("detector.weights", "verifier.safetensors")
    ]
    assert len({one.bundle_id for one in (manifest, Bundle.open().manifest, *changed)}) == 3
    assert {one.model_id for one in changed} == {manifest.model_id}
