"""The gallery's files under kills, full disks and several writers."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from edge.core.errors import HullprintError
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import FILE_NAME, connect, open_state, open_state_beside_daemon
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from tests.edge import painted


def enrol(database, count):
    for _ in range(count):
        painted.enrol(Gallery(database))


def vessels_in(state):
    with open_state(state) as database:
        return len(Gallery(database).vessels)


@pytest.fixture
def killed_state(tmp_path):
    """A state with three vessels, two of them only in the write-ahead log, and a backup with one."""
    with open_state(tmp_path / "running") as database:
        enrol(database, 1)
    copy_gallery(tmp_path / "running", tmp_path / "backup")
    with open_state(tmp_path / "running") as database:
        enrol(database, 2)
        return shutil.copytree(tmp_path / "running", tmp_path / "state")


def test_a_kill_at_any_step_of_a_restore_leaves_the_old_gallery_or_the_new(killed_state, tmp_path, monkeypatch):
    snapshots = []

    def with_snapshot(change):
        def run(*arguments, **options):
            snapshots.append(shutil.copytree(killed_state, tmp_path / f"kill-{len(snapshots)}"))
            return change(*arguments, **options)

        return run

    with monkeypatch.context() as patched:
        for name in ("replace", "rename", "link", "unlink"):
            patched.setattr(os, name, with_snapshot(getattr(os, name)))
        replaced = restore_gallery(tmp_path / "backup", killed_state)
    counts = [vessels_in(one) for one in [*snapshots, killed_state]]
    assert counts == sorted(counts, reverse=True)
    assert set(counts) == {3, 1}
    assert vessels_in(replaced) == 3


def test_a_restore_that_left_no_gallery_is_not_taken_for_an_empty_state(killed_state, tmp_path):
    state = tmp_path / "interrupted"
    state.mkdir()
    leftover = shutil.copy(tmp_path / "backup", state / "restored.sqlite")
    for opened in (open_state(state), open_state_beside_daemon(state), open_state_beside_daemon(state, create=True)):
        with pytest.raises(HullprintError, match=r"was interrupted.*gallery restore"), opened:
            pass
    restore_gallery(leftover, state)
    assert vessels_in(state) == 1


def test_a_restore_is_refused_while_a_command_has_the_gallery_open(killed_state, tmp_path):
    with open_state_beside_daemon(killed_state), pytest.raises(HullprintError, match="Another program"):
        restore_gallery(tmp_path / "backup", killed_state)
    assert vessels_in(killed_state) == 3
    assert not list(killed_state.glob("re*"))


def test_a_backup_needs_no_room_beside_the_gallery(killed_state, tmp_path):
    # SQLite cannot make its index of the log here, as on a disk that is full or read-only.
    (killed_state / f"{FILE_NAME}-shm").unlink()
    (killed_state / f"{FILE_NAME}-shm").symlink_to(tmp_path / "absent/index")
    copy_gallery(killed_state, tmp_path / "elsewhere" / FILE_NAME)
    assert [one.name for one in (tmp_path / "elsewhere").iterdir()] == [FILE_NAME]
    assert vessels_in(tmp_path / "elsewhere") == 3


def test_the_log_is_checkpointed_only_while_no_connection_can_write(database, tmp_path, monkeypatch):
    state = tmp_path / "state"
    plain_connect = sqlite3.connect
    could_write = []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(plain_connect(state / FILE_NAME, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    could_write.append(True)
                except sqlite3.OperationalError:
                    could_write.append(False)

    def traced_connect(*arguments, **options):
        connection = plain_connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced_connect)
    with closing(connect(state)) as second:
        assert second.execute("PRAGMA wal_autocheckpoint").fetchone()[0] == 0
        for number in range(14):
            write_metadata((database, second)[number % 2], filler=f"{number:02}" * 500_000)
            assert (state / f"{FILE_NAME}-wal").stat().st_size < 6 << 20
    assert len(could_write) >= 2
    assert not any(could_write)
