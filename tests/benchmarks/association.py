"""What association costs in a full marina: `python -m tests.benchmarks.association`.

The time is the process's own, so other programs do not count. It fails if the median is over the target.
"""

import sys
import time
from statistics import median

from edge.ais.association import Association
from edge.ais.traffic import Traffic
from tests.edge.ais.traffic import marina

TARGET_MS = 50
SCENES = ((10, 5), (100, 30), (200, 100))  # boats, and how many of them have AIS
TARGET_SCENE = (100, 30)
SEEDS = range(3)


def association_times_ms(seed, boats, stations):
    """Of each frame on which the tracks were paired again."""
    pose, aspect, messages, frames, _ = marina(seed, boats, stations)
    traffic = Traffic([pose], 60)
    association = Association(pose, traffic)
    waiting = sorted(messages, key=lambda one: -one[0])
    for time_s, boxes in frames.items():
        while waiting and waiting[-1][0] <= time_s:
            traffic.hear(*waiting.pop())
        ties = association.ties
        began = time.process_time()
        association.see(time_s, boxes, aspect)
        if association.ties is not ties:
            yield 1000 * (time.process_time() - began)


def main():
    print("| moored boats | with AIS | median ms | longest ms |\n|" + " --- |" * 4)
    medians = {}
    for scene in SCENES:
        times_ms = [one for seed in SEEDS for one in association_times_ms(seed, *scene)]
        medians[scene] = median(times_ms)
        print(f"| {scene[0]} | {scene[1]} | {medians[scene]:.1f} | {max(times_ms):.1f} |", flush=True)
    if medians[TARGET_SCENE] > TARGET_MS:
        sys.exit(f"That is over the target of {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
