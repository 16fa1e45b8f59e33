"""The cost of one match in a large gallery, and how often its answer is that of an exact search.

There are not so many vessels to be had. Their keys are drawn from a normal distribution with the mean and the
covariance of real photographs' keys, and each keeps the rest of a real description.
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from edge.fuse.description import Descriptions
from edge.gallery.database import open_state
from edge.gallery.gallery import Gallery, _packed
from edge.match.search import log_ratios
from edge.pictures import read_picture
from edge.window.crop import Crop
from tests.benchmarks.footage import DATA

PHOTOGRAPHS = 300


def measure(describer, sizes):
    paths, real, asked, crop_s = sorted((DATA / "hulls/train").glob("*.webp"))[:PHOTOGRAPHS], [], [], []
    for path in paths:
        picture = read_picture(path)
        began = time.perf_counter()
        real.append(describer.describe([Crop.of_photograph(picture)]))
        crop_s.append(time.perf_counter() - began)
        asked.append(describer.describe([Crop.of_photograph(picture[:, ::-1][:, picture.shape[1] // 4 :] // 4 * 3)]))
    keys, rng = Descriptions.joined(real).search_keys(), np.random.default_rng(0)
    packed = [_packed(one)[1] for one in real]
    for size in sizes:
        drawn = rng.standard_normal((size, len(keys)), np.float32) @ (keys - keys.mean(0)) / len(keys) ** 0.5
        drawn += keys.mean(0)
        drawn *= np.linalg.norm(keys[0]) / np.linalg.norm(drawn, axis=1, keepdims=True)
        drawn[: len(keys) // 2] = keys[: len(keys) // 2]  # half of the queries are strangers
        stored = drawn.astype("<f2")
        with TemporaryDirectory() as state, open_state(Path(state)) as database:
            with database:
                database.executemany("INSERT INTO vessels VALUES (?1, ?1, '', NULL)", zip(range(size)))
                rows = ((n, describer.model_id, stored[n].tobytes(), packed[n % len(packed)]) for n in range(size))
                database.executemany("INSERT INTO views VALUES (?1, ?1, ?1, ?2, ?3, ?4)", rows)
            gallery, match_s = Gallery(database, "bench", describer.model_id, describer.describe), []
            exact = (stored.astype(np.float32) @ Descriptions.joined(asked).search_keys().T).argmax(0)
            for query in asked:
                began = time.perf_counter()
                log_ratios(query, gallery, describer, describer.manifest.calibration, set())
                match_s.append(time.perf_counter() - began)
            found = [gallery.nearest_views(query, 1, set())[0].id for query in asked]
        yield size, 1000 * median(match_s), 1000 * median(crop_s), np.mean(exact == found)
