"""Text in the pipeline: what is read, what it decides, and where it shows."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient

from edge.alerts.watchlist import Watchlist
from edge.app.match_queue import MatchQueue
from edge.core.events import Transmission
from edge.core.settings import Limits
from edge.identity.corrections import Corrections
from edge.identity.derivation import STALE_AT_ONCE
from edge.identity.undo import latest_regrouping, undo
from edge.passages.hooks import ClueSource
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.packing import unpack_readings
from edge.store.retention import Retention
from edge.text.track_text import TrackText
from edge.text.vessel_in_frame import VesselInFrame
from edge.web.api import build_api
from tests.edge.painted import BLUE, GREEN, RED, PaintedEmbedder
from tests.edge.text.lettered import LetteredHarbour
from tests.support import PATIENCE_S


@pytest.fixture
def harbour(database):
    return LetteredHarbour(database).start_reading()


def test_registrations_keep_sisters_apart_and_join_a_vessel_seen_from_another_side(harbour):
    for colour, number in [(RED, "VE 8784"), (RED, "VE 8788"), (RED, "VE [08]784"), (BLUE, "VE 8788")]:
        harbour.pass_by(colour, number)
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("matched", 0), ("matched", 1)]
    assert [one["registration"] for one in harbour.of_kind("identity")] == ["VE 8784", "VE 8788"] * 2


def test_names_keep_sisters_apart_although_they_share_a_home_port(harbour):
    for name in ("NORDSTERN", "SEEADLER", "KORMORAN", "SEEADLER"):
        harbour.pass_by(RED, name, "HAMBURG")
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("new", 2), ("matched", 1)]
    assert (harbour.last()["name"], harbour.last()["name_source"]) == ("SEEADLER", "read")


def test_ids_with_two_names_are_two_vessels_even_if_the_letters_are_small(harbour, monkeypatch):
    monkeypatch.setattr("edge.text.reading.CLEAR_LETTERS_PX", 20)
    harbour.pass_by(RED, "TRISTAN")
    harbour.pass_by(BLUE, "ELBE 14")
    assert [harbour.gallery.vessel(one).read_name for one in harbour.ids()] == ["TRISTAN", "ELBE 14"]
    assert harbour.pipeline.recogniser.known(harbour.gallery).are_two(*harbour.ids())


def test_one_doubtful_reading_does_not_take_the_name_that_keeps_a_vessel_from_its_sister(harbour):
    for name in ("TRITON", "JOHANNA", "[BH]TRITON"):
        harbour.pass_by(RED, name)
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("matched", 0)]
    assert [harbour.gallery.vessel(one).read_name for one in harbour.ids()] == ["TRITON", "JOHANNA"]
    assert harbour.pipeline.recogniser.known(harbour.gallery).are_two(*harbour.ids())


def test_an_owner_stops_being_a_name_and_joins_nothing(harbour):
    harbour.pass_by(RED, "VERITAS")
    assert harbour.last()["name"] == "VERITAS"
    for colour in (GREEN, BLUE):
        harbour.pass_by(colour, "VERITAS")
    assert [harbour.gallery.vessel(one).known_as for one in harbour.ids()] == [None] * 3


def test_frames_are_combined_and_reading_stops_once_it_is_sure(harbour):
    harbour.pass_by(RED, ["[HN]ORDSTERN", "NORD[5S]TERN", "NORDSTE[PR]N"])
    assert harbour.last_texts() == ["NORDSTERN"]
    assert harbour.reader.searches <= 4


@pytest.mark.parametrize("offline_frames", [0, 8])
def test_a_change_between_two_streams_does_not_lose_the_name_of_a_still_vessel(harbour, offline_frames):
    for step in range(60):
        main_stream = "offline" if step < offline_frames else "online"
        harbour.show_lettered([(RED, (0.4, 0.3, 0.8, 0.55))], [("NORDSTERN", 0.46, 0.4)], main_stream=main_stream)
    (passage,) = harbour.pipeline.passages["east"].values()
    assert [one.reading.text for one in passage.lines] == ["NORDSTERN"]


def test_a_name_that_the_detector_finds_only_in_the_negative_is_read(harbour):
    read = harbour.reader.read
    harbour.reader.read = lambda picture, regions, *rest: read(picture, [one for one in regions if one.negative], *rest)
    for left in np.arange(0.05, 0.55, 0.02):
        harbour.show_lettered([(RED, (left, 0.3, left + 0.4, 0.55))], [("NORDSTERN", left + 0.06, 0.47)])
    harbour.wait(6)
    assert harbour.last_texts() == ["NORDSTERN"]


def test_a_word_that_is_first_read_as_its_hull_leaves_has_its_place_on_the_whole_hull(harbour):
    for left in np.arange(0.3, 0.86, 0.02):
        harbour.show_lettered(
            [(RED, (left, 0.3, left + 0.4, 0.5))], [("NORDSTERN", left + 0.06, 0.4)] * int(left > 0.6)
        )
    harbour.wait(6)
    (vessel,) = map(harbour.gallery.vessel, set(harbour.ids()))
    assert [one.place.along for one in unpack_readings(vessel.readings)] == pytest.approx([0.25], abs=0.02)
    assert vessel.read_name == "NORDSTERN"


def test_a_sign_that_the_hull_passes_counts_for_nothing(harbour):
    harbour.pass_by(RED, "NORDSTERN", scene=[("LOCK OFFICE", left, 0.305) for left in (0.2, 0.35, 0.5)])
    assert harbour.last_texts() == ["NORDSTERN"]
    assert {text["text"] for one in harbour.of_kind("identity") for text in one["texts"]} == {"NORDSTERN"}


def test_in_snapshots_a_sign_and_the_name_of_the_boat_behind_count_for_nothing(harbour):
    sign = ("LOCK OFFICE", 0.5, 0.31)
    harbour.show_lettered([], [sign], snapshot=True)
    hulls = [(BLUE, (0.02, 0.2, 0.35, 0.42)), (RED, (0.2, 0.3, 0.7, 0.6))]
    harbour.show_lettered(hulls, [sign, ("BEHIND", 0.22, 0.32), ("NORDSTERN", 0.6, 0.5)], snapshot=True)
    harbour.pipeline.end_tracks("east")
    assert [text["text"] for one in harbour.of_kind("track.ended") for text in one["texts"]] == ["NORDSTERN"]


def test_a_listed_vessel_is_recognised_at_its_first_passage(harbour):
    import_fleet(harbour.gallery, "name,registration,type\nMöwe,VE 8784,bus\nOther,VE 8788,".encode(), "")
    Watchlist(harbour.gallery).add("name", "Nordstern", "Owes dues")
    harbour.pass_by(RED, "VE [08]784")
    (first,) = harbour.of_kind("identity")
    assert (first["name"], first["name_source"], first["registration"]) == ("Möwe", "read", "VE 8784")
    harbour.pass_by(BLUE, "MOWE")
    assert harbour.last()["vessel_id"] == first["vessel_id"]
    harbour.pass_by(GREEN, "N[0O]RD[5S]TERN")
    assert [(one["name"], one["reason"]) for one in harbour.of_kind("alert.watched")] == [("Nordstern", "Owes dues")]


def test_a_later_list_names_the_vessels_that_were_read_before(harbour, database):
    harbour.pass_by(RED, "VE 8784")
    import_fleet(harbour.gallery, b"name,registration\nAnna,VE 8784", "")
    LetteredHarbour(database, match_queue=MatchQueue(PaintedEmbedder())).pipeline.tick()  # as with live cameras
    assert harbour.gallery.vessel(harbour.ids()[0]).known_as == "Anna"


def test_an_operators_name_comes_first_and_finds_its_paint(harbour):
    harbour.pass_by(RED)
    Corrections(harbour.gallery).edit(harbour.ids()[0], "Nordstern II")
    harbour.pass_by(BLUE, "NORDSTERN II")
    assert harbour.verdicts() == [("new", 0), ("matched", 0)]
    assert (harbour.last()["name"], harbour.last()["name_source"]) == ("Nordstern II", "operator")


def test_a_legible_stranger_is_still_unknown(database):
    camera = {"name": "east", "source": "none", "zones": {"basin": [[0, 0], [1, 0], [1, 1], [0, 1]]}}
    harbour = LetteredHarbour(database, cameras=[camera]).start_reading()
    Watchlist(harbour.gallery).add("zone", "east/basin")
    import_fleet(harbour.gallery, b"name\nSeeadler", "")
    harbour.pass_by(RED, "NORDSTERN")
    harbour.pass_by(BLUE, "SEEADLER")
    assert [one["name"] for one in harbour.of_kind("alert.unknown")] == ["NORDSTERN"]


@pytest.mark.parametrize(
    ("painted", "sent", "alerts"),
    [
        ("NORDSTERN", "SEEADLER", 1),
        ("MAERSK", "MAERSK ESSEN", 0),
        ("MÖWE", "MOEWE", 0),
        ("N[0O]RDSTERN", "ANNA", 0),
        ("长江之星", "CHANG JIANG", 0),
    ],
)
def test_a_sure_name_that_contradicts_ais_raises_an_alert(harbour, painted, sent, alerts):
    class Transponder(ClueSource):
        def observe(self, frame, passages):
            for one in passages:
                unknown = dict.fromkeys(("ship_type", "speed_kn", "course"))
                one.ais = Transmission(mmsi=211000001, name=sent, latitude=0, longitude=0, **unknown)

    harbour.sources.append(Transponder())
    harbour.pass_by(RED, painted)
    assert len(harbour.of_kind("alert.other_name")) == alerts


def test_texts_follow_their_passages_through_a_merge_its_undo_and_a_split(harbour):
    def names(*ids):
        return [harbour.gallery.vessel(one).known_as for one in ids]

    harbour.pass_by(RED)
    harbour.pass_by(BLUE, "NORDSTERN")
    red, blue = harbour.ids()
    corrections = Corrections(harbour.gallery)
    corrections.merge(red, blue)
    assert names(red) == ["NORDSTERN"]
    undo(harbour.gallery, latest_regrouping(harbour.gallery, red))
    assert names(red, blue) == [None, "NORDSTERN"]
    corrections.merge(red, blue)
    split = corrections.split(red, [harbour.last()["track_id"]])
    assert names(red, split) == [None, "NORDSTERN"]
    corrections.forget(split)
    for table in ("text_keys", "text_patches"):
        assert not harbour.gallery.sql.execute(f"SELECT * FROM {table}").fetchall()


def test_the_api_the_csv_and_the_search_carry_the_text(harbour):
    harbour.pass_by(RED, "NORDSTERN", "HAMBURG", "VE 8784")
    harbour.pass_by(BLUE, "=SUM(A1)")
    client = TestClient(build_api(harbour.pipeline, dict), "http://localhost")
    for words in ("nordst", "hamburg", "ve8784", "8784"):
        (found,) = client.get("/api/vessels", params={"q": words}).json()
        assert (found["name"], found["name_source"], found["registration"]) == ("NORDSTERN", "read", "VE 8784")
    texts = client.get(f"/api/vessels/{found['vessel_id']}").json()["texts"]
    assert {one["text"] for one in texts} == {"NORDSTERN", "HAMBURG", "VE 8784"}
    patch = "/api/passages/{track_id}/texts/{position}".format(**texts[0]["patch"])
    assert client.get(patch).content.startswith(b"\xff\xd8")
    table = client.get("/api/passages.csv").text
    assert "HAMBURG" in table and '"\'=SUM(A1)"' in table

    Retention(harbour.gallery.sql, Limits(pictures_mb=1e-6)).prune()
    assert client.get(patch).status_code == 404
    assert client.get(f"/api/vessels/{found['vessel_id']}").json()["name"] == "NORDSTERN"


@pytest.mark.parametrize("ticks", [0, 3])
def test_in_recordings_a_backlog_of_stale_vessels_gives_the_same_match_whenever_ticks_come(database, ticks):
    harbour = LetteredHarbour(database).start_reading()
    harbour.pass_by(RED, "VE 8784")
    import_fleet(harbour.gallery, b"name,registration\nNordstern,VE 8784", "")
    with harbour.gallery.transaction():
        for number in range(2 * STALE_AT_ONCE):
            harbour.gallery.vessels.mark_stale(str(number))
    for _ in range(ticks):
        harbour.pipeline.tick()
    assert harbour.gallery.vessels.with_text(["NORDSTERN"]) == []
    harbour.show_lettered([(BLUE, (0.2, 0.3, 0.6, 0.55))], [("NORDSTERN", 0.26, 0.4)], snapshot=True)
    assert harbour.verdicts() == [("new", 0), ("matched", 0)]


def test_a_match_does_not_wait_for_the_thread_that_reads_between_matches(harbour):
    harbour.show_lettered([(RED, (0.2, 0.3, 0.6, 0.55))], [])
    track = TrackText()
    track.offer(
        VesselInFrame(harbour.pipeline.live_view("east").frame, np.array([0.2, 0.3, 0.6, 0.55]), np.zeros((0, 4)))
    )
    with ThreadPoolExecutor(1) as match_queue:
        harbour.reader._finder = lambda *_: match_queue.submit(track.read, harbour.reader).result(PATIENCE_S) or []
        track.read(harbour.reader)


def test_an_overloaded_machine_reads_nothing_and_still_identifies(database):
    harbour = LetteredHarbour(database).start_reading(is_overloaded=lambda: True)
    harbour.pass_by(RED, "NORDSTERN")
    assert (harbour.verdicts(), harbour.reader.searches) == ([("new", 0)], 0)


def test_with_live_cameras_frames_go_on_while_reading_hangs(database):
    queue = MatchQueue(PaintedEmbedder())
    harbour = LetteredHarbour(database, match_queue=queue).start_reading(in_background=True)
    asked, answer = threading.Event(), threading.Event()
    find = harbour.reader._finder

    def hanging(*arguments):
        asked.set()
        assert answer.wait(PATIENCE_S)
        return find(*arguments)

    harbour.reader._finder = hanging
    with ThreadPoolExecutor(2) as threads, closing(queue), closing(harbour.reading):
        served = [threads.submit(queue.serve), threads.submit(harbour.reading.serve)]
        for step in range(12):
            left = 0.1 + step / 50
            harbour.show_lettered([(RED, (left, 0.3, left + 0.4, 0.55))], [("NORDSTERN", left + 0.06, 0.4)])
        assert asked.wait(PATIENCE_S)
        answer.set()
        harbour.pipeline.wait_for_matches()
    for one in served:
        one.result()
    assert harbour.last()["name"] == "NORDSTERN"
