"""Lets the canal's week pass a daemon with an empty gallery and default settings, and scores its held-out boats."""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.canal_week import archive
from tests.benchmarks.canal_week.figures import score
from tests.benchmarks.canal_week.labels import GROUPS, read_labels
from tests.benchmarks.canal_week.watching import costs, watch
from tests.benchmarks.tables import table
from tests.support import read_events


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.canal_week", description=__doc__)
    parser.add_argument("--archive", default=archive.URL, help="a git URL, or the folder of a clone")
    parser.add_argument("--models", help="a bundle, instead of the starter")
    parser.add_argument("--events", type=Path, help="score this file of an earlier run, and do not run")
    parser.add_argument("--part", choices=("val", "train"), default="val", help="the boats that are measured")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    given = parser.parse_args(arguments)
    if given.events and not given.events.is_file():
        parser.error(f"{given.events} is not a file. Give what `hullprint run --events` wrote.")
    week = archive.unpacked(given.archive)
    spent_s = Counter()
    if not (events := given.events):
        with TemporaryDirectory(dir=archive.FOLDER) as state:
            events = watch(Path(state), week.snapshots, given.models, spent_s).replace(archive.FOLDER / "events.jsonl")
    figures = score(read_events(events), read_labels(week.types), given.part)
    if given.json:
        return print(json.dumps(figures | {"processor_s": spent_s}))
    groups = [figures.pop(group) for group in GROUPS]
    table(["figure", *GROUPS], ([name, *(one[name] for one in groups)] for name in groups[0]))
    table(["figure", "all"], figures.items())
    if spent_s:
        table(["day", "snapshots", "processor s", "ms a snapshot"], costs(spent_s, week.snapshots))


if __name__ == "__main__":
    main()
