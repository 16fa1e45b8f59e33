"""AIS and appearance together, in the daemon."""

import json
import socket
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from pyais import encode_dict

from edge.ais.traffic import KNOT
from edge.identity.corrections import Corrections
from edge.identity.labels import SiteLabels
from edge.identity.self_check import checked_passages
from tests.edge.ais.traffic import POSE, Boat, in_picture, on_chart
from tests.edge.painted import BLUE, GREEN, RED, painting
from tests.support import Node, run, write_video

ANNA, BERTA, BUOY_TENDER = 211000001, 211000002, 211000009
NAMES = {ANNA: "ANNA", BERTA: "BERTA"}
NEAR = POSE.model_copy(update={"height_m": 8})
FPS, PASSAGE_S, TURN_S = 5, 12, 19


def boat(turn):
    """It is in the middle of the picture halfway through its pass."""
    return Boat(None, np.array([38.6, 46.0]), turn * TURN_S + PASSAGE_S / 2, np.radians(130), 0, 4, 16, 0)


def film(path, colours):
    def frame(time_s):
        turn, into_s = divmod(time_s, TURN_S)
        ends = np.transpose([boat(turn).place(time_s, ahead)[0] for ahead in (-8, 8)])
        (x, bottom), (_, top) = (in_picture(*ends, up_m, NEAR) for up_m in (0, 5))
        box = x.min(), top.min(), x.max(), bottom.max()
        return painting(*[(colours[int(turn)], box)] * (into_s < PASSAGE_S))

    return write_video(path, [frame(number / FPS) for number in range(len(colours) * TURN_S * FPS - 5 * FPS)], FPS)


def reports(mmsis, time_s):
    """(MMSI, latitude, longitude, knots): of the vessel in view, if it transmits, and of one far away."""
    turn, into_s = divmod(time_s, TURN_S)
    own = mmsis[int(turn)] if turn < len(mmsis) and into_s < PASSAGE_S else None
    return [(BUOY_TENDER, *on_chart(-3000, -3000), 0)] + [
        (own, *on_chart(*boat(turn).place(time_s)[0]), 4 / KNOT)
    ] * bool(own)


def watch(tmp_path, colours, source):
    camera = {"name": "quay", "source": film(tmp_path / "quay.mp4", colours), "pose": NEAR.model_dump()}
    ais = {"source": source, "silent_s": 6, "alive_s": 3}
    with Node(tmp_path / "lock", cameras=[camera], ais=ais, track={"lost_s": 1}).start() as node:
        node.finish()
    return node, list({one["track_id"]: one for one in node.of_kind("identity")}.values())


def replay(tmp_path, colours, mmsis, feed_s=None):
    rows = [
        f"{1_780_000_000 + at_s},{mmsi},{latitude},{longitude},{speed},130,{NAMES.get(mmsi, '')}"
        for at_s in range(feed_s or len(colours) * TURN_S)
        for mmsi, latitude, longitude, speed in reports(mmsis, at_s)
    ]
    (tmp_path / "ais.csv").write_text("\n".join(["time,mmsi,lat,lon,sog,cog,name", *rows]))
    return watch(tmp_path, colours, tmp_path / "ais.csv")


def test_a_vessel_is_named_by_a_live_feed_and_is_recognised_and_reported_when_it_comes_back_silent(tmp_path):
    def transmit():
        with receiver.accept()[0] as client, suppress(OSError):
            began, lines = time.monotonic(), encode_dict({"type": 5, "mmsi": ANNA, "shipname": "ANNA", "ship_type": 52})
            while True:
                for mmsi, latitude, longitude, speed in reports([ANNA], time.monotonic() - began):
                    lines += encode_dict(
                        {"type": 1, "mmsi": mmsi, "lat": latitude, "lon": longitude, "speed": speed, "course": 130}
                    )
                client.sendall("".join(f"{line}\r\n" for line in [*lines, "static on the line"]).encode())
                lines = []
                time.sleep(1)

    with socket.create_server(("127.0.0.1", 0)) as receiver:
        threading.Thread(target=transmit, daemon=True).start()
        node, (first, second) = watch(tmp_path, [RED, RED], f"tcp://127.0.0.1:{receiver.getsockname()[1]}")
    known = first["vessel_id"], "ANNA", ANNA, "tug"
    assert [(one["vessel_id"], one["name"], one["mmsi"], one["ship_type"]) for one in (first, second)] == [known] * 2
    assert (first["ais"]["latitude"], second["ais"]) == (pytest.approx(POSE.latitude, abs=0.001), None)
    assert [(one["track_id"], bool(one["picture"])) for one in node.of_kind("alert.silent")] == [
        (second["track_id"], True)
    ]
    found = run("edge", "gallery", "list", str(ANNA), "--json", "--config", node.config).stdout
    assert json.loads(found)["name"] == "ANNA"


def test_no_one_is_called_silent_while_the_feed_is_dead(tmp_path):
    node, (first, second) = replay(tmp_path, [RED, RED], [ANNA], feed_s=PASSAGE_S)
    assert (second["vessel_id"], second["name"], node.of_kind("alert")) == (first["vessel_id"], "ANNA", [])


def test_an_mmsi_that_comes_with_another_hull_is_reported_and_joins_nothing(tmp_path):
    node, (first, second) = replay(tmp_path, [RED, BLUE], [ANNA, ANNA])
    (alert,) = node.of_kind("alert.other_hull")
    assert first["vessel_id"] != second["vessel_id"] == alert["vessel_id"]
    assert first["vessel_id"] in alert["reason"]
    assert (second["name"], second["mmsi"], second["ais"]["mmsi"]) == (None, None, ANNA)


def test_a_wrong_mmsi_goes_with_the_passage_that_is_split_off_or_is_taken_away(tmp_path):
    node, (_, heard) = replay(tmp_path, [RED, RED], [None, ANNA])
    with node.gallery() as gallery:
        new = Corrections(gallery).split(heard["vessel_id"], [heard["track_id"]])
        assert [gallery.vessel(one).known_as for one in (heard["vessel_id"], new)] == [None, "ANNA"]
    run("edge", "gallery", "untie", new, "--config", node.config)
    assert run("edge", "gallery", "list", "anna", "--json", "--config", node.config).stdout == ""


def test_matched_traffic_measures_the_precision_and_fits_the_pose(tmp_path):
    node, _ = replay(tmp_path, [RED, GREEN, RED, GREEN], [ANNA, BERTA, ANNA, 211000003])
    with node.gallery() as gallery:
        (decider,) = gallery.sql.execute("SELECT decider FROM appearances").fetchone()
        outcomes = [one.outcome for one in checked_passages(gallery, SiteLabels(gallery), decider)]
    assert outcomes == ["unmatched", "unmatched", "recognised", "wrong"]
    fit = json.loads(run("edge", "pose", "quay", "--config", node.config, "--json").stdout)
    assert fit["pose"]["heading"] == pytest.approx(POSE.heading, abs=1.5)


def sail_as_anna(tmp_path, courses, heard_s):
    """Hulls of 128 m, by their colours, each with a function from the time to its metres along the fairway."""
    pose, ahead = POSE.model_copy(update={"height_m": 64}), np.array([np.sin(np.radians(130)), np.cos(np.radians(130))])

    def place(metres):
        return np.array([309, 368]) + metres * ahead

    def box(metres):
        ends = np.transpose([place(metres - 64), place(metres + 64)])
        (x, bottom), (_, top) = (in_picture(*ends, up_m, pose) for up_m in (0, 40))
        return x.min(), top.min(), x.max(), bottom.max()

    frames = [painting(*((colour, box(at(step / 2))) for colour, at in courses.items())) for step in range(100)]
    rows = [(at_s, BUOY_TENDER, *on_chart(-3000, -3000), 0, "") for at_s in range(50)] + [
        (at_s, ANNA, *on_chart(*place(at(at_s))), (at(at_s + 1) - at(at_s)) / KNOT, "ANNA")
        for at_s in range(0, heard_s, 2)
        for at in courses.values()
    ]
    lines = (",".join(map(str, (1_780_000_000 + at_s, 130, *rest))) for at_s, *rest in rows)
    (tmp_path / "ais.csv").write_text("\n".join(["time,cog,mmsi,lat,lon,sog,name", *lines]))
    camera = {"name": "quay", "source": write_video(tmp_path / "quay.mp4", frames, 2), "pose": pose.model_dump()}
    with Node(tmp_path, cameras=[camera], ais={"source": tmp_path / "ais.csv", "silent_s": 30}).start() as node:
        node.finish()
    with node.gallery() as gallery:
        return node, [name for (name,) in gallery.sql.execute("SELECT ais_name FROM vessels ORDER BY ais_name")]


def test_a_vessel_that_switches_off_in_view_and_turns_keeps_its_name_and_is_reported(tmp_path):
    node, names = sail_as_anna(tmp_path, {RED: lambda at_s: np.interp(at_s, [0, 16, 50], [-60, 100, -190])}, 14)
    assert (names, len(node.of_kind("alert.silent"))) == (["ANNA"], 1)
    assert node.of_kind("identity")[-1]["name"] == "ANNA"


def test_two_hulls_that_send_one_mmsi_at_once_are_reported(tmp_path):
    courses = {RED: lambda at_s: 4 * at_s - 200, BLUE: lambda at_s: 4 * at_s + 10}
    node, names = sail_as_anna(tmp_path, courses, 50)
    assert (names, len(node.of_kind("alert.other_hull"))) == ([None, "ANNA"], 1)
