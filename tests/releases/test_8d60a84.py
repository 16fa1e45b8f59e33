"""Everything that release 8d60a84 offered or stored still works. 8d60a84/record.py made the files with its code.

That release's checkpoint is tested in tests/export/test_format_1.py.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edge.core.settings import read_site
from edge.synthetic.harbour import stills
from tests.releases import surface
from tests.releases.comparing import assert_accepts_released_calls, assert_offers_released_surface, differences
from tests.releases.stored import hullprint, unpacked
from tests.support import Node, wait_for

RELEASE = Path(__file__).with_name("8d60a84")
SURFACE = json.loads((RELEASE / "surface.json").read_bytes())
RESULTS = json.loads((RELEASE / "results.json").read_bytes())
VESSELS = RESULTS["answers"]["/api/vessels"]


@pytest.fixture
def stored(tmp_path):
    """A folder with the release's state, backup, dump of a shared gallery, and bundle."""
    return unpacked(RELEASE / "stored.tar.xz", tmp_path)


def test_every_command_setting_topic_and_event_field_is_kept():
    assert_offers_released_surface(SURFACE)


def test_a_file_with_every_setting_gives_the_same_values(monkeypatch):
    monkeypatch.chdir(RELEASE)
    monkeypatch.setenv("APPROACH_PASSWORD", "example")
    assert surface.settings(read_site(Path("site.yaml"), {}, [])) == RESULTS["settings"]


def test_the_daemon_takes_over_the_state_with_the_present_starter(stored, mosquitto):
    mosquitto.start()
    heard = mosquitto.subscribe()
    areas = {"zones": {"berth": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}, "lines": {"mouth": [[0.5, 1], [0.5, 0]]}}
    (stored / "uploads").mkdir()
    camera = {"name": "quay", "source": stored / "uploads", "snapshots": True, "follow": True} | areas
    settings = {"node": "harbour", "backend": "cpu", "mqtt": {"url": mosquitto.url}, "limits": {"picture_days": None}}
    with Node(stored, "edge", cameras=[camera], **settings).start() as node:
        health = wait_for(node.health)
        for route, released in RESULTS["answers"].items():
            assert not list(differences(node.get(route).json(), released, route))
        for vessel in VESSELS:
            picture = node.get(f"/api/passages/{vessel['pictured_by']}/picture?view=true")
            assert picture.headers["content-type"] == "image/jpeg"
        assert_accepts_released_calls(surface.routes(node.get("/api/openapi.json").json()), SURFACE["routes"])
        assert set(SURFACE["health"]) <= set(health)
        assert set(SURFACE["status"]) <= set(node.get("/api/status").json())
        assert set(SURFACE["metrics"]) <= set(node.get("/metrics").text.splitlines())

        frame_with_ferry, _ = next(stills())
        Image.fromarray(frame_with_ferry).save(stored / "uploads/ferry.png")
        wait_for(lambda: node.of_kind("track.ended"))
        node.stop()

    wait_for(lambda: ("hullprint/harbour/available", "stopped") in heard())
    delivered = [[topic, json.loads(payload)] for topic, payload in heard() if "specversion" in payload]
    assert all(event.pop("sequence") for _, event in delivered)  # a field that was added since
    assert delivered[: len(RESULTS["waiting_events"])] == RESULTS["waiting_events"]
    assert {"hullprint/harbour/quay/status", "hullprint/harbour/stats"} <= dict(heard()).keys()
    matched = node.of_kind("identity.matched")[-1]
    assert (matched["vessel_id"], matched["name"]) == (VESSELS[0]["vessel_id"], "Möwe II")
    assert "drawn" in matched["zones"]
    assert node.of_kind("alert.watched")[-1]["track_id"] == matched["track_id"]


def test_the_backup_is_restored_and_gives_the_same_json_and_csv(stored):
    state = ["--state", stored / "restored"]
    hullprint("gallery", "restore", stored / "backup.sqlite", *state)
    released = list(map(json.loads, RESULTS["list"]))
    listed = list(map(json.loads, hullprint("gallery", "list", "--json", *state).splitlines()))
    assert not list(differences(listed, released))

    hullprint("gallery", "export", stored / "passages.csv", *state)
    rows = csv.reader((stored / "passages.csv").read_text("utf-8-sig").splitlines())
    released_rows = list(csv.reader(RESULTS["export"]))
    assert [row[: len(released_rows[0])] for row in rows] == released_rows


def test_the_bundle_gives_the_same_scores_and_boxes(stored):
    pictures = sorted((stored / "pictures").iterdir())
    (stored / "cpu.yaml").write_text("backend: cpu")
    options = ["--json", "--models", stored / "bundle", "--config", stored / "cpu.yaml"]
    similarity = json.loads(hullprint("compare", *pictures, *options))["similarity"]
    assert similarity == pytest.approx(np.array(RESULTS["similarity"]), abs=1e-3)
    best = json.loads(hullprint("detect", pictures[0], *options))["vessels"][0]
    assert best == {name: pytest.approx(value, abs=1e-3) for name, value in RESULTS["best_detection"].items()}
