import pytest
from fastapi.testclient import TestClient

from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.web.api import build_api
from edge.web.server import claim_port
from tests.edge.painted import BLUE, GREEN, RED, Harbour
from tests.support import ROOT


def client(harbour, healthy=True, host="localhost"):
    return TestClient(build_api(harbour.pipeline, lambda: {"healthy": healthy}), f"http://{host}")


@pytest.fixture
def harbour(database):
    harbour = Harbour(database)
    for colour in (RED, GREEN, BLUE, RED):
        harbour.sail(colour)
    return harbour


def test_the_gallery_is_listed_in_pages(harbour):
    def listed(**order):
        first = client(harbour).get("/api/vessels", params={"limit": 2} | order).json()
        return first + client(harbour).get("/api/vessels", params={"after": first[-1]["vessel_id"]} | order).json()

    red, green, blue = harbour.ids()
    assert [(one["vessel_id"], one["sightings"]) for one in listed()] == [(red, 2), (green, 1), (blue, 1)]
    assert [one["vessel_id"] for one in listed(order="seen")] == [red, blue, green]


def test_health_is_in_the_status_code(harbour):
    assert [client(harbour, healthy=state).get("/health").status_code for state in (True, False)] == [200, 503]


def test_a_foreign_host_name_or_a_missing_token_is_refused(database, tmp_path):
    assert client(Harbour(database), host="elsewhere.example").get("/health").status_code == 403
    locked = client(Harbour(database, web={"token": "secret"}))
    statuses = [locked.get(route).status_code for route in ("/health", "/api/vessels", "/metrics", "/")]
    assert statuses == [401, 401, 401, 200]
    assert locked.get("/health", headers={"Authorization": "Bearer secret"}).status_code == 200
    with pytest.raises(HullprintError, match="open to the network"):
        claim_port(Site(state=tmp_path, web={"address": "0.0.0.0:0"}))


def test_a_console_without_accounts_answers_only_its_own_machine(database):
    api = client(Harbour(database))
    hosts = ("a{b.evil.example", "localhost.evil.example", "evil.example/@localhost", "localhost:80@evil.example", "")
    refused = [
        *({"Host": one} for one in hosts),
        *({one: "127.0.0.1"} for one in ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP")),
        {"Sec-Fetch-Site": "same-origin", "Referer": "https://harbour.example/"},
    ]
    allowed = [
        *({"Host": one} for one in ("LOCALHOST:9000", "127.0.0.1:8470", "[::1]:8470")),
        {"Sec-Fetch-Site": "same-origin", "Referer": "http://localhost:9000/"},
        {"Sec-Fetch-Site": "cross-site", "Referer": "https://links.example/"},
    ]
    assert [one for one in refused + allowed if api.get("/", headers=one).status_code == 200] == allowed


def test_wrong_passwords_are_rate_limited(database):
    locked = client(Harbour(database, web={"password": "secret"}))
    answers = [locked.post("/api/session", json={"password": guess}).status_code for guess in [*"0123456789", "secret"]]
    assert answers == [401] * 10 + [429]


@pytest.mark.parametrize(
    "origin", [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
)
def test_another_sites_page_changes_nothing(harbour, origin):
    assert client(harbour).delete(f"/api/vessels/{harbour.ids()[0]}", headers=origin).status_code == 403
    assert len(harbour.gallery.vessels) == 3


@pytest.mark.parametrize(
    ("method", "route", "body", "status"),
    [
        ("POST", "search", {"content": bytes(17 << 20)}, 413),
        ("POST", "search", {"content": iter([b"of no stated length"])}, 411),
        ("POST", "search", {"content": b"no picture"}, 400),
        ("PATCH", "vessels/{}", {"json": {"notes": "x" * 300_000}}, 413),
        ("PATCH", "vessels/{}", {"json": {"name": "x" * 201}}, 400),
        ("PATCH", "vessels/{}", {"json": {"name": "\x1b[2J"}}, 400),
        ("PATCH", "vessels/{}", {"json": {"nmae": "Anna"}}, 400),
        ("DELETE", "cameras/east/zones/undrawn", {}, 404),
        ("DELETE", "vessels/{}", {"headers": {"Origin": "http://["}}, 403),
        ("PATCH", "vessels/nobody", {"json": {"name": "Anna"}}, 404),
        ("POST", "vessels/{}/split", {"json": {"track_ids": []}}, 400),
        ("PUT", "cameras/east/zones/a+b", {"json": {"points": [[0, 0], [1, 0], [1, 1]]}}, 422),
        ("PUT", "cameras/east/zones/flat", {"json": {"points": [[0, 0], [1, 0]]}}, 400),
        ("POST", "watchlist", {"json": {"kind": "zone", "value": "east/flat"}}, 404),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(harbour, method, route, body, status):
    answer = client(harbour).request(method, f"/api/{route.format(harbour.ids()[0])}", **body)
    assert (answer.status_code, list(answer.json())) == (status, ["detail"])
    assert not harbour.of_kind("correction")


def test_what_is_drawn_applies_at_once_and_after_a_restart(harbour, database):
    client(harbour).put("/api/cameras/east/lines/mouth", json={"points": [[0.5, 1], [0.5, 0]]}).raise_for_status()
    client(harbour).put("/api/cameras/east/masks/far", json={"points": [[0, 0], [1, 0], [1, 0.4], [0, 0.4]]})
    for start in (lambda: harbour, lambda: Harbour(database)):
        running = start()
        running.events.clear()
        running.sail(RED, GREEN)
        assert [ended["crossings"][0]["line"] for ended in running.of_kind("track.ended")] == ["mouth"]


def test_every_route_is_documented(harbour):
    routes = client(harbour).get("/api/openapi.json").json()["paths"]
    assert not [(method, path) for path in routes for method, one in routes[path].items() if "description" not in one]
    manual = (ROOT / "docs/http.md").read_text()
    groups = {path.removeprefix("/api").split("/")[1].removesuffix(".csv") for path in routes}
    assert not [group for group in groups if f"{group}`" not in manual and f"## GET /{group}" not in manual]
