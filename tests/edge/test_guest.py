"""Recordings that are read while a daemon is running on the same state."""

import pytest

from edge.app.guest import as_guest, guest_gallery, hosting_guests
from edge.core.errors import HullprintError
from edge.core.settings import Site
from tests.edge.painted import GREEN, RED, Harbour, procession
from tests.edge.test_camera_changes import cameras  # noqa: F401
from tests.edge.test_recordings import record
from tests.support import Node, run, wait_for


def test_a_live_cameras_recordings_are_read_beside_it_and_the_daemon_publishes_them(tmp_path, cameras):  # noqa: F811
    record(tmp_path / "recorder", 0, procession(GREEN, RED))
    lock = {"name": "lock", "source": cameras.url, "lines": {"gate": [[0.8, 1], [0.8, 0]]}}
    with Node(tmp_path, cameras=[lock, lock | {"name": "quay"}], time_zone="UTC").start() as node:
        wait_for(lambda: len(node.of_kind("identity")) == 2)
        log = run("tests.edge.painted", "run", f"lock={tmp_path / 'recorder'}", "--config", node.config).stderr
        wait_for(lambda: len(node.of_kind("track.ended")) == 2)
        assert all(one["file"] for one in node.of_kind("track.ended"))  # the live passages go on
        assert node.health()["healthy"]
        node.stop()
    assert "2 passages: 1 new, 1 known" in log
    assert [one["seen_at"][:10] for one in node.of_kind("line.crossed")] == ["2026-12-26"] * 2
    assert len({one["id"] for one in node.events()}) == len(node.events())


def test_only_recordings_beside_a_daemon_with_the_same_model_are_a_guest(tmp_path, database):
    video = record(tmp_path, 0, procession(RED)[:2])
    site = Site(
        state=tmp_path, cameras=[{"name": "a", "source": str(video)}, {"name": "b", "source": "rtsp://b.example"}]
    )
    with hosting_guests(tmp_path):
        assert [camera.name for camera in as_guest(site, ["a"]).cameras] == ["a"]
        assert as_guest(site, []) is None
    assert as_guest(site, ["a"]) is None
    Harbour(database)
    with pytest.raises(HullprintError, match="daemon uses the model"):
        guest_gallery(database, "another")
