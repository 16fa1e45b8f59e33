"""Stays at a berth, through restarts, darkness and other vessels."""

from datetime import timedelta

import pytest

from edge.identity.corrections import Corrections
from edge.register.berths import BerthStays
from edge.store.register import Register
from edge.store.register_filter import Filter
from tests.edge.painted import BLUE, RED, STEP_S, Harbour
from tests.edge.test_crossings import START, box, course, seconds

CAMERA = {
    "name": "east",
    "source": "none",
    "zones": {"A1": [[0.5, 0.4], [0.8, 0.4], [0.8, 0.8], [0.5, 0.8]]},
    "berths": ["A1"],
    "lines": {"mouth": [[0.3, 1], [0.3, 0]]},
}
PLACE = 0.66


class Marina(Harbour):
    """Each one is a start of the daemon, `after_s` later than the first."""

    def __init__(self, database, after_s=0, camera=CAMERA, arrival_s=8):
        start = START + timedelta(seconds=after_s)
        stays = {"arrival_s": arrival_s, "absent_s": 20}
        super().__init__(database, start=start, cameras=[camera], stays=stays, track={"moored_lost_s": 10})

    def move(self, colour, *middles, length=0.2):
        for middle in course(*middles):
            self.show((colour, box(middle, length)))

    def lie(self, colour, duration_s, length=0.2):
        for _ in range(round(duration_s / STEP_S)):
            self.show((colour, box(PLACE, length)))

    def stays(self, **options):
        return Register(self.gallery, latest_first=False).stays(Filter(), None, 9, **options)

    def zone_events(self):
        return [one["type"].rpartition(".")[2] for one in self.events if ".zone." in one["type"]]


@pytest.fixture
def marina(database):
    """A red boat has arrived, and has lain in the berth for 24 s."""
    marina = Marina(database)
    marina.move(RED, 0.1, PLACE)
    marina.lie(RED, 24)
    return marina


def test_a_stay_has_its_arrival_its_departure_and_its_length(marina):
    (there,) = marina.stays(only_open=True)
    assert (there["vessel_id"], there["berth"], there["tracked"]) == (marina.ids()[0], "A1", True)
    marina.move(RED, PLACE, 0.1)
    (stay,) = marina.stays()
    assert seconds(stay["arrived_at"]) == pytest.approx(21 * STEP_S, abs=0.1)
    assert stay["duration_s"] == pytest.approx(24 + 17 * STEP_S, abs=0.2)
    assert stay["arrival_seen"] and stay["departure_seen"] and not marina.stays(only_open=True)
    (left,) = marina.of_kind("zone.left")
    assert (left["stay_id"], left["dwell_s"], left["seen_at"]) == (stay["stay_id"], stay["duration_s"], stay["left_at"])
    assert marina.zone_events() == ["entered", "left"]


def test_sailing_through_a_berth_is_no_stay(database):
    marina = Marina(database)
    marina.sail(RED, BLUE)
    assert (marina.stays(), marina.zone_events()) == ([], [])


@pytest.mark.parametrize("stops_cleanly", [True, False])
def test_a_stay_goes_on_through_a_restart_of_three_days(marina, database, stops_cleanly):
    if stops_cleanly:
        marina.pipeline.end_tracks("east")
    later = Marina(database, after_s=3 * 86_400)
    later.lie(RED, 30)
    later.move(RED, PLACE, 0.1)
    (stay,) = later.stays()
    assert stay["duration_s"] == pytest.approx(3 * 86_400 + 30 + 9 * STEP_S - 21 * STEP_S, abs=0.2)
    assert marina.zone_events() + later.zone_events() == ["entered", "left"]


@pytest.mark.parametrize("arrival_s", [8, 0.1], ids=["identified first", "identified later"])
def test_another_vessel_in_the_berth_after_a_restart_has_a_stay_of_its_own(marina, database, arrival_s):
    later = Marina(database, after_s=3600, arrival_s=arrival_s)
    later.lie(BLUE, 30)
    red, blue = later.stays()
    assert [red["vessel_id"], blue["vessel_id"]] == marina.ids() + later.ids()
    assert seconds(red["left_at"]) == pytest.approx(marina.now_s, abs=5.1)
    assert not (red["departure_seen"] or blue["arrival_seen"] or blue["left_at"])
    assert later.zone_events() == ["left", "entered"]


def test_a_boat_that_is_too_small_to_identify_keeps_its_stay_by_its_place(database):
    for after_s in (0, 600):
        marina = Marina(database, after_s)
        marina.lie(RED, 12, length=0.08)
    (stay,) = marina.stays()
    assert (stay["vessel_id"], stay["left_at"], stay["duration_s"] > 600) == (None, None, True)


def test_a_vanished_vessel_has_left_when_it_was_last_seen_and_resumes_its_stay_if_it_is_found_again(marina):
    last_seen_s = marina.now_s
    marina.wait(25)
    assert [one["tracked"] for one in marina.stays(only_open=True)] == [False]
    marina.wait(20)
    (ended,) = marina.stays()
    assert (seconds(ended["left_at"]), ended["departure_seen"]) == (pytest.approx(last_seen_s, abs=0.01), False)
    marina.lie(RED, 12)
    (resumed,) = marina.stays()
    assert (resumed["stay_id"], resumed["left_at"]) == (ended["stay_id"], None)
    assert [one["resumed"] for one in marina.of_kind("zone.entered")] == [False, True]


def test_a_vessel_that_is_seen_arriving_again_has_a_second_stay(marina, database):
    later = Marina(database, after_s=3600)
    later.move(RED, 0.34, PLACE)
    later.lie(RED, 10)
    assert [(bool(one["left_at"]), one["vessel_id"]) for one in later.stays()] == [
        (True, marina.ids()[0]),
        (False, marina.ids()[0]),
    ]


def test_a_vessel_that_crossed_a_line_meanwhile_did_not_stay(marina, database):
    Marina(database, after_s=1800).move(RED, 0.48, 0.1)
    later = Marina(database, after_s=3600)
    later.lie(RED, 30)
    assert len(later.stays()) == 2


def test_a_track_that_splits_as_the_vessel_leaves_still_ends_the_stay(marina):
    marina.pipeline.end_tracks("east")
    marina.move(RED, PLACE, 0.1)
    (stay,) = marina.stays()
    assert stay["departure_seen"]
    assert marina.zone_events() == ["entered", "left"]


def test_a_vessel_that_sails_out_of_the_picture_has_left(database):
    marina = Marina(database, camera=CAMERA | {"zones": {"A1": [[0, 0], [1, 0], [1, 1], [0, 1]]}})
    marina.lie(RED, 12)
    marina.move(RED, PLACE, 1.1)
    marina.wait(6)
    assert [one["departure_seen"] for one in marina.stays()] == [True]


def test_the_stays_of_a_removed_camera_end(marina, database):
    later = Marina(database, after_s=3600)
    stays = BerthStays(later.gallery, later.site.stays)
    stays.end_unwatched(["east"])
    assert later.stays(only_open=True)
    stays.end_unwatched(["west"])
    assert not later.stays(only_open=True)
    assert [one["observed"] for one in later.of_kind("zone.left")] == [False]


def test_a_stay_ends_when_its_track_ends_after_its_camera_was_removed(marina):
    marina.listeners[1].end_unwatched([])
    marina.pipeline.end_tracks("east")
    assert (marina.zone_events(), marina.stays(only_open=True)) == (["entered", "left"], [])


def test_scenery_in_a_berth_does_not_keep_a_stay_open(marina, monkeypatch):
    (vessel_id,) = marina.ids()
    monkeypatch.setattr("edge.passages.passage.Passage.is_scenery", property(lambda one: one.vessel_id != vessel_id))
    for _ in range(round(60 / STEP_S)):
        marina.show((BLUE, (0.5, 0.41, 0.56, 0.46)))
    assert marina.zone_events() == ["entered", "left"]


def test_forgetting_a_vessel_deletes_its_stays_and_crossings(marina):
    marina.move(RED, PLACE, -0.1)
    marina.wait(6)
    Corrections(marina.gallery).forget(marina.ids()[0])
    for table in ("stays", "visits", "crossings"):
        assert not marina.gallery.sql.execute(f"SELECT * FROM {table}").fetchall()
