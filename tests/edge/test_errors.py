"""Whatever the user can put right gives one line and a non-zero exit."""

import json
import shutil
import socket

import pytest
from PIL import Image

from edge.inference.bundle import STARTER
from tests.support import free_port, refusal


@pytest.fixture
def refused_run(tmp_path):
    (tmp_path / "site.yaml").write_text("mqtt: {embedded_port: 0}\nweb: {enabled: false}")
    return lambda *arguments, **environment: refusal(
        "edge", "run", "--state", tmp_path / "state", "--config", tmp_path / "site.yaml", *arguments, **environment
    )


def test_a_missing_file(refused_run):
    assert "nowhere.mp4 does not exist" in refused_run("nowhere.mp4")
    assert "nowhere.jpg does not exist" in refusal("edge", "detect", "nowhere.jpg")


@pytest.mark.parametrize(("name", "content"), [("a.mp4", b""), ("a.mp4", b"words"), ("a.txt", b"words\n" * 900)])
def test_a_file_that_is_no_video(refused_run, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert "Give a video file" in refused_run(tmp_path / name)


def test_an_unknown_setting(refused_run, tmp_path, harbour):
    (tmp_path / "site.yaml").write_text("detcet: {}")
    assert "unknown setting 'detcet'" in refused_run(harbour / "quay.mp4")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("window.onnx", "", "window.onnx is missing or damaged"),
        ("manifest.json", "{", "manifest.json is damaged"),
        ("manifest.json", json.dumps({"format_version": 99}), "later Hullprint"),
    ],
)
def test_a_damaged_bundle(refused_run, tmp_path, harbour, name, content, message):
    (shutil.copytree(STARTER, tmp_path / "bundle") / name).write_text(content)
    assert message in refused_run(harbour / "quay.mp4", "--models", tmp_path / "bundle")


def test_a_manifest_that_does_not_fit_its_graphs(tmp_path):
    manifest = json.loads((path := shutil.copytree(STARTER, tmp_path / "bundle") / "manifest.json").read_text())
    manifest["identity"]["window"] += 1
    path.write_text(json.dumps(manifest))
    Image.new("RGB", (90, 30)).save(tmp_path / "crop.png")
    assert "cannot run a graph" in refusal("edge", "compare", tmp_path / "crop.png", "--models", path.parent)


def test_a_busy_port(refused_run, tmp_path, harbour):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--no-web" in refused_run(harbour / "quay.mp4", "--web", f"127.0.0.1:{port}")
        (tmp_path / "site.yaml").write_text(f"mqtt: {{embedded_port: {port}}}")
        assert "mqtt.embedded_port" in refused_run(harbour / "quay.mp4", "--no-web")


def test_a_failed_download(refused_run, tmp_path, harbour):
    offline = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "HULLPRINT_TRUNK": ""}
    assert "could not be downloaded" in refused_run(harbour / "quay.mp4", **offline)


def test_a_wrong_trunk(refused_run, tmp_path, harbour):
    (tmp_path / "model.safetensors").write_text("something else")
    assert "is not the expected" in refused_run(harbour / "quay.mp4", HULLPRINT_TRUNK=str(tmp_path))


def test_no_broker_to_watch():
    assert "Cannot subscribe" in refusal("edge", "watch", "--mqtt", f"mqtt://127.0.0.1:{free_port()}")
