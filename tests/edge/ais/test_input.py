import json
import socket
import threading
from contextlib import closing
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyais import encode_dict
from pyais.messages import TagBlock

from edge.ais.message import Message
from edge.ais.nmea import Decoder
from edge.ais.sources import NetworkFeed, recorded
from edge.core.errors import HullprintError
from tests.support import free_port, run

PLACE = {"lat": 54.3, "lon": 10.1, "speed": 6.5, "course": 90}
NOON_S = 1_780_315_200  # of 1 June 2026
STATIC = {"type": 5, "mmsi": 211000001, "shipname": "ANNA", "ship_type": 70, "to_bow": 60, "to_stern": 20}


def sentences(**fields):
    return [line.encode() for line in encode_dict(fields)]


def decoded(*lines):
    decoder = Decoder()
    return list(filter(None, map(decoder.decode, lines))), decoder.bad_lines


def test_a_real_receivers_stream_is_read_whole(real_data):
    done = run("edge", "ais", real_data / "ais/denmark.nmea", "--json")
    messages = list(map(json.loads, done.stdout.splitlines()))
    assert (len(messages), len({one["mmsi"] for one in messages})) == (4051, 1933)
    assert "4051 messages from 1933 stations" in done.stderr


@pytest.mark.parametrize("kind", [1, 18, 19])
def test_positions_of_both_classes_and_values_that_are_not_available(kind):
    unknown = {"lat": 91, "lon": 181, "speed": 102.3, "course": 360}
    lines = [line for fields in (PLACE, unknown) for line in sentences(type=kind, mmsi=7, **fields)]
    assert decoded(*lines) == ([Message(7, kind, None, 54.3, 10.1, 6.5, 90), Message(7, kind)], 0)


def test_parts_are_joined_across_other_lines_and_keep_the_time_of_their_tag_block():
    (first, second) = sentences(**STATIC)
    (between,) = sentences(type=24, mmsi=8, partno=0, shipname="BERTA")
    tagged = b"\\%s\\%s" % (TagBlock.create(receiver_timestamp=NOON_S), first)
    anna = Message(211000001, 5, NOON_S, name="ANNA", ship_type="cargo", length_m=80)
    assert decoded(tagged, b"$GPTXT,other*00", between, second) == ([Message(8, 24, name="BERTA"), anna], 0)


def test_bad_lines_are_counted_and_skipped():
    (good,) = sentences(type=1, mmsi=7, **PLACE)
    bad = good[:-2] + b"00", good[:20], b"\xff\xfe", b"!" * 5000, sentences(**STATIC)[1]
    assert decoded(*bad, good) == (decoded(good)[0], len(bad))


@given(st.integers(0, 80), st.binary(max_size=8))
def test_no_damage_to_a_line_gives_another_message(place, noise):
    (good,) = sentences(type=1, mmsi=7, **PLACE)
    assert set(decoded(good[:place] + noise + good[place + 1 :], good)[0]) == set(decoded(good)[0])


def test_a_tcp_feed_reconnects_and_lines_may_be_cut_anywhere(monkeypatch):
    monkeypatch.setattr("edge.ais.sources.FIRST_RETRY_S", 0.01)

    def serve():
        for pieces in ((b"one\r\ntw", b"o\r\n"), (b"three\n",)):
            with receiver.accept()[0] as client:
                for piece in pieces:
                    client.sendall(piece)

    with socket.create_server(("127.0.0.1", 0)) as receiver:
        threading.Thread(target=serve, daemon=True).start()
        lines = NetworkFeed(f"tcp://127.0.0.1:{receiver.getsockname()[1]}").lines_with_reconnect(threading.Event())
        assert list(islice(filter(None, lines), 3)) == [b"one", b"two", b"three"]


def test_a_udp_feed_needs_no_line_ends():
    port = free_port()
    with closing(NetworkFeed(f"udp://127.0.0.1:{port}")) as line, socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in (b"one", b"two\r\nthree"):
            sender.sendto(packet, ("127.0.0.1", port))
        assert list(islice(filter(None, line.lines(threading.Event())), 3)) == [b"one", b"two", b"three"]


def table(tmp_path, text):
    (tmp_path / "ais.csv").write_text(text)
    return list(recorded(tmp_path / "ais.csv", Decoder(), None))


@pytest.mark.parametrize(
    "text",
    [
        "MMSI,BaseDateTime,LAT,LON,SOG,COG\n7,2026-06-01T12:00:00,54.3,10.1,6.5,90\n",
        "Export\n\nTimestamp;MMSI;Latitude;Longitude;SOG;COG\n01.06.2026 12:00:00;7;54,3;10,1;6,5;90\n;;;;;\n",
        f",mmsi,lon,lat,speed,course,timestamp\n0,7,10.1,54.3,6.5,90,{NOON_S}000\n",
        "mmsi\ttime\tlat\tlon\tsog\tcog\n7\t2026-06-01 14:00:00+02:00\t54.3\t10.1\t6.5\t90\n",
        "mmsi,time (UTC),lat,lon,sog (kn),cog\n7.0,01.06.2026 14:00:00 UTC+2,54.3,10.1,6.5,90\n",
        "mmsi,time [GMT],lat,lon,sog,cog\n7,2026-06-01 08:30:00 GMT-0330,54.3,10.1,6.5,90\n",
    ],
)
def test_a_table_is_read_as_its_source_writes_it(tmp_path, text):
    assert table(tmp_path, text) == [Message(7, None, NOON_S, 54.3, 10.1, 6.5, 90)]


@pytest.mark.parametrize(
    ("heading", "time", "message"),
    [
        ("time", "01/06/2026 12:00:00", "line 2.*day or the month first"),
        ("time", "13/06/2026 12:00:00 CEST", "line 2.*zone CEST"),
        ("time", "202606131205", "line 2.*not a date with a time"),
        ("Time (UTC+8)", "2026-06-13 12:00:00", "has a column"),
        ("time,speed (km/h)", "2026-06-13 12:00:00,9", "has a column"),
    ],
)
def test_an_ambiguous_time_or_unit_is_refused(tmp_path, heading, time, message):
    with pytest.raises(HullprintError, match=message):
        table(tmp_path, f"mmsi,{heading},lat,lon\n7,{time},54.3,10.1\n")


@pytest.mark.parametrize("stamp", [f"{NOON_S}", f"{NOON_S}000", f"d-92,{NOON_S}.0"])
def test_a_time_may_follow_the_checksum(stamp):
    (line,) = sentences(type=1, mmsi=7, **PLACE)
    assert decoded(line + f",{stamp}".encode())[0][0].time_s == NOON_S


def test_sentences_in_one_datagram_need_no_line_ends():
    (report,) = sentences(type=1, mmsi=7, **PLACE)
    tags = b"\\%s\\" % TagBlock.create(receiver_timestamp=NOON_S)
    lines = [report, tags + tags + report, b"$GPTXT,other*00", *sentences(**STATIC), report]
    port = free_port()
    with closing(NetworkFeed(f"udp://127.0.0.1:{port}")) as feed, socket.socket(type=socket.SOCK_DGRAM) as relay:
        relay.sendto(b"".join(lines), ("127.0.0.1", port))
        assert list(islice(feed.lines(threading.Event()), len(lines))) == lines
