"""Which frames and clips are given up for room, and what the commands do when their folder is gone."""

import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from edge.app.maintenance import Maintenance
from edge.cli.main import app
from edge.core.events import shifted, timestamp
from edge.core.settings import Limits
from edge.store.backup import restore_gallery
from edge.store.media_space import MediaSpace
from edge.store.retention import Retention
from tests.edge.operated import OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED


@pytest.fixture
def harbour(database):
    """Three passages, each with a frame and a clip of 1,000 bytes."""
    harbour = OperatedHarbour(database, RED, GREEN, BLUE)
    for track_id in harbour.tracks():
        for kind in ("frame", "clip"):
            harbour.gallery.media.add(track_id, kind, bytes(1000), timestamp(), timestamp(), {})
    return harbour


def held(harbour):
    return ["".join(one.kind[0] for one in harbour.gallery.media.of(track_id)) for track_id in harbour.tracks()]


def files(folder):
    return sorted(path.name for path in folder.glob("*/*"))


def command(harbour, *arguments):
    result = CliRunner().invoke(app, ["gallery", *map(str, arguments), "--state", str(harbour.site.state)])
    return str(result.exception) if result.exit_code else None


def test_clips_go_before_frames_those_of_alerts_last_and_what_an_operator_keeps_never(harbour, monkeypatch):
    monkeypatch.setattr("edge.store.retention.BATCH_SIZE", 1)
    kept, alerting, _ = harbour.tracks()
    harbour.api.put(f"/passages/{kept}/kept").raise_for_status()
    with harbour.gallery.transaction():
        harbour.gallery.alerts.add(alerting, "watched", "Dues")

    def prune(**limits):
        while Retention(harbour.gallery.sql, Limits(**limits)).prune():
            pass
        return held(harbour)

    assert [prune(pictures_mb=count / 1000) for count in (5, 4, 3, 1)] == [
        ["fc", "fc", "f"],
        ["fc", "fc", ""],
        ["fc", "f", ""],
        ["fc", "", ""],
    ]
    assert prune(picture_days=1e-9, passage_days=1e-9) == ["fc"]
    harbour.api.delete(f"/passages/{kept}/kept").raise_for_status()
    assert prune(picture_days=1e-9) == [""]


@pytest.mark.parametrize(("total_gb", "free_gb", "allowed_gb"), [(500, 400, 350), (500, 30, 5), (8, 2, 1)])
def test_by_default_the_room_follows_the_disk(database, tmp_path, monkeypatch, total_gb, free_gb, allowed_gb):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total_gb * 1e9, free=free_gb * 1e9))
    assert MediaSpace(database, tmp_path, Limits()).allowed_bytes == allowed_gb * 1e9
    assert MediaSpace(database, tmp_path, Limits(pictures_mb=7)).allowed_bytes == 7e6


def test_the_health_says_how_many_days_are_held(harbour):
    with harbour.gallery.transaction():
        for kind, days in (("frame", 40), ("clip", 9)):
            at = shifted(timestamp(), -days * 86_400)
            harbour.gallery.sql.execute("UPDATE media SET at = ? WHERE kind = ?", (at, kind))
    (maintenance := Maintenance(harbour.pipeline)).tick()
    assert (maintenance.evidence["frame_days"], maintenance.evidence["clip_days"]) == (40, 9)


def test_files_whose_disk_is_away_are_neither_counted_as_held_nor_given_up_for_room(harbour, tmp_path, monkeypatch):
    folder = harbour.site.state / "evidence"
    folder.rename(tmp_path / "away")
    folder.mkdir()  # the mount point, on a disk that is nearly full
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=8e9, free=1000))
    (maintenance := Maintenance(harbour.pipeline)).tick()
    folder.rmdir()
    (tmp_path / "away").rename(folder)
    assert held(harbour) == ["fc"] * 3
    assert (maintenance.evidence["frame_days"], maintenance.evidence["clip_days"]) == (None, None)
    Maintenance(harbour.pipeline).tick()  # now there is something to gain
    assert held(harbour) == ["f"] * 3


def test_with_the_folder_gone_each_command_fails_and_nothing_is_lost_or_left(harbour, tmp_path):
    folder = harbour.site.state / "evidence"
    backup = ("backup", tmp_path / "backup", "--evidence", "--overwrite")
    names = files(folder)
    assert command(harbour, *backup) is None
    folder.rename(tmp_path / "away")
    assert "6 frames and clips are missing" in command(harbour, *backup)
    assert command(harbour, *backup, "--allow-missing") is None
    restore_gallery(tmp_path / "backup", tmp_path / "new")
    assert files(tmp_path / "new/evidence") == names

    assert "are missing" in command(harbour, "evidence", tmp_path / "out.zip")
    assert not (tmp_path / "out.zip").exists()

    forgotten = harbour.tracks()[0]
    assert "2 of its frames and clips could not be" in command(harbour, "forget", harbour.vessels[0], "--yes")
    (tmp_path / "away").rename(folder)
    Maintenance(harbour.pipeline).tick()
    assert files(folder) == [one for one in names if not one.startswith(forgotten)]


def test_one_file_that_is_missing_or_damaged_is_noticed(harbour, tmp_path):
    backup = ("backup", tmp_path / "backup", "--evidence", "--overwrite")
    command(harbour, *backup)
    frame, clip = harbour.gallery.media.of(harbour.tracks()[0])
    clip.path.unlink()
    assert "1 of the files are missing" in command(harbour, "evidence", tmp_path / "out.zip")
    frame.path.write_bytes(b"damaged")
    assert "2 frames and clips are missing or damaged" in command(harbour, *backup)
    restore_gallery(tmp_path / "backup", tmp_path / "new")
    assert {path.read_bytes() for path in tmp_path.glob("new/evidence/*/*")} == {bytes(1000)}
