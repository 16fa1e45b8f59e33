"""Publishes the outbox's events and the retained topics, on its own thread."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.core.errors import HullprintError
from edge.core.events import topic
from edge.mqtt.connection import KEEPALIVE_S, BrokerAddress
from edge.mqtt.delivery import Delivery, Packet
from edge.mqtt.size_limit import SizeLimit
from edge.store.database import connect
from edge.store.outbox import Outbox

log = logging.getLogger(__name__)

POLL_S = 0.05
ANSWER_S = 5  # for a handshake, and for the next acknowledgement while stopping
GRACE_S = 2  # how long events are still sent after a signal
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 15


class _HandshakeError(ConnectionError):
    """The broker may not speak this version of MQTT."""


class ConnectionLostError(ConnectionError):
    def __init__(self) -> None:
        super().__init__("the connection was lost")


class _OversizeError(ConnectionError):
    """The connection was lost with a packet that may be too large. Reconnect at once, to test that."""


class Publisher(threading.Thread):
    """Each connection gets a new paho client, so that no event waits in paho's memory instead of the outbox."""

    def __init__(self, broker: BrokerAddress, node: str, state: Path, on_failure: Callable[[Exception], None]) -> None:
        super().__init__(name="publisher", daemon=True)
        self._broker = broker
        self._node = node
        self._state = state
        self._on_failure = on_failure
        self._retained = {topic(node, "available"): "online"}
        self._finishing = threading.Event()
        self._interrupted = threading.Event()
        self._connection_problem: str | None = None
        self._limit = SizeLimit()
        self._too_large: str | None = None
        self.connected = False

    @property
    def problem(self) -> str | None:
        problem = self._connection_problem or self._too_large or (None if self.connected else "not connected yet")
        return problem and f"Broker {self._broker}: {problem}."

    def retain(self, name: str, payload: str) -> None:
        """Publish a retained topic now, and again on every connect."""
        self._retained[name] = payload

    def finish(self, interrupted: threading.Event | None = None) -> None:
        """Send the outbox, publish `stopped` and disconnect. Once `interrupted` is set, send for only GRACE_S more."""
        self._interrupted = interrupted or self._interrupted
        self._finishing.set()
        self.join()

    def run(self) -> None:
        try:
            with closing(connect(self._state)) as connection:
                outbox = Outbox(connection, self._node)
                outbox.skip_fsync()
                self._keep_connected(outbox)
        except Exception as error:
            self._on_failure(error)

    def _keep_connected(self, outbox: Outbox) -> None:
        pause_s = FIRST_RETRY_S
        while True:
            last_try = self._finishing.is_set()
            began = time.monotonic()
            try:
                try:  # only version 5 lets a broker say that it refused an event
                    return self._session(outbox, MQTTProtocolVersion.MQTTv5)
                except _HandshakeError:
                    return self._session(outbox, MQTTProtocolVersion.MQTTv311)
            except _OversizeError:
                if not (last_try and self._interrupted.is_set()):
                    continue
            except OSError as error:
                if isinstance(error, ConnectionRefusedError):  # the broker may restart with another size limit
                    self._limit.forget()
                if (problem := error.strerror or str(error)) != self._connection_problem:
                    log.warning("Broker %s: %s. Events wait on disk.", self._broker, problem)
                self._connection_problem = problem
            if last_try:
                return
            pause_s = FIRST_RETRY_S if time.monotonic() - began > LONGEST_RETRY_S else min(2 * pause_s, LONGEST_RETRY_S)
            self._finishing.wait(pause_s)

    def _session(self, outbox: Outbox, protocol: MQTTProtocolVersion) -> None:
        client = self._broker.client(protocol)
        available = topic(self._node, "available")
        client.will_set(available, "offline", 1, retain=True)
        try:
            properties = _handshake(client, self._broker)
            self._limit.announced = getattr(properties, "MaximumPacketSize", math.inf)
            self.connected = True
            self._deliver(client, outbox)
            stopped_message: MQTTMessageInfo = client.publish(available, "stopped", 1, retain=True)
            _run_network_loop_until(client, stopped_message.is_published)
            client.disconnect()
        finally:
            self.connected = False
            if open_socket := client.socket():
                open_socket.close()

    def _deliver(self, client: Client, outbox: Outbox) -> None:
        def publish(packet: Packet) -> int:
            return client.publish(packet.topic, packet.payload, 1, retain=not packet.sequence).mid

        delivery = Delivery(outbox, self._limit, publish)
        try:
            self._exchange(client, delivery)
        except ConnectionLostError:
            packet = delivery.unproven
            if packet and self._limit.lost_with(packet.key, packet.size, delivery.was_answered):
                raise _OversizeError from None
            raise

    def _exchange(self, client: Client, delivery: Delivery) -> None:
        answers: list[tuple[int, ReasonCode]] = []
        client.on_publish = lambda _client, _data, message, reason, _properties: answers.append((message, reason))
        acknowledged_s = time.monotonic()
        deadline_s = math.inf
        while True:
            finishing = self._finishing.is_set()
            if finishing and self._interrupted.is_set():
                deadline_s = min(deadline_s, time.monotonic() + GRACE_S)
            if not delivery.has_packets_in_flight or (delivery.all_sent and not delivery.awaits_answer):
                acknowledged_s = time.monotonic()
            delivery.send(self._retained.copy(), with_events=time.monotonic() < deadline_s)
            if delivery.all_sent and not delivery.awaits_answer:
                self._report_too_large(len(delivery.too_large))
                if finishing:
                    return
                self._recover()
            elif time.monotonic() - acknowledged_s > (ANSWER_S if finishing else 2 * KEEPALIVE_S):
                raise ConnectionError("it does not acknowledge events")
            # Do not wait while skipping a long run of events that are too large.
            _run_network_loop(client, POLL_S if delivery.all_sent or delivery.has_packets_in_flight else 0)
            if delivery.take_answers(answers):
                acknowledged_s = time.monotonic()
                self._report_too_large(len(delivery.too_large))
                self._recover()
            answers.clear()

    def _report_too_large(self, count: int) -> None:
        before = self._too_large
        self._too_large = None
        if count:
            self._too_large = (
                f"{count} {'message is' if count == 1 else 'messages are'} over its size limit ({self._limit}), "
                "and held back while the others go on. "
                "Raise that limit: in Mosquitto, max_packet_size and message_size_limit"
            )
            if not before:
                log.warning("Broker %s: %s.", self._broker, self._too_large)

    def _recover(self) -> None:
        if self._connection_problem:
            log.info("Broker %s takes events again", self._broker)
        self._connection_problem = None


def check_login(broker: BrokerAddress) -> None:
    """Connect, log in and disconnect. Raises if that fails."""
    client = broker.client(MQTTProtocolVersion.MQTTv311)
    try:
        _handshake(client, broker)
        client.disconnect()
    except OSError as error:
        cause = f"Broker {broker}: {error.strerror or error}"
        raise HullprintError(cause, "Check its address, user, password and certificates.") from None


def _handshake(client: Client, broker: BrokerAddress) -> Properties | None:
    answers: list[tuple[ReasonCode, Properties | None]] = []
    client.on_connect = lambda _client, _data, _flags, reason, properties: answers.append((reason, properties))
    client.connect(broker.host, broker.port, KEEPALIVE_S)
    try:
        _run_network_loop_until(client, lambda: bool(answers))
    except ConnectionError as error:
        if not answers:
            raise _HandshakeError(str(error)) from None
    reason, properties = answers[0]
    if reason.is_failure:
        kind = _HandshakeError if reason == "Unsupported protocol version" else ConnectionError
        raise kind(f"it refused the connection ({reason})")
    return properties


def _run_network_loop(client: Client, wait_s: float = POLL_S) -> None:
    if client.loop(wait_s) != MQTTErrorCode.MQTT_ERR_SUCCESS:
        raise ConnectionLostError


def _run_network_loop_until(client: Client, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + ANSWER_S
    while not done():
        if time.monotonic() > deadline:
            raise ConnectionError("it does not answer")
        _run_network_loop(client)
