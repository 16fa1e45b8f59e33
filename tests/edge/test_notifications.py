"""Alerts that reach people, through servers on loopback."""

import email
import io
import json
import logging
import socketserver
import threading
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from edge.alerts.watchlist import Watchlist
from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.identity.corrections import Corrections
from edge.notify import notifier
from edge.notify.notifier import Notifiers
from edge.store.database import open_state
from edge.store.gallery import Gallery
from tests.edge.painted import RED, Harbour, procession, watch
from tests.support import free_port, wait_for, write_video

EVERYWHERE = {"all": [[0, 0], [0, 1], [1, 1], [1, 0]]}
JPEG = b"\xff\xd8"


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.may_answer.wait()
        status = self.server.status
        if status == 200:
            self.server.messages.append(message)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 loopback\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.messages.append(email.message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n"))))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(notifier, "FIRST_RETRY_S", 0.02)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Hook)) as server:
        server.messages, server.status, server.may_answer = [], 200, threading.Event()
        server.may_answer.set()
        server.url = f"json://me:hunter2@127.0.0.1:{server.server_port}/hunter2"
        yield server


def alerting_harbour(database, *destinations):
    harbour = Harbour(database, cameras=[{"name": "east", "source": "none", "zones": EVERYWHERE}], notify=destinations)
    Watchlist(harbour.gallery).add("zone", "east/all", "<b>Closed</b>")
    return harbour


def test_a_run_of_recordings_delivers_its_alerts_with_their_pictures(tmp_path, hook):
    video = write_video(tmp_path / "20261226_143000.mp4", procession(RED))
    with open_state(tmp_path / "state") as database:
        Watchlist(Gallery(database)).add("zone", "east/all", "Closed")
    elsewhere = {"url": hook.url, "cameras": ["west"]}
    other_kind = {"url": hook.url, "alerts": ["silent"]}
    camera = {"name": "east", "source": str(video), "zones": EVERYWHERE}
    watch(tmp_path, [camera], notify=[hook.url, elsewhere, other_kind])
    (message,) = hook.messages
    assert message["title"] == "east: An unknown vessel"
    assert message["message"].startswith("Closed\nCamera: east (test)\nTime: 2026-12-26 14:30:0")
    assert b64decode(message["attachments"][0]["base64"]).startswith(JPEG)


def test_alerts_wait_on_disk_until_the_service_is_back_and_no_secret_is_shown(database, hook, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    log = io.StringIO()  # caplog would also listen to the loggers that are cut off from the daemon's log
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    hook.status = 503
    harbour = alerting_harbour(database, {"name": "office", "url": hook.url})
    harbour.sail(RED)
    with (first_run := Notifiers(harbour.site)).running():
        assert wait_for(first_run.problems) == ["Alerts do not reach 'office': it answers with HTTP status 503."]
    with (second_run := Notifiers(harbour.site)).running():
        wait_for(second_run.problems)
        hook.status = 200
        wait_for(lambda: not second_run.problems())
    assert [message["message"].splitlines()[0] for message in hook.messages] == ["<b>Closed</b>"]
    assert "status 503" in log.getvalue()
    assert "hunter2" not in log.getvalue() + "".join(database.iterdump())


def test_a_service_that_hangs_holds_up_no_camera_and_one_that_is_down_no_other(database, hook):
    harbour = alerting_harbour(database, f"json://127.0.0.1:{free_port()}", hook.url)
    hook.may_answer.clear()
    with Notifiers(harbour.site).running():
        harbour.sail(RED)
        harbour.wait(40)
        harbour.sail(RED)
        assert (len(harbour.of_kind("alert")), hook.messages) == (2, [])
        hook.may_answer.set()
        wait_for(lambda: len(hook.messages) >= 2)
    assert harbour.gallery.notifications.count("1") == 2
    Corrections(harbour.gallery).forget(harbour.ids()[0])
    assert harbour.gallery.notifications.count("1") == 0


def test_the_command_sends_a_test_message_and_says_which_destination_fails(tmp_path, hook):
    hook.status = 401
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Mailbox)) as mail:
        mail.messages = []
        url = f"mailto://127.0.0.1:{mail.server_address[1]}?from=hullprint@port.example&to=office@port.example"
        (tmp_path / "site.yaml").write_text(json.dumps({"notify": [{"name": "mail", "url": url}, hook.url]}))
        result = CliRunner().invoke(app, ["notify", "--config", str(tmp_path / "site.yaml")])
    assert (result.exit_code, result.output) == (1, "sent    mail\nfailed  2: it answers with HTTP status 401\n")
    (message,) = mail.messages
    assert message["Subject"] == "Hullprint test"
    assert any((part.get_payload(decode=True) or b"").startswith(JPEG) for part in message.walk())


def test_a_url_that_apprise_does_not_know_is_refused_without_showing_it():
    with pytest.raises(HullprintError, match="notification '1' is not one URL") as refused:
        Notifiers(Site(notify=["pigeon://hunter2"]))
    assert "hunter2" not in str(refused.value)
