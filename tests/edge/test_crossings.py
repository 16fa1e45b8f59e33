"""Crossings of lines and visits to zones, as events."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings
from edge.core.settings_file import validated
from edge.store.register import Register
from edge.store.register_filter import Filter
from edge.track.areas import Route
from edge.track.position import Position
from tests.edge.painted import RED, STEP_S, Harbour

START = datetime(2026, 6, 30, 12, tzinfo=UTC)
CAMERA = {
    "name": "east",
    "source": "none",
    "lines": {"gate": [[0.55, 1], [0.55, 0.3]]},
    "directions": {"gate": {"left_to_right": "inbound"}},
    "zones": {"basin": [[0.3, 0], [0.7, 0], [0.7, 1], [0.3, 1]]},
}


def box(middle, length=0.2, waterline=0.6):
    return middle - length / 2, waterline - 0.2, middle + length / 2, waterline


def course(*middles, step=0.02):
    """Positions from each of these to the next."""
    legs = [np.linspace(a, b, round(abs(b - a) / step), endpoint=False) for a, b in pairwise(middles)]
    return [*np.concatenate(legs), middles[-1]]


def follow(middles, **size):
    """What a route reports along these positions, a second apart."""
    route = Route()
    camera = CameraSettings.model_validate(CAMERA)
    crossings = []
    visits = []
    for second, middle in enumerate(middles):
        route.follow(Position(np.array(box(middle, **size)), second), camera)
        crossings += [(one.direction, round(one.position.time_s, 1)) for one in route.just_crossed]
        visits += ["entered"] * len(route.just_entered) + ["left"] * len(route.just_left)
    return crossings, visits


def seconds(at):
    return (datetime.fromisoformat(at) - START).total_seconds()


@pytest.fixture
def harbour(database):
    return Harbour(database, start=START, cameras=[CAMERA])


def test_a_crossing_is_published_at_once_with_the_time_between_two_frames(harbour):
    for middle in course(0.2, 0.6, step=0.04):
        harbour.show((RED, box(middle)))
    (crossed,) = harbour.of_kind("line.crossed")
    assert (crossed["area"], crossed["direction"], crossed["direction_name"]) == ("gate", "left_to_right", "inbound")
    true_s = STEP_S * (1 + 0.35 / 0.04)
    assert (seconds(crossed["seen_at"]), crossed["stream_s"]) == pytest.approx((true_s, true_s), abs=0.01)
    assert not harbour.of_kind("track.ended")
    topics = [one.topic for one in harbour.gallery.outbox.after(0, 99) if "line.crossed" in one.event]
    assert topics == ["hullprint/test/east/area"]


def test_a_vessel_that_sails_through_a_zone_leaves_its_dwell_time(harbour):
    harbour.sail(RED)
    (entered,) = harbour.of_kind("zone.entered")
    (left,) = harbour.of_kind("zone.left")
    assert entered["observed"] and left["observed"] and not left["stay_id"]
    assert left["entered_at"] == entered["seen_at"]
    assert left["dwell_s"] == pytest.approx(0.4 / 0.05 * STEP_S, abs=0.1)
    (passage,) = Register(harbour.gallery).passages(Filter(zone="basin"), None, 9)
    assert [(one["zone"], one["dwell_s"]) for one in passage["visits"]] == [("basin", left["dwell_s"])]


@pytest.mark.parametrize(
    ("middles", "directions"),
    [
        (course(0.2, *[0.59, 0.51] * 9, 0.9), ["left_to_right"]),
        (course(0.2, *[0.59, 0.51] * 9, 0.2), ["left_to_right", "right_to_left"]),
        (course(*[0.59, 0.51] * 9), []),
        (course(0.2, 0.8, 0.52), ["left_to_right", "right_to_left"]),
        (course(0.52, 0.9), ["left_to_right"]),
    ],
    ids=["bobs and goes on", "bobs and turns back", "is moored on it", "returns", "appears just before it"],
)
def test_a_boat_that_bobs_on_the_line_crosses_once(middles, directions):
    assert [direction for direction, _ in follow(middles)[0]] == directions


def test_a_late_decision_keeps_the_time_of_the_crossing():
    assert follow(course(0.52, 0.9))[0] == [("left_to_right", 1.5)]


def test_passing_the_end_of_a_line_is_no_crossing():
    assert follow(course(0.2, 0.9), waterline=0.25)[0] == []


def test_a_boat_that_bobs_on_a_zones_edge_enters_once_and_one_that_lies_outside_has_left():
    bobbing = course(0.1, *[0.34, 0.26] * 9)
    assert follow(bobbing)[1] == ["entered"]
    assert follow(bobbing + [0.26] * 40)[1] == ["entered", "left"]


def test_a_vessel_that_is_found_outside_after_hours_out_of_sight_left_when_it_was_last_seen():
    route = Route()
    for middle, time_s in ((0.5, 0), (0.5, 60), (0.9, 9000)):
        route.follow(Position(np.array(box(middle)), time_s), CameraSettings.model_validate(CAMERA))
    assert [(one.dwell_s, one.exited) for one in route.just_left] == [(60, None)]


def test_a_kill_keeps_the_crossing_and_the_next_start_leaves_the_zone(harbour, database):
    for middle in course(0.1, 0.62, step=0.04):
        harbour.show((RED, box(middle)))
    restarted = Harbour(database, start=START, cameras=[CAMERA])
    assert [one["type"] for one in restarted.events] == ["hullprint.zone.left", "hullprint.track.ended"]
    assert restarted.events[0]["data"]["observed"] is False
    assert restarted.events[1]["data"]["crossings"] == [{"line": "gate", "direction": "left_to_right"}]
    assert len(Register(restarted.gallery).crossings(Filter(), None, 9)) == 1


def test_a_boat_that_is_too_small_to_identify_is_counted_and_a_still_speck_is_not(database):
    harbour = Harbour(database, start=START)
    for middle in course(0.1, 0.5):
        harbour.show((RED, box(middle, 0.08)), (RED, box(0.9, 0.08, 0.3)))
    assert len(harbour.of_kind("track.started")) == 2
    (passage,) = Register(harbour.gallery).passages(Filter(), None, 9)
    assert (passage["track_id"], passage["vessel_id"]) == (harbour.of_kind("track.started")[0]["track_id"], None)


@pytest.mark.parametrize("wrong", [{"berths": ["bassin"]}, {"directions": {"gait": {}}}])
def test_a_misspelt_berth_or_line_is_refused(wrong):
    with pytest.raises(HullprintError, match=r"bassin|gait"):
        validated(CameraSettings, CAMERA | wrong, "site.yaml", "the manual")


def watch_boats(database, since_s, until_s, file=None, clock_error_s=0):
    """A boat crosses the line every 20 s, first at 9 s. This run sees a part of that."""
    harbour = Harbour(database, start=START + timedelta(seconds=clock_error_s), cameras=[CAMERA])
    harbour.file = file
    harbour.now_s = since_s
    while harbour.now_s < until_s:
        harbour.show((RED, box(0.07 * ((harbour.now_s + STEP_S) % 20 - 9) + 0.55)))
    harbour.pipeline.end_tracks("east")
    harbour.tick()
    return harbour


@pytest.mark.parametrize("clock_error_s", [0, 3, -3])
def test_a_recording_fills_an_outage_and_doubles_nothing(database, clock_error_s):
    watch_boats(database, 0, 28.5)
    watch_boats(database, 69, 100)
    filled = watch_boats(database, 0, 100, "a.mp4", clock_error_s)
    assert [round(seconds(one["seen_at"]) - clock_error_s) for one in filled.of_kind("line.crossed")] == [29, 49, 69]
    register = Register(filled.gallery)
    before = [len(rows(Filter(), None, 99)) for rows in (register.crossings, register.passages)]
    again = watch_boats(database, 0, 100, "a.mp4", clock_error_s)
    assert [len(rows(Filter(), None, 99)) for rows in (register.crossings, register.passages)] == before
    assert before[0] == 5 and not (again.of_kind("line.crossed") or again.of_kind("zone.entered"))


def test_a_live_camera_counts_on_after_the_clock_was_set_back(database):
    assert [len(watch_boats(database, 0, 20).of_kind("line.crossed")) for _ in range(2)] == [1, 1]
