"""Stays at a berth, through restarts, darkness and other vessels."""

from datetime import timedelta

import pytest

from edge.identity.corrections import Corrections
from edge.identity.moorings import MooringClues
from edge.identity.undo import undo
from edge.store.listing import Listing
from edge.store.register import Register
from edge.store.register_filter import Filter
from tests.edge.painted import BLUE, RED, STEP_S, Harbour, enrol
from tests.edge.test_crossings import START, box, course, seconds
from tests.edge.test_web import client

CAMERA = {
    "name": "east",
    "source": "none",
    "zones": {"A1": [[0.5, 0.4], [0.8, 0.4], [0.8, 0.8], [0.5, 0.8]]},
    "berths": ["A1"],
    "lines": {"mouth": [[0.3, 1], [0.3, 0]]},
}
PLACE = 0.66
DAY_S = 86_400


class Marina(Harbour):
    """Each one is a start of the daemon, `after_s` later than the first."""

    def __init__(self, database, after_s=0, camera=CAMERA, arrival_s=8, file=None):
        start = START + timedelta(seconds=after_s)
        stays = {"arrival_s": arrival_s, "absent_s": 20}
        super().__init__(database, start=start, cameras=[camera], stays=stays, track={"moored_lost_s": 10})
        self.file = file
        self.listeners.append(MooringClues(self.gallery))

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
    marina.wait(15)
    assert [one["tracked"] for one in marina.stays(only_open=True)] == [False]
    marina.wait(15)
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
    later.listeners[0].set_cameras(later.site.cameras)
    assert later.stays(only_open=True)
    later.listeners[0].set_cameras([])
    assert not later.stays(only_open=True)
    assert [one["observed"] for one in later.of_kind("zone.left")] == [False]


def test_a_stay_ends_when_its_track_ends_after_its_camera_was_removed(marina):
    marina.listeners[0].set_cameras([])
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


def hours(marina):
    return [(one["vessel_id"], round(one["duration_s"] / 3600)) for one in marina.stays()]


def found_after(database, after_s, colour=RED, **options):
    marina = Marina(database, after_s, **options)
    marina.lie(colour, 12)
    return marina


def test_no_stay_is_assumed_across_a_month_that_was_not_watched(marina, database):
    later = found_after(database, 30 * DAY_S)
    later.move(RED, PLACE, 0.1)
    first, second = later.stays()
    assert [(one["arrival_seen"], one["departure_seen"]) for one in (first, second)] == [(True, False), (False, True)]
    assert first["duration_s"] + second["duration_s"] < 60
    assert (first["latest_at"], second["earliest_at"]) == (second["arrived_at"], first["left_at"])


def test_a_stay_says_how_much_of_it_was_watched(marina, database):
    (stay,) = found_after(database, 2 * DAY_S).stays()
    (unwatched,) = stay["unwatched"]
    assert (seconds(unwatched["since"]), seconds(unwatched["until"])) == pytest.approx((36, 2 * DAY_S), abs=5)
    assert stay["watched_s"] == pytest.approx(36, abs=8)


def test_small_boats_on_either_side_of_an_outage_are_not_taken_for_one(database):
    for after_s in (0, 6 * 3600):
        marina = Marina(database, after_s)
        marina.lie(RED, 12, length=0.08)
    assert hours(marina) == [(None, 0), (None, 0)]


def test_footage_of_an_outage_puts_the_stay_right(marina, database):
    later = found_after(database, 2 * DAY_S)
    (red,) = marina.ids()
    assert hours(later) == [(red, 48)]
    leaving = found_after(database, 10 * 3600, file="a.mp4")
    leaving.move(RED, PLACE, 0.1)
    leaving.pipeline.end_tracks("east")
    returning = Marina(database, 40 * 3600, file="b.mp4")
    returning.move(RED, 0.1, PLACE)
    returning.lie(RED, 10)
    assert hours(returning) == [(red, 10), (red, 8)]
    assert [(one["arrival_seen"], one["departure_seen"]) for one in later.stays()] == [(True, True), (True, False)]


def test_each_passage_takes_its_own_part_of_a_stay_along(marina, database):
    found_after(database, 2 * DAY_S)
    last = found_after(database, 4 * DAY_S)
    (red,), other = marina.ids(), enrol(last.gallery, name="Other")
    (stay,) = last.stays()
    arrival, _, latest = stay["track_ids"]
    correction = Corrections(last.gallery).assign(latest, other)
    assert hours(last) == [(red, 48), (other, 0)]
    undo(last.gallery, correction)
    assert [(one["stay_id"], one["arrived_at"]) for one in last.stays()] == [(stay["stay_id"], stay["arrived_at"])]
    Corrections(last.gallery).assign(arrival, other)
    assert hours(last) == [(other, 0), (red, 48)]


def test_a_merge_joins_two_stays_and_subscribers_can_follow(marina, database):
    later = found_after(database, 2 * DAY_S, BLUE)
    first, second = later.stays()
    Corrections(later.gallery).merge(*marina.ids(), *later.ids())
    later.tick()
    assert hours(later) == [(marina.ids()[0], 48)]
    latest = {one["data"]["stay_id"]: one["data"] for one in later.events if ".zone." in one["type"]}
    assert (latest[first["stay_id"]]["resumed"], latest[second["stay_id"]]["withdrawn"]) == (True, True)


def test_a_restart_adds_no_passage_for_a_boat_that_never_moved(marina, database):
    found_after(database, 60)
    later = found_after(database, 3600)
    register = Register(later.gallery)
    assert len(register.passages(Filter(), None, 9)) == Listing(later.gallery).vessel(*marina.ids())["sightings"] == 1
    Corrections(later.gallery).enrol(later.stays()[0]["track_id"])
    assert len(register.passages(Filter(), None, 9)) == 2


def test_areas_that_are_renamed_in_the_settings_keep_their_counts_and_stays(marina, database):
    renamed = {"zones": {"B7": CAMERA["zones"]["A1"]}, "berths": ["B7"], "lines": {"gate": CAMERA["lines"]["mouth"]}}
    later = found_after(database, 60, camera=CAMERA | renamed)
    assert [one["berth"] for one in later.stays()] == ["B7"]
    assert [one["line"] for one in Register(later.gallery).crossings(Filter(), None, 9)] == ["gate"]
    assert later.zone_events() == []


def test_a_berth_that_is_renamed_in_the_console_keeps_its_stay(database):
    marina = Marina(database, camera={"name": "east", "source": "none"})
    api = client(marina)
    berth = {"points": CAMERA["zones"]["A1"], "berth": True}
    api.put("/api/cameras/east/zones/A1", json=berth).raise_for_status()
    marina.lie(RED, 12)
    berth["points"] = [[0.45, 0.4], *berth["points"][1:]]
    api.put("/api/cameras/east/zones/B7", json=berth | {"previous_name": "A1"}).raise_for_status()
    marina.lie(RED, 12)
    assert [(one["berth"], one["tracked"]) for one in marina.stays()] == [("B7", True)]
    assert marina.zone_events() == ["entered"]
