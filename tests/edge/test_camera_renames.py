"""Which camera takes over the register of one that has gone."""

import sqlite3
import time

import pytest

from edge.app.camera_renames import FILE_NAME, KEPT_S, follow_renames
from edge.core.settings import CameraSettings
from edge.store.gallery import Gallery
from edge.store.pace import read_pace, write_pace


@pytest.fixture
def configure(database, tmp_path):
    """Returns for each camera the name under which its register was begun."""

    def configure(on_command_line=(), **sources):
        cameras = [CameraSettings(name=name, source=f"rtsp://{source}") for name, source in sources.items()]
        follow_renames(tmp_path / "state", cameras, on_command_line)
        with gallery.transaction():
            for camera in cameras:
                gallery.places.note(camera)
                gallery.watched.begin(camera.name, camera.name, "clear")
        query = "SELECT since FROM watched WHERE camera = ? ORDER BY number"
        return {name: database.execute(query, (name,)).fetchone()[0] for name in sources}

    gallery = Gallery(database)
    return configure


def test_cameras_that_swap_their_sources_keep_their_registers(configure):
    configure(lock="a", quay="b")
    assert configure(lock="b", quay="a") == {"lock": "lock", "quay": "quay"}
    assert configure(gate="b", quay="a") == {"gate": "lock", "quay": "quay"}


def test_cameras_that_share_a_source_are_renamed_only_one_at_a_time(configure, caplog):
    configure(left="wide", right="wide")
    assert configure(left="wide", east="wide") == {"left": "left", "east": "right"}
    assert configure(ost="wide", west="wide") == {"ost": "ost", "west": "west"}
    assert "one at a time" in caplog.text


def test_neither_of_two_new_cameras_takes_over_from_one(configure):
    configure(lock="wide")
    assert configure(extra="wide", gate="wide") == {"extra": "extra", "gate": "gate"}


def test_the_camera_that_had_the_source_last_is_taken_over(configure):
    configure(lock="a", quay="b")
    configure(quay="a")
    configure()
    assert configure(pier="a") == {"pier": "quay"}


def test_an_address_that_is_used_again_much_later_is_a_new_cameras(configure, monkeypatch):
    configure(lock="192.0.2.64")
    configure()
    later_s = time.time() + KEPT_S + 1
    monkeypatch.setattr("time.time", lambda: later_s)
    assert configure(pontoon="192.0.2.64") == {"pontoon": "pontoon"}


def test_a_trial_on_the_command_line_takes_no_register(configure):
    configure(lock="recorder/1")
    assert configure(["recorder"], recorder="recorder/1") == {"recorder": "recorder"}
    assert configure(gate="recorder/1") == {"gate": "lock"}
    assert configure(["gate"], gate="elsewhere", quay="recorder/1") == {"gate": "lock", "quay": "quay"}


def test_a_camera_keeps_its_pace_and_no_secret_is_stored_or_logged(configure, database, tmp_path, caplog):
    caplog.set_level("INFO")
    source = "me:hunter2@camera/hunter2?key=hunter2"
    configure(lock=source)
    write_pace(database, "lock", {1: 2.5})
    assert configure(gate=source) == {"gate": "lock"} and read_pace(database, "gate") == {1: 2.5}
    stored = (tmp_path / "state" / FILE_NAME).read_text()
    assert "hunter2" not in str([caplog.text, *database.iterdump(), stored])


def test_a_failing_disk_does_not_end_the_daemon(configure, monkeypatch, caplog):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    configure(lock="a")
    monkeypatch.setattr("edge.store.places.Places.rename_camera", fail)
    assert configure(gate="a") == {"gate": "gate"} and "disk is full" in caplog.text
