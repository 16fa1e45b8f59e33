"""Statements and pages among ten million passages: `python -m tests.benchmarks.large_register [SIZE] [FOLDER]`.

A FOLDER keeps the register for the next run. Ten million passages need about 16 GB there.
"""

import sys
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote
from uuid import uuid4
from zoneinfo import ZoneInfo

import httpx
import numpy as np
import psutil

from edge.core.events import Crossing, TrackData, timestamp
from edge.core.local_time import read_period
from edge.register.statements import Statements
from edge.store.database import FILE_NAME, open_state
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from tests.browser import chromium, tab
from tests.support import Node, free_port, wait_for

A_DAY = 10_000
VESSELS = 20_000
CAMERAS = 4
BERTHS = 200
STAY_DAYS = 3
FIRST_DAY = date(2024, 1, 1)
LOADS = 11
ROME = ZoneInfo("Europe/Rome")
_OPEN = """(place) => new Promise((shown) => {
    const began = performance.now();
    const drawn = () => requestAnimationFrame(() => shown(performance.now() - began));
    new MutationObserver(drawn).observe(document.querySelector("main"), { childList: true });
    location.hash = place;
})"""


def _id(number):
    """SQL for an id of a UUID's length, in no order, as random ones are."""
    return f"printf('%08x-0000-4000-8000-%012x', ({number}) * 2654435761 % 4294967296, {number})"


def _time(seconds):
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', julianday('{FIRST_DAY}') + ({seconds}) / 86400.0)"


def fill(state, size):
    """Each passage crosses a line, every fifth visits a zone, and every tenth has no vessel. Each berth has a
    new stay every three days, and each camera an outage of a minute every day.

    The derived tables are written directly, without the assertions and the stays' visits.
    """
    crossings = [Crossing(line="gate", direction="left_to_right")]
    seen = {
        "box": (0.1, 0.5, 0.4, 0.7),
        "stream_s": 1234.5,
        "seen_at": timestamp(),
        "zones": [],
        "crossings": crossings,
    }
    data = TrackData(camera="camera 0", track_id=str(uuid4()), vessel_id=str(uuid4()), **seen).model_dump_json()
    numbers = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)"
    start_s = f"n * {86_400 / A_DAY}"
    with open_state(state) as database:
        database.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
               PRAGMA cache_size = -1500000"""
        )
        # Indexes are much quicker to build after the rows.
        query = """SELECT type, name, sql FROM sqlite_schema
                   WHERE tbl_name IN ('passages', 'tracks', 'crossings', 'visits')
                   AND type != 'table' AND sql NOT NULL"""
        postponed = database.execute(query).fetchall()
        for kind, name, _ in postponed:
            database.execute(f"DROP {kind} {name}")
        database.execute(
            f"""{numbers} INSERT INTO vessels (id, enrolled_at, active_at, name, notes, aliases, apart, vouched)
                SELECT {_id("n")}, {_time(0)}, {_time(0)}, 'Anna ' || n, '', '[]', '[]', 0 FROM numbers""",
            (VESSELS,),
        )
        database.execute(
            f"""{numbers} INSERT INTO passages (track_id, vessel_id, verdict, camera, run, first_s, last_s,
                                                first_at, last_at, ended, data, counted)
                SELECT {_id("n")}, iif(n % 10, {_id(f"n % {VESSELS}")}, NULL), iif(n % 10, 'matched', NULL),
                       'camera ' || (n % {CAMERAS}), 'run', n, n, {_time(start_s)}, {_time(f"{start_s} + 30")}, 1, ?, 1
                FROM numbers""",
            (size, data),
        )
        database.execute(
            """INSERT INTO crossings (track_id, camera, line, direction, direction_name, at, vessel_id, is_sure)
               SELECT track_id, camera, 'gate', iif(rowid % 7 < 4, 'left_to_right', 'right_to_left'),
                      iif(rowid % 7 < 4, 'inbound', 'outbound'), last_at, vessel_id, vessel_id NOT NULL
               FROM passages ORDER BY rowid"""
        )
        database.execute(
            """INSERT INTO visits (track_id, camera, zone, entered_at, left_at)
               SELECT track_id, camera, 'basin', first_at, last_at FROM passages WHERE rowid % 5 = 0 ORDER BY rowid"""
        )
        database.execute(
            """INSERT INTO tracks (track_id, clock, enrolment_id, vessel_id, verdict, probability, confirmed, is_view,
                                   is_untied)
               SELECT track_id, rowid, vessel_id, vessel_id, verdict, 1, 0, 0, 0 FROM passages
               WHERE vessel_id NOT NULL ORDER BY rowid"""
        )
        arrival_s = f"n / {BERTHS} * {STAY_DAYS * 86_400} + n % {BERTHS} * 300"
        ends = f"{_time(arrival_s)}, {_time(f'{arrival_s} + {(STAY_DAYS - 0.5) * 86_400}')}"
        database.execute(
            f"""{numbers} INSERT INTO stays (id, camera, berth, vessel_id, is_sure, arrival_seen, departure_seen,
                                             arrived_at, left_at, earliest_at, latest_at)
                SELECT {_id("n")}, 'camera 0', 'A' || (n % {BERTHS}), {_id(f"n % {VESSELS}")}, 1, 1, 1, {ends}, {ends}
                FROM numbers""",
            (size // A_DAY // STAY_DAYS * BERTHS,),
        )
        day_s = f"n / {CAMERAS} * 86400"
        database.execute(
            f"""{numbers} INSERT INTO watched (camera, since, until, view)
                SELECT 'camera ' || (n % {CAMERAS}), {_time(day_s)}, {_time(f"{day_s} + 86340")}, 'clear'
                FROM numbers""",
            (size // A_DAY * CAMERAS,),
        )
        places = [("line", "gate"), ("direction", "inbound"), ("direction", "outbound"), ("zone", "basin")]
        for camera in (f"camera {number}" for number in range(CAMERAS)):
            rows = [(camera, *one) for one in [("camera", camera), *places]]
            database.executemany("INSERT INTO places VALUES (?, ?, ?, NULL)", rows)
        for _, name, statement in postponed:
            print(f"Building {name}", file=sys.stderr)
            database.execute(statement)
        database.commit()
        write_metadata(database, passages=size)


def pages(size, vessel_id):
    """By name, the filters of each load. No two loads show the same day, unless the register is small."""
    days = [FIRST_DAY + timedelta(days=(size // A_DAY - 1) * load // LOADS) for load in range(LOADS)]
    filters = {
        "a day": "",
        "one camera": "&camera=camera 1",
        "one line and direction": "&line=gate&direction=outbound",
        "one zone": "&zone=basin",
        "one vessel": f"&vessel_id={vessel_id}",
    }
    for later, (name, more) in enumerate(filters.items()):
        yield name, [f"since={day + timedelta(later)}&until={day + timedelta(later)}{more}" for day in days]
    yield "30 days", [f"since={day + timedelta(9)}&until={day + timedelta(38)}" for day in days]


def processor_ms():
    """Used so far by the daemon and the browser. Unlike the waiting time, it hardly depends on other programs' load."""
    return 1000 * sum(sum(one.cpu_times()[:2]) for one in psutil.Process().children(recursive=True))


def measure_statements(state, size):
    """Each is of another month, as far as the register has them."""
    months = [f"{FIRST_DAY + timedelta(days=(size // A_DAY - 31) * load // LOADS):%Y-%m}" for load in range(LOADS)]
    print(
        "| a month's statement | vessels | median, ms | slowest, ms | processor, ms |\n| --- | --- | --- | --- | --- |"
    )
    with open_state(state) as database:
        gallery = Gallery(database)
        for name, vessel_id in (("of all", None), ("of one", gallery.vessels.present()[1].id)):
            times = []
            for month in months:
                began = np.array([time.perf_counter(), time.process_time()])
                statement = Statements(gallery, ROME).statement(read_period(None, None, ROME, month), vessel_id)
                times.append(1000 * ([time.perf_counter(), time.process_time()] - began))
            waits, used = np.transpose(times)
            count = len(statement["vessels"])
            print(f"| {name} | {count:,} | {median(waits):.0f} | {max(waits):.0f} | {median(used):.0f} |")


def measure(folder, size):
    source = f"rtsp://127.0.0.1:{free_port()}/live"  # it never answers
    camera = {"name": "camera 1", "source": source, "lines": {"gate": [[0.5, 1], [0.5, 0]]}}
    with Node(folder, cameras=[camera], time_zone="Europe/Rome", limits={"passages": 2 * size}) as node:
        if not (node.state / FILE_NAME).exists():
            fill(node.state, size)
        measure_statements(node.state, size)
        node.start()
        wait_for(lambda: node.get("/health") is not None)
        vessel_id = node.get("/api/vessels?limit=2").json()[1]["vessel_id"]
        print(f"| among {size:,} passages | median, ms | slowest, ms | processor, ms |\n| --- | --- | --- | --- |")
        with chromium() as browser, tab(browser, node.url) as page:
            page.goto("/#/passages")
            page.wait_for_selector("h1")
            for name, queries in pages(size, vessel_id):
                used_ms = -processor_ms()
                times = [page.evaluate(_OPEN, f"#/passages/{quote(query, safe='')}") for query in queries]
                used_ms += processor_ms()
                assert page.locator(".chart").count()
                print(f"| {name} | {median(times):.0f} | {max(times):.0f} | {used_ms / LOADS:.0f} |")
        began = time.perf_counter()
        day = httpx.get(f"{node.url}/api/passages.csv?since=2024-01-02&until=2024-01-02", trust_env=False, timeout=60)
        print(f"A day's CSV of {len(day.text.splitlines()) - 1:,} rows takes {time.perf_counter() - began:.1f} s.")


def main(size="10_000_000", keep=None):
    with TemporaryDirectory() as folder:
        measure(Path(keep or folder), int(size))


if __name__ == "__main__":
    main(*sys.argv[1:])
