"""Delivery when a message is over the broker's size limit, or when the outbox holds a large backlog."""

import json
import threading

import pytest
from paho.mqtt.enums import MQTTProtocolVersion

from edge.mqtt.connection import BrokerAddress
from edge.mqtt.publisher import ConnectionLostError, _run_network_loop
from edge.store.database import open_state_beside_daemon
from edge.store.outbox import Outbox
from tests.edge.painted import RED, procession
from tests.edge.test_mqtt import start_publisher
from tests.support import Node, free_port, wait_for, write_video

TOPIC = "hullprint/node/alerts"
LIMITS = {
    "announced": ("max_packet_size 2000", None),
    "not announced": ("message_size_limit 2000", None),
    "MQTT 3.1.1": ("max_packet_size 2000", MQTTProtocolVersion.MQTTv311),
}


def store_events(database, *data):
    events = [json.dumps({"id": str(number), "data": one}) for number, one in enumerate(data)]
    with database:
        query = "INSERT INTO outbox (topic, event, released) VALUES (?, ?, 1)"
        database.executemany(query, [(TOPIC, event) for event in events])
    return Outbox(database, "node")


def received_events(heard):
    wait_for(lambda: ("hullprint/node/available", "stopped") in heard())
    return {event["id"]: event["data"] for event in (json.loads(text) for topic, text in heard() if topic == TOPIC)}


@pytest.fixture(params=LIMITS)
def limited(request, mosquitto, monkeypatch):
    setting, protocol = LIMITS[request.param]
    if protocol:
        client = BrokerAddress.client
        monkeypatch.setattr(BrokerAddress, "client", lambda broker, _wanted: client(broker, protocol))
    mosquitto.start("allow_anonymous true", setting)
    return mosquitto


def test_an_oversized_event_blocks_no_others_and_is_not_lost(database, limited, tmp_path, caplog):
    large = {"reason": "é" * 1500}
    outbox = store_events(database, {}, {"picture": "A" * 9000, "name": "Süd"}, large, {"picture": "A" * 900})
    heard = limited.subscribe()
    publisher = start_publisher(tmp_path, limited.url)
    publisher.finish()
    assert list(received_events(heard).items()) == [
        ("0", {}),
        ("1", {"picture": None, "name": "Süd"}),
        ("3", {"picture": "A" * 900}),
    ]
    assert len(outbox) == 1
    assert "1 message is over its size limit" in publisher.problem
    assert "without its picture" in caplog.text
    assert "max_packet_size" in caplog.text

    limited.stop()
    limited.start()
    heard = limited.subscribe()
    start_publisher(tmp_path, limited.url).finish()
    assert received_events(heard) == {"2": large}


def test_an_oversized_retained_message_blocks_no_events(database, limited, tmp_path):
    outbox = store_events(database)
    publisher = start_publisher(tmp_path, limited.url)
    publisher.retain("hullprint/node/stats", "A" * 3000)
    wait_for(lambda: "size limit" in (publisher.problem or ""))
    store_events(database, {})
    wait_for(lambda: not len(outbox))
    publisher.retain("hullprint/node/stats", "{}")
    wait_for(lambda: not publisher.problem)
    publisher.finish()


def test_a_message_of_exactly_the_limit_is_sent(database, mosquitto, tmp_path):
    outbox = store_events(database, *({"reason": "A" * length} for length in range(1905, 1925)))
    mosquitto.start("allow_anonymous true", "max_packet_size 2000")
    start_publisher(tmp_path, mosquitto.url).finish()
    # Beside its topic and its payload, such a packet has 8 bytes.
    assert min(len(entry.topic + entry.event) + 8 for entry in outbox.after(0, 20)) == 2001


def test_a_limit_that_was_only_inferred_is_tried_again(database, mosquitto, tmp_path, monkeypatch):
    def lose_the_connection(client, *wait_s):
        if cutting.is_set() and any(len(one.payload) > 2000 for one in client._out_messages.values()):
            raise ConnectionLostError
        _run_network_loop(client, *wait_s)

    cutting = threading.Event()
    cutting.set()
    monkeypatch.setattr("edge.mqtt.publisher._run_network_loop", lose_the_connection)
    outbox = store_events(database, {"reason": "A" * 3000})
    mosquitto.start()
    publisher = start_publisher(tmp_path, mosquitto.url)
    wait_for(lambda: "size limit" in (publisher.problem or ""))
    cutting.clear()
    monkeypatch.setattr("edge.mqtt.size_limit.INFERRED_FOR_S", 0)
    wait_for(lambda: not len(outbox) and not publisher.problem)
    publisher.finish()


@pytest.mark.parametrize("recording_ends", [False, True])
def test_a_signal_does_not_wait_for_a_backlog(mosquitto, tmp_path, recording_ends):
    mosquitto.start()
    video = write_video(tmp_path / "quay.mp4", procession(RED)[:2])
    node = Node(tmp_path / "node", mqtt={"url": mosquitto.url})
    with node, open_state_beside_daemon(node.state, create=True) as database:
        outbox = store_events(database, *[{}] * 100_000)
        node.start(video if recording_ends else f"rtsp://127.0.0.1:{free_port()}/live")
        wait_for(lambda: len(outbox) < 100_000 and (not recording_ends or "quay: ended" in node.log))
        node.stop()
        assert f"{len(outbox)} events wait for the next run" in node.log
        assert len(outbox) > 0
    heard = mosquitto.subscribe()
    assert wait_for(lambda: dict(heard()).get("hullprint/node/available")) == "stopped"
