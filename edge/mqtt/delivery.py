"""Chooses the packets to send over one connection, and handles the broker's acknowledgements."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.size_limit import SizeLimit
from edge.store.outbox import Outbox

log = logging.getLogger(__name__)

MOST_IN_FLIGHT = 16
ALWAYS_ACCEPTED = 128  # bytes; no broker is expected to refuse a packet this small


@dataclass(frozen=True)
class Packet:
    topic: str
    payload: str
    sequence: int | None = None  # the event's number in the outbox; None for a retained topic

    @property
    def key(self) -> int | str:
        return self.sequence or self.topic

    @cached_property
    def size(self) -> int:
        """The bytes of an MQTT 5 PUBLISH with QoS 1. Its length field has one byte for each 7 bits of the length."""
        length = 2 + len(self.topic.encode()) + 2 + 1 + len(self.payload.encode())
        return 1 + -(-length.bit_length() // 7) + length

    def without_picture(self) -> "Packet | None":
        event = json.loads(self.payload)
        if not event["data"].get("picture"):
            return None
        event["data"]["picture"] = None
        return replace(self, payload=json.dumps(event, ensure_ascii=False, separators=(",", ":")))


class Delivery:
    """Sends events in order.

    A packet larger than any acknowledged so far is sent alone. If the connection drops, it is the likely cause.
    """

    def __init__(self, outbox: Outbox, limit: SizeLimit, publish: Callable[[Packet], int]) -> None:
        self._outbox = outbox
        self._limit = limit
        self._publish = publish
        self._in_flight: dict[int, Packet] = {}  # by MQTT's packet id
        self._sequence = 0  # of the last event that was sent or held back
        self._retained: dict[str, str] = {}
        self._allowed_topics: set[str] = set()
        self._largest_answered = 0
        self.too_large: set[int | str] = set()
        self.all_sent = False

    @property
    def unproven(self) -> Packet | None:
        """The packet in flight whose size the broker has not yet accepted."""
        return next(filter(self._is_unproven, self._in_flight.values()), None)

    @property
    def awaits_answer(self) -> bool:
        return bool(self._events_in_flight() or self.unproven)

    @property
    def has_packets_in_flight(self) -> bool:
        return bool(self._in_flight)

    @property
    def was_answered(self) -> bool:
        return self._largest_answered > 0

    def send(self, retained: dict[str, str], with_events: bool) -> None:
        if not self.awaits_answer and self._limit.expire() and self.too_large:
            self._sequence = 0
            self._retained.clear()
            self.too_large.clear()
        self.all_sent = self._send_retained(retained) and (not with_events or self._send_events())

    def take_answers(self, answers: list[tuple[int, ReasonCode]]) -> bool:
        """Delete the acknowledged events, and return whether there were any. A refused one stays, and raises."""
        answered = [(self._in_flight.pop(number), reason) for number, reason in answers if number in self._in_flight]
        delivered = []
        refusals = []
        for packet, reason in answered:
            self._largest_answered = max(self._largest_answered, packet.size)
            self._limit.accepted(packet.key)
            if packet.sequence and reason.is_failure:
                refusals.append(f"it refused {packet.topic} ({reason})")
            elif packet.sequence:
                delivered.append(packet.sequence)
                self._allowed_topics.add(packet.topic)
        if delivered:
            self._outbox.delivered(delivered)
        if refusals:
            raise ConnectionError(refusals[0])
        return bool(delivered)

    def _send_retained(self, retained: dict[str, str]) -> bool:
        for topic, payload in retained.items():
            if self._retained.get(topic) == payload:
                continue
            packet = Packet(topic, payload)
            if packet.size > self._limit.largest:
                self.too_large.add(topic)
            elif self._send_if_ready(packet):
                self.too_large.discard(topic)
            else:
                return False
            self._retained[topic] = payload
        return True

    def _send_events(self) -> bool:
        room = MOST_IN_FLIGHT - len(self._events_in_flight())
        entries = self._outbox.after(self._sequence, room)
        for entry in entries:
            whole = Packet(entry.topic, entry.event, entry.sequence)
            packet = whole if whole.size <= self._limit.largest else whole.without_picture()
            if not packet or packet.size > self._limit.largest:
                self.too_large.add(entry.sequence)
            elif not self._send_if_ready(packet):
                return False
            elif packet is not whole:
                log.warning("An alert is over the broker's size limit (%s), and goes without its picture", self._limit)
            self._sequence = entry.sequence
        return len(entries) < room

    def _send_if_ready(self, packet: Packet) -> bool:
        events = self._events_in_flight()
        if self._is_unproven(packet):
            # After a lost connection, wait until the small packets are acknowledged, to rule out a network fault.
            ready = not (self.awaits_answer or (self._limit.suspect and self._in_flight))
        else:
            ready = not (packet.sequence and self.unproven)
        # Wait for the acknowledgement of each topic's first event. If it is refused, later events must not overtake it.
        if not ready or (packet.sequence and any(one.topic not in self._allowed_topics for one in events)):
            return False
        self._in_flight[self._publish(packet)] = packet
        return True

    def _is_unproven(self, packet: Packet) -> bool:
        return packet.size > max(self._largest_answered, ALWAYS_ACCEPTED)

    def _events_in_flight(self) -> list[Packet]:
        return [packet for packet in self._in_flight.values() if packet.sequence]
