import pytest
from typer.testing import CliRunner

from edge import __version__
from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.core.settings import read_site
from tests.support import ROOT


def site(tmp_path, text, flags=None, cameras=()):
    (tmp_path / "site.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_site(tmp_path / "site.yaml", flags or {}, list(cameras))


def test_the_example_is_valid_and_takes_its_secrets_from_the_environment(monkeypatch):
    monkeypatch.setenv("APPROACH_PASSWORD", "hunter2")
    monkeypatch.setenv("MQTT_PASSWORD", "hunter3")
    monkeypatch.setenv("CONSOLE_PASSWORD", "hunter4")
    example = read_site(ROOT / "configs/site.yaml", {}, [])
    assert example.cameras[0].password.get_secret_value() == "hunter2"
    assert "hunter" not in repr(example)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    assert site(tmp_path, "\r\nnode: Süd\r\nmqtt:\r\n  # url: none\r\n".encode(encoding)).node == "Süd"


def test_the_command_line_overrules_the_file_and_keeps_a_cameras_other_settings(tmp_path):
    text = "web: {address: 'localhost:1'}\ncameras: [{name: quay, source: a.mp4, folder_fps: 2}]"
    read = site(tmp_path, text, {"web.address": "localhost:2"}, [{"name": "quay", "source": "b.mp4"}])
    (camera,) = read.cameras
    assert (read.web.address, camera.source.get_secret_value(), camera.folder_fps) == ("localhost:2", "b.mp4", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("track: {lost: 3}", "unknown setting 'track.lost'"),
        ("node: a/b", "holds none of"),
        ("cameras: [{name: '#', source: x}]", "holds none of"),
        ("cameras: [{name: a, source: x}, {name: a, source: y}]", "two cameras are named 'a'"),
        ("mqtt:\n  password: ${HULLPRINT_UNSET}", "HULLPRINT_UNSET is not set"),
        ("mqtt:\n  password: @hunter2", "not valid YAML at line 2"),
        ("mqtt: {password: [hunter2]}", "mqtt.password"),
        ("identity: {least_travel: [{between: [a, b], seconds: 1}]}", "'a', which is not a camera"),
        ("- a", "holds no settings"),
        ("[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_setting_is_named_and_its_value_is_not(tmp_path, text, message):
    with pytest.raises(HullprintError, match=message) as refused:
        site(tmp_path, text)
    assert "hunter2" not in str(refused.value)


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, ["--version"]).output == f"hullprint {__version__}\n"
