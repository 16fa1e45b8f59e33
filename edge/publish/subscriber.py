"""Listens to a broker, for `hullprint watch` and the demo."""

import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.errors import HullprintError
from edge.publish.connection import KEEPALIVE_S, BrokerAddress

ANSWER_S = 10
REMEDY = "Start the daemon, or check the broker's address and password."


@contextmanager
def subscription(broker: BrokerAddress, hear: Callable[[bytes], None]) -> Iterator[None]:
    """While inside, every Hullprint message goes to `hear`, on another thread. A lost connection is made again."""
    answers: queue.Queue[ReasonCode] = queue.Queue()

    def on_connect(client: Client, _data: object, _flags: object, reason: ReasonCode, _properties: object) -> None:
        if reason.is_failure:
            answers.put(reason)
        else:
            client.subscribe("hullprint/#", 1)

    client = broker.client(MQTTProtocolVersion.MQTTv311)
    client.on_connect = on_connect
    client.on_subscribe = lambda _client, _data, _message, reasons, _properties: answers.put(reasons[0])
    client.on_message = lambda _client, _data, message: hear(bytes(message.payload))
    try:
        client.connect(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()
        if (reason := answers.get(timeout=ANSWER_S)).is_failure:
            raise ConnectionError(str(reason))
    except (OSError, queue.Empty) as error:
        client.loop_stop()
        raise HullprintError(f"Cannot subscribe at {broker} ({str(error) or 'no answer'})", REMEDY) from None
    try:
        yield
    finally:
        client.disconnect()
        client.loop_stop()
