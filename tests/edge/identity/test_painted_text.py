"""Painted text can be corrected, the correction is learned, and photographs are read as snapshots are."""

from dataclasses import replace

import cv2
import pytest

from edge.core.assertions import Claim
from edge.identity.derivation import Identities
from edge.identity.enrolment import Enrolment
from edge.identity.photographs import PhotographModels, PhotographSearch
from edge.reid.scorer import Part
from edge.store.packing import pack_readings
from tests.edge.operated import Operated
from tests.edge.painted import RED, PaintedDetector, painting
from tests.edge.text.lettered import BAR, LetteredHarbour, reading


class Buses(Operated, LetteredHarbour):
    def photograph(self, number):
        return painting(
            (RED, (0.3, 0.3, 0.7, 0.55)), (self.reader.shade(number), (0.36, 0.4, 0.36 + BAR[0], 0.4 + BAR[1]))
        )

    def correct(self, track_id, text):
        return self.api.put(f"/passages/{track_id}/texts/0", json={"text": text})


@pytest.fixture
def site(database):
    """Three sisters have passed. The last one's number is misread."""
    site = Buses(database).start_reading()
    for number in ("VE 8784", "VE 8978", "VE 7903"):
        site.pass_by(RED, number)
    return site


@pytest.mark.parametrize("how", ["text", "registration"])
def test_a_corrected_number_is_learned_however_often_it_is_misread(site, how):
    bus = site.ids()[-1]
    if how == "text":
        site.correct(site.tracks()[-1], "VE 7963").raise_for_status()
    else:
        site.edit(bus, registration="VE 7963")
    for number in ["VE 7903"] * 13 + ["VE 7963"]:
        site.pass_by(RED, number)
    assert site.owners()[2:] == [bus] * 15
    assert {one["registration"] for one in site.of_kind("identity.matched")} == {"VE 7963"}
    assert [one["text"] for one in site.get(f"/vessels/{bus}")["texts"]] == ["VE 7963"]


@pytest.mark.parametrize("how", ["merge", "assign"])
def test_a_misread_passage_that_is_given_to_its_bus_teaches_that_misreading(site, how):
    misread = site.ids()[-1]
    for _ in range(3):
        site.pass_by(RED, "VE 7963")
    bus = site.ids()[-1]
    if how == "merge":
        site.merge(bus, misread)
    else:
        site.post(f"/passages/{site.tracks()[2]}/assign", vessel_id=bus)
    site.pass_by(RED, "VE 7903")
    assert len(set(site.owners()[2:])) == 1
    assert (site.last()["registration"], len(site.gallery.vessels)) == ("VE 7963", 3)


def test_a_correction_shows_on_the_passage_moves_with_it_and_can_be_undone(site):
    track_id = site.tracks()[-1]
    before = site.contents()
    number = site.correct(track_id, "VE 7963").json()["correction"]
    passage = site.get(f"/passages/{track_id}")
    assert ([one["text"] for one in passage["texts"]], passage["registration"]) == (["VE 7963"], "VE 7963")
    assert site.last("particulars")["registration"] == "VE 7963"
    site.undo(number)
    assert site.contents() == before


def test_what_is_no_text_names_no_vessel(site):
    site.correct(site.tracks()[-1], "").raise_for_status()
    assert site.get(f"/vessels/{site.ids()[-1]}")["registration"] is None
    assert [site.correct(site.tracks()[0], text).status_code for text in ("--", "x" * 999)] == [400, 400]


def test_a_search_tells_sisters_apart_by_the_number_in_the_photograph(site):
    models = PhotographModels(PaintedDetector(), site.embedder, site.reader)
    search = PhotographSearch(models, site.pipeline.recogniser)
    found = [search.identify(site.gallery, site.photograph(one)) for one in ("VE 8784", "VE 8978", "VE 5555")]
    assert [one.verdict for one in found] == ["matched", "matched", "no_match"]
    assert [one.odds.candidates[0].vessel_id for one in found[:2]] == site.ids()[:2]


def test_a_sister_that_is_enrolled_from_a_photograph_is_recognised_by_its_number(site, tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), site.photograph("VE 5555")[..., ::-1])
    models = PhotographModels(PaintedDetector(), site.embedder, site.reader)
    vessel_id = Enrolment(site.gallery, models).enrol("Fifth", [tmp_path / "1.png"], ["Fifth"])
    site.pass_by(RED, "VE 5555")
    assert [site.last()[key] for key in ("vessel_id", "name", "registration")] == [vessel_id, "Fifth", "VE 5555"]


@pytest.mark.parametrize(("number", "is_parted"), [("VE 5555", True), ("VE 8785", True), ("VE 878[14]", False)])
def test_a_passage_whose_number_turns_out_to_be_a_sisters_is_split_off(database, number, is_parted):
    site = Buses(database).start_reading()
    for painted in ("VE 8784", "VE 8784", None):
        site.pass_by(RED, painted)
    (bus,) = site.ids()
    line = replace(reading(number), kind="registration")
    late = Claim("reads", site.tracks()[-1], value=pack_readings([line]), source="paint")
    with site.gallery.transaction():
        Identities(site.gallery).say([late])
    site.pass_by(RED, "VE 8784")
    assert [one == bus for one in site.owners()] == [True, True, not is_parted, True]


def test_appearance_does_not_part_passages_with_one_number(site):
    site.pass_by(RED, "VE 8784")
    site.revise(Part(site.ids()[0], site.tracks()[-1:]))
    assert site.owners()[-1] == site.ids()[0]
