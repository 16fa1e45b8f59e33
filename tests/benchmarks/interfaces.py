"""The processor time of every command, route and page, at a site of one day and at one of 100,000 vessels.

`python -m tests.benchmarks.interfaces [--only WORDS] [--keep FOLDER]` logs each job's time, and prints a table of the
slowest of each kind. It needs Linux, Chromium and 6 GB of disk.
"""

import argparse
import re
import resource
import shutil
import signal
import sqlite3
import sys
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from subprocess import PIPE, STDOUT, Popen
from tempfile import TemporaryDirectory
from urllib.parse import quote

import httpx
import psutil

from edge.core.pictures import as_jpeg
from edge.core.settings import Limits
from edge.mqtt.broker import embedded_broker
from edge.register.types import derive_types
from edge.store.database import FILE_NAME
from edge.store.media_space import MediaSpace
from edge.store.retention import Retention
from tests.benchmarks import busy_site
from tests.benchmarks.footage import DATA
from tests.benchmarks.tables import table
from tests.browser import chromium, tab
from tests.edge.painted import RED, painting
from tests.support import ROOT, Node, command, free_port, run, wait_for

DAYS = (1, 404)
REPEATS = 3  # of what takes less than a second
ENROLLED = 20  # photographs
_OPEN = """(place) => new Promise((shown) => {
    const drawn = () => requestAnimationFrame(() => setTimeout(shown));
    new MutationObserver(drawn).observe(document.querySelector("main"), { childList: true });
    location.hash = place;
})"""


def processor_s():
    """Of this process's children, running or ended. Their clocks are finer than the figures in /proc."""
    total_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError):
            total_s += time.clock_gettime(~child.pid << 3 | 2)  # what clock_getcpuclockid gives
    return total_s


def wait_until_quiet():
    while (before_s := processor_s(), time.sleep(0.05)) and processor_s() - before_s > 0.02:
        pass


@contextmanager
def watching_write_lock(path, waits_s):
    """Adds to the list how long the cameras' decisions would have had to wait."""

    def watch():
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            free_s = time.monotonic()
            while not done.wait(0.01):
                with suppress(sqlite3.OperationalError):
                    connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    free_s = time.monotonic()
                waits_s.append(time.monotonic() - free_s)

    done = threading.Event()
    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Timer:
    def __init__(self, only):
        self.seconds = defaultdict(dict)  # by the kind of job, and by its name
        self._only = only

    def wants(self, words):
        return re.search(self._only, words)

    def __call__(self, kind, name, job, repeats=REPEATS, writes=None, clock=processor_s):
        """`writes` is the gallery whose write lock is watched. Returns the job's result."""
        if not self.wants(f"{kind} {name}"):
            return None
        spans_s, waits_s = [], [0]
        wait_until_quiet()
        with watching_write_lock(writes, waits_s) if writes else ExitStack():
            while len(spans_s) < (1 if writes else repeats) and sum(spans_s) < 1:
                began_s = clock()
                result = job()
                spans_s.append(clock() - began_s)
        self.seconds[kind][name] = median(spans_s)
        if writes:
            self.seconds["the write lock is held, by the clock"][name] = max(waits_s)
        held = f", holding the write lock for {max(waits_s):.2f} s" * bool(writes)
        print(f"{median(spans_s):7.3f} s  {kind}: {name}{held}", file=sys.stderr, flush=True)
        return result


class Site:
    """The jobs that depend on the gallery's size. The daemon has the painted models."""

    def __init__(self, node, timer):
        self._node = node
        self._time = timer
        self._file = node.state / FILE_NAME
        with node.gallery() as gallery:
            query = """SELECT vessel_id, track_id FROM passages JOIN text_patches USING (track_id)
                       JOIN vessels ON id = vessel_id WHERE name IS NULL GROUP BY id ORDER BY last_at DESC LIMIT 12"""
            self._vessels, self._tracks = zip(*gallery.sql.execute(query), strict=True)
            self._ferry = gallery.sql.execute("SELECT id FROM vessels ORDER BY number").fetchone()[0]
            last = datetime.fromisoformat(gallery.sql.execute("SELECT max(last_at) FROM passages").fetchone()[0])
        self._day = f"since={last:%F}&until={last:%F}"
        self._month = f"since={last - timedelta(29):%F}&until={last:%F}"
        self._year = f"since={last - timedelta(364):%F}&until={last:%F}"
        self._closed = f"month={last - timedelta(100):%Y-%m}"
        self._open = f"{last.replace(day=1) - timedelta(1):%Y-%m}"

    def commands(self):
        def command(kind, name, *arguments, writes=None):
            words = re.match(r"[a-z -]+?(?=,|$)", name).group().split()
            job = partial(run, "edge", *words, *arguments, "--state", self._node.state)
            self._time(kind, name, job, 1, writes)

        folder, one, other = self._node.folder, *self._vessels[:2]
        day, month = (["--" + each for each in period.split("&")] for period in (self._day, self._month))
        change = partial(command, "commands that change", writes=self._file)
        read = partial(command, "commands that read")
        read("gallery list, by a word", "ferry")
        read("gallery show, a ferry", self._ferry)
        read("gallery non-vessels")
        read("gallery fleet")
        read("gallery evidence, a day", folder / "evidence.zip", *day)
        read("accounts list")
        for name in ("passages", "crossings", "stays", "counts", "traffic", "statement"):
            read(f"register {name}, 30 days", *month)
        change("gallery name", one, "Anna")
        change("gallery describe", one, "--mmsi", "211000001")
        change("gallery untie", one)
        change("gallery merge", self._ferry, one)
        change("gallery undo", self._ferry)
        change("gallery split", one, self._tracks[0])
        change("gallery forget", other, "--yes")
        change("gallery not-a-vessel", self._vessels[2], "--yes")
        (listed := folder / "list.csv").write_bytes(busy_site.list_file(5000, 5))
        change("gallery watchlist, 5,000 rows", listed)
        change("gallery fleet, 5,000 rows", listed)
        change("register types")
        change("register close", "--month", self._open)
        change("register reopen", "--month", self._open)
        whole = partial(command, "commands on all of it")
        whole("gallery list")
        whole("gallery export", folder / "passages.csv")
        whole("gallery backup", folder / "backup", "--overwrite")
        whole("gallery restore", folder / "backup")
        (folder / "backup").unlink(missing_ok=True)
        for replaced in self._node.state.glob("replaced-*"):
            shutil.rmtree(replaced)

    def background(self):
        """What the daemon does by itself, every minute or after a change."""

        def prune():
            space = MediaSpace(gallery.sql, self._node.state, Limits())
            Retention(gallery.sql, Limits(picture_days=None)).prune(space=space)
            space.holdings()

        with self._node.gallery() as gallery:
            for name, job in {"retention": prune, "types": partial(derive_types, gallery)}.items():
                self._time("the daemon's upkeep", name, job, writes=self._file, clock=time.thread_time)

    def start(self):
        def start():
            self._node.start()
            return wait_for(lambda: self._node.get("/health") is not None)

        self._time("the daemon's start", "until it answers", start, 1) or start()

    def reads(self, api):
        values = {"vessel_id": self._ferry, "track_id": self._tracks[3], "camera": "east", "position": 0, "number": 1}
        paths = api.get("/api/openapi.json").json()["paths"]
        routes = {path: path.format(**values) for path in paths if "get" in paths[path]}
        for name in ("counts", "traffic", "statement"):
            del routes[f"/api/{name}"]
            routes[f"/api/{name}, 30 days"] = f"/api/{name}?{self._month}"
        for path in [one for one in routes if one.endswith(".csv")]:
            routes[f"{path}, 30 days"] = f"{routes.pop(path)}?{self._month}"
        queries = [f"vessels?order={one}" for one in ("seen", "name", "type", "passages")]
        queries += ["vessels?q=a", "vessels?q=anna&order=name", "vessels?type=tug&order=seen", "watchlist/rows?q=zz"]
        queries += [
            "alerts?open=true",
            "stays?open=true",
            "status?brief=true",
            "crossings?unsure=true",
            "passages?zone=A1",
        ]
        routes |= {f"/api/{one}": f"/api/{one}" for one in queries}
        for name in ("passages", "crossings", "stays", "corrections"):
            routes[f"/api/{name}, of a ferry"] = f"/api/{name}?vessel_id={self._ferry}"
        routes["/api/stays, of a rare vessel"] = f"/api/stays?vessel_id={self._vessels[3]}"
        routes["/api/statement, of a ferry"] = f"/api/statement?{self._month}&vessel_id={self._ferry}"
        routes["/api/statement, closed"] = f"/api/statement?{self._closed}"
        routes["/api/counts, a year"] = f"/api/counts?{self._year}"
        routes["/api/traffic, a day"] = f"/api/traffic?{self._day}"
        for name, route in routes.items():
            kind = "routes that report" if re.search("30 days|year|closed", name) else "routes that read"
            answer = self._time(kind, name, partial(api.get, route))
            assert not answer or answer.status_code in (200, 404, 503), answer.text  # the camera is offline

    def writes(self, api):
        def write(method, name, **request):
            route = name.format(vessel=self._vessels[4], rare=self._vessels[5], ferry=self._ferry, **values)
            job = lambda: api.request(method, f"/api/{route}", **request).raise_for_status()  # noqa: E731
            return self._time("routes that change", f"{method} {name}", job, writes=self._file)

        values = {"track": self._tracks[6], "other": self._vessels[7]}
        write("POST", "identify", content=as_jpeg(painting((RED, (0.2, 0.4, 0.8, 0.7)))))
        write("PATCH", "vessels/{ferry}", json={"name": "Ferry Anna"})
        write("POST", "vessels/{ferry}/merge", json={"other_vessel_id": self._vessels[4]})
        values["number"] = api.get("/api/corrections?limit=1").json()[0]["number"]
        write("POST", "corrections/{number}/undo")
        write("POST", "vessels/{vessel}/split", json={"track_ids": [self._tracks[4]]})
        write("PUT", "passages/{track}/texts/0", json={"text": "ANNA"})
        write("POST", "passages/{track}/assign", json={"vessel_id": self._ferry})
        write("DELETE", "passages/{track}")
        question = api.get("/api/review/question?more=true").json()["question"]
        values["asked"] = question["vessel"]["vessel_id"]
        answers = [
            {"track_id": one["track_id"], "vessel_id": one["vessel_id"], "same": True} for one in question["tiles"]
        ]
        write("POST", "review/question/{asked}", json={"answers": answers})
        self._time(
            "routes that read", "/api/review/question, after an answer", partial(api.get, "/api/review/question"), 1
        )
        write("POST", "watchlist", json={"kind": "vessel", "value": self._ferry})
        write("POST", "periods", json={"month": self._open})
        write("PUT", "cameras/east/lines/entrance", json={"points": [[0.2, 1], [0.2, 0]]})
        write("POST", "alerts/acknowledge", json={"up_to": 1 << 60})
        write("DELETE", "vessels/{rare}")
        write("DELETE", "vessels/{ferry}")

    def pages(self, browser):
        places = ["live", "camera/east", "vessels", "vessels/anna", "passages", "berths", "traffic", "review", "alerts"]
        places += ["watchlist", "settings", "account", "activity", "non-vessels"]
        pages = {one: one if "/" in one else f"{one}/" for one in places}
        pages |= {"a ferry": f"vessel/{self._ferry}", "a passage": f"passage/{self._tracks[3]}"}
        pages |= {f"{one}, 30 days": f"{one}/{quote(self._month, safe='')}" for one in ("passages", "statement")}
        with tab(browser, self._node.url) as page:
            page.goto("/#/account")
            page.wait_for_selector("h1")
            loads = iter(range(10**6))
            for name, place in pages.items():
                self._time("pages", name, lambda place=place: page.evaluate(_OPEN, f"#/{place}/{next(loads)}"))
                assert not page.get_by_text(re.compile("cannot be shown|Waiting for the daemon")).count(), name


def without_a_gallery(timer, folder):
    """With the real models."""
    for package in ("edge", "export", "trainer"):
        timer("--help", package, partial(run, package, "--help"))
    pictures = sorted((DATA / "hulls/train").glob("*.webp"))[:ENROLLED]
    for picture in pictures:
        (album := folder / "albums" / picture.stem).mkdir(parents=True)
        shutil.copy(picture, album)
    state = "--state", folder / "state"
    (folder / "site.yaml").write_text("mqtt: {embedded_port: 0}")
    frames = "run", "--snapshots", album, "--no-web", "--config", folder / "site.yaml", *state
    commands = {
        "detect": ("detect", pictures[0]),
        "read": ("read", pictures[0]),
        "compare": ("compare", *pictures[:2]),
        "schemas": ("schemas", folder / "schemas"),
        "run, on one picture": frames,
        f"gallery enrol, {ENROLLED} photographs": ("gallery", "enrol", folder / "albums", *state),
    }
    for name, arguments in commands.items():
        timer("commands with models", name, partial(run, "edge", *arguments), 1)


def run_until(words, *arguments, given=""):
    """A command is interrupted once it has printed these words."""
    line = command("edge", *arguments)
    with Popen(line, cwd=ROOT, stdin=PIPE, stdout=PIPE, stderr=STDOUT, text=True) as process:
        print(given, file=process.stdin, flush=True)
        assert any(words in printed for printed in process.stdout), arguments
        process.send_signal(signal.SIGINT)
        process.communicate()


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


def setting_up(timer, folder):
    """The commands with which a user tries a site out. It takes the photographs of `without_a_gallery`."""
    (points := folder / "points.csv").write_text(
        "x,y,lat,lon\n99,600,55.001,9.999\n900,580,55.002,10\n1800,600,55.001,10.001"
    )
    pose = {"latitude": 55, "longitude": 10, "height_m": 10, "heading": 0, "field_of_view": 60}
    cameras = [{"name": "clip", "source": DATA / "clips/distant-ferry.mp4", "pose": pose}]
    with HTTPServer(("127.0.0.1", 0), _Webhook) as webhook, embedded_broker(0, folder) as broker:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        notify = [{"name": "office", "url": f"json://127.0.0.1:{webhook.server_port}"}]
        config = "--config", Node(folder / "trial", cameras=cameras, notify=notify).config
        commands = {
            "doctor, with a clip": ("doctor", "--out", folder / "views", *config),
            f"evaluate, {ENROLLED} photographs": ("evaluate", folder / "albums"),
            "ais, a file": ("ais", DATA / "ais/denmark.nmea"),
            "pose": ("pose", "clip", "--points", points, "--size", "1920x1080", *config),
            "notify": ("notify", *config),
        }
        jobs = {name: partial(run, "edge", *arguments) for name, arguments in commands.items()}
        jobs["demo, to its first vessel"] = partial(run_until, "identity.new", "demo")
        jobs["watch, until it listens"] = partial(run_until, "Listening", "watch", "--mqtt", broker)
        for words in ("add anna administrator", "add ben viewer", "password ben", "role ben operator", "remove ben"):
            arguments = "accounts", *words.split(), *config
            jobs[f"accounts {words}"] = partial(run_until, str(folder), *arguments, given="a long password")
        for name, job in jobs.items():
            timer("commands that set up", name, job, 1)
        webhook.shutdown()


def at_site(timer, folder, days, kept):
    source = f"rtsp://127.0.0.1:{free_port()}/live"  # it never answers
    cameras = [{"name": name, "source": source} | busy_site.AREAS for name in ("east", "west")]
    with Node(folder / "site", cameras=cameras, time_zone="UTC", limits={"picture_days": None}) as node:
        if not (made := kept / f"{days} days" / "state").exists():
            busy_site.fill(made, days)
        (shutil.move if kept == folder else shutil.copytree)(made, node.state)
        site = Site(node, timer)
        site.background()
        site.commands()
        site.start()
        with httpx.Client(base_url=node.url, trust_env=False, timeout=300) as api:
            site.reads(api)
            if timer.wants("pages"):
                with chromium() as browser:
                    site.pages(browser)
            if timer.wants("routes that change"):
                site.writes(api)


def summary(seconds):
    if not seconds:
        return "", ""
    slowest = max(seconds, key=seconds.get)
    return f"{median(seconds.values()):.2f}", f"{seconds[slowest]:.2f}, {slowest}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A regular expression for the jobs.")
    parser.add_argument("--keep", type=Path, help="Keeps the sites for the next run.")
    parser.add_argument("--days", type=int, nargs=2, default=DAYS)
    options = parser.parse_args()
    small, large = timers = Timer(options.only), Timer(options.only)
    for timer, days in zip(timers, options.days, strict=True):
        with TemporaryDirectory() as folder:
            if timer is small:
                without_a_gallery(timer, Path(folder))
                setting_up(timer, Path(folder))
            if days:
                at_site(timer, Path(folder), days, options.keep or Path(folder))
    rows = [
        [kind, len(small.seconds[kind]), *summary(small.seconds[kind]), *summary(large.seconds[kind])]
        for kind in small.seconds | large.seconds
    ]
    table(["seconds", "jobs", "small: median", "slowest", "large: median", "slowest"], rows)


if __name__ == "__main__":
    main()
