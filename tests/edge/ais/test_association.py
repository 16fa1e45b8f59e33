import json
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from edge.ais import assignment
from edge.ais.geometry import seen_from
from edge.ais.landmarks import fit_pose
from edge.ais.message import Message
from edge.ais.traffic import KNOT, Traffic
from edge.core.errors import HullprintError
from edge.core.lens import Lens
from edge.store.landmarks import Landmark
from tests.edge.ais.traffic import ASPECT, POSE, Boat, fvessel, in_picture, marina, on_chart, score, simulate
from tests.support import run

BUOYS = np.array([(150, 400), (500, 350), (300, 800), (1500, 1100), (160, 180), (900, 2000)], float)


def test_the_chart_is_projected_into_the_picture():
    azimuth, elevation, _ = seen_from(POSE, *np.transpose([on_chart(*one) for one in BUOYS]))
    assert (
        pytest.approx(np.array(in_picture(*BUOYS.T, 0)), abs=1e-4) == Lens(POSE, ASPECT).project(azimuth, elevation).T
    )


def test_a_report_is_extrapolated_by_its_course_and_speed():
    traffic = Traffic([POSE], 60)
    traffic.hear(0, 0, Message(7, 1, None, *on_chart(0, 500), 5 / KNOT, 90))
    (latitude,), (longitude,), _ = traffic.transmitters(20)[0].at(np.array([20]))
    assert (latitude, longitude) == pytest.approx(on_chart(100, 500), abs=1e-5)


def test_a_pose_is_fitted_to_marked_points_and_its_error_is_reported(tmp_path):
    pixels = np.transpose(in_picture(*BUOYS.T, 0)) * [1920, 1080]
    rows = ("{:.0f},{:.0f},{},{}".format(*pixel, *on_chart(*one)) for pixel, one in zip(pixels, BUOYS, strict=True))
    (tmp_path / "points.csv").write_text("\n".join(["x,y,latitude,longitude", *rows]))
    guess = POSE.model_dump() | {"heading": 100, "tilt": 0, "field_of_view": 45, "height_m": 20}
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": [{"name": "quay", "source": "none", "pose": guess}]}))
    given = ["--config", tmp_path / "site.yaml", "--points", tmp_path / "points.csv", "--size", "1920x1080"]
    fit = json.loads(run("edge", "pose", "quay", *given, "--json").stdout)
    assert fit["error"] < 0.05 < 50 < fit["error_before"]
    for name in ("heading", "tilt", "field_of_view", "height_m"):
        assert fit["pose"][name] == pytest.approx(getattr(POSE, name), rel=0.02)


@pytest.mark.parametrize(("second_m", "recall"), [(5, 0), (300, 1)])
def test_it_abstains_where_two_transmitters_fit(second_m, recall):
    boat = Boat(1, np.array([600, 750]), 30, np.radians(130), 0, 4, 40, 0)
    rng = np.random.default_rng(0)
    messages = [
        (at_s, at_s, Message(mmsi, 1, None, *on_chart(*boat.place(at_s, ahead)[0]), 4 / KNOT, 130))
        for at_s in range(-10, 60, 10)
        for mmsi, ahead in ((1, 0), (2, second_m))
    ]
    found = score(POSE, ASPECT, messages, {at_s: {"one": boat.box(at_s, rng)} for at_s in range(60)}, {"one": 1})
    assert (found["wrong"], found["recall"]) == (0, pytest.approx(recall, abs=0.1))


def test_real_traffic_gets_its_mmsis(real_data):
    found = fvessel(real_data / "ais/fvessel")
    assert found["wrong"] == 0
    assert found["recall"] >= 0.95


def test_crowded_traffic_with_late_reports_and_a_wrong_heading():
    found = simulate(seed=0, duration_s=180)
    assert found["precision"] >= 0.98
    assert found["recall"] >= 0.85


def test_a_full_marina_takes_few_assignments_and_gives_no_wrong_mmsi(monkeypatch):
    solved = []
    solve = assignment.linear_sum_assignment
    monkeypatch.setattr(assignment, "linear_sum_assignment", lambda *a, **k: solved.append(1) or solve(*a, **k))
    found = score(*marina(seed=0, boats=30, stations=30, duration_s=8))
    assert found["wrong"] == 0
    assert found["recall"] > 0.25
    assert len(solved) < 3000  # solving for every error of the pose would take 1,617 in each of the 10 associations


def best_total(matrix):
    """The best score, found by trying every assignment. A last column of zeros stands for no pair."""
    size = matrix.shape[1]
    padded = np.pad(matrix, ((0, 0), (0, 1)))
    choices = product(range(size + 1), repeat=len(matrix))
    valid = (one for one in choices if all(one.count(column) < 2 for column in range(size)))
    return max(padded[range(len(matrix)), one].sum() for one in valid)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 2), (3, 4), (3, 3)])
@pytest.mark.parametrize("seed", range(4))
def test_a_pairs_odds_are_those_of_trying_every_assignment(shape, seed):
    rng = np.random.default_rng(seed)
    matrices = rng.uniform(-1, 3, (3, *shape)).clip(0)
    matrices[:, 0, 0] += 0.1
    prior = rng.normal(size=3)
    tracks, transmitters = np.nonzero(matrices.any(0))
    odds = assignment.pair_odds(tracks, transmitters, matrices[:, tracks, transmitters].T, prior)
    totals = prior + list(map(best_total, matrices))
    best = totals.argmax()
    assert sum(matrices[best, tracks[pair], transmitters[pair]] for pair in odds) == pytest.approx(
        totals[best] - prior[best]
    )
    for pair, found in odds.items():
        others = matrices.copy()
        others[:, tracks[pair], transmitters[pair]] = 0
        without = prior + list(map(best_total, others))
        assert found == pytest.approx(logsumexp(totals[totals > without + 1e-9]) - logsumexp(without), abs=1e-3)


@pytest.mark.parametrize(
    ("mmsi", "length_m", "tied"), [(211000001, 15, True), (211000001, 300, False), (992111234, None, False)]
)
def test_a_boat_is_not_taken_for_a_large_ship_or_a_buoy(mmsi, length_m, tied):
    boat = Boat(1, np.array([400, 480]), 30, np.radians(130), 0, 0, 15, 0)
    rng = np.random.default_rng(0)
    messages = [(0, 0, Message(mmsi, None, None, *on_chart(400, 480), 0, 0, length_m=length_m))]
    found = score(POSE, ASPECT, messages, {at_s: {"one": boat.box(at_s, rng)} for at_s in range(20)}, {"one": mmsi})
    assert (found["recall"] > 0) == tied


def test_an_mmsi_with_two_names_gives_none_for_a_while():
    traffic = Traffic([POSE], 60)
    names = []
    for at_s, name in ((0, "NEAR"), (10, "FAR"), (1000, "FAR")):
        traffic.hear(at_s, at_s, Message(7, 5, name=name))
        names.append((station := traffic.undisputed(7)) and station.name)
    assert names == ["NEAR", None, "FAR"]


@pytest.mark.parametrize(
    ("places", "message"),
    [([(54.31, 10.11)] * 3, "1 different points"), ([(10.1, 54.3 + n) for n in range(3)], "km from")],
)
def test_too_few_or_too_distant_points_are_refused(places, message):
    with pytest.raises(HullprintError, match=message):
        fit_pose(POSE, [Landmark(one[1] / 99, 0.5, *one, ASPECT) for one in places])
