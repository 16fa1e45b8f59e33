from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from edge.core.events import timestamp
from edge.core.settings import IdentitySettings
from edge.passages.schedule import MatchSchedule
from tests.edge.painted import BLUE, GREEN, RED, Harbour, description

LIME = (214, 255, 0)  # unlike RED
RUST = (255, 119, 0)  # very like both
BERTH = (0.3, 0.4, 0.6, 0.6)


def test_a_vessel_is_enrolled_and_then_known_on_another_camera(database):
    harbour = Harbour(database)
    harbour.sail(RED)
    harbour.sail(GREEN)
    harbour.sail(RED, camera="west")
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("matched", 0)]
    assert harbour.of_kind("identity.matched")[0]["previous"]["camera"] == "east"
    kinds = [event["type"].removeprefix("hullprint.") for event in harbour.events[:3]]
    assert kinds == ["track.started", "identity.new", "track.ended"]


def test_the_gallery_survives_a_restart_and_open_tracks_are_ended(database):
    before = Harbour(database)
    for _ in range(15):
        before.show((RED, BERTH))
    after = Harbour(database)
    (enrolled,), (ended,) = before.of_kind("identity.new"), after.of_kind("track.ended")
    assert (ended["track_id"], ended["vessel_id"]) == (enrolled["track_id"], enrolled["vessel_id"])
    after.sail(RED)
    assert [one["vessel_id"] for one in after.of_kind("identity.matched")] == [enrolled["vessel_id"]]


def test_after_a_kill_a_moored_vessel_was_last_seen_when_it_was_last_in_view(database, monkeypatch):
    before = Harbour(database)
    start = datetime(2026, 3, 4, tzinfo=UTC)
    monkeypatch.setattr("edge.passages.passage.timestamp", lambda _: timestamp(start + timedelta(seconds=before.now_s)))
    while before.now_s < 90:
        before.show((RED, BERTH))
    (ended,) = Harbour(database).of_kind("track.ended")
    (last_at,) = database.execute("SELECT last_at FROM passages").fetchone()
    assert "2026-03-04T00:01:25" <= last_at == ended["seen_at"] < "2026-03-04T00:01:31"
    assert ended["stream_s"] >= 85


def test_a_decision_that_cannot_be_announced_is_not_stored(database):
    harbour = Harbour(database)
    database.execute("""CREATE TRIGGER full BEFORE INSERT ON outbox WHEN new.topic LIKE '%identity'
                        BEGIN SELECT raise(ABORT, 'full'); END""")
    with pytest.raises(Exception, match="full"):
        harbour.sail(RED)
    assert database.execute("SELECT count(*) FROM vessels").fetchone()[0] == 0


def test_look_alikes_in_view_together_are_two_vessels_and_are_never_merged(database):
    harbour = Harbour(database)
    harbour.sail(RED, RED)
    harbour.sail(RED, camera="west")
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("uncertain", None)]
    assert not harbour.of_kind("vessel.merged")
    assert len(harbour.of_kind("identity.uncertain")[0]["candidates"]) == 2


def test_a_vessel_that_was_enrolled_twice_is_merged_into_the_older(database):
    harbour = Harbour(database)
    for colour in (RED, LIME, RUST):
        harbour.sail(colour)
    older, younger = (one["vessel_id"] for one in harbour.of_kind("identity.new"))
    assert harbour.of_kind("vessel.merged") == [{"from_vessel_id": younger, "vessel_id": older}]
    assert harbour.verdicts()[-1] == ("matched", 0)
    assert len(harbour.gallery.vessels) == 1


def test_a_track_that_matches_two_ids_goes_to_review_and_adds_no_view(database, monkeypatch):
    monkeypatch.setattr(IdentitySettings, "merge_probability", 2)  # as if it were not sure enough of both to merge them
    harbour = Harbour(database)
    for colour in (RED, LIME, RUST):
        harbour.sail(colour)
    assert harbour.verdicts()[-1][0] == "matched"
    assert harbour.of_kind("identity.matched")[0]["probability"] > 0.999
    assert [len(harbour.gallery.observations.views(one)) for one in harbour.ids()] == [1, 1]
    assert harbour.gallery.comparisons.count_in_doubt() == 1


def test_an_enrolled_track_that_later_matches_two_ids_brings_no_view_into_either(database, monkeypatch):
    monkeypatch.setattr(IdentitySettings, "merge_probability", 2)
    monkeypatch.setattr(MatchSchedule, "settled", property(lambda _: False, lambda *_: None))
    harbour = Harbour(database)
    harbour.sail(RED)
    harbour.sail(LIME)
    for _ in range(10):
        harbour.show((BLUE, BERTH))
    harbour.embedder.embed = lambda _: description(RUST)
    for _ in range(100):
        harbour.show((BLUE, BERTH))
    assert [kind for kind, _ in harbour.verdicts()] == ["new", "new", "new", "matched"]
    assert [len(harbour.gallery.observations.views(one)) for one in harbour.ids()[:2]] == [1, 1]
    assert len(harbour.gallery.vessels) == 2


@pytest.mark.parametrize(("pause_s", "verdict"), [(0, "new"), (70, "matched")])
def test_no_vessel_travels_faster_than_the_site_allows(database, pause_s, verdict):
    harbour = Harbour(database, identity={"least_travel": [{"between": ["west", "east"], "seconds": 60}]})
    harbour.sail(RED)
    harbour.now_s += pause_s
    harbour.sail(RED, camera="west")
    assert harbour.verdicts()[-1][0] == verdict


def test_sisters_that_no_journey_could_join_are_never_merged(database):
    harbour = Harbour(database, identity={"least_travel": [{"between": ["west", "east"], "seconds": 60}]})
    harbour.sail(RED)
    harbour.sail(RED, camera="west")
    harbour.now_s += 500
    harbour.sail(RED)
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("uncertain", None)]


def test_a_moored_vessel_is_one_passage_for_hours_and_is_no_longer_described(database):
    harbour, rng = Harbour(database), np.random.default_rng(0)
    for _ in range(70):
        harbour.show((BLUE, BERTH))
    calls = harbour.embedder.calls
    for _ in range(200):  # each time hidden for a minute
        harbour.now_s += 60
        harbour.wait(0.4)
        harbour.show((BLUE, BERTH + rng.normal(0, 0.004, 4)))
    assert len(harbour.of_kind("track")) == 1
    assert harbour.verdicts() == [("new", 0)]
    assert harbour.embedder.calls == calls


def test_a_doubtful_box_that_never_moves_gets_no_identity(database):
    harbour = Harbour(database)
    for _ in range(50):
        harbour.show((BLUE, BERTH), score=0.5)
    harbour.pipeline.end_tracks("east")
    assert len(harbour.of_kind("track.ended")) == 1
    assert not harbour.verdicts()


def test_a_hull_that_never_fits_the_frame_is_matched(database):
    harbour = Harbour(database)
    harbour.sail(RED)
    harbour.sail(RED, camera="west", length=1.8)
    assert harbour.verdicts() == [("new", 0), ("matched", 0)]


def test_masks_zones_and_lines(database):
    camera = {
        "name": "east",
        "source": "none",
        "masks": [[[0, 0], [1, 0], [1, 0.4], [0, 0.4]]],
        "zones": {"outer": [[0.7, 0], [1, 0], [1, 1], [0.7, 1]]},
        "lines": {"mouth": [[0.5, 1], [0.5, 0]], "short": [[0.5, 1], [0.5, 0.9]]},
    }
    harbour = Harbour(database, cameras=[camera])
    harbour.sail(RED, GREEN)
    (started,), (ended,) = harbour.of_kind("track.started"), harbour.of_kind("track.ended")
    assert (started["zones"], started["crossings"]) == ([], [])
    assert (ended["zones"], ended["crossings"]) == (["outer"], [{"line": "mouth", "direction": "left_to_right"}])


def test_a_track_that_is_only_probably_each_of_two_vessels_does_not_join_them(database):
    harbour = Harbour(database)
    for colour in (RED, (255, 205, 0), (255, 4, 0)):
        harbour.sail(colour)
    assert len(harbour.of_kind("identity.new")) == 2
    assert not harbour.of_kind("vessel.merged")
