"""Listens to a broker, for `hullprint watch` and the demo."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.core.errors import HullprintError
from edge.mqtt.connection import KEEPALIVE_S, BrokerAddress

log = logging.getLogger(__name__)

ANSWER_S = 10
SILENCE_S = 2
REMEDY = "Start the daemon, or check the broker's address and password."


@contextmanager
def subscription(
    broker: BrokerAddress, on_payload: Callable[[bytes], None], expect_retained: bool = True
) -> Iterator[None]:
    """Pass every Hullprint message to `on_payload`, on another thread, until the block ends. It reconnects by itself.

    A broker may accept a subscription from a user who may not read, and then send nothing. Retained topics normally
    arrive at once, so it warns if none does.
    """
    received = threading.Event()
    answers: queue.Queue[ReasonCode] = queue.Queue()

    def on_connect(client: Client, _data: object, _flags: object, reason: ReasonCode, _properties: object) -> None:
        if reason.is_failure:
            answers.put(reason)
        else:
            client.subscribe("hullprint/#", 1)

    def on_message(_client: Client, _data: object, message: MQTTMessage) -> None:
        received.set()
        on_payload(bytes(message.payload))

    def warn_if_silent() -> None:
        if expect_retained and not received.is_set():
            log.warning(
                "%s sends nothing, not even a node's status. Either no daemon has published there, or this user "
                "may not read hullprint/#. Allow that in the broker's access list, or log in as a user who may.",
                broker,
            )

    client = broker.client(MQTTProtocolVersion.MQTTv311)
    client.on_connect = on_connect
    client.on_subscribe = lambda _client, _data, _message, reasons, _properties: answers.put(reasons[0])
    client.on_message = on_message
    try:
        client.connect(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()
        if (reason := answers.get(timeout=ANSWER_S)).is_failure:
            raise ConnectionError(str(reason))
    except (OSError, queue.Empty) as error:
        client.loop_stop()
        raise HullprintError(f"Cannot subscribe at {broker} ({str(error) or 'no answer'})", REMEDY) from None
    timer = threading.Timer(SILENCE_S, warn_if_silent)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        client.disconnect()
        client.loop_stop()
