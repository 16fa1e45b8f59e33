"""A camera learns its scenery, an operator can overrule it, and one mark clears a whole thing."""

import cv2
import numpy as np
import pytest

from edge.core.boxes import Detections
from edge.core.frame import Frame
from edge.core.settings import DetectorScores
from edge.detect.phantoms import without_phantoms
from edge.detect.suppression import with_near_hulls, without_groups
from tests.edge.painted import BLUE, GREEN, RED
from tests.edge.test_verification import VerifyingEmbedder
from tests.edge.test_web import client
from tests.edge.text.lettered import LetteredHarbour
from tests.edge.textured import SIZE, TexturedHarbour, hull, scene

STAGE = hull(GREEN, 0.6, pattern=7)
FAINT = 0.5


@pytest.fixture
def harbour(database):
    return TexturedHarbour(database, VerifyingEmbedder)


def watch(harbour, thing, detected_in, pictures=20, score=FAINT):
    for number in range(pictures):
        harbour.take(600, thing, detected=[thing] * (number in detected_in), score=score)


def scenery(harbour):
    return client(harbour).get("/api/non-vessels?camera=east").json()


def test_a_fixture_loses_its_id_and_gets_it_back_if_an_operator_overrules(harbour):
    watch(harbour, STAGE, detected_in={0, 18})
    (learned,) = scenery(harbour)
    assert learned["kind"] == "fixture"
    assert harbour.final_ids() == [None]
    assert client(harbour).get("/api/vessels").json() == client(harbour).get("/api/passages").json() == []

    assert client(harbour).delete(f"/api/non-vessels/{learned['number']}").status_code == 204
    watch(harbour, STAGE, detected_in={0})
    assert scenery(harbour) == []
    assert harbour.final_ids() == harbour.ids()[:1]


def test_a_fixture_is_remembered_after_a_restart_and_hides_no_boat_in_its_place(database, harbour):
    watch(harbour, STAGE, detected_in={0})
    harbour.ended()
    later = TexturedHarbour(database, VerifyingEmbedder)
    later.now_s = harbour.now_s
    later.take(600, STAGE, score=FAINT)
    later.take(600, hull(RED, 0.6), score=FAINT)
    assert [one["no_id_reason"] for one in later.ended()] == ["not_a_vessel", None]


def test_a_fixture_is_learned_in_video(harbour):
    for number in range(12):
        for step in range(20):
            detected = [STAGE] * (number == 0 and step < 18)
            harbour.take(0.4 if step else 300, STAGE, detected=detected, score=FAINT, snapshot=False)
    assert [one["kind"] for one in scenery(harbour)] == ["fixture"]
    assert not any(harbour.final_ids())


@pytest.mark.parametrize(
    ("detected_in", "score"), [(range(0, 30, 2), FAINT), ({0}, 0.9)], ids=["often found", "once found surely"]
)
def test_a_boat_that_was_moored_before_the_first_picture_is_a_vessel(harbour, detected_in, score):
    watch(harbour, STAGE, detected_in, 30, score)
    assert scenery(harbour) == []
    assert harbour.final_ids() == harbour.ids() != []


def test_a_boat_that_has_arrived_is_a_vessel_however_seldom_it_is_found(harbour):
    for _ in range(20):
        harbour.take(600)
    watch(harbour, STAGE, detected_in={8}, pictures=25)
    assert scenery(harbour) == []
    assert harbour.final_ids() == harbour.ids() != []


def test_one_mark_clears_a_things_twins_and_is_removed_as_one(harbour):
    for colour in (RED, GREEN, BLUE):  # the same pattern in other light
        harbour.take(3600, hull(colour, 0.6, pattern=7))
    harbour.take(3600, hull((255, 255, 255), 0.6, pattern=1))
    harbour.ended()
    marked, *twins, boat = harbour.ids()

    def vessels():
        return {one["vessel_id"] for one in client(harbour).get("/api/vessels").json()}

    assert client(harbour).post(f"/api/vessels/{marked}/not-a-vessel").status_code == 204
    assert vessels() == {boat}
    assert harbour.final_ids()[1:] == [None, None, boat]
    (mark,) = scenery(harbour)
    assert client(harbour).delete(f"/api/non-vessels/{mark['number']}").status_code == 204
    assert (scenery(harbour), vessels()) == ([], {*twins, boat})


def test_a_caption_over_a_berth_is_taken_from_the_first_boat_and_not_given_to_the_next(database, monkeypatch):
    monkeypatch.setattr(Frame, "compressed", Frame.copy)  # the bars are read by their exact shade
    harbour = LetteredHarbour(database).start_reading()
    for colour in (RED, BLUE):
        for _ in range(30):
            harbour.show_lettered([(colour, (0.2, 0.3, 0.7, 0.6))], [("CAMERA ONE", 0.5, 0.45)])
        harbour.pipeline.end_tracks("east")
        harbour.wait(400)
    assert [(one["kind"], one["text"]) for one in scenery(harbour)] == [("caption", "CAMERA ONE")]
    assert [one["name"] for one in client(harbour).get("/api/vessels").json()] == [None, None]


def kept(picture, *boxes):
    found = Detections(np.array(boxes), np.linspace(0.9, 0.6, len(boxes)))
    return len(without_phantoms(picture, found, found, DetectorScores()))


@pytest.mark.parametrize("ink", [(255, 255, 255), (0, 0, 0)])
def test_a_box_on_the_clock_is_dropped_and_a_small_boat_beside_it_is_not(ink):
    picture = cv2.resize(scene(), (1280, 720))
    cv2.putText(picture, "2026-08-27 06:30:08", (40, 690), cv2.FONT_HERSHEY_SIMPLEX, 1.2, ink, 2)
    picture[660:694, 900:975] = scene(hull((255, 255, 255), 0))[108:142, :75]
    assert kept(picture, np.array([62, 660, 112, 694]) / [1280, 720, 1280, 720]) == 0
    assert kept(picture, np.array([900, 660, 975, 694]) / [1280, 720, 1280, 720]) == 1


@pytest.mark.parametrize(
    ("pattern", "opacity", "vessels"),
    [(0, 0.6, 1), (0, 1, 2), (1, 0.6, 2)],
    ids=["a reflection", "a sister alongside, from above", "another boat in front"],
)
def test_a_box_under_a_hull_is_dropped_only_if_it_is_a_fainter_mirror_image(pattern, opacity, vessels):
    upper, lower = (hull((255, 255, 255), 0.3, one, top=0.3) for one in (0, pattern))
    picture = scene(upper)
    middle = SIZE[1] // 2
    picture[middle:] = cv2.addWeighted(scene(lower)[:middle][::-1], opacity, picture[middle:], 1 - opacity, 0)
    assert kept(picture, upper[2], (0.3, 0.5, 0.55, 0.7)) == vessels


def test_the_coarse_pass_adds_a_near_hull_that_has_no_good_box_and_breaks_up_a_box_around_two():
    near = Detections(np.array([[0.1, 0.5, 0.3, 0.7], [0.4, 0.5, 0.6, 0.7]]), np.array([0.7, 0.6]))
    fine = Detections(np.array([[0.11, 0.5, 0.31, 0.7], [0.4, 0.5, 0.5, 0.7]]), np.array([0.5, 0.2]))
    found = with_near_hulls(fine, near, 0.45)
    assert found.boxes[found.scores > 0.45] == pytest.approx(np.array([near.boxes[1], fine.boxes[0]]))
    around = Detections(np.array([[0.05, 0.4, 0.7, 0.9]] * 2 + [[0.05, 0.4, 0.35, 0.9]]), np.array([0.8, 0.5, 0.5]))
    assert without_groups(around, near).boxes[:, 2].tolist() == [0.7, 0.35]
