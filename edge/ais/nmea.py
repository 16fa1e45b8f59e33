"""From lines of NMEA to messages, through pyais."""

import re
from datetime import UTC
from typing import Any

from pyais.exceptions import AISBaseException, UnknownMessageException
from pyais.messages import AISSentence, GatehouseSentence, NMEASentenceFactory

from edge.ais.message import Message, motion, seconds, ship_name, ship_type

LONGEST_LINE = 1024
MOST_UNFINISHED = 256
# Some receivers add fields, and the time.
_TRAILER = re.compile(rb"(?<=\*[0-9A-Fa-f]{2}),[^*]*?((?<!\d)\d{10}(?:\d{3}|\.\d+)?)?$")
POSITION_BITS = {1: 128, 2: 128, 3: 128, 18: 124, 19: 124}  # a shorter one would give half of a number


class Decoder:
    """Bad lines are counted and skipped. Other kinds of sentence are only skipped."""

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
            if trailer := _TRAILER.search(line):
                line, self._announced_s = line[: trailer.start()], self._announced_s or seconds(float(trailer[1] or 0))
            sentence = NMEASentenceFactory.produce(line) if line else None
            if isinstance(sentence, GatehouseSentence):
                self._announced_s = sentence.timestamp.replace(tzinfo=UTC).timestamp()
            elif isinstance(sentence, AISSentence):
                return self._assemble(sentence)
        except UnknownMessageException:
            self.bad_lines += not line.startswith((b"$", b"\\"))
        except (AISBaseException, ValueError, LookupError, TypeError):
            self.bad_lines += 1
        return None

    def _assemble(self, sentence: AISSentence) -> Message | None:
        announced_s, self._announced_s = self._announced_s, None
        if not sentence.is_valid:
            raise ValueError
        slot = sentence.talker, sentence.channel, sentence.seq_id, sentence.frag_cnt
        time_s, parts = self._unfinished.pop(slot, (None, []))
        if sentence.frag_num != len(parts) + 1:
            self.bad_lines += len(parts)
            time_s, parts = None, []
            if sentence.frag_num > 1:
                raise ValueError
        time_s, parts = time_s or _tagged_time(sentence) or announced_s, [*parts, sentence]
        if len(parts) == sentence.frag_cnt:
            return _message(AISSentence.assemble_from_iterable(parts), time_s)
        self._unfinished[slot] = time_s, parts
        if len(self._unfinished) > MOST_UNFINISHED:
            self.bad_lines += len(self._unfinished.pop(next(iter(self._unfinished)))[1])
        return None


def _tagged_time(sentence: AISSentence) -> float | None:
    if not (tags := sentence.tag_block):
        return None
    tags.init()
    return seconds(float(tags.receiver_timestamp)) if tags.is_valid and tags.receiver_timestamp else None


def _message(sentence: AISSentence, time_s: float | None) -> Message:
    said: dict[str, Any] = sentence.decode().asdict(enum_as_int=True)
    if said["mmsi"] is None or 6 * len(sentence.payload) < max(POSITION_BITS.get(sentence.ais_id, 0), 38):
        raise ValueError
    return Message(
        int(said["mmsi"]),
        sentence.ais_id,
        time_s,
        **motion(*map(said.get, ("lat", "lon", "speed", "course"))),
        name=ship_name(said.get("shipname") or said.get("name")),
        ship_type=ship_type(said.get("ship_type")),
        length_m=(said.get("to_bow") or 0) + (said.get("to_stern") or 0) or None,
    )
