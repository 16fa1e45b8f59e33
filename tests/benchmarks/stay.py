"""One real boat's stay at a berth, from a recorder's files: `python -m tests.benchmarks.stay [FOLDER]`.

The boat of `patrol-boat.mp4` sails in, is held for ten minutes with three dark minutes and a flare, and sails on. The
daemon reads the first half of the files in one run, and the rest in a second. A FOLDER keeps the state and the events.
"""

import json
import sys
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.moored import FPS, START, TRIALS, Trial, frames
from tests.support import Node, run, write_video

HELD = 27  # the boat is in the middle of the berth
BERTH = [[0.37, 0.55], [0.6, 0.55], [0.6, 0.85], [0.37, 0.85]]
# Model-labelled: the middle of the hull is on the berth's left edge in frame 128 of the clip, and on its right in 192.
TRUE_ARRIVAL_S = 128 / 30
TRUE_STAY_S = 600 + (192 - 128) / 30
FIRST_RUN_MINUTES = 6


def measure(folder):
    (recorder := folder / "recorder").mkdir(parents=True)
    camera = {"name": "marina", "source": recorder, "zones": {"A1": BERTH}, "berths": ["A1"]}
    node = Node(folder / "site", "edge", cameras=[camera], time_zone="UTC", threads=1)
    trial = Trial(HELD, 600, TRIALS["ten-minutes"].effects, arrives=True)
    for minute, some in groupby(frames(trial), lambda frame: frame[0] // 60):
        if minute == FIRST_RUN_MINUTES:
            assert node.start().process.wait() == 0, node.log
        name = f"{START + timedelta(minutes=minute):%Y%m%d_%H%M%S}.mp4"
        write_video(recorder / name, [draw() for _, draw in some], FPS, g="25")
    assert node.start().process.wait() == 0, node.log
    print(f"True: it arrives at {TRUE_ARRIVAL_S:.1f} s, and stays for {TRUE_STAY_S:.1f} s.")
    for line in run("edge", "register", "stays", "--json", "--config", node.config).stdout.splitlines():
        stay = json.loads(line)
        arrival_s = (datetime.fromisoformat(stay["arrived_at"]) - START).total_seconds()
        seen = f"arrival seen: {stay['arrival_seen']}, departure seen: {stay['departure_seen']}"
        print(f"Listed: it arrives at {arrival_s:.1f} s, and stays for {stay['duration_s']} s; {seen}.")
    print(f"{len(node.of_kind('track.started'))} tracks, and {len(node.of_kind('identity.new'))} ids.")


def main(keep=None):
    with TemporaryDirectory() as folder:
        measure(Path(keep or folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
