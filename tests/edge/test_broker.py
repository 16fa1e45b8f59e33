"""The embedded broker, with Mosquitto's own clients."""

import json
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from paho.mqtt import publish

from edge.core.errors import HullprintError
from edge.mqtt.broker import embedded_broker
from edge.store.broker_sessions import FILE_NAME, BrokerSessions
from tests.edge.painted import GREEN, RED, procession
from tests.servers import program
from tests.support import PATIENCE_S, Node, free_port, wait_for, write_video

BILLING = ("-i", "billing", "-c", "-q", "1")  # a persistent session


def subscriber(port, *options):
    place = ["-h", "127.0.0.1", "-p", str(port), "-W", str(PATIENCE_S)]
    return [program("mosquitto_sub", "install mosquitto-clients"), *place, *options]


def receive(port, *options):
    return subprocess.run(subscriber(port, *options), capture_output=True, text=True, check=True).stdout.splitlines()


def send(port, *messages, qos=1, retain=False):
    publish.multiple([(topic, payload, qos, retain) for topic, payload in messages], "127.0.0.1", port)


def waiting(state):
    with closing(sqlite3.connect(state / FILE_NAME)) as connection:
        return connection.execute("SELECT count(*) FROM messages").fetchone()[0]


def test_a_persistent_session_gets_what_it_has_missed_in_order_also_after_a_restart(tmp_path):
    numbers = [str(one) for one in range(90)]
    with embedded_broker(0, tmp_path) as broker:
        receive(broker.port, *BILLING, "-t", "lock/+", "-E")
        receive(broker.port, "-i", "other", "-c", "-q", "1", "-t", "marina", "-E")
        send(broker.port, ("marina", "not for billing"), *(("lock/gate", one) for one in numbers[:45]))
    with embedded_broker(0, tmp_path) as broker:
        send(broker.port, *(("lock/gate", one) for one in numbers[45:]), qos=2)
        assert receive(broker.port, *BILLING, "-t", "lock/+", "-C", "90") == numbers
        assert receive(broker.port, "-i", "other", "-c", "-q", "1", "-t", "marina", "-C", "1") == ["not for billing"]
        receive(broker.port, "-i", "billing", "-t", "lock/+", "-E")  # a clean session ends the persistent one
        receive(broker.port, "-i", "other", "-t", "marina", "-E")
        assert waiting(tmp_path) == 0


def test_what_a_subscriber_has_not_acknowledged_is_sent_again(tmp_path):
    with embedded_broker(0, tmp_path) as broker:
        receive(broker.port, *BILLING, "-t", "lock", "-E")
        with socket.create_connection(("127.0.0.1", broker.port), PATIENCE_S) as silent:
            silent.sendall(b"\x10\x13\0\x04MQTT\x04\0\0\0\0\x07billing")
            assert silent.recv(4) == b"\x20\x02\x01\0"  # the session is present
            send(broker.port, ("lock", "first"))
            assert silent.recv(99).endswith(b"first")
            assert receive(broker.port, *BILLING, "-t", "lock", "-C", "1") == ["first"]  # it takes the session over


def test_a_subscriber_misses_no_event_when_the_daemon_is_killed_and_started_again(tmp_path):
    port = free_port()
    options = (*BILLING, "-t", "hullprint/+/+/track", "-t", "hullprint/+/+/identity")
    video = write_video(tmp_path / "quay.mp4", procession(RED, GREEN))
    with Node(tmp_path / "lock", mqtt={"embedded_port": port}) as node:
        node.state.mkdir()
        with embedded_broker(port, node.state):
            receive(port, *options, "-E")
        node.start(video)
        wait_for(node.events)
        node.kill()
        node.start(video).finish()
    events = {one["sequence"]: one for one in node.events()}
    assert list(map(int, events)) == list(range(1, len(events) + 1))
    with embedded_broker(port, node.state):
        heard = map(json.loads, receive(port, *options, "-C", str(waiting(node.state))))
    assert {one["sequence"]: one for one in heard} == events


def test_retained_messages_and_wills(tmp_path):
    with embedded_broker(0, tmp_path) as broker:
        send(broker.port, ("a", "old"), ("a", "new"), ("b", "gone"), ("b", ""), ("c", "last"), retain=True)
        assert receive(broker.port, "-t", "#", "-v", "-C", "2") == ["a new", "c last"]
        will = ("--will-topic", "will", "--will-payload", "offline", "--will-retain")
        with subprocess.Popen(subscriber(broker.port, "-t", "a", *will), stdout=subprocess.PIPE) as dying:
            dying.stdout.readline()
            dying.send_signal(signal.SIGKILL)
        assert receive(broker.port, "-t", "will", "-V", "31", "-C", "1") == ["offline"]


@pytest.mark.parametrize(
    "junk", [b"POST / HTTP/1.1\r\n\r\n" * 9, b"\x10\xff\xff\xff\xff\x01", b"\x10\x02\0\x09", b"\xf0\0", b"\xc0\0"]
)
def test_a_client_that_speaks_no_mqtt_is_disconnected(tmp_path, caplog, junk):
    with embedded_broker(0, tmp_path) as broker, socket.create_connection(("127.0.0.1", broker.port), 9) as client:
        client.sendall(junk)
        assert client.recv(9) == b""
    assert not caplog.text


def test_an_abandoned_session_ends_and_the_log_says_so(tmp_path, monkeypatch, caplog):
    with embedded_broker(0, tmp_path) as broker:
        receive(broker.port, *BILLING, "-t", "lock", "-E")
        send(broker.port, ("lock", "first"))
    monkeypatch.setattr("edge.mqtt.broker.HOUR_S", 0.001)
    monkeypatch.setattr("edge.mqtt.broker.SESSION_DAYS", 1)
    with embedded_broker(0, tmp_path):
        wait_for(lambda: not waiting(tmp_path))
    assert "'billing' has been away" in caplog.text


def test_a_message_that_cannot_be_stored_is_not_acknowledged(tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with embedded_broker(0, tmp_path) as broker, socket.create_connection(("127.0.0.1", broker.port), 9) as client:
        receive(broker.port, *BILLING, "-t", "lock", "-E")
        monkeypatch.setattr(BrokerSessions, "add_message", fail)
        client.sendall(b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01p" + b"\x32\x09\0\x04lock\0\x01x" + b"\xc0\0")
        assert client.makefile("rb").read(6) == b"\x20\x02\0\0" + b"\xd0\0"  # only the ping is answered
    assert "disk is full" in caplog.text


def test_a_damaged_file_is_named_with_its_remedy(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(HullprintError, match=r"damaged.*Move it away"), embedded_broker(0, tmp_path):
        pass
