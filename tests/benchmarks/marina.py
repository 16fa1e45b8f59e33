"""What 100 moored boats cost beside the models: `python -m tests.benchmarks.marina`.

The boats are painted, so only the tracker, the passages and the gallery are timed. Runs of the models are counted.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge.core.boxes import Detections
from edge.core.frame import Frame
from edge.store.database import open_state
from tests.edge.painted import Harbour

SIZE = (1280, 720)
SETTLING_S = 60
MEASURED_S = 120


class Marina(Harbour):
    boxes = np.array(
        [(x, y, x + 0.07, y + 0.06) for x in np.arange(10) / 10.5 + 0.03 for y in np.arange(10) / 10.5 + 0.03]
    )
    passes = 0

    def __call__(self, *_):
        self.passes += 1
        self._found = Detections(
            self.boxes + np.random.default_rng(self.passes).normal(0, 5e-4, (100, 4)), np.full(100, 0.8)
        )
        return self._found

    around = __call__


def main() -> None:
    rng = np.random.default_rng(0)
    water = np.full((SIZE[1], SIZE[0], 3), 90, np.uint8)
    for left, top, right, bottom in (Marina.boxes * np.tile(SIZE, 2)).astype(int):
        water[top:bottom, left:right] = rng.integers(140, 250, 3)
    pictures = [(water + rng.normal(0, 2, water.shape)).astype(np.uint8) for _ in range(5)]
    with TemporaryDirectory() as state, open_state(Path(state)) as database:
        marina = Marina(database)

        def watch(seconds: range) -> np.ndarray:
            for second in seconds:
                frame = Frame("east", second, second, pictures[second % len(pictures)])
                marina.pipeline.process(marina.pipeline.camera_workers["east"](frame))
                marina.pipeline.tick()
                marina.pipeline.tick()
            return np.array([time.process_time(), marina.passes, marina.embedder.calls])

        before = watch(range(SETTLING_S))
        cpu_s, passes, embeddings = watch(range(SETTLING_S, SETTLING_S + MEASURED_S)) - before
        print(f"{len(marina.of_kind('track.started'))} tracks, {len(marina.ids())} ids. In {MEASURED_S} s:")
        print(f"{cpu_s / MEASURED_S:.1%} of a core, {passes:.0f} detector passes, {embeddings:.0f} embeddings")


if __name__ == "__main__":
    main()
