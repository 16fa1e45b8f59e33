"""One client's connection to the embedded broker: packets in, and packets out."""

import asyncio
import socket
from itertools import cycle
from typing import Any

from amqtt.adapters import BufferReader, StreamReaderAdapter
from amqtt.mqtt import packet_class
from amqtt.mqtt.packet import MQTTFixedHeader, MQTTPacket
from amqtt.mqtt.publish import PublishPacket

from edge.store.broker_sessions import Message, Session

LARGEST_PACKET = 16 << 20
MOST_UNACKNOWLEDGED = 50_000  # MQTT has 65,535 packet ids
MOST_UNREAD_BYTES = 64 << 20


class BrokerClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = StreamReaderAdapter(reader)
        self._writer = writer
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._packet_ids = cycle(range(1, 1 << 16))
        self.session = Session("")
        self.unacknowledged: dict[int, asyncio.Future[None]] = {}  # by packet id
        self.unreleased: set[int] = set()  # the ids of its packets of QoS 2, so that a repeat is not passed on
        self.has_backlog = asyncio.Event()
        self.has_left = asyncio.Event()

    async def receive(self) -> Any:
        """The next packet."""
        header = await MQTTFixedHeader.from_stream(self._reader)
        if not header or header.remaining_length > LARGEST_PACKET:
            raise ConnectionError
        content = BufferReader(await self._reader.read(header.remaining_length))
        return await packet_class(header).from_stream(content, header)

    def send(self, packet: MQTTPacket[Any, Any, Any]) -> None:
        """A client that has stopped reading is disconnected, so that it cannot fill the memory."""
        unread_bytes = self._writer.transport.get_write_buffer_size()
        if unread_bytes > MOST_UNREAD_BYTES or len(self.unacknowledged) > MOST_UNACKNOWLEDGED:
            self.disconnect()
        elif not self._writer.is_closing():
            self._writer.write(packet.to_bytes())

    def deliver(self, message: Message, qos: int, as_retained: bool = False) -> asyncio.Future[None]:
        """The future is done when the client has acknowledged the message, which it never does at QoS 0."""
        acknowledged = asyncio.get_running_loop().create_future()
        packet_id = next(self._packet_ids) if qos else None
        if packet_id:
            self.unacknowledged[packet_id] = acknowledged
        self.send(PublishPacket.build(message.topic, message.payload, packet_id, False, qos, as_retained))
        return acknowledged

    def note_acknowledgement(self, packet_id: int) -> None:
        if (acknowledged := self.unacknowledged.pop(packet_id, None)) and not acknowledged.done():
            acknowledged.set_result(None)

    def disconnect(self) -> None:
        self._writer.transport.abort()
