"""The galleries that release a751c78 stored open whole. a751c78/record.py made the files with its code."""

import csv
import hashlib
import json
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge.app.state_folder import open_state
from edge.identity.derivation import Identities
from edge.identity.history import History
from edge.identity.review import Review
from edge.identity.undo import undo
from edge.store.accounts import Accounts
from edge.store.added_cameras import read_added_cameras
from edge.store.database import FILE_NAME
from edge.store.gallery import Gallery
from edge.store.upgrade.tables import UNCHANGED
from tests.releases import surface
from tests.releases.comparing import assert_accepts_released_calls, assert_offers_released_surface, differences
from tests.releases.stored import hullprint, unpacked
from tests.support import Node, wait_for
from trainer.data.non_vessels import marked_pictures

RELEASE = Path(__file__).with_name("a751c78")
SURFACE = json.loads((RELEASE / "surface.json").read_bytes())
RESULTS = json.loads((RELEASE / "results.json").read_bytes())
STORY = RESULTS["story"]


@pytest.fixture
def stored(tmp_path):
    return unpacked(RELEASE / "stored.tar.xz", tmp_path)


@pytest.fixture
def gallery(stored):
    with open_state(stored / "state") as database:
        yield Gallery(database)


@pytest.fixture
def offline_camera():
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        yield f"rtsp://127.0.0.1:{refusing.getsockname()[1]}/live"


def rows(state, *queries):
    with closing(sqlite3.connect(state / FILE_NAME)) as connection:
        return [sorted(connection.execute(query), key=repr) for query in queries]


def number_of(action):
    """Of the first such correction."""
    return min(one["number"] for one in RESULTS["answers"]["/api/corrections"] if one["action"] == action)


def test_every_command_setting_topic_and_event_field_is_kept():
    assert_offers_released_surface(SURFACE)


def test_the_daemon_takes_over_the_state_and_gives_the_same_answers(stored, mosquitto, offline_camera):
    mosquitto.start()
    heard = mosquitto.subscribe()
    camera = {"name": "quay", "source": offline_camera} | RESULTS["camera"]
    settings = {"node": "harbour", "backend": "cpu", "time_zone": "UTC", "limits": {"picture_days": None}}
    with Node(stored, "edge", cameras=[camera], mqtt={"url": mosquitto.url}, **settings).start() as node:
        wait_for(node.health)
        answers = {route: node.get(route).json() for route in RESULTS["answers"]}
        pictures = {route: hashlib.sha256(node.get(route).content).hexdigest() for route in RESULTS["pictures"]}
        assert set(SURFACE["health"]) <= set(node.health())
        assert set(SURFACE["status"]) <= set(node.get("/api/status").json())
        assert set(SURFACE["metrics"]) <= set(node.get("/metrics").text.splitlines())
        routes = surface.routes(node.get("/api/openapi.json").json())
        node.stop()
    # A passage now also lists the merge that has changed its vessel.
    ((route, merges, released),) = differences(answers, RESULTS["answers"])
    assert route.endswith("corrections")
    assert ([one["number"] for one in merges], released) == ([number_of("merged")], [])
    assert pictures == RESULTS["pictures"]
    assert_accepts_released_calls(routes, SURFACE["routes"])
    wait_for(lambda: ("hullprint/harbour/available", "stopped") in heard())
    delivered = [[topic, json.loads(payload)] for topic, payload in heard() if "specversion" in payload]
    for _, event in delivered:
        event.pop("sequence", None)  # a field that was added since
    assert delivered[: len(RESULTS["waiting_events"])] == RESULTS["waiting_events"]


@pytest.mark.parametrize("folder", ["state", "north", "south"])
def test_every_row_is_kept(stored, folder):
    # A name that another node has read gets the spelling of this node's fleet list.
    details = """id, enrolled_at, name, notes, mmsi, ais_name, ship_type, given_registration, given_type,
                 given_length_m, upper(read_name), read_registration"""
    passage = "track_id, vessel_id, verdict, confirmed, counted, node, first_at, last_at, mmsi, data"
    tables = [table for table in UNCHANGED.split() if table != "watchlist"]
    columns = rows(stored / folder, *(f"SELECT group_concat(name) FROM pragma_table_info('{one}')" for one in tables))
    kept = [f"SELECT {names} FROM {table}" for table, [(names,)] in zip(tables, columns, strict=True)]
    queries = dict.fromkeys(kept) | {
        "SELECT number, kind, label, note FROM watchlist": None,
        "SELECT number, id, merged_into FROM vessels": None,
        f"SELECT {details} FROM vessels WHERE merged_into IS NULL": None,
        f"SELECT {passage} FROM sightings": f"SELECT {passage} FROM passages",
        "SELECT track_id, readings FROM sightings WHERE readings NOT NULL": (
            "SELECT track_id, readings FROM tracks JOIN passages USING (track_id) WHERE readings NOT NULL"
        ),
        "SELECT track_id, position, jpeg FROM text_patches": None,
        "SELECT track_id, album FROM photographs": "SELECT track_id, album FROM tracks WHERE album NOT NULL",
        "SELECT number, at FROM corrections": "SELECT number, at FROM assertions WHERE kind = 'correction'",
    }
    before = rows(stored / folder, *queries)
    (views,) = rows(stored / folder, "SELECT track_id, vessel_id, description FROM views WHERE model_id != ''")
    with open_state(stored / folder) as database:
        assert rows(stored / folder, *(today or query for query, today in queries.items())) == before
        query = "SELECT track_id, vessel_id, arrays FROM embeddings JOIN tracks USING (track_id) WHERE is_view"
        assert set(views) <= set(map(tuple, database.execute(query)))
        with (gallery := Gallery(database)).transaction():
            waiting = len(gallery.outbox)
            Identities(gallery).derive_all()
            assert len(gallery.outbox) == waiting


def test_the_backup_is_restored_and_gives_the_same_json_and_csv(stored):
    state = ["--state", stored / "restored"]
    hullprint("gallery", "restore", stored / "backup.sqlite", *state)
    listed = list(map(json.loads, hullprint("gallery", "list", "--json", *state).splitlines()))
    assert not list(differences(listed, list(map(json.loads, RESULTS["list"]))))
    exported = list(csv.reader(hullprint("gallery", "export", *state).splitlines()))
    released = list(csv.reader(RESULTS["export"]))
    assert [row[: len(released[0])] for row in exported] == released
    frames = [{path.name: path.read_bytes() for path in (stored / one).glob("*/*/*")} for one in ("state", "restored")]
    assert frames[0] == frames[1] != {}


def test_frames_and_marks_are_read_without_an_upgrade(stored):
    before = {path: path.read_bytes() for path in (stored / "state").rglob("*") if path.is_file()}
    hullprint("gallery", "evidence", stored / "frames.zip", "--state", stored / "state")
    shutil.unpack_archive(stored / "frames.zip", stored / "frames")
    (frame,) = (stored / "frames").rglob("*.jpg")
    assert frame.read_bytes() in before.values()
    assert len(marked_pictures(stored / "state")) == len(marked_pictures(stored / "backup.sqlite")) > 0
    assert {path: path.read_bytes() for path in (stored / "state").rglob("*") if path.is_file()} == before


def test_only_the_merges_of_people_are_their_word(gallery):
    sources = dict(gallery.sql.execute("SELECT other_id, source FROM assertions WHERE kind = 'same'").fetchall())
    assert sources[STORY["merged by the daemon"]["gone"]] == "models"
    assert sources[STORY["merged by an operator"]["gone"]] == "operator"


def test_a_merge_is_undone_with_its_passage_name_and_notes(gallery):
    kept_id, gone_id = STORY["merged by an operator"]["kept"], STORY["merged by an operator"]["gone"]
    count = len(gallery.tracks.shown(kept_id))
    undo(gallery, number_of("merged"))
    kept, gone = map(gallery.vessel, (kept_id, gone_id))
    assert (kept.name, kept.notes, len(gallery.tracks.shown(kept_id))) == (None, "", count - 1)
    assert (gone.id, gone.name, gone.notes) == (gone_id, "Berta", "Named before her merge")
    assert gallery.observations.views(gone_id) == gallery.tracks.shown(gone_id) != []
    assert gallery.vessel(STORY["merged by the daemon"]["gone"]) == kept


@pytest.mark.parametrize(("answer", "action"), [("answered yes", "confirmed"), ("answered no", "rejected")])
def test_an_undone_answer_is_asked_again(gallery, answer, action):
    track_id = STORY[answer]["track"]
    assert not Review(gallery).question(track_id)
    undo(gallery, number_of(action))
    assert Review(gallery).question(track_id).candidates[0].vessel_id == STORY[answer]["vessel"]
    vessel_id, _, confirmed = gallery.passages.standing(track_id)
    assert (vessel_id == STORY[answer]["vessel"], confirmed) == (False, False)


def test_an_assignment_is_undone(gallery):
    track_id = STORY["assigned"]["track"]
    steps = [(one["decided_by"], one["vessel"]["vessel_id"]) for one in History(gallery).steps(track_id)]
    assert steps == [("models", STORY["assigned"]["from"]), ("operator", STORY["assigned"]["to"])]
    undo(gallery, number_of("assigned"))
    assert gallery.passages.standing(track_id) == (STORY["assigned"]["from"], "matched", False)


def test_an_account_and_an_added_camera_are_kept(stored):
    account = RESULTS["access"]["account"]
    assert Accounts(stored / "access").verify(account["name"], account["password"]).role == account["role"]
    assert list(read_added_cameras(stored / "access")) == [one["name"] for one in RESULTS["access"]["cameras"]]
