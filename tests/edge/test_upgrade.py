"""How a released gallery is upgraded. tests/releases compares the result with what each release answered."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from filelock import FileLock

from edge.alerts.watchlist import Watchlist
from edge.app.state_folder import open_state, upgrade
from edge.core.errors import HullprintError
from edge.identity.derivation import Identities
from edge.identity.history import History
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME, LAST, VERSION
from edge.store.gallery import Gallery
from edge.store.listing import Listing
from edge.store.register import Register
from edge.store.register_filter import Filter
from edge.store.upgrade.released import Rank, vessel_assertions
from tests.edge.painted import RED, Harbour
from tests.edge.test_watchlist_input import entry_for
from tests.releases.stored import hullprint, unpacked
from tests.support import ROOT, run
from trainer.data.non_vessels import marked_pictures

MOEWE = "0a74da86-c81b-4329-b089-5773e9b6f21d"
TUG = "80b863ce-d46e-4260-880c-28164eac732c"
NAMELESS = "2b8b94c5-2714-4e19-8d49-26272dfc26ba"


@pytest.fixture
def first_format(tmp_path):
    change(tmp_path, (ROOT / "tests/edge/gallery-format-1.sql").read_text())
    return tmp_path


@pytest.fixture
def state(tmp_path):
    """Of format 2, with the three vessels above."""
    return unpacked(ROOT / "tests/releases/8d60a84/stored.tar.xz", tmp_path / "release") / "state"


@pytest.fixture
def killed_state(state, tmp_path):
    """Its last change is only in the write-ahead log."""
    with closing(sqlite3.connect(state / FILE_NAME)) as old:
        old.executescript(f"UPDATE vessels SET name = 'Late' WHERE id = '{NAMELESS}'")
        return shutil.copytree(state, tmp_path / "killed")


def change(state, script):
    with closing(sqlite3.connect(state / FILE_NAME)) as old:
        old.executescript(script)


def rows(state, query):
    with closing(sqlite3.connect(state / FILE_NAME)) as connection:
        return connection.execute(query).fetchall()


def files(state):
    return {path.name: path.read_bytes() for path in state.iterdir()}


def test_a_gallery_of_the_first_format_opens_whole(first_format):
    passage = "track_id, vessel_id, camera, run, first_s, last_s, first_at, last_at, ended, data"
    queries = {
        "SELECT number, id, enrolled_at, merged_into FROM vessels": None,
        "SELECT * FROM outbox": None,
        f"SELECT {passage} FROM sightings": f"SELECT {passage} FROM passages",
        "SELECT track_id, model_id, search_key, description FROM views": (
            "SELECT track_id, model_id, search_key, arrays FROM embeddings"
        ),
        "SELECT track_id, position, placement, jpeg FROM crops JOIN views ON id = view_id": "SELECT * FROM crops",
    }
    stored = [rows(first_format, query) for query in queries]
    with open_state(first_format) as database:
        assert [rows(first_format, today or query) for query, today in queries.items()] == stored
        harbour = Harbour(database)
        assert (len(harbour.gallery.vessels), len(harbour.gallery.outbox)) == (2, len(stored[1]) + 1)
        assert len(harbour.of_kind("track.ended")) == 1  # the one that was left open
        harbour.sail(RED)
        assert [one["vessel_id"] for one in harbour.of_kind("identity.matched")] == [stored[0][0][1]]


def test_a_merge_by_the_daemon_is_the_word_of_the_models(first_format):
    upgrade(first_format)
    assert rows(first_format, "SELECT source FROM assertions WHERE kind = 'same'") == [("models",)]


def test_crossings_that_an_earlier_format_stored_are_in_the_register(first_format):
    data = json.dumps({"zones": [], "crossings": [{"line": "gate", "direction": "right_to_left"}]})
    times = "'2026-01-01', '2026-01-02'"
    change(first_format, f"INSERT INTO sightings VALUES ('t', NULL, 'east', 'r', 0, 9, {times}, 1, '{data}')")
    with open_state(first_format) as database:
        register = Register(Gallery(database))
        (crossing,) = register.crossings(Filter(line="gate"), None, 9)
        assert (crossing["track_id"], crossing["direction"], crossing["at"]) == ("t", "right_to_left", "2026-01-02")
        assert "t" in [one["track_id"] for one in register.passages(Filter(), None, 99)]


def test_a_watchlist_of_the_second_format_is_compared_as_today_and_its_imported_rows_are_linked(state):
    change(
        state,
        """DELETE FROM watchlist; INSERT INTO watchlist VALUES (1, 'name', 'michal', 'Michael', ''),
           (2, 'name', 'seaeagle', 'Sea Eagle', 'Dues'), (3, 'name', 'seaagle', 'SEAEAGLE', 'Speeding'),
           (4, 'name', 'mowe', 'Möwe', ''), (5, 'name', '211000007', '211-000-007', 'Stolen'),
           (6, 'mmsi', '211000001', 'MMSI 211000001', 'Fees'), (7, 'name', 'anna', 'Anna', 'Fees')""",
    )
    with open_state(state) as database:
        watchlist = Watchlist(Gallery(database))
        found = [entry_for(watchlist, name) for name in ("MICHAL", "MICHAEL", "SEA EAGLE", "MOWE", "MOEWE")]
        assert [one and one.number for one in found] == [None, 1, 2, 4, 4]
        assert (found[2].note, entry_for(watchlist, None, 211000007).note) == ("Dues\nSpeeding", "Stolen")
        assert [(one.number, one.name) for one in watchlist.rows(LAST, 9) if one.name] == [(6, "Anna")]


def test_a_named_vessel_is_found_by_its_spellings_and_its_paint(state):
    with open_state(state) as database:
        gallery = Gallery(database)
        assert [one["vessel_id"] for one in Listing(gallery).vessels("", 9, "moewe")] == [MOEWE]
        assert gallery.vessels.with_text(["MOWEII"]) == [MOEWE]


def test_a_vessel_keeps_what_it_had_from_passages_that_have_expired(state):
    change(
        state,
        f"""PRAGMA foreign_keys = ON; DELETE FROM sightings; DELETE FROM views WHERE vessel_id = '{NAMELESS}';
            UPDATE vessels SET mmsi = 211000001, ais_name = 'MOEWE', ship_type = 'ferry' WHERE id = '{MOEWE}';
            UPDATE vessels SET mmsi = 211000002 WHERE id = '{TUG}'""",
    )
    query = "SELECT id, name, notes, mmsi, ais_name, ship_type FROM vessels ORDER BY number"
    vessels = rows(state, query)
    views = rows(state, f"SELECT track_id FROM views WHERE vessel_id = '{MOEWE}' ORDER BY id")
    with open_state(state) as database:
        assert rows(state, query) == vessels
        assert list(zip(Gallery(database).observations.views(MOEWE))) == views
        assert rows(state, "SELECT DISTINCT is_lasting FROM observations") == [(1,)]


def test_numbers_that_were_used_are_not_used_again(state):
    change(state, "DELETE FROM outbox; DELETE FROM watchlist; UPDATE sqlite_sequence SET seq = 500")
    hullprint("gallery", "name", TUG, "Berta", "--state", state)
    with open_state(state) as database:
        assert Watchlist(Gallery(database)).add("name", "Berta", "") == 501
        assert min(rows(state, "SELECT sequence FROM outbox")) == (501,)
        latest, *earlier = (one["number"] for one in History(Gallery(database)).corrections())
        assert latest > 500
        assert earlier == [3, 2, 1]


def with_server_copy(state, server_state, change_on_server):
    """The node's gallery, once it has received what the shared gallery's rows say."""
    change(server_state, change_on_server)
    with closing(sqlite3.connect(server_state / FILE_NAME)) as server, open_state(state) as database:
        server.row_factory = sqlite3.Row
        with (gallery := Gallery(database)).transaction():
            for (present,) in server.execute("SELECT id FROM vessels WHERE merged_into IS NULL"):
                ids, tracks = (
                    list(map(dict, server.execute(query, (present,))))
                    for query in (
                        "SELECT * FROM vessels WHERE ? IN (id, merged_into) ORDER BY merged_into",
                        "SELECT * FROM sightings WHERE vessel_id = ? ORDER BY first_at",
                    )
                )
                Identities(gallery).receive(vessel_assertions(ids, tracks, lambda *_: Rank.SERVER))
        (track_id,) = server.execute("SELECT track_id FROM sightings").fetchone()
        assert History(gallery).steps(track_id)[-1]["action"] is None
    return {one: tuple(rest) for one, *rest in rows(state, "SELECT id, name, merged_into FROM vessels")}


def test_what_a_node_had_not_sent_overrules_the_shared_gallery(state, tmp_path):
    server = shutil.copytree(state, tmp_path / "server")
    change(
        state,
        f"""INSERT INTO facts VALUES ('shared_gallery', 'id'); UPDATE vessels SET name = NULL WHERE id = '{MOEWE}';
            UPDATE sightings SET vessel_id = '{MOEWE}' WHERE vessel_id = '{NAMELESS}';
            UPDATE vessels SET merged_into = '{MOEWE}' WHERE id = '{NAMELESS}';
            DELETE FROM sightings WHERE vessel_id = '{TUG}'; DELETE FROM evidence; DELETE FROM evidence_crops;
            DELETE FROM alerts; DELETE FROM corrections;
            PRAGMA foreign_keys = ON; DELETE FROM views WHERE vessel_id = '{TUG}';
            DELETE FROM vessels WHERE id = '{TUG}'""",
    )
    assert with_server_copy(state, server, "") == {MOEWE: (None, None), NAMELESS: (None, MOEWE)}


def test_a_stale_copy_does_not_overrule_the_shared_gallery(state, tmp_path):
    server = shutil.copytree(state, tmp_path / "server")
    change(
        state,
        f"""UPDATE sightings SET vessel_id = '{MOEWE}', confirmed = 1 WHERE vessel_id = '{NAMELESS}';
            UPDATE vessels SET merged_into = '{MOEWE}' WHERE id = '{NAMELESS}'""",
    )
    renaming = f"UPDATE vessels SET name = iif(id = '{TUG}', 'Berta', NULL)"
    vessels = with_server_copy(state, server, renaming)
    assert vessels == {MOEWE: (None, None), TUG: ("Berta", None), NAMELESS: (None, None)}
    query = "SELECT track_id, vessel_id, confirmed FROM {} ORDER BY 1"
    assert rows(state, query.format("passages")) == rows(server, query.format("sightings"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks")
def test_an_upgrade_that_is_killed_at_any_point_can_be_run_again(killed_state, tmp_path):
    run("tests.edge.killed_upgrade", killed_state, tmp_path / "copies")
    *killed, whole = sorted((tmp_path / "copies").iterdir())
    assert ("Late",) in rows(whole, "SELECT name FROM vessels")
    versions = [rows(one, "PRAGMA user_version")[0][0] for one in killed]
    assert versions == sorted(versions)
    assert versions.count(2) > 15
    assert versions[-1] == VERSION
    tables = ("assertions", "vessels", "passages", "crops", "outbox", "metadata")
    expected = [rows(whole, f"SELECT * FROM {table}") for table in tables]
    for one in killed:
        upgrade(one)
        assert [rows(one, f"SELECT * FROM {table}") for table in tables] == expected
        assert {path.name for path in one.iterdir()} <= {FILE_NAME, "hullprint.lock"}


@pytest.mark.parametrize("folder", ["state", "killed_state"])
def test_a_command_that_only_reads_leaves_the_folder_as_it_was(folder, request, tmp_path):
    state = request.getfixturevalue(folder)
    before = files(state)
    listed = hullprint("gallery", "list", "--state", state)
    assert "Möwe II" in listed
    assert ("Late" in listed) == (folder == "killed_state")
    assert TUG in hullprint("gallery", "show", "Tug 3", "--state", state)
    for command in ("gallery export", "register passages"):
        assert "Tug 3" in hullprint(*command.split(), "--state", state)
    for command in ("gallery fleet", "gallery non-vessels"):
        assert not hullprint(*command.split(), "--state", state)
    hullprint("gallery", "backup", tmp_path / "backup", "--state", state)
    assert marked_pictures(state) == marked_pictures(tmp_path / "backup") == []
    assert files(state) == before


def test_nothing_is_upgraded_while_an_earlier_release_uses_the_folder(state):
    with closing(sqlite3.connect(state / FILE_NAME)) as old:
        old.execute("SELECT * FROM vessels").fetchall()
        with FileLock(state / "hullprint.lock"), pytest.raises(HullprintError, match="Another Hullprint"):
            upgrade(state)
        with pytest.raises(HullprintError, match="Another program"):
            upgrade(state)
    assert rows(state, "PRAGMA user_version") == [(2,)]


def test_a_disk_without_room_is_told_and_nothing_is_changed(state, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(HullprintError, match=r"too little room.*Free at least 1 MB"):
        upgrade(state)
    assert rows(state, "PRAGMA user_version") == [(2,)]


def test_a_disk_that_fills_up_meanwhile_is_told_and_no_part_is_left(state, monkeypatch):
    def fill_disk(sql):
        sql.execute("PRAGMA max_page_count = 1")
        sql.execute("INSERT INTO metadata VALUES ('filler', zeroblob(1000000))")

    monkeypatch.setattr("edge.store.upgrade.file.say_all", fill_disk)
    with pytest.raises(HullprintError, match="free space"):
        upgrade(state)
    assert set(files(state)) <= {FILE_NAME, "hullprint.lock"}
    assert rows(state, "PRAGMA user_version") == [(2,)]


def test_an_upgrade_that_would_change_an_identity_is_not_kept(state, monkeypatch):
    monkeypatch.setattr("edge.store.upgrade.file.say_all", lambda sql: sql.execute("DELETE FROM vessels"))
    with pytest.raises(HullprintError, match="left as it is"):
        upgrade(state)
    assert rows(state, "PRAGMA user_version") == [(2,)]


def test_the_new_file_has_the_owner_and_the_permissions_of_the_old(state):
    (path := state / FILE_NAME).chmod(0o640)
    if getattr(os, "geteuid", lambda: 1)() == 0:
        os.chown(path, 4321, 4321)
    before = path.stat()
    upgrade(state)
    assert (path.stat().st_mode, path.stat().st_uid) == (before.st_mode, before.st_uid)


@pytest.mark.parametrize("is_backup_older", [True, False])
def test_a_restore_across_formats_delivers_the_waiting_events_of_both(first_format, state, is_backup_older):
    events = [rows(one, "SELECT event FROM outbox ORDER BY sequence") for one in (state, first_format)]
    upgrade(first_format if is_backup_older else state)
    copy_gallery(state, backup := state.parent / "other.sqlite")
    hullprint("gallery", "restore", backup, "--state", first_format)
    assert rows(first_format, "SELECT event FROM outbox ORDER BY sequence") == events[0] + events[1]
    assert rows(first_format, "SELECT id FROM vessels ORDER BY number") == [(MOEWE,), (TUG,), (NAMELESS,)]
    assert rows(first_format, "SELECT count(*) FROM passages WHERE NOT ended") == [(1,)]
