"""Cameras that are added, changed and removed while the daemon runs."""

import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from edge.app.camera_list import all_cameras, cameras_at_start
from edge.core.errors import HullprintError
from edge.core.pictures import as_jpeg
from edge.core.settings import Site
from edge.store.added_cameras import write_added_cameras
from tests.edge.painted import RED, painting
from tests.support import PATIENCE_S, Node, wait_for, write_video

MOORED = painting((RED, (0.3, 0.4, 0.6, 0.6)))


class MjpegCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.connections.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        jpeg = as_jpeg(MOORED)
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n".encode()
        try:
            while True:
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(0.02)
        except OSError:
            self.server.connections.remove(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture
def cameras():
    with ThreadingHTTPServer(("127.0.0.1", 0), MjpegCamera) as server:
        server.connections = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_cameras_change_on_sighup_and_through_the_api(tmp_path, cameras):
    def camera(name, path=None, **settings):
        return {"name": name, "source": f"{cameras.url}/{path or name}"} | settings

    def tracks(kind):
        return sorted(one["camera"] for one in node.of_kind(f"track.{kind}"))

    def send(method, route, body=None):
        return httpx.request(method, f"{node.url}/api/{route}", json=body, trust_env=False, timeout=PATIENCE_S)

    quick = {"detect": {"rate_hz": 10, "idle_rate_hz": 10}}
    with Node(tmp_path, cameras=[camera("kept"), camera("moved"), camera("gone")], **quick).start() as node:
        wait_for(lambda: len(tracks("started")) == 3)

        node.config.write_text("cameras: [{name: kept, sauce: x}]")
        node.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "not reloaded" in node.log)
        assert "sauce" in send("POST", "reload").json()["detail"]
        node.config.write_text("")
        assert "half written" in send("POST", "reload").json()["detail"]
        assert tracks("ended") == []

        zones = {"all": [[0, 0], [0, 1], [1, 1], [1, 0]]}
        changed = [camera("kept", zones=zones), camera("moved", "elsewhere"), camera("new")]
        node.configure(cameras=changed, track={"lost_s": 9})
        node.process.send_signal(signal.SIGHUP)
        wait_for(lambda: tracks("started") == ["gone", "kept", "moved", "moved", "new"] and node.of_kind("zone"))
        wait_for(lambda: sorted(cameras.connections) == ["/elsewhere", "/kept", "/new"])
        assert tracks("ended") == ["gone", "moved"]
        assert sorted(node.health()["cameras"]) == ["kept", "moved", "new"]
        assert "changes to track take effect only after a restart" in node.log

        added = {"source": f"{cameras.url}/api", "password": "hunter2"}
        assert send("PUT", "cameras/api", added).json() == {"added": ["api"], "changed": [], "removed": []}
        assert send("PUT", "cameras/brief", added).status_code == 200
        assert send("DELETE", "cameras/brief").json()["removed"] == ["brief"]
        refusals = [("PUT", "cameras/kept", added), ("DELETE", "cameras/brief"), ("PUT", "cameras/api", {"x": 1})]
        assert [send(*request).status_code for request in refusals] == [409, 404, 400]
        wait_for(lambda: "api" in tracks("started"))
        assert send("POST", "reload").json()["removed"] == []
        listed = node.get("/api/cameras").json()
        assert [one["name"] for one in listed if one["added"]] == ["api"]
        node.stop()
    assert tracks("started") == tracks("ended")
    assert "hunter2" not in node.log + json.dumps(listed)
    assert (node.state / "cameras.json").stat().st_mode & 0o077 == 0
    assert [one.name for one in cameras_at_start(Site(state=node.state))[0].cameras] == ["api"]


def test_a_camera_keeps_its_passages_areas_and_watches_under_a_new_name(tmp_path, cameras):
    def check(name, count):
        wait_for(lambda: [one["camera"] for one in node.of_kind("zone.entered")][count - 1 :] == [name])
        assert {one["camera"] for one in api.get("register").json()["places"]} == {name}
        assert {one["camera"] for one in api.get("passages").json()} == {name}
        assert [one["key"] for one in api.get("watchlist").json()] == [f"{name}/all"]

    node = Node(tmp_path, cameras=[{"name": "first", "source": cameras.url}])
    with node.start(), httpx.Client(base_url=f"{node.url}/api", trust_env=False, timeout=PATIENCE_S) as api:
        wait_for(node.health)
        api.put("cameras/first/zones/all", json={"points": [[0, 0], [0, 1], [1, 1], [1, 0]]}).raise_for_status()
        api.post("watchlist", json={"kind": "zone", "value": "first/all"}).raise_for_status()
        check("first", 1)
        node.configure(cameras=[{"name": "reloaded", "source": cameras.url}])
        api.post("reload").raise_for_status()
        check("reloaded", 2)
        node.stop()
        node.configure(cameras=[{"name": "restarted", "source": cameras.url}])
        wait_for(node.start().health)
        check("restarted", 3)


def test_without_a_camera_the_console_is_served_and_to_lose_the_last_one_is_unhealthy(tmp_path, cameras):
    with Node(tmp_path).start() as node, httpx.Client(base_url=node.url, trust_env=False, timeout=PATIENCE_S) as api:
        wait_for(lambda: node.health().get("broker_connected"))
        assert [node.get(route).status_code for route in ("/", "/health", "/api/vessels")] == [200] * 3
        api.put("/api/cameras/quay", json={"source": cameras.url}).raise_for_status()
        wait_for(lambda: node.of_kind("track.started"))
        api.delete("/api/cameras/quay").raise_for_status()
        assert "nothing is watched" in str(node.health()["problems"])
        node.stop()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "clip.mp4"}, "only URLs"),
        ({"source": "rtsps://127.0.0.1/a", "ca_file": "ca.pem"}, "only URLs"),
        ({"source": "rtsp://127.0.0.1/a", "password": "${CAMERA_PASSWORD}"}, "environment variables"),
    ],
)
def test_the_api_reaches_no_file_and_no_environment_variable(settings, message):
    with pytest.raises(HullprintError, match=message):
        all_cameras(Site(), {"quay": settings})


def test_a_run_of_recordings_leaves_out_the_added_cameras(tmp_path):
    write_added_cameras(tmp_path, {"quay": {"source": "rtsp://127.0.0.1/a", "lines": {"gate": [[0, 0], [1, 1]]}}})
    recording = {"name": "lock", "source": str(write_video(tmp_path / "lock.mp4", [MOORED]))}
    assert [one.name for one in cameras_at_start(Site(state=tmp_path, cameras=[recording]))[0].cameras] == ["lock"]
    (quay,) = cameras_at_start(Site(state=tmp_path, cameras=[recording | {"name": "quay"}]))[0].cameras
    assert list(quay.lines) == ["gate"]
