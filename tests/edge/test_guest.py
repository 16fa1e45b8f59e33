"""Recordings that are read while a daemon is running on the same state."""

import json

import pytest

from edge.app.guest import as_guest, guest_gallery, hosting_guests
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.store.database import open_state
from edge.store.metadata import read_metadata
from tests.edge.painted import GREEN, RED, Harbour, procession
from tests.edge.test_camera_changes import cameras  # noqa: F401
from tests.edge.test_recordings import record
from tests.support import Node, run, wait_for


@pytest.mark.parametrize("option", ["config", "state"])
def test_a_live_cameras_recordings_are_read_beside_it_with_its_lines_and_its_clock(tmp_path, cameras, option):  # noqa: F811
    record(tmp_path / "recorder", 0, procession(GREEN, RED))
    lock = {"name": "lock", "source": cameras.url, "lines": {"gate": [[0.8, 1], [0.8, 0]]}}
    settings = {"time_zone": "Pacific/Kiritimati", "stays": {"absent_s": 900}}
    with Node(tmp_path, cameras=[lock, lock | {"name": "quay"}], **settings).start() as node:
        wait_for(lambda: len(node.of_kind("identity")) == 2)
        source = f"lock={tmp_path / 'recorder'}"
        log = run("tests.edge.painted", "run", source, f"--{option}", getattr(node, option)).stderr
        wait_for(lambda: len(node.of_kind("track.ended")) == 2)
        assert all(one["file"] for one in node.of_kind("track.ended"))  # the live passages go on
        assert node.health()["healthy"]
        node.stop()
    assert "2 passages: 1 new, 1 known" in log
    assert [one["seen_at"][:16] for one in node.of_kind("line.crossed")] == ["2026-12-26T00:30"] * 2
    with open_state(node.state) as database:
        assert json.loads(read_metadata(database, "stay_settings"))["absent_s"] == 900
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
