"""`hullprint gallery`, beside a running daemon."""

import csv
import io
import json

import pytest
from PIL import Image

from edge.identity.corrections import Corrections
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import open_state
from edge.store.listing import Listing
from tests.edge.painted import BLUE, GREEN, RED, Harbour, painting
from tests.support import Node, free_port, of_kind, refusal, run, wait_for

PAINTED = "tests.edge.painted"


@pytest.fixture
def node(tmp_path):
    waiting = {"name": "absent", "source": f"rtsp://127.0.0.1:{free_port()}/live"}  # keeps it running
    with Node(tmp_path / "lock", cameras=[waiting]) as node:
        with open_state(node.state) as database:
            harbour = Harbour(database, node="lock")
            for colour in (RED, GREEN, RED):
                harbour.sail(colour)
        yield node


def gallery(node, *arguments):
    return run(PAINTED, "gallery", *arguments, "--config", node.config).stdout.strip()


def listed(node, *words):
    return [json.loads(line) for line in gallery(node, "list", "--json", *words).splitlines()]


def test_corrections_are_published_by_the_daemon_that_runs_meanwhile(node):
    wait_for(node.start().health)
    red, green = (one["vessel_id"] for one in listed(node))
    gallery(node, "name", red[:8], "Anna", "--notes", "Pays late")
    second = json.loads(gallery(node, "show", "Anna", "--json"))["passages"][0]["track_id"]
    new = gallery(node, "split", "Anna", second[:8])
    assert gallery(node, "merge", new, green) == green
    gallery(node, "forget", green, "--yes")
    assert [(one["name"], one["sightings"]) for one in listed(node, "late")] == [("Anna", 1)]
    node.stop()
    assert [one["action"] for one in node.of_kind("correction")] == ["named", "noted", "split", "merged", "forgotten"]
    assert "no vessel 'Berta'" in refusal(PAINTED, "gallery", "show", "Berta", "--config", node.config)


def test_a_backup_taken_while_it_runs_replaces_a_damaged_gallery(node, tmp_path):
    wait_for(node.start().health)
    before = listed(node)
    backup = tmp_path / "backup.sqlite"
    gallery(node, "backup", backup)
    assert "Another Hullprint" in refusal(PAINTED, "gallery", "restore", backup, "--config", node.config)
    node.stop()
    (node.state / "hullprint.sqlite").write_bytes(b"ruined" * 1000)
    assert "gallery restore" in refusal(PAINTED, "gallery", "list", "--config", node.config)
    half = tmp_path / "half.sqlite"
    half.write_bytes(backup.read_bytes()[: backup.stat().st_size // 2])
    assert "is damaged" in refusal(PAINTED, "gallery", "restore", half, "--config", node.config)
    gallery(node, "restore", backup)
    assert listed(node) == before
    assert [path.read_bytes()[:6] for path in node.state.glob("replaced-*/hullprint.sqlite")] == [b"ruined"]


def test_a_restore_ends_each_track_once(tmp_path):
    def show_in_view(*colours):
        for step in range(4):
            harbour.show(*((one, (0.02 * step, 0.3, 0.3 + 0.02 * step, 0.6)) for one in colours))

    state = tmp_path / "state"
    with open_state(state) as database:
        harbour = Harbour(database)
        show_in_view(RED)
        copy_gallery(state, tmp_path / "backup")
        harbour.wait(8)
        show_in_view(GREEN)
    restore_gallery(tmp_path / "backup", state)
    with open_state(state) as database:
        events = {one["id"]: one for one in harbour.events + Harbour(database).events}.values()
    started = [one["track_id"] for one in of_kind(events, "track.started")]
    ended = [one["track_id"] for one in of_kind(events, "track.ended")]
    assert (len(started), ended) == (2, started)


def test_of_many_photographs_a_few_are_kept(tmp_path):
    album = tmp_path / "Anna"
    album.mkdir()
    for shade in range(9):
        Image.fromarray(painting(((255, 9 * shade, 0), (0, 0, 1, 1)))).save(album / f"{shade}.png")
    run(PAINTED, "gallery", "enrol", album, "--cropped", "--state", tmp_path)
    assert len(json.loads(run(PAINTED, "gallery", "show", "Anna", "--json", "--state", tmp_path).stdout)["views"]) == 6
    assert "UTF-8" in refusal(PAINTED, "gallery", "show", "M\udcf6we", "--state", tmp_path)
    run(PAINTED, "gallery", "export", "--since", "0001-01-01", "--until", "9999-12-31T23:59", "--state", tmp_path)


def test_vessels_are_enrolled_from_folders_once_and_are_then_known_by_name(node, tmp_path):
    album = tmp_path / "fleet/Möwe"
    album.mkdir(parents=True)
    Image.fromarray(painting((BLUE, (0.2, 0.3, 0.7, 0.6)))).save(album / "Side.JPG")
    (album / "cut short.jpg").write_bytes(b"\xff\xd8")
    assert gallery(node, "enrol", album.parent) == gallery(node, "enrol", album.parent)
    with open_state(node.state) as database:
        harbour = Harbour(database, node="lock")
        harbour.sail(BLUE)
        assert (len(harbour.gallery.vessels), harbour.of_kind("identity.matched")[0]["name"]) == (3, "Möwe")


@pytest.mark.parametrize("name", ['=HYPERLINK("x")', "@SUM(1);=2", "-1+1"])
def test_exported_passages_hold_no_formula(node, name):
    with node.gallery() as stored:
        Corrections(stored).edit(Listing(stored).vessels("", 1)[0]["vessel_id"], name)
    rows = list(csv.DictReader(io.StringIO(gallery(node, "export", "--since", "2020-01-01"))))
    assert [(one["name"], one["verdict"]) for one in rows] == [
        (f"'{name}", "new"),
        ("", "new"),
        (f"'{name}", "matched"),
    ]


def test_a_command_that_reads_loads_no_model_library(node):
    imports = run("edge", "gallery", "list", "--state", node.state, PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "sqlite3" in imports and not {"onnx", "onnxruntime", "scipy", "av"} & set(imports)
