import json
import socket
import subprocess

import pytest
import trustme

from edge.cli import event_table
from edge.core.events import MergeData
from edge.core.settings import MqttSettings
from edge.mqtt.broker import embedded_broker
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.publisher import Publisher
from edge.mqtt.subscriber import subscription
from edge.store.outbox import Outbox
from tests.support import ROOT, wait_for

COUNT = 60


@pytest.fixture
def outbox(database):
    """An outbox with COUNT numbered events."""
    outbox = Outbox(database, "node")
    with database:
        for number in range(COUNT):
            outbox.add("vessel.merged", MergeData(from_vessel_id=str(number), vessel_id="kept"))
    outbox.release(lambda _: None)
    return outbox


def start_publisher(tmp_path, url, **settings):
    publisher = Publisher(BrokerAddress.of(MqttSettings(url=url, **settings)), "node", tmp_path / "state", pytest.fail)
    publisher.start()
    return publisher


def test_events_wait_for_a_broker_and_arrive_in_order_with_their_ids(outbox, mosquitto, tmp_path):
    stored = [entry.event for entry in outbox.after(0, COUNT)]
    start_publisher(tmp_path, mosquitto.url).finish()
    assert len(outbox) == COUNT

    mosquitto.start()
    heard = mosquitto.subscribe()
    start_publisher(tmp_path, mosquitto.url).finish()
    wait_for(lambda: ("hullprint/node/available", "stopped") in heard())
    assert [payload for topic, payload in heard() if topic == "hullprint/node/vessels"] == stored
    assert len(outbox) == 0


def test_retained_state_is_sent_again_to_a_broker_that_has_restarted(outbox, mosquitto, tmp_path):
    mosquitto.start()
    publisher = start_publisher(tmp_path, mosquitto.url)
    publisher.retain("hullprint/node/quay/status", "online")
    wait_for(lambda: not len(outbox))
    mosquitto.stop()
    mosquitto.start()
    heard = mosquitto.subscribe()
    wait_for(lambda: len(heard()) >= 2)
    assert set(heard()) == {("hullprint/node/available", "online"), ("hullprint/node/quay/status", "online")}
    publisher.finish()


@pytest.mark.parametrize(
    ("user", "password", "left"),
    [("hullprint", "p@ss/#", 0), ("hullprint", "wrong", COUNT), ("subscriber", "p@ss/#", COUNT)],
)
def test_a_refusal_is_not_taken_for_delivery(outbox, mosquitto, tmp_path, caplog, user, password, left):
    (passwords := tmp_path / "passwords").touch(0o600)
    for name in ("hullprint", "subscriber"):
        subprocess.run(["mosquitto_passwd", "-b", passwords, name, "p@ss/#"], check=True)
    mosquitto.start(f"password_file {passwords}", f"acl_file {ROOT / 'deploy/hullprint.acl'}")
    start_publisher(tmp_path, mosquitto.url, user=user, password=password).finish()
    assert len(outbox) == left
    assert ("refused" in caplog.text) == bool(left)
    assert password not in caplog.text


def test_an_event_that_is_refused_is_not_overtaken(outbox, database, mosquitto, tmp_path):
    with database:
        database.execute("UPDATE outbox SET topic = 'forbidden' WHERE sequence = 3")
    (tmp_path / "acl").write_text("topic hullprint/#\n")
    mosquitto.start("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    start_publisher(tmp_path, mosquitto.url).finish()
    assert len(outbox) == COUNT - 2


@pytest.mark.parametrize(
    ("given", "delivered"),
    [
        ({"ca_file": "ca", "certificate_file": "client", "key_file": "key"}, True),
        ({"ca_file": "ca"}, False),
        ({"certificate_file": "client", "key_file": "key"}, False),  # the broker's certificate is not trusted
    ],
)
def test_tls_checks_both_sides(outbox, mosquitto, tmp_path, caplog, given, delivered):
    authority = trustme.CA()
    broker = authority.issue_cert("127.0.0.1")
    client = authority.issue_cert("node.example", common_name="hullprint")
    files = {"ca": authority.cert_pem, "broker": broker.private_key_and_cert_chain_pem}
    for name, pem in (files | {"client": client.cert_chain_pems[0], "key": client.private_key_pem}).items():
        pem.write_to_path(tmp_path / name)
    tls = [f"cafile {tmp_path}/ca", f"certfile {tmp_path}/broker", f"keyfile {tmp_path}/broker"]
    mosquitto.start(*tls, "require_certificate true", "use_identity_as_username true")
    url = mosquitto.url.replace("mqtt:", "mqtts:")
    start_publisher(tmp_path, url, **{setting: tmp_path / name for setting, name in given.items()}).finish()
    assert len(outbox) == (0 if delivered else COUNT)
    assert ("Events wait on disk" in caplog.text) != delivered


def test_a_broker_that_acknowledges_nothing_is_sent_one_event_and_none_is_deleted(outbox, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.mqtt.publisher.ANSWER_S", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        publisher = start_publisher(tmp_path, f"mqtt://127.0.0.1:{listener.getsockname()[1]}")
        with listener.accept()[0] as line:
            line.sendall(bytes([0x20, 3, 0, 0, 0]))  # CONNACK
            wait_for(lambda: publisher.connected)
            publisher.finish()
            assert line.makefile("rb").read().count(b"specversion") == 1
    assert len(outbox) == COUNT


def test_the_embedded_broker_carries_events(outbox, tmp_path):
    heard = []
    with embedded_broker(0, tmp_path) as broker, subscription(broker, heard.append):
        start_publisher(tmp_path, str(broker)).finish()
        wait_for(lambda: b"stopped" in heard)
    numbers = [json.loads(payload)["data"]["from_vessel_id"] for payload in heard if payload.startswith(b"{")]
    assert numbers == [str(number) for number in range(COUNT)]


@pytest.mark.parametrize(("access", "warns"), [("write", True), ("readwrite", False)])
def test_a_subscriber_that_may_not_read_is_told_so(outbox, mosquitto, tmp_path, caplog, monkeypatch, access, warns):
    """Mosquitto grants such a subscription, and then sends nothing."""
    timers = []
    monkeypatch.setattr("threading.Timer.start", lambda timer: timers.append(timer))
    (tmp_path / "acl").write_text(f"topic {access} hullprint/#\n")
    mosquitto.start("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    heard = []
    with subscription(BrokerAddress("127.0.0.1", mosquitto.port), heard.append):
        start_publisher(tmp_path, mosquitto.url).finish()
        wait_for(lambda: warns or heard)
        timers[0].function()
    assert ("may not read hullprint/#" in caplog.text) == warns


def test_the_table_shows_events_as_plain_text_and_nothing_else(outbox):
    event = json.loads(outbox.after(0, 1)[0].event)
    event["data"]["vessel_id"] = "\x1b[2Jkept"
    assert event_table.row(json.dumps(event)).split()[1:] == ["vessel.merged", "-", "?[2Jkept", "was", "0"]
    assert [event_table.row(junk) for junk in (b"online", b"\xff", b"[]", b'{"type": 3}')] == [None] * 4
