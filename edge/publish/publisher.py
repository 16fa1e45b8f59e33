"""Carries the outbox to the broker, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.errors import HullprintError
from edge.gallery.database import connect
from edge.gallery.outbox import Outbox
from edge.publish.connection import KEEPALIVE_S, BrokerAddress
from edge.publish.events import topic

log = logging.getLogger(__name__)

MOST_IN_FLIGHT = 16
POLL_S = 0.05
ANSWER_S = 5  # for a handshake, and for the next acknowledgement while stopping
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15


class _HandshakeError(ConnectionError):
    """The broker may not speak this version of MQTT."""


class Publisher(threading.Thread):
    """Each connection gets a new paho client, so that the outbox is the only queue there is."""

    def __init__(self, broker: BrokerAddress, node: str, state: Path, on_failure: Callable[[Exception], None]) -> None:
        super().__init__(name="publisher", daemon=True)
        self._broker, self._node, self._state, self._on_failure = broker, node, state, on_failure
        self._retained = {topic(node, "available"): "online"}
        self._finishing = threading.Event()
        self._trouble: str | None = None
        self.connected = False

    @property
    def problem(self) -> str | None:
        trouble = self._trouble or (None if self.connected else "not connected yet")
        return trouble and f"Broker {self._broker}: {trouble}."

    def retain(self, name: str, payload: str) -> None:
        """State that is published now, and again on every connect."""
        self._retained[name] = payload

    def finish(self) -> None:
        """Deliver what can be delivered, say `stopped`, and leave."""
        self._finishing.set()
        self.join()

    def run(self) -> None:
        try:
            with closing(connect(self._state)) as connection:
                connection.execute("PRAGMA synchronous = NORMAL")  # a lost deletion only repeats an event
                self._keep_connected(Outbox(connection, self._node))
        except Exception as error:
            self._on_failure(error)

    def _keep_connected(self, outbox: Outbox) -> None:
        pause_s = FIRST_RETRY_S
        while True:
            last_try, began = self._finishing.is_set(), time.monotonic()
            try:
                try:  # only version 5 lets a broker say that it refused an event
                    return self._session(outbox, MQTTProtocolVersion.MQTTv5)
                except _HandshakeError:
                    return self._session(outbox, MQTTProtocolVersion.MQTTv311)
            except OSError as error:
                if (trouble := error.strerror or str(error)) != self._trouble:
                    log.warning("Broker %s: %s. Events wait on disk.", self._broker, trouble)
                self._trouble = trouble
            if last_try:
                return
            pause_s = FIRST_RETRY_S if time.monotonic() - began > LONGEST_RETRY_S else min(2 * pause_s, LONGEST_RETRY_S)
            self._finishing.wait(pause_s)

    def _session(self, outbox: Outbox, protocol: MQTTProtocolVersion) -> None:
        client, available = self._broker.client(protocol), topic(self._node, "available")
        client.will_set(available, "offline", 1, retain=True)
        try:
            _shake_hands(client, self._broker)
            self.connected = True
            self._deliver(client, outbox)
            farewell: MQTTMessageInfo = client.publish(available, "stopped", 1, retain=True)
            _turn_until(client, farewell.is_published)
            client.disconnect()
        finally:
            self.connected = False
            if link := client.socket():
                link.close()

    def _deliver(self, client: Client, outbox: Outbox) -> None:
        answers: list[tuple[int, ReasonCode]] = []
        client.on_publish = lambda _client, _data, message, reason, _properties: answers.append((message, reason))
        in_flight: dict[int, tuple[int, str]] = {}
        told: dict[str, str] = {}
        allowed: set[str] = set()
        sequence, heard = 0, time.monotonic()
        while True:
            finishing = self._finishing.is_set()
            for name, payload in self._retained.copy().items():
                if told.get(name) != payload:
                    client.publish(name, payload, 1, retain=True)
                    told[name] = payload
            for letter in outbox.after(sequence, MOST_IN_FLIGHT - len(in_flight)):
                if any(name not in allowed for _, name in in_flight.values()):
                    break  # if a topic's first event is refused, none overtakes it
                in_flight[client.publish(letter.topic, letter.event, 1).mid] = letter.sequence, letter.topic
                sequence = letter.sequence
            if finishing and not in_flight:
                return
            if not in_flight:
                heard = time.monotonic()
                self._recover()
            elif time.monotonic() - heard > (ANSWER_S if finishing else 2 * KEEPALIVE_S):
                raise ConnectionError("it does not acknowledge events")
            _turn(client)
            answered = [(*in_flight.pop(message), reason) for message, reason in answers if message in in_flight]
            answers.clear()
            if answered:
                outbox.delivered([number for number, _, reason in answered if not reason.is_failure])
                if refused := [f"it refused {name} ({reason})" for _, name, reason in answered if reason.is_failure]:
                    raise ConnectionError(refused[0])
                allowed.update(name for _, name, _ in answered)
                heard = time.monotonic()
                self._recover()

    def _recover(self) -> None:
        if self._trouble:
            log.info("Broker %s takes events again", self._broker)
        self._trouble = None


def greet(broker: BrokerAddress) -> None:
    """Log in and leave again."""
    client = broker.client(MQTTProtocolVersion.MQTTv311)
    try:
        _shake_hands(client, broker)
        client.disconnect()
    except OSError as error:
        cause = f"Broker {broker}: {error.strerror or error}"
        raise HullprintError(cause, "Check its address, user, password and certificates.") from None


def _shake_hands(client: Client, broker: BrokerAddress) -> None:
    answers: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    client.connect(broker.host, broker.port, KEEPALIVE_S)
    try:
        _turn_until(client, lambda: bool(answers))
    except ConnectionError as error:
        if not answers:
            raise _HandshakeError(str(error)) from None
    if answers[0].is_failure:
        kind = _HandshakeError if answers[0] == "Unsupported protocol version" else ConnectionError
        raise kind(f"it refused the connection ({answers[0]})")


def _turn(client: Client) -> None:
    if client.loop(POLL_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
        raise ConnectionError("the connection was lost")


def _turn_until(client: Client, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + ANSWER_S
    while not done():
        if time.monotonic() > deadline:
            raise ConnectionError("it does not answer")
        _turn(client)
