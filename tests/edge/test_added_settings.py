"""What may and may not be set through the API."""

from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from fastapi.testclient import TestClient

from edge.app.added_settings import with_added_settings
from edge.app.camera_list import changed_camera
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.web.api import build_api
from tests.edge.painted import Harbour


def test_the_settings_file_comes_first():
    added = {"time_zone": "Asia/Tokyo", "vessel_days": 9, "notify": {"a": {"url": "json://127.0.0.1/added"}}}
    site = with_added_settings(Site(cameras=[{"name": "quay", "source": "none"}]), added)
    assert (site.cameras[0].time_zone, site.limits.vessel_days) == (ZoneInfo("Asia/Tokyo"), 9)
    own = Site(time_zone="UTC", limits={"vessel_days": 30}, notify=[{"name": "a", "url": "json://127.0.0.1/own"}])
    assert with_added_settings(own, added) == own


@pytest.mark.parametrize("url", ["${NTFY_URL}", "slack://a/b/c?Template=a.json", "mailto://a?x=1&pgp%70ub=a.asc"])
def test_a_notification_reaches_no_file_and_no_environment_variable(url):
    with pytest.raises(HullprintError, match="Put it into the settings file"):
        with_added_settings(Site(), {"notify": {"phone": {"url": url}}})


def test_a_stored_password_is_not_sent_to_another_host():
    stored = {"source": "rtsp://127.0.0.1/a", "password": "hunter2", "poll_s": 2}
    moved = changed_camera(stored, {"source": "rtsp://127.0.0.1:8554/b", "poll_s": None})
    assert moved == {"source": "rtsp://127.0.0.1:8554/b", "password": "hunter2"}
    with pytest.raises(HullprintError, match="Give the password again"):
        changed_camera(stored, {"detect_source": "rtsp://127.0.0.2/a"})


def test_only_someone_at_the_machine_adds_a_folder_outside_the_uploads(database, tmp_path_factory):
    harbour = Harbour(database)
    control = SimpleNamespace(put=lambda _name, settings, _replace: {"added": [settings["source"]]})
    api = build_api(harbour.pipeline, dict, control)
    api.state.sign_in.has_setup_key = lambda _request: True
    folder = tmp_path_factory.mktemp("pictures")

    def add(source, client="127.0.0.1"):
        settings = {"source": str(source), "snapshots": True, "follow": True}
        return TestClient(api, "http://localhost", client=(client, 1)).put("/api/cameras/a", json=settings).text

    assert f'["{folder}"]' in add(folder)
    assert 'uploads/gate"]' in add("gate", "192.0.2.1")
    assert all("From another machine" in add(one, "192.0.2.1") for one in (folder, "../media"))
    assert "own pictures" in add(harbour.site.state)
    assert "No such file" in add(folder / "typo")
    (folder / "a.mp4").touch()
    assert "hullprint run" in add(folder)
