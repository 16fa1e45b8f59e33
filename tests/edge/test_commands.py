"""The commands, with the starter models."""

import json
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from edge.core.settings import CameraSettings
from edge.synthetic.ships import SHIPS, draw_ship
from edge.video.reader import read_frames
from edge.video.source import Source
from tests.support import ROOT, command, free_port, of_kind, read_events, run, wait_for


def test_the_patrol_boat_is_enrolled_once_and_known_after_a_restart(real_data, mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    events = []
    for number in range(2):
        options = ["--state", tmp_path / "state", "--mqtt", mosquitto.url, "--events", tmp_path / f"{number}.jsonl"]
        run("edge", "run", real_data / "clips/patrol-boat.mp4", *options, "--no-web")
        events.append(read_events(tmp_path / f"{number}.jsonl"))
    wait_for(lambda: [payload for _, payload in heard()].count("stopped") == 2)

    (enrolled,) = of_kind(events[0], "identity.new")
    assert not of_kind(events[1], "identity.new")
    assert {one["vessel_id"] for one in of_kind(events[1], "identity")} == {enrolled["vessel_id"]}
    received = [json.loads(payload) for topic, payload in heard() if topic.endswith(("/identity", "/track"))]
    assert received == events[0] + events[1]


def test_the_demo_knows_the_ships_that_come_back(tmp_path):
    shown = run("edge", "demo", "--events", tmp_path / "events.jsonl")
    events = read_events(tmp_path / "events.jsonl")
    ferry, freighter, tug, _ = (one["vessel_id"] for one in of_kind(events, "identity.new"))
    assert [one["vessel_id"] for one in of_kind(events, "identity.matched")] == [freighter, ferry, tug]
    assert shown.stdout.count("identity.matched") == 3
    assert "Synthetic" in shown.stderr


def test_runs_repeat_and_events_wait_for_a_broker_that_is_down(harbour, tmp_path):
    decisions = []
    for name in "ab":
        options = ["--state", tmp_path / name, "--events", tmp_path / name / "events.jsonl", "--no-web"]
        done = run("edge", "run", harbour / "entrance.mp4", "--mqtt", f"mqtt://127.0.0.1:{free_port()}", *options)
        events = read_events(tmp_path / name / "events.jsonl")
        assert f"{len(events)} events wait for the next run" in done.stderr
        decisions.append([(one["type"], one["data"]["box"], one["data"].get("probability")) for one in events])
    assert decisions[0] == decisions[1] != []


def test_watch_prints_a_table_and_sigterm_stops_the_daemon_cleanly(harbour, mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
    options = ["--mqtt", mosquitto.url, "--state", tmp_path, "--events", tmp_path / "events.jsonl", "--no-web"]
    with subprocess.Popen(command("edge", "watch", "--mqtt", mosquitto.url), **pipes) as watcher:
        try:
            assert "Listening" in watcher.stderr.readline()
            with subprocess.Popen(command("edge", "run", harbour / "entrance.mp4", *options), **pipes) as daemon:
                wait_for(lambda: any(topic.endswith("/identity") for topic, _ in heard()))
                daemon.send_signal(signal.SIGTERM)
                assert daemon.wait() == 0
            assert watcher.stdout.readline().split()[:2] == ["time", "camera"]
            assert "identity.new" in watcher.stdout.readline()
        finally:
            watcher.kill()
    wait_for(lambda: heard()[-1][1] == "stopped")
    events = read_events(tmp_path / "events.jsonl")
    assert len(of_kind(events, "track.started")) == len(of_kind(events, "track.ended"))


def test_detect_prints_a_line_for_each_picture(harbour, tmp_path):
    frames = list(read_frames(Source.of(CameraSettings(name="quay", source=str(harbour / "quay.mp4")))))
    for number in (0, 125):  # empty water; the freighter in the middle
        Image.fromarray(frames[number].picture).save(tmp_path / f"{number}.png")
    lines = run("edge", "detect", tmp_path / "0.png", tmp_path / "125.png", "--json").stdout.splitlines()
    empty, busy = map(json.loads, lines)
    assert empty == {"image": str(tmp_path / "0.png"), "vessels": []}
    assert [one["box"] for one in busy["vessels"]] == [pytest.approx([0.273, 0.59, 0.727, 0.778], abs=0.06)]


def test_compare_finds_each_ship_most_like_its_mirror_image(tmp_path):
    for name in SHIPS:
        ship = Image.fromarray(draw_ship(name))
        picture = Image.alpha_composite(Image.new("RGBA", ship.size, "lightblue"), ship).convert("RGB")
        picture.save(tmp_path / f"{name}-a.jpg")
        picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).reduce(4).save(tmp_path / f"{name}-b.jpg")
    paths = sorted(tmp_path.glob("*.jpg"))
    result = json.loads(run("edge", "compare", *paths, "--json").stdout)
    assert result["images"] == list(map(str, paths))
    assert list((result["similarity"] - 9 * np.eye(8)).argmax(1)) == [1, 0, 3, 2, 5, 4, 7, 6]
