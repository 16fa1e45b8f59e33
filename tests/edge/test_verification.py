"""No id for what is not one whole vessel, the reason for a missing id, and an operator's "not a vessel"."""

import numpy as np
import pytest
from typer.testing import CliRunner

from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.identity.non_vessels import mark_as_non_vessel
from edge.inference.verifier import Content
from edge.reid.verification import thresholds_for, verify
from edge.window.crop import Crop, Placement
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedEmbedder, enrol
from tests.edge.test_web import client

GREY, YELLOW = (200, 200, 200), (200, 200, 0)
CONTENTS = {GREY: Content.SCENERY, YELLOW: Content.PART}
BERTH = (0.3, 0.4, 0.6, 0.6)
ELSEWHERE = (0.62, 0.7, 0.92, 0.9)


class VerifyingEmbedder(PaintedEmbedder):
    """Grey is scenery, and yellow is a part of a vessel."""

    verified = 0

    def summaries(self, crops):
        self.verified += len(crops)
        return np.array([np.median(crop.picture.reshape(-1, 3), 0) for crop in crops])

    def verifier(self, summaries):
        return np.eye(len(Content))[[CONTENTS.get(tuple(colour), Content.WHOLE) for colour in summaries]]


def hold(harbour, *vessels, frames=20, **options):
    for _ in range(frames):
        harbour.show(*vessels, **options)


def reasons(harbour):
    for camera in ("east", "west"):
        harbour.pipeline.end_tracks(camera)
    return [one["no_id_reason"] for one in harbour.of_kind("track.ended")]


def test_scenery_and_parts_get_no_id_even_if_they_move(database):
    harbour = Harbour(database, VerifyingEmbedder)
    harbour.sail(GREY)
    hold(harbour, (YELLOW, BERTH))
    assert reasons(harbour) == ["not_a_vessel", "not_whole"]
    assert not harbour.verdicts()


def test_scenery_is_no_passage_and_has_no_stay_but_a_half_hidden_boat_has_both(database):
    zones = {"pontoon": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}
    camera = {"name": "east", "source": "none", "zones": zones, "berths": ["pontoon"]}
    harbour = Harbour(database, VerifyingEmbedder, cameras=[camera])
    harbour.sail(GREY)
    for _ in range(40):
        harbour.now_s += 2
        harbour.show((GREY, BERTH), (YELLOW, ELSEWHERE))
    assert [one["no_id_reason"] for one in harbour.of_kind("zone.entered")] == ["not_whole"]
    assert [one["no_id_reason"] for one in client(harbour).get("/api/passages").json()] == ["not_whole"]


@pytest.mark.parametrize("box", [(0, 0.4, 0.4, 0.6), (0.3, 0.8, 0.6, 1)])
def test_a_part_that_the_frame_cuts_off_is_identified(database, box):
    harbour = Harbour(database, VerifyingEmbedder)
    hold(harbour, (YELLOW, box))
    assert harbour.verdicts() == [("new", 0)]


@pytest.mark.parametrize(
    ("embedder", "settings", "reason"),
    [
        (VerifyingEmbedder, {}, None),
        (VerifyingEmbedder, {"still_score": 0.7}, "low_score"),
        (VerifyingEmbedder, {"smallest_px": 200}, "too_small"),
        (PaintedEmbedder, {}, "low_score"),
    ],
)
def test_a_verifier_replaces_the_higher_score_for_what_lies_still_unless_the_site_sets_it(
    database, embedder, settings, reason
):
    harbour = Harbour(database, embedder, identity=settings)
    hold(harbour, (RED, BERTH), score=0.5)
    assert reasons(harbour) == [reason]


def test_a_refused_track_is_tried_ever_less_often_and_is_identified_once_it_shows_a_vessel(database):
    harbour = Harbour(database, VerifyingEmbedder)
    for _ in range(120):
        harbour.now_s += 29.6
        harbour.show((GREY, BERTH))
    assert harbour.embedder.verified < 60
    for _ in range(45):
        harbour.now_s += 29.6
        harbour.show((RED, BERTH))
    assert harbour.verdicts() == [("new", 0)]
    assert reasons(harbour) == [None]


def test_only_the_crops_that_show_the_vessel_are_kept():
    crops = [Crop(np.zeros((4, 8, 3), np.uint8), Placement(0, 2, 1)) for _ in range(4)]
    certain = np.eye(len(Content))
    assert verify(crops, certain[[0, 3, 0, 0]]).crops == (crops[0], crops[2], crops[3])
    assert verify(crops, certain[[0, 3, 3, 3]]).refusal == "not_a_vessel"
    assert verify(crops, certain[[0, 2, 2, 1]]).refusal == "not_whole"
    doubtful = np.tile([0.7, 0, 0, 0.3], (4, 1))
    assert verify(crops, doubtful).crops
    assert verify(crops, doubtful, thresholds_for("not_whole", is_glimpse=False)).crops
    assert not verify(crops, doubtful, thresholds_for("not_a_vessel", is_glimpse=False)).crops
    assert not verify(crops[:1], doubtful[:1], thresholds_for(None, is_glimpse=True)).crops
    assert not verify(crops, doubtful, thresholds_for(None, is_faint=True)).crops
    unlikely = np.tile([0.4, 0, 0, 0.6], (4, 1))
    assert not verify(crops, unlikely).crops
    assert verify(crops, unlikely, thresholds_for("not_a_vessel", seen_moving=True)).crops


def test_what_an_operator_marks_is_not_enrolled_again_on_that_camera(database):
    before = Harbour(database)
    hold(before, (RED, BERTH))
    assert client(before).post(f"/api/vessels/{before.ids()[0]}/not-a-vessel").status_code == 204
    hold(before, (RED, BERTH))
    assert reasons(before) == ["forgotten"]
    assert [(one["action"], one["reason"]) for one in before.of_kind("correction")] == [("forgotten", "not a vessel")]
    assert not len(before.gallery.vessels)

    harbour = Harbour(database)
    in_other_light = (160, 210, 0)
    for scene in ((in_other_light, BERTH), (RED, ELSEWHERE), (BLUE, BERTH), (in_other_light, ELSEWHERE)):
        hold(harbour, scene)
        harbour.wait(6)
    hold(harbour, (RED, BERTH), camera="west")
    assert reasons(harbour) == ["dismissed", "dismissed", None, None, None]


def test_a_mark_is_listed_and_can_be_removed(database):
    harbour = Harbour(database)
    hold(harbour, (GREEN, BERTH))
    harbour.wait(6)
    state = ["--state", str(harbour.site.state)]
    assert not CliRunner().invoke(app, ["gallery", "not-a-vessel", harbour.ids()[0], "--yes", *state]).exit_code
    (mark,) = client(harbour).get("/api/non-vessels").json()
    assert (mark["camera"], mark["box"]) == ("east", list(BERTH))
    assert client(harbour).get(f"/api/non-vessels/{mark['number']}/picture").content.startswith(b"\xff\xd8")
    assert "east" in CliRunner().invoke(app, ["gallery", "non-vessels", *state]).stdout
    assert [client(harbour).delete(f"/api/non-vessels/{mark['number']}").status_code for _ in range(2)] == [204, 404]
    hold(harbour, (GREEN, BERTH))
    assert len(harbour.ids()) == 2


def test_a_vessel_that_no_camera_has_seen_cannot_be_marked(database):
    gallery = Harbour(database).gallery
    vessel_id = enrol(gallery)
    with pytest.raises(HullprintError, match="Forget it instead"):
        mark_as_non_vessel(gallery, vessel_id)
    assert gallery.vessel(vessel_id)
