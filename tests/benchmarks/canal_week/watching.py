"""Lets snapshots pass a daemon with default settings."""

import json
import subprocess
import time
from collections import Counter

from tests.benchmarks.processes import processor_s
from tests.support import command

POLL_S = 0.5
START = "start"


def watch(state, snapshots, models=None, spent_s=None):
    """Returns the file of the events, which is in the state folder.

    The counter `spent_s` gets the daemon's processor time: until its first event, and then for each day.
    """
    (site := state / "site.yaml").write_text("mqtt: {embedded_port: 0}")
    (events := state / "events.jsonl").touch()
    options = ["--snapshots", snapshots, "--config", site, "--state", state, "--events", events, "--no-web"]
    options += ["--models", models] if models else []
    with subprocess.Popen(command("edge", "run", *options), stdout=subprocess.DEVNULL) as daemon:
        if spent_s is not None:
            _time(daemon, events, spent_s)
    if daemon.returncode:
        raise SystemExit("error: The run has failed, so nothing is scored. Its own error is above.")
    return events


def costs(spent_s, snapshots):
    """Rows of a day, its snapshots, their processor seconds, and the milliseconds for each. The last is of them all."""
    counts = Counter(path.name[:8] for path in snapshots.iterdir())
    rows = [(day, counts[day], seconds) for day, seconds in spent_s.items()]
    rows.append(("all", counts.total(), spent_s.total()))
    return [(day, count, round(seconds), count and round(1000 * seconds / count)) for day, count, seconds in rows]


def _time(daemon, events, spent_s):
    day, unread = START, b""
    with events.open("rb") as written:
        while daemon.poll() is None:
            time.sleep(POLL_S)
            spent_s[day] += processor_s(daemon.pid) - spent_s.total()
            *lines, unread = (unread + written.read()).split(b"\n")
            for event in map(json.loads, lines):
                if event["type"].endswith("track.started"):
                    day = event["data"]["file"][:8]
