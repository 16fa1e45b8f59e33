import pytest
from fastapi.testclient import TestClient

from edge.config import WebSettings
from edge.errors import HullprintError
from edge.web.api import build_api
from edge.web.server import claim_port
from tests.edge.painted import BLUE, GREEN, RED, Harbour


def client(tmp_path, token=None, healthy=True, host="localhost"):
    return TestClient(build_api(tmp_path / "state", token, lambda: {"healthy": healthy}), f"http://{host}")


def test_the_gallery_is_listed_in_pages(database, tmp_path):
    harbour = Harbour(database)
    for colour in (RED, GREEN, BLUE, RED):
        harbour.sail(colour)
    first = client(tmp_path).get("/api/vessels?limit=2").json()
    rest = client(tmp_path).get("/api/vessels", params={"after": first[-1]["vessel_id"]}).json()
    assert [one["vessel_id"] for one in first + rest] == [one["vessel_id"] for one in harbour.of_kind("identity.new")]
    assert [one["sightings"] for one in first + rest] == [2, 1, 1]


def test_health_is_in_the_status_code(tmp_path):
    assert [client(tmp_path, healthy=state).get("/health").status_code for state in (True, False)] == [200, 503]


def test_who_is_admitted(tmp_path):
    assert client(tmp_path, host="elsewhere.example").get("/health").status_code == 403
    assert client(tmp_path, "secret").get("/health").status_code == 401
    assert client(tmp_path, "secret").get("/health", headers={"Authorization": "Bearer secret"}).status_code == 200
    with pytest.raises(HullprintError, match="open to the network"):
        claim_port(WebSettings(address="0.0.0.0:0"))
