"""Decodes a receiver's lines, NMEA or JSON, into messages. pyais parses the NMEA."""

import re
from datetime import UTC
from typing import Any

from pyais.exceptions import AISBaseException, UnknownMessageException
from pyais.messages import AISSentence, GatehouseSentence, NMEASentenceFactory, TagBlock

from edge.ais.json_records import compact_time_s, read_record
from edge.ais.message import Message, motion, seconds, ship_name, ship_type

LONGEST_LINE = 16384  # bytes; JSON lines are much longer than NMEA sentences
LONGEST_SENTENCE = 1024
MOST_UNFINISHED = 256  # messages whose later parts have not arrived
# Some receivers append fields to the checksum. The last may be the time.
_TRAILER = re.compile(rb"(?<=\*[0-9A-Fa-f]{2}),[^*]*?((?<!\d)\d{10}(?:\d{3}|\.\d+)?)?$")
_CATCHER_TRAILER = re.compile(rb" \( MSG: .*?(?:timestamp: (\d{14})[^)]*)?\)$")
# A logger may put the time first. A date there is in an unknown zone, so only seconds since 1970 are taken.
_LEADER = re.compile(rb"(?:\d{4}-\d\d-\d\d[ T][\d:]{8} )?(\d{10}(?:\d{3}|\.\d+)?)[:,;\s]+")
_TAG_BLOCK = re.compile(rb"\\([^\\]*)\\")
POSITION_BITS = {1: 128, 2: 128, 3: 128, 18: 124, 19: 124}  # by message type; a shorter payload is cut off


class Decoder:
    """Bad lines are counted and skipped. NMEA sentences that are not AIS are skipped without being counted."""

    def __init__(self) -> None:
        self.bad_lines = 0
        self._unfinished: dict[tuple[object, ...], tuple[float | None, list[AISSentence]]] = {}
        self._announced_s: float | None = None

    def decode(self, line: bytes) -> Message | None:
        """The message that this line completes, if any."""
        line = line.strip().removeprefix(b"\xef\xbb\xbf")
        try:
            if len(line) > LONGEST_LINE:
                raise ValueError
            time_s = None
            if leader := _LEADER.match(line):
                time_s = seconds(float(leader[1]))
                line = line[leader.end() :]
            return self._decode_json(line, time_s) if line.startswith(b"{") else self._decode_nmea(line, time_s)
        except (AISBaseException, ValueError, LookupError, TypeError):
            self.bad_lines += 1
            return None

    def _decode_json(self, line: bytes, logged_s: float | None) -> Message | None:
        if not (record := read_record(line)):
            return None
        time_s = record.time_s or logged_s
        if not record.nmea:
            return record.message(time_s)
        return [self._decode_nmea(sentence.encode(), time_s) for sentence in record.nmea][-1]

    def _decode_nmea(self, line: bytes, logged_s: float | None) -> Message | None:
        if len(line) > LONGEST_SENTENCE:
            raise ValueError
        tagged_s, line = _split_tag_blocks(line)
        trailing_s, line = _split_trailer(line)
        if not line:
            self._announced_s = tagged_s or self._announced_s
            return None
        try:
            sentence = NMEASentenceFactory.produce(line)
        except UnknownMessageException:
            if line.startswith(b"$") and b"!" not in line:  # with a `!`, it has swallowed an AIS sentence
                return None
            raise
        if isinstance(sentence, GatehouseSentence):
            self._announced_s = sentence.timestamp.replace(tzinfo=UTC).timestamp()
        elif isinstance(sentence, AISSentence):
            received_s = tagged_s or self._announced_s or trailing_s or logged_s
            self._announced_s = None
            return self._assemble(sentence, received_s)
        return None

    def _assemble(self, sentence: AISSentence, received_s: float | None) -> Message | None:
        if not sentence.is_valid:
            raise ValueError
        slot = sentence.talker, sentence.channel, sentence.seq_id, sentence.frag_cnt
        time_s, parts = self._unfinished.pop(slot, (None, []))
        if sentence.frag_num != len(parts) + 1:
            self.bad_lines += len(parts)
            time_s = None
            parts = []
            if sentence.frag_num > 1:
                raise ValueError
        time_s = time_s or received_s
        parts = [*parts, sentence]
        if len(parts) == sentence.frag_cnt:
            return _message(AISSentence.assemble_from_iterable(parts), time_s)
        self._unfinished[slot] = time_s, parts
        if len(self._unfinished) > MOST_UNFINISHED:
            self.bad_lines += len(self._unfinished.pop(next(iter(self._unfinished)))[1])
        return None


def _split_tag_blocks(line: bytes) -> tuple[float | None, bytes]:
    """Returns the time and the rest of the line. Relays prepend tag blocks, so the last time is the receiver's."""
    time_s = None
    while block := _TAG_BLOCK.match(line):
        tags = TagBlock(block[1])
        tags.init()
        if tags.is_valid and tags.receiver_timestamp:
            time_s = seconds(float(tags.receiver_timestamp)) or time_s
        line = line[block.end() :]
    if line.startswith(b"\\"):
        raise ValueError
    return time_s, line


def _split_trailer(line: bytes) -> tuple[float | None, bytes]:
    """The time that follows the checksum, and the line up to there."""
    if trailer := _CATCHER_TRAILER.search(line):
        return compact_time_s(trailer[1].decode()) if trailer[1] else None, line[: trailer.start()]
    if trailer := _TRAILER.search(line):
        return seconds(float(trailer[1] or 0)), line[: trailer.start()]
    return None, line


def _message(sentence: AISSentence, time_s: float | None) -> Message:
    fields: dict[str, Any] = sentence.decode().asdict(enum_as_int=True)
    if fields["mmsi"] is None or 6 * len(sentence.payload) < max(POSITION_BITS.get(sentence.ais_id, 0), 38):
        raise ValueError
    return Message(
        int(fields["mmsi"]),
        sentence.ais_id,
        time_s,
        **motion(*map(fields.get, ("lat", "lon", "speed", "course"))),
        name=ship_name(fields.get("shipname") or fields.get("name")),
        ship_type=ship_type(fields.get("ship_type")),
        length_m=(fields.get("to_bow") or 0) + (fields.get("to_stern") or 0) or None,
    )
