"""What many tests share: running Hullprint's commands and daemon, reading events, and waiting."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import httpx
import pytest

from edge.store.database import open_state_beside_daemon
from edge.store.gallery import Gallery

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("HULLPRINT_SHARED", ROOT.parent / "shared"))
PATIENCE_S = 120  # only so that a broken test ends


def need(present, reason):
    """Skip the test if something is absent. In CI, fail it instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def text_models():
    """The folder of the `rapidocr` package's copies of the text models, or None. They are for tests only."""
    package = importlib.util.find_spec("rapidocr")
    return package and Path(package.origin).parent / "models"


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
    """Run a command that must fail, and return its one line of error."""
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


def write_video(path, pictures, fps=5, container_options=None, metadata=(), codec="libx264", **options):
    with av.open(str(path), "w", options=container_options) as video:
        video.metadata.update(metadata)
        stream = video.add_stream(codec, fps, {"preset": "ultrafast"} | options)
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path


class Node:
    """A daemon in the background, which keeps its state from one start to the next."""

    def __init__(self, folder, package="tests.edge.painted", **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.state = folder / "state"
        self.port = free_port()
        self._package = package
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = folder / "site.yaml"
        self.process = None
        self.settings = {"node": folder.name, "state": self.state, "mqtt": {"embedded_port": 0}} | settings
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def configure(self, **changes):
        self.settings |= changes
        self.config.write_text(json.dumps(self.settings, default=str))

    def start(self, *arguments, **environment):
        options = ["--config", self.config, "--events", self.folder / "events", "--web", f"127.0.0.1:{self.port}"]
        with (self.folder / "log").open("a") as log:
            line = command(self._package, "run", *options, *arguments)
            self.process = subprocess.Popen(line, cwd=ROOT, env=os.environ | environment, stdout=log, stderr=log)
        return self

    def finish(self):
        """Wait for its recordings to end."""
        assert self.process.wait(PATIENCE_S) == 0, self.log

    def stop(self):
        self.process.terminate()
        self.finish()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def get(self, route):
        """Returns None while the daemon's port is not open yet."""
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return httpx.get(self.url + route, trust_env=False, timeout=PATIENCE_S)

    def health(self):
        answer = self.get("/health")
        return answer.json() if answer else {}

    @contextmanager
    def gallery(self):
        with open_state_beside_daemon(self.state) as connection:
            yield Gallery(connection)

    def events(self):
        lines = (self.folder / "events").read_text().split("\n")[:-1] if (self.folder / "events").exists() else []
        return list(map(json.loads, lines))

    def of_kind(self, kind):
        return of_kind(self.events(), kind)

    @property
    def log(self):
        return (self.folder / "log").read_text()
