"""AIS as other programs and services write it."""

import bz2
import gzip
import json
import lzma
import socket
import threading

import pytest
from pyais.messages import TagBlock

from edge.ais.message import Message
from edge.ais.nmea import Decoder
from edge.ais.sources import messages_from, recorded
from edge.ais.traffic import Traffic
from edge.core.errors import HullprintError
from tests.edge.ais.test_input import NOON_S, PLACE, STATIC, decoded, sentences, table
from tests.edge.ais.traffic import POSE

(REPORT,) = sentences(type=1, mmsi=7, **PLACE)
AT_NOON = Message(7, 1, NOON_S, 54.3, 10.1, 6.5, 90)
UNTIMED = Message(7, 1, None, 54.3, 10.1, 6.5, 90)
ROW = Message(7, None, NOON_S, 54.3, 10.1, 6.5, 90)
GPSD = {"class": "AIS", "device": "stdin", "type": 1, "mmsi": 7, "scaled": True} | PLACE
GPSD_GREETING = b'{"class":"VERSION","release":"3.22","rev":"3.22","proto_major":3,"proto_minor":14}'
GPSD_ANSWER = b'{"class":"WATCH","enable":true,"json":true,"nmea":false}'
CATCHER = {"class": "AIS", "device": "AIS-catcher", "mmsi": 7, "type": 1, "nmea": [REPORT.decode()]}
AISHUB = '"MMSI","TSTAMP","LATITUDE","LONGITUDE","COG","SOG","HEADING","NAME","TYPE","A","B","C","D"\n'


def tags(**fields):
    return b"\\%s\\" % TagBlock.create(**fields)


def as_line(record):
    return json.dumps(record).encode()


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("SPEED (KNOTSx10),COURSE", "65,90"),
        ("SPEED_KNOTSx10,COURSE", "65,90"),
        ("sog [0.1 kn],cog (1/10 deg)", "65,900"),
        ("Speed (knots × 100),Course (°)", "650,90"),
        ("speed_knots,course", "6.5,90"),
    ],
)
def test_a_heading_gives_its_columns_scale(tmp_path, heading, cells):
    assert table(tmp_path, f"MMSI,TIMESTAMP UTC,LAT,LON,{heading}\n7,2026-06-01 12:00:00,54.3,10.1,{cells}\n") == [ROW]


@pytest.mark.parametrize(
    ("written", "motion"), [("6.5,-139.6", (6.5, 270)), ("-42.4,90", (60, 90)), ("-0.1,-49.6", (None, None))]
)
def test_noaas_negative_values_have_overflowed(tmp_path, written, motion):
    (one,) = table(tmp_path, f"MMSI,BaseDateTime,LAT,LON,SOG,COG\n7,2026-06-01T12:00:00,54.3,10.1,{written}\n")
    assert (one.speed_kn, one.course) == motion


def test_a_negative_course_from_elsewhere_is_not_guessed(tmp_path, caplog):
    (one,) = table(tmp_path, f"mmsi,time,lat,lon,sog,cog\n7,{NOON_S},54.3,10.1,6.5,-90\n")
    assert one.course is None
    assert "line 2" in caplog.text


@pytest.mark.parametrize("cells", ['"2026-06-01 12:00:00 GMT",54.3,10.1,90,6.5', f"{NOON_S},32580000,6060000,900,65"])
def test_aishub_in_both_of_its_formats(tmp_path, cells):
    anna = Message(7, None, NOON_S, 54.3, 10.1, 6.5, 90, "ANNA", "cargo", 80)
    assert table(tmp_path, f'{AISHUB}7,{cells},511,"ANNA",70,60,20,5,5\n') == [anna]


def test_a_table_whose_positions_are_not_degrees_is_refused(tmp_path):
    with pytest.raises(HullprintError, match=r"line 2.*degrees"):
        table(tmp_path, f"mmsi,time,lat,lon\n7,{NOON_S},543000000,101000000\n")


@pytest.mark.parametrize("kind", [1, None])
@pytest.mark.parametrize(
    ("mmsi", "vessels"), [(970123456, 0), (972123456, 0), (974123456, 0), (982111234, 1), (97012, 1)]
)
def test_a_distress_beacon_is_not_a_vessel(kind, mmsi, vessels):
    traffic = Traffic([POSE], 60)
    traffic.hear(0, 0, Message(mmsi, kind, None, 54.3, 10.1, 0, 0))
    assert len(traffic.transmitters(0)) == vessels


@pytest.mark.parametrize(
    "line",
    [
        tags(source_station="mast") + tags(receiver_timestamp=NOON_S) + REPORT,
        tags(receiver_timestamp=NOON_S) + tags(source_station="relay") + tags(text="x") + REPORT,
        b"%d.0: %s" % (NOON_S, REPORT),
        REPORT + b" ( MSG: 1, REPEAT: 0, MMSI: 7, signalpower: -44.0, ppm: 0, timestamp: 20260601120000)",
        as_line(CATCHER | {"rxtime": "20260601120000"}),
        as_line(CATCHER | {"rxuxtime": NOON_S}),
        as_line(GPSD | {"timestamp": "2026-06-01T14:00:00+0200"}),
        b"2026-06-01 14:00:00 %d.000000: %s" % (NOON_S, as_line(GPSD)),
    ],
    ids=range(8),
)
def test_a_report_with_its_time(line):
    assert decoded(line) == ([AT_NOON], 0)


def test_the_time_of_a_line_that_is_skipped_is_not_given_to_the_next():
    assert decoded(b"$GPTXT,other*00,%d" % NOON_S, REPORT) == ([UNTIMED], 0)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, UNTIMED),
        ({"scaled": False, "lat": 32580000, "lon": 6060000, "speed": 65, "course": 900}, UNTIMED),
        ({"speed": "nan", "lat": 91, "lon": 181, "course": 360}, Message(7, 1)),
        ({"type": 27, "scaled": False, "lat": 32580, "lon": 6060, "speed": 6}, Message(7, 27, None, 54.3, 10.1, 6, 90)),
    ],
)
def test_gpsds_positions(changes, expected):
    assert decoded(GPSD_GREETING, GPSD_ANSWER, as_line(GPSD | changes)) == ([expected], 0)


def test_static_data_in_json():
    gpsd = {"class": "AIS", "scaled": True, "shiptype": 70} | {k: v for k, v in STATIC.items() if k != "ship_type"}
    catcher = CATCHER | {"nmea": [one.decode() for one in sentences(**STATIC)]}
    anna = Message(211000001, 5, name="ANNA", ship_type="cargo", length_m=80)
    assert decoded(as_line(gpsd), as_line(catcher)) == ([anna, anna], 0)


@pytest.mark.parametrize(
    "line",
    [
        b"\\s:mast*00" + REPORT,
        tags(source_station="mast") + b"junk",
        b"$GPTXT,cut" + REPORT,
        as_line(GPSD)[:-9],
        as_line(GPSD | {"mmsi": None}),
        as_line(GPSD | {"lat": [54.3]}),
        as_line(GPSD | {"timestamp": 1e300, "type": "one"}),
        as_line(CATCHER | {"nmea": [7]}),
        as_line({"other": "JSON"}),
        b'{"a":' * 2000,
    ],
    ids=range(10),
)
def test_no_line_is_lost_without_being_counted(line):
    assert decoded(line, REPORT) == ([UNTIMED], 1)


def test_gpsd_is_asked_for_its_reports():
    def serve():
        with gpsd.accept()[0] as client:
            client.settimeout(5)
            client.sendall(GPSD_GREETING + b"\r\n")
            if client.recv(1024).startswith(b'?WATCH={"enable":true,"json":true'):
                client.sendall(as_line(GPSD) + b"\r\n")

    with socket.create_server(("127.0.0.1", 0)) as gpsd:
        threading.Thread(target=serve, daemon=True).start()
        assert list(messages_from(f"tcp://127.0.0.1:{gpsd.getsockname()[1]}", Decoder(), None)) == [UNTIMED]


def read(path, content):
    path.write_bytes(content)
    return list(recorded(path, Decoder(), None))


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(tmp_path, suffix, library):
    assert read(tmp_path / f"ais.log.1.{suffix}", library.compress(REPORT)) == [UNTIMED]
    text = f"mmsi,time,lat,lon,sog,cog\n7,{NOON_S},54.3,10.1,6.5,90\n"
    assert read(tmp_path / f"ais.csv.{suffix}", library.compress(text.encode())) == [ROW]
    with pytest.raises(HullprintError, match="cannot be unpacked"):
        read(tmp_path / f"plain.{suffix}", REPORT)


def test_a_compressed_log_that_is_still_being_written_gives_what_it_has(tmp_path, caplog):
    assert read(tmp_path / "ais.gz", gzip.compress(3 * (REPORT + b"\n"))[:-8]) == [UNTIMED] * 3
    assert "cut short" in caplog.text


def test_a_small_file_that_unpacks_to_a_huge_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.ais.recordings.LARGEST_TABLE", 1000)
    with pytest.raises(HullprintError, match="is larger than"):
        read(tmp_path / "ais.csv.gz", gzip.compress(bytes(2000)))


def test_a_log_as_powershell_saves_it_and_a_file_that_is_skipped(tmp_path, caplog):
    (tmp_path / "ais.txt").write_text(f"{REPORT.decode()}\r\n", "utf-16")
    (tmp_path / "older.zip").write_bytes(b"PK\3\4")
    assert list(recorded(tmp_path, Decoder(), None)) == [UNTIMED]
    assert "older.zip" in caplog.text


def test_a_receivers_time_of_arrival_is_read():
    (message,), _ = decoded(as_line(CATCHER | {"toa": NOON_S + 0.5}))
    assert message.time_s == NOON_S + 0.5
