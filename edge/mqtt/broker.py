"""The embedded broker, for sites that have none. It speaks MQTT 3.1.1, and listens on loopback only.

amqtt reads and writes the packets. Its own broker is not used, because that keeps its queues in memory, and has none
for a client without a password.
"""

import asyncio
import logging
import socket
import sqlite3
import struct
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from amqtt import errors, mqtt
from amqtt.mqtt import connack
from paho.mqtt.client import topic_matches_sub

from edge.core.ports import LOOPBACK, listen
from edge.mqtt.broker_client import BrokerClient
from edge.mqtt.connection import KEEPALIVE_S, BrokerAddress
from edge.store.broker_sessions import DAMAGED_REMEDY, FILE_NAME, BrokerSessions, Message, Session
from edge.store.database import explain_sqlite_errors

log = logging.getLogger(__name__)

REMEDY = "If a broker runs there, give --mqtt mqtt://localhost:{port}; if not, set mqtt.embedded_port."
PROTOCOLS = {("MQTT", 4), ("MQIsdp", 3)}  # 3.1.1 and 3.1
MOST_IN_FLIGHT = 20
HOUR_S = 3600
SESSION_DAYS = 30
LAST_DELIVERY_S = 2  # how long a broker that stops waits for its subscribers' acknowledgements
CLIENT_FAULTS = OSError, EOFError, ValueError, struct.error
CODEC_FAULTS = errors.AMQTTError, errors.MQTTError, errors.NoDataError, errors.CodecError


@contextmanager
def embedded_broker(port: int, state: Path) -> Iterator[BrokerAddress]:
    """Run the broker on its own thread. With port 0, it takes any free port."""
    with explain_sqlite_errors(state / FILE_NAME, DAMAGED_REMEDY):
        stored = BrokerSessions(state)
        broker = Broker(stored)
    with closing(stored), listen(LOOPBACK, port, REMEDY.format(port=port)) as listener:
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_until_complete, args=[broker.serve(listener)], name="broker")
        thread.start()
        try:
            yield BrokerAddress(*listener.getsockname())
        finally:
            loop.call_soon_threadsafe(broker.stopping.set)
            thread.join()
            loop.close()


class Broker:
    """A message that a persistent session waits for is on disk before its publisher gets the acknowledgement."""

    def __init__(self, stored: BrokerSessions) -> None:
        self._stored = stored
        self._persistent = {session.client_id: session for session in stored.all()}
        self._clients: dict[str, BrokerClient] = {}
        self._retained: dict[str, Message] = {}
        self.stopping = asyncio.Event()

    async def serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._serve_client, sock=listener)
        while not self.stopping.is_set():
            try:
                await asyncio.wait_for(self.stopping.wait(), HOUR_S)
            except TimeoutError:
                self._expire_sessions()
        server.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_DELIVERY_S):
                while any(one.unacknowledged or one.has_backlog.is_set() for one in self._clients.values()):
                    await asyncio.sleep(0.01)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = BrokerClient(reader, writer)
        with closing(writer), suppress(asyncio.CancelledError, *CLIENT_FAULTS, *CODEC_FAULTS), _logging_disk_errors():
            hello = await asyncio.wait_for(client.receive(), KEEPALIVE_S)
            if not isinstance(hello, mqtt.ConnectPacket):
                return
            if (hello.proto_name, hello.proto_level) not in PROTOCOLS:
                return client.send(mqtt.ConnackPacket.build(0, connack.UNACCEPTABLE_PROTOCOL_VERSION))
            if hello.client_id_is_random and not hello.clean_session_flag:
                return client.send(mqtt.ConnackPacket.build(0, connack.IDENTIFIER_REJECTED))
            while earlier := self._clients.get(hello.client_id):
                earlier.disconnect()
                await earlier.has_left.wait()
            self._clients[hello.client_id] = client
            try:
                await self._run_session(client, hello)
            finally:
                del self._clients[hello.client_id]
                client.has_left.set()

    async def _run_session(self, client: BrokerClient, hello: Any) -> None:
        client_id = hello.client_id
        if hello.clean_session_flag and self._persistent.pop(client_id, None):
            self._stored.remove(client_id)
        resumed = self._persistent.get(client_id)
        client.session = resumed or self._stored.begin(client_id)
        if not hello.clean_session_flag:
            self._persistent[client_id] = client.session
            client.has_backlog.set()
        client.send(mqtt.ConnackPacket.build(bool(resumed), connack.CONNECTION_ACCEPTED))
        backlog = asyncio.create_task(self._send_backlog(client))
        has_will = hello.will_flag
        try:
            while True:
                async with asyncio.timeout(1.5 * hello.keep_alive or None):
                    packet = await client.receive()
                if isinstance(packet, mqtt.DisconnectPacket):
                    has_will = False
                    return
                with _logging_disk_errors():  # without an answer, the client keeps its message
                    self._answer(client, packet)
        finally:
            await asyncio.sleep(0)  # lets the backlog's task count the last acknowledgements
            backlog.cancel()
            self._save(client.session)
            if has_will:
                self._route(Message(hello.will_topic, hello.will_message, hello.will_retain_flag, hello.will_qos))

    def _answer(self, client: BrokerClient, packet: Any) -> None:
        subscriptions = client.session.subscriptions
        match packet:
            case mqtt.PublishPacket():
                self._take_message(client, packet)
            case mqtt.PubackPacket():
                client.note_acknowledgement(packet.packet_id)
            case mqtt.PubrelPacket():
                client.unreleased.discard(packet.packet_id)
                client.send(mqtt.PubcompPacket.build(packet.packet_id))
            case mqtt.SubscribePacket(payload=payload, variable_header=header) if payload and header:
                granted = [(pattern, min(qos, 1)) for pattern, qos in payload.topics]
                subscriptions.update(granted)
                self._save(client.session)
                client.send(mqtt.SubackPacket.build(header.packet_id, [qos for _, qos in granted]))
                for message in self._retained.values():
                    if (qos := _qos_for(Session("", dict(granted)), message)) is not None:
                        client.deliver(message, qos, as_retained=True)
            case mqtt.UnsubscribePacket(payload=payload, variable_header=header) if payload and header:
                for pattern in payload.topics:
                    subscriptions.pop(pattern, None)
                self._save(client.session)
                client.send(mqtt.UnsubackPacket.build(header.packet_id))
            case mqtt.PingReqPacket():
                client.send(mqtt.PingRespPacket.build())
            case _:
                raise ConnectionError

    def _take_message(self, client: BrokerClient, packet: Any) -> None:
        if not packet.topic_name or set(packet.topic_name) & set("+#"):
            raise ConnectionError
        if packet.packet_id not in client.unreleased:
            self._route(Message(packet.topic_name, packet.data, packet.retain_flag, packet.qos))
        if packet.qos == 1:
            client.send(mqtt.PubackPacket.build(packet.packet_id))
        elif packet.qos:
            client.unreleased.add(packet.packet_id)
            client.send(mqtt.PubrecPacket.build(packet.packet_id))

    def _route(self, message: Message) -> None:
        waiting = {client_id for client_id, session in self._persistent.items() if _qos_for(session, message)}
        if waiting:
            self._stored.add_message(message)
        for client_id, client in self._clients.items():
            if waiting and client_id in self._persistent:  # all of them, because each has to move past the message
                client.has_backlog.set()
            if client_id not in waiting and (qos := _qos_for(client.session, message)) is not None:
                client.deliver(message, qos)
        if message.is_retained and message.payload:
            self._retained[message.topic] = message
        elif message.is_retained:
            self._retained.pop(message.topic, None)

    async def _send_backlog(self, client: BrokerClient) -> None:
        """A persistent session's position moves past a message only when it has acknowledged all up to that one."""
        session = client.session
        while await client.has_backlog.wait():
            if not (batch := self._stored.messages_after(session.position, MOST_IN_FLIGHT)):
                client.has_backlog.clear()
            sent = {number: client.deliver(one, 1) for number, one in batch.items() if _qos_for(session, one)}
            for number in batch:
                if number in sent:
                    await sent[number]
                session.position = number
            if batch:
                with _logging_disk_errors():
                    self._save(session)

    def _save(self, session: Session) -> None:
        if session.client_id in self._persistent:
            self._stored.save(session)

    def _expire_sessions(self) -> None:
        with _logging_disk_errors():
            for client_id, hours_away in self._stored.count_hour(list(self._clients)).items():
                if hours_away >= SESSION_DAYS * 24:
                    log.warning(
                        "The subscriber %r has been away for %d days. Its session ends.", client_id, SESSION_DAYS
                    )
                    self._stored.remove(client_id)
                    self._persistent.pop(client_id, None)


def _qos_for(session: Session, message: Message) -> int | None:
    """None if the session has not subscribed to the message."""
    granted = [qos for pattern, qos in session.subscriptions.items() if topic_matches_sub(pattern, message.topic)]
    return min(max(granted), message.qos) if granted else None


@contextmanager
def _logging_disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        log.error("The embedded broker cannot use %s (%s). Check the disk's free space.", FILE_NAME, error)
