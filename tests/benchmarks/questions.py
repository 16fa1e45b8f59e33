"""Counts the review's questions for each day of a state folder: `python -m tests.benchmarks.questions STATE`.

It works on a copy. Each evening, an operator who agrees with the models answers until the console is done. The ids are
those that the run has ended with, so the merges that the daemon made later are not asked for.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from edge.app.state_folder import open_to_change
from edge.core.local_time import local
from edge.identity.questions import left_on, questions
from edge.identity.review import Answer, Review
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME
from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata


def days_of_review(state):
    with TemporaryDirectory() as folder:
        copy_gallery(state, Path(folder, FILE_NAME))
        with open_to_change(Path(folder)) as database:
            database.execute("PRAGMA synchronous = OFF")
            zone = read_metadata(database, "time_zone")
            decisions = defaultdict(list)
            for number, at in database.execute(
                "SELECT number, first_at FROM comparisons JOIN passages USING (track_id)"
            ):
                decisions[local(at, ZoneInfo(zone) if zone else None).date()].append(number)
            for day, numbers in sorted(decisions.items()):
                # A temporary view hides the table of its name, and so the later days.
                earlier = f"SELECT * FROM main.comparisons WHERE number <= {max(numbers)}"
                database.execute("DROP VIEW IF EXISTS temp.comparisons")
                database.execute(f"CREATE TEMP VIEW comparisons AS {earlier}")
                yield {"day": day, "passages compared": len(numbers)} | review(Gallery(database), day)


def review(gallery, day):
    tiles = Counter()
    asked = 0
    while (found := questions(gallery)) and left_on(day, gallery):
        answers = [Answer(one.track_id, one.vessel_id, one.probability >= 0.5) for one in found[0].tiles]
        Review(gallery).answer_grid(found[0].vessel_id, answers, day)
        tiles.update(one.kind for one in found[0].tiles)
        asked += 1
    shown = {f"{kind} tiles": tiles[kind] for kind in ("vessel", "passage", "match")}
    return {"asked": asked, **shown, "left open": len(found)}


def main():
    for number, row in enumerate(days_of_review(Path(sys.argv[1]))):
        if not number:
            print(f"| {' | '.join(row)} |\n|{' --- |' * len(row)}")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
