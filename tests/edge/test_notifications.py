"""Alerts that reach people, through servers on loopback."""

import email
import io
import json
import logging
import re
import socketserver
import threading
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from edge.alerts.acknowledgement import acknowledge
from edge.alerts.watchlist import Watchlist
from edge.app.notifying import Notifying
from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.core.events import AlertData
from edge.core.settings import Site
from edge.identity.corrections import Corrections
from edge.notify import notifier
from edge.notify.destination import Destination
from edge.notify.message import Message, trial_message
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.notifications import Notifications
from tests.edge.painted import RED, Harbour, procession, watch
from tests.support import free_port, wait_for, write_video

EVERYWHERE = {"all": [[0, 0], [0, 1], [1, 1], [1, 0]]}
JPEG = b"\xff\xd8"
MATRIX_ANSWER = {"access_token": "a", "user_id": "@me:here", "room_id": "!room:here", "content_uri": "mxc://here/1"}


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


class Hook(BaseHTTPRequestHandler):
    """Its server's `refuses` gives the status for a request that it does not take."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = json.loads(body) if body.startswith(b"{") else {"body": body}
        self.server.requests += 1
        self.server.may_answer.wait()
        status = self.server.refuses(message) or self.server.status
        if status == 200:
            self.server.messages.append(message)
        answer = json.dumps(MATRIX_ANSWER).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_PUT = do_POST

    def do_GET(self):
        self.send_error(404)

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
    monkeypatch.setattr(notifier, "POLL_S", 0.02)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Hook)) as server:
        server.messages, server.status, server.may_answer = [], 200, threading.Event()
        server.may_answer.set()
        server.requests = 0
        server.refuses = lambda _message: None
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
    with (first_run := Notifying(harbour.site)).running():
        assert wait_for(first_run.problems) == ["Alerts do not reach 'office': it answers with HTTP status 503."]
    with (second_run := Notifying(harbour.site)).running():
        wait_for(second_run.problems)
        hook.status = 200
        wait_for(lambda: not second_run.problems())
    assert [message["message"].splitlines()[0] for message in hook.messages] == ["<b>Closed</b>"]
    assert "status 503" in log.getvalue()
    assert "hunter2" not in log.getvalue() + "".join(database.iterdump())


def test_a_service_that_hangs_holds_up_no_camera_and_one_that_is_down_no_other(database, hook):
    harbour = alerting_harbour(database, {"name": "down", "url": f"json://127.0.0.1:{free_port()}"}, hook.url)
    hook.may_answer.clear()
    with Notifying(harbour.site).running():
        harbour.sail(RED)
        harbour.wait(40)
        harbour.sail(RED)
        assert (len(harbour.of_kind("alert")), hook.messages) == (2, [])
        hook.may_answer.set()
        wait_for(lambda: len(hook.messages) >= 2)
    assert harbour.gallery.notifications.count("down") == 2
    Corrections(harbour.gallery).forget(harbour.ids()[0])
    assert harbour.gallery.notifications.count("down") == 0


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
        Notifying(Site(notify=["pigeon://hunter2"]))
    assert "hunter2" not in str(refused.value)


def queue(database, tmp_path, destinations, *reasons):
    """Store an alert for each reason, as a daemon with these destinations does. Returns that daemon's notifiers."""
    site = Site(state=tmp_path / "state", notify=destinations)
    Notifications(database).set_destinations(site.notify)
    seen = {"camera": "east", "vessel_id": None, "box": (0, 0, 1, 1), "stream_s": 0, "zones": [], "crossings": []}
    with database:
        for reason in reasons:
            Notifications(database).add("watched", AlertData(**seen, track_id=reason, reason=reason, picture=None))
    return Notifying(site)


def reasons(hook):
    return [one["message"].splitlines()[0] for one in hook.messages]


def ntfy(hook, *topics):
    return f"ntfy://127.0.0.1:{hook.server_port}/{'/'.join(topics)}?mode=private"


def test_a_target_that_refuses_makes_no_other_get_an_alert_twice(database, tmp_path, hook):
    hook.refuses = lambda message: message["topic"] == "closed" and 403
    for new in (["one", "two"], []):  # also after a restart
        hook.requests = 0
        with queue(database, tmp_path, [ntfy(hook, "open", "closed")], *new).running():
            wait_for(lambda: hook.requests > 5)
    assert reasons(hook) == ["one", "two"]
    hook.refuses = lambda _message: None
    with queue(database, tmp_path, [ntfy(hook, "open", "closed")]).running():
        pass
    assert [one["topic"] for one in hook.messages] == ["open", "open", "closed", "closed"]


def test_a_refused_alert_delays_no_later_one(database, tmp_path, hook, monkeypatch):
    monkeypatch.setattr(notifier, "FIRST_RETRY_S", 300)
    hook.refuses = lambda message: message["message"].startswith("refused") and 400
    with queue(database, tmp_path, [hook.url], "refused", "next").running():
        wait_for(lambda: hook.requests >= 3)
        queue(database, tmp_path, [hook.url], "later")
        wait_for(lambda: reasons(hook) == ["next", "later"])


def test_an_alert_is_given_up_only_once_someone_has_acknowledged_it(database, hook, monkeypatch, caplog):
    monkeypatch.setattr("edge.store.notifications.MOST_ATTEMPTS", 1)
    hook.status = 400
    harbour = alerting_harbour(database, {"name": "office", "url": hook.url, "picture": False})
    harbour.sail(RED)
    with (notifiers := Notifying(harbour.site)).running():
        wait_for(lambda: hook.requests >= 3)
        acknowledge(harbour.gallery, 1, "Berta", "")
        wait_for(lambda: not notifiers.problems())
    assert "given up" in caplog.text


def test_a_slow_service_is_waited_for_and_one_that_never_answers_is_not_flooded(database, tmp_path, hook):
    assert Destination(Site(notify=[hook.url]).notify[0])._service.request_timeout[1] == 60
    hook.may_answer.clear()
    with (notifiers := queue(database, tmp_path, [f"{hook.url}?rto=0.1"], "one")).running():
        assert wait_for(notifiers.problems) == ["Alerts do not reach '1': it does not answer."]
        queue(database, tmp_path, [f"{hook.url}?rto=0.1"], "two")
        wait_for(lambda: hook.requests == 2)
    hook.may_answer.set()
    wait_for(lambda: len(hook.messages) == 2)
    assert sorted(reasons(hook)) == ["one", "two"]
    assert database.execute("SELECT count(*) FROM notifications").fetchone()[0] == 2


def test_waiting_alerts_follow_their_url_and_not_its_position(database, tmp_path, hook, caplog):
    down = f"json://127.0.0.1:{free_port()}"
    queue(database, tmp_path, [down], "one")
    for destinations in ([hook.url, down], [hook.url]):
        with queue(database, tmp_path, destinations).running():
            pass
    assert not hook.messages
    (name,) = re.findall(r"1 alerts wait for a destination that is no longer .* `name: (.*)`", caplog.text)
    with queue(database, tmp_path, [{"name": name, "url": hook.url}]).running():
        pass
    assert reasons(hook) == ["one"]


def test_no_alert_is_dropped_for_their_number_or_by_a_restore(tmp_path):
    state = tmp_path / "state"
    office = [{"name": "office", "url": "json://127.0.0.1:9"}]  # its notifier is never started
    with open_state(state) as database:
        queue(database, tmp_path, office, *map(str, range(1100)))
        copy_gallery(state, tmp_path / "backup")
        queue(database, tmp_path, office, "after the backup")
    for folder, count in ((state, 1101), (tmp_path / "new", 1100)):
        restore_gallery(tmp_path / "backup", folder)
        with open_state(folder) as database:
            assert Notifications(database).count("office") == count


@pytest.mark.parametrize("url", ["form://{}/hook", "matrix://me:secret@{}/!room:here?discovery=no&e2ee=no"])
def test_a_service_that_reads_the_picture_from_a_file_gets_it(hook, url):
    (settings,) = Site(notify=[url.format(f"127.0.0.1:{hook.server_port}")]).notify
    message = trial_message("lock")
    assert Destination(settings).send(message) is None
    assert any(message.jpeg in one.get("body", b"") for one in hook.messages)


def test_a_service_that_refuses_pictures_gets_the_text(hook, caplog):
    hook.refuses = lambda message: "body" in message and 400
    (settings,) = Site(notify=[ntfy(hook, "harbour")]).notify
    assert Destination(settings).send(trial_message("lock")) is None
    assert reasons(hook) == ["Alerts from lock will arrive like this."]
    assert "text alone" in caplog.text


@pytest.mark.parametrize(("url", "field"), [("discord://1234567890/token", "content"), ("mmost://{}/token", "text")])
def test_a_vessels_name_is_neither_a_mention_nor_markdown_in_a_chat(hook, monkeypatch, url, field):
    address = f"127.0.0.1:{hook.server_port}"
    destination = Destination(Site(notify=[url.format(address)]).notify[0])
    monkeypatch.setattr(type(destination._service), "notify_url", f"http://{address}", raising=False)
    name = "@everyone <@&1> **[pay](x)**"
    assert destination.send(Message(name, f"Name: {name}", None)) is None
    shown = "@\u200beveryone \\<@\u200b&1\\> \\*\\*\\[pay\\](x)\\*\\*"
    assert hook.messages[0][field].splitlines() == [shown, f"Name: {shown}"]
