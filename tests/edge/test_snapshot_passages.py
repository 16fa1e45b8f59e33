"""Snapshots of one passage are one passage, those of two boats never are, and a scrap founds no id."""

import cv2
import numpy as np
import pytest

from edge.register.reports import Reports
from edge.store.register_filter import Filter
from edge.window.crop import Crop, Placement
from edge.window.sufficiency import shortfall
from tests.edge.painted import BLUE, GREEN, RED
from tests.edge.test_verification import VerifyingEmbedder
from tests.edge.test_web import client
from tests.edge.textured import TexturedHarbour, hull, scene

MOORED = hull(RED, 0.3)
QUAY = {"name": "east", "source": "none", "snapshots": True, "zones": {"quay": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}}


@pytest.fixture
def harbour(database):
    return TexturedHarbour(database)


@pytest.mark.parametrize(("lefts", "heading"), [((0.1, 0.3, 0.5), "left_to_right"), ((0.6, 0.5, 0.3), "right_to_left")])
@pytest.mark.parametrize("pause_s", [2, 40])
def test_pictures_of_one_passage_give_one_track_with_a_heading_and_several_crops(harbour, lefts, heading, pause_s):
    for left in lefts:
        harbour.take(pause_s, hull(RED, left))
    (ended,) = harbour.ended()
    assert [one["box"][0] for one in ended["snapshots"]] == list(lefts)
    assert ended["heading"] == heading
    assert harbour.verdicts() == [("new", 0)]
    assert len(harbour.gallery.observations.crops(ended["track_id"])) == 3


@pytest.mark.parametrize(
    ("pause_s", "second"),
    [
        pytest.param(2, hull(GREEN, 0.3), id="another colour"),
        pytest.param(2, hull(RED, 0.3, pattern=1), id="another pattern"),
        pytest.param(2, hull(RED, 0.3, length=0.4), id="another size"),
        pytest.param(1, hull(RED, 0.7), id="too far"),
        pytest.param(90, hull(RED, 0.4), id="too late"),
        pytest.param(600, hull(GREEN, 0.1), id="another colour in its berth"),
        pytest.param(600, hull(RED, 0.1, pattern=1), id="another pattern in its berth"),
    ],
)
def test_two_boats_are_two_passages(harbour, pause_s, second):
    harbour.take(1, hull(RED, 0.1))
    harbour.take(pause_s, second)
    assert [len(files) for files in harbour.files()] == [1, 1]


def test_a_sister_that_follows_is_not_the_boat_that_has_passed(harbour):
    for left in (0.3, 0.5, 0.2):
        harbour.take(3, hull(RED, left))
    assert harbour.files() == [["3.jpg", "6.jpg"], ["9.jpg"]]


def test_a_boat_that_may_be_either_of_two_sisters_continues_neither(harbour):
    harbour.take(1, hull(RED, 0.1, top=0.2), hull(RED, 0.1, top=0.6))
    harbour.take(2, hull(RED, 0.3))
    assert harbour.files() == [["1.jpg"], ["1.jpg"], ["3.jpg"]]


def test_a_moored_boat_is_one_passage_one_stay_and_one_alert_though_it_is_missed_or_hidden(database):
    harbour = TexturedHarbour(database, cameras=[QUAY | {"berths": ["quay"]}])
    assert client(harbour).post("/api/watchlist", json={"kind": "zone", "value": "east/quay"}).is_success
    ship = hull(BLUE, 0.1, pattern=2, length=0.7)
    for detected in ([MOORED], [MOORED], [], [MOORED]):
        harbour.take(600, MOORED, detected=detected)
    assert len(client(harbour).get("/api/stays?open=true").json()) == 1
    assert len(harbour.of_kind("alert")) == 1
    harbour.take(600, MOORED, ship, detected=[ship])
    harbour.take(600, MOORED)
    for _ in range(3):
        harbour.take(600)
    assert [len(one["snapshots"]) for one in harbour.of_kind("track.ended")] == [1, 5]
    (stay,) = client(harbour).get("/api/stays").json()
    assert stay["vessel_id"] == harbour.ids()[0]


def test_one_box_around_two_moored_boats_is_no_third(harbour):
    pair = hull(RED, 0.2), hull(GREEN, 0.45, pattern=1)
    harbour.take(600, *pair)
    harbour.take(600, *pair, detected=[hull(RED, 0.2, length=0.5)])
    assert harbour.files() == [["600.jpg", "1200.jpg"]] * 2


def test_a_moored_boat_that_was_lost_for_a_picture_does_not_stay_twice(harbour):
    harbour.take(600, MOORED)
    harbour.take(600, MOORED)
    harbour.take(600, hull(GREEN, 0.3))
    harbour.take(600, MOORED)
    assert [one["file"] for one in harbour.of_kind("track.ended")] == ["1800.jpg"]
    assert harbour.files() == [["1800.jpg"], ["600.jpg", "1200.jpg", "2400.jpg"]]


def test_a_passage_ends_when_its_camera_is_idle_and_is_still_one_if_it_goes_on(database, monkeypatch):
    harbour = TexturedHarbour(database, cameras=[QUAY])
    harbour.take(1, hull(RED, 0.1))
    monkeypatch.setattr("edge.app.snapshot_passages.IDLE_S", -1)
    harbour.pipeline._snapshots.end_idle()
    harbour.take(20, hull(RED, 0.4))
    harbour.pipeline._snapshots.end_idle()  # now it expects a picture every 20 s
    assert len(harbour.of_kind("track.ended")) == 1
    assert harbour.files() == [["1.jpg"], ["1.jpg", "21.jpg"]]
    assert harbour.verdicts() == [("new", 0)]
    assert len(list(Reports(harbour.gallery, None).passages(Filter(zone="quay")))) == 1
    assert database.execute("SELECT count(*) FROM visits").fetchone()[0] == 1


def test_a_scrap_founds_no_id_but_is_matched_to_a_known_vessel(harbour):
    for left in (0.9, 0.3, 0.9):
        harbour.take(3600, hull(RED, left))
    assert harbour.verdicts() == [("uncertain", None), ("new", 0), ("matched", 0)]
    assert [one["no_id_reason"] for one in harbour.ended()] == ["scrap", None, None]


def test_a_long_ship_that_slides_past_is_one_passage_with_one_id(harbour):
    for left in (0.85, 0.45, 0.05, -0.3, -0.65):
        harbour.take(5, hull(RED, left, length=1.5))
    (ended,) = harbour.ended()
    assert (len(ended["snapshots"]), ended["heading"]) == (5, "right_to_left")
    assert harbour.verdicts() == [("uncertain", None), ("new", 0)]


@pytest.mark.parametrize(("score", "reason"), [(0.5, "low_score"), (0.9, None)])
def test_what_both_models_doubt_founds_no_id(database, score, reason):
    class DoubtingEmbedder(VerifyingEmbedder):
        def verifier(self, summaries):
            return np.tile([0.7, 0, 0, 0.3], (len(summaries), 1))

    harbour = TexturedHarbour(database, DoubtingEmbedder)
    harbour.take(1, MOORED, score=score)
    assert [one["no_id_reason"] for one in harbour.ended()] == [reason]


@pytest.mark.parametrize(("blur_px", "lacking"), [((1, 1), None), ((21, 21), "blurred"), ((31, 1), "blurred")])
def test_a_blurred_or_smeared_hull_is_not_enough(blur_px, lacking):
    picture = cv2.GaussianBlur(scene(hull((255, 255, 255), 0)), blur_px, 0)[108:162, :120]
    assert shortfall([Crop(picture, Placement(0.3, 0.55, 0.11))]) == lacking
