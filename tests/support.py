"""Real programs for tests to run: Hullprint's own, and Mosquitto."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import av
import pytest

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("HULLPRINT_SHARED", ROOT.parent / "shared"))
PATIENCE_S = 120  # only so that a broken test ends


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def command(package, *arguments):
    return [sys.executable, "-m", package, *map(str, arguments)]


def run(package, *arguments, succeeds=True, **environment):
    done = subprocess.run(
        command(package, *arguments),
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert (done.returncode == 0) == succeeds, done.stderr[-3000:]
    assert "Traceback" not in done.stderr, done.stderr[-3000:]
    return done


def refusal(package, *arguments, **environment):
    """The one line that a refused command ends with."""
    lines = run(package, *arguments, succeeds=False, **environment).stderr.splitlines()
    assert [line for line in lines if " INFO " not in line] == lines[-1:], lines
    assert lines[-1].startswith("error: ")
    return lines[-1]


def read_events(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def of_kind(events, kind):
    return [event["data"] for event in events if event["type"].startswith(f"hullprint.{kind}")]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write_video(path, pictures, fps=5):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", fps, {"preset": "ultrafast"})
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path


class Mosquitto:
    def __init__(self, folder):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        need(self._program and shutil.which("mosquitto_sub"), "install mosquitto and mosquitto-clients")
        folder.mkdir()
        self.folder, self.port, self._processes = folder, free_port(), []
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        as_root = ["user root"] if os.geteuid() == 0 else []  # or it could not read a test's files
        lines = [*as_root, f"listener {self.port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
        (self.folder / "conf").write_text("\n".join(lines) + "\n")
        self._processes.append(subprocess.Popen([self._program, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL))
        wait_for(lambda: is_listening(self.port))

    def subscribe(self, *login):
        """Start `mosquitto_sub`. Returns a function that gives each (topic, payload) heard so far."""
        heard, place = self.folder / f"heard-{len(self._processes)}", ["-h", "127.0.0.1", "-p", str(self.port), *login]
        subprocess.run(["mosquitto_pub", *place, "-r", "-t", "ready", "-m", "yes"], check=True)
        with heard.open("w") as lines:
            topics = ["-t", "hullprint/#", "-t", "ready"]
            self._processes.append(subprocess.Popen(["mosquitto_sub", *place, "-q", "1", "-v", *topics], stdout=lines))
        wait_for(lambda: "ready yes" in heard.read_text())
        return lambda: [
            tuple(line.split(" ", 1)) for line in heard.read_text().split("\n")[:-1] if line.startswith("hullprint/")
        ]

    def close(self):
        while self._processes:
            (process := self._processes.pop()).kill()
            process.wait()
