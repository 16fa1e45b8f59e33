"""Accounts, roles, sessions and the activity log, through the API and the commands."""

import json
import re
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from edge.cli.main import app
from edge.core.users import ROLES
from edge.store.accounts import Accounts
from edge.store.accounts_file import FILE_NAME, AccountsFile
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import open_state
from edge.web.api import build_api
from tests.edge.painted import GREEN, RED, Harbour

PASSWORD = "a long password"


@pytest.fixture
def harbour(database):
    harbour = Harbour(database)
    for role in ROLES:
        Accounts(harbour.site.state).add(role, role, PASSWORD)
    return harbour


def client(harbour, name=None, cookies=None):
    api = TestClient(build_api(harbour.pipeline, dict), "http://localhost", cookies=cookies)
    if name:
        api.post("/api/session", json={"name": name, "password": PASSWORD}).raise_for_status()
    return api


def test_a_viewer_changes_nothing_and_a_new_route_is_closed_to_all_but_administrators(harbour, monkeypatch):
    monkeypatch.setattr("edge.video.onvif_search.search_cameras", list)  # no probe leaves, even if the guard fails
    viewer = client(harbour, "viewer")
    allowed = {
        f"{method.upper()} {route}"
        for route, methods in viewer.get("/api/openapi.json").json()["paths"].items()
        for method in set(methods) - {"get"}
        if route != "/api/session" and viewer.request(method, re.sub("{.*?}", "1", route)).status_code != 403
    }
    assert allowed - {"POST /api/identify"} == {"POST /api/search", "PUT /api/password"}
    clients = [client(harbour, role) for role in ROLES]
    for method, route, statuses in (
        ("POST", "/api/vessels-of-tomorrow", [403, 403, 404]),
        ("DELETE", "/api/cameras/east/masks/far", [403, 403, 404]),
        ("DELETE", "/api/vessels/nobody", [403, 404, 404]),
        ("GET", "/api/activity", [403, 403, 200]),
        ("GET", "/api/accounts", [403, 403, 200]),
        ("GET", "/api/alerts", [200, 200, 200]),
    ):
        assert [one.request(method, route).status_code for one in clients] == statuses, route


def test_each_change_is_recorded_with_who_made_it(database):
    harbour = Harbour(database, web={"token": "secret"})
    harbour.sail(RED, GREEN)
    red, green = harbour.ids()
    Accounts(harbour.site.state).add("Berta", "operator", PASSWORD)
    berta = client(harbour, "BERTA")
    berta.post(f"/api/vessels/{red}/merge", json={"other_vessel_id": green})
    berta.delete("/api/vessels/nobody")
    token = {"Authorization": "Bearer secret"}
    client(harbour).patch(f"/api/vessels/{red}", json={"name": "Anna"}, headers=token)
    CliRunner().invoke(app, ["gallery", "name", red, "Anna II", "--state", str(harbour.site.state)])
    assert [one["by"] for one in harbour.of_kind("correction")] == ["Berta", "(token)", "(command line)"]
    logged = client(harbour).get("/api/activity", headers=token).json()
    assert [(one["by"], one["request"]) for one in logged] == [
        ("(token)", f"PATCH /api/vessels/{red}"),
        ("Berta", f"POST /api/vessels/{red}/merge"),
        ("Berta", "POST /api/session"),
    ]


def test_a_session_outlasts_a_restart_but_not_a_new_password(harbour):
    first = client(harbour, "viewer")
    second = client(harbour, cookies=client(harbour, "viewer").cookies)
    assert second.get("/api/vessels").status_code == 200
    for old_password, status in (("a wrong one", 400), (PASSWORD, 204)):
        body = {"old_password": old_password, "password": "another password"}
        assert first.put("/api/password", json=body).status_code == status
    assert [one.get("/api/vessels").status_code for one in (first, second)] == [200, 401]
    stored = (harbour.site.state / FILE_NAME).read_bytes()
    assert not [one for one in ("another password", *first.cookies.values()) if one.encode() in stored]


def test_a_new_shared_password_ends_its_sessions(database):
    first = client(Harbour(database, web={"password": "old"}))
    first.post("/api/session", json={"password": "old"}).raise_for_status()
    restarted = [client(Harbour(database, web={"password": one}), cookies=first.cookies) for one in ("old", "new")]
    assert [one.get("/api/vessels").status_code for one in restarted] == [200, 401]


def test_signing_in_works_on_a_full_disk(harbour, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(AccountsFile, "transaction", fail)
    assert client(harbour, "viewer").get("/api/vessels").status_code == 200


def test_wrong_names_and_passwords_get_one_answer_and_are_rate_limited(harbour):
    api = client(harbour)
    answers = [api.post("/api/session", json={"name": name, "password": "x"}) for name in ["viewer", "nobody"] * 11]
    assert [one.status_code for one in answers] == [401] * 20 + [429] * 2
    assert answers[0].json() == answers[1].json()
    answers = [api.post("/api/session", json={"name": name, "password": PASSWORD}) for name in (" VIEWER", "operator")]
    assert [one.status_code for one in answers] == [429, 204]


def test_one_address_cannot_go_on_guessing_by_changing_the_name(harbour, monkeypatch):
    monkeypatch.setattr("edge.web.sign_in.MOST_GUESSES_OF_ADDRESS", 3)
    api = client(harbour)
    answers = [api.post("/api/session", json={"name": name, "password": "x"}) for name in "abcd"]
    assert [one.status_code for one in answers] == [401, 401, 401, 429]


def test_a_session_ends_only_when_it_has_not_been_used_for_30_days(harbour, monkeypatch):
    api = client(harbour, "viewer")
    started_s = time.time()
    answers = []
    for day in (20, 40, 60, 91):
        for module in ("edge.web.sign_in", "edge.store.sessions"):
            monkeypatch.setattr(f"{module}.time", SimpleNamespace(time=lambda day=day: started_s + day * 86_400))
        answers.append(api.get("/api/status"))
    assert [one.status_code for one in answers] == [200, 200, 200, 401]
    assert all("Max-Age=2592000" in one.headers["set-cookie"] for one in answers[:3])


def test_a_gallery_that_is_restored_without_its_accounts_stays_locked(harbour, tmp_path):
    state = harbour.site.state
    for name in ("new", "newer"):  # also if it is backed up again before anyone has noticed
        copy_gallery(state, tmp_path / "backup")
        restore_gallery(tmp_path / "backup", state := tmp_path / name)
    with open_state(state) as database:
        restored = Harbour(database)
        body = {"name": "Mallory", "role": "administrator", "password": PASSWORD}
        assert client(restored).post("/api/accounts", json=body).status_code == 401
        Accounts(state).add("Anna", "administrator", PASSWORD)
        assert client(restored, "Anna").get("/api/vessels").status_code == 200


def test_the_last_administrator_stays(harbour):
    api = client(harbour, "administrator")
    assert api.delete("/api/accounts/administrator").status_code == 400
    assert api.patch("/api/accounts/administrator", json={"role": "viewer"}).status_code == 400
    assert api.patch("/api/accounts/viewer", json={"role": "administrator"}).status_code == 204
    assert api.delete("/api/accounts/administrator").status_code == 204


@pytest.mark.parametrize(
    ("name", "password", "status"),
    [("VIEWER", PASSWORD, 409), ("(token)", PASSWORD, 400), ("a/b", PASSWORD, 400), ("Anna", "short", 400)],
)
def test_a_bad_account_is_refused(harbour, name, password, status):
    body = {"name": name, "role": "viewer", "password": password}
    assert client(harbour, "administrator").post("/api/accounts", json=body).status_code == status


@pytest.mark.parametrize("web", [{"address": "192.0.2.1:8470"}, {"trusted_proxies": ["192.0.2.1"]}])
def test_a_console_on_the_network_never_opens_to_everyone(database, web):
    harbour = Harbour(database, web=web)
    assert client(harbour).get("/api/vessels").status_code == 401


@pytest.mark.parametrize("fault", ["damaged", "later Hullprint"])
def test_accounts_that_cannot_be_read_let_nobody_in(harbour, fault):
    path = harbour.site.state / FILE_NAME
    if fault == "damaged":
        path.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version = 99")
    answer = client(harbour).get("/api/vessels")
    assert answer.status_code == 503
    assert fault in answer.json()["detail"]


def test_the_commands_manage_accounts_while_the_console_is_served(database):
    def accounts(*arguments, typed=""):
        done = CliRunner().invoke(app, ["accounts", *arguments, "--state", str(harbour.site.state)], input=typed)
        return done.stdout if done.exit_code == 0 else str(done.exception)

    harbour = Harbour(database)
    api = client(harbour)
    assert api.get("/api/vessels").status_code == 200
    assert "is not a role" in accounts("add", "Søren", "captain", typed=PASSWORD)
    accounts("add", "Søren", "viewer", typed="the first one\n")
    assert api.get("/api/vessels").status_code == 401
    accounts("password", "søren", typed=f"{PASSWORD}\r\n")
    accounts("role", "Søren", "operator")
    assert json.loads(accounts("list", "--json")) == {"name": "Søren", "role": "operator"}
    assert client(harbour, "Søren").get("/api/status").json()["user"]["role"] == "operator"
    assert (harbour.site.state / FILE_NAME).stat().st_mode & 0o077 == 0
    accounts("remove", "Søren")
    assert "no account" in accounts("remove", "Søren")
