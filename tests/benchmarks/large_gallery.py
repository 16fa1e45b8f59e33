"""The cost of one match in a large gallery, and how often its answer is that of an exact search.

There are not so many vessels to be had. Their keys are drawn from a normal distribution with the mean and the
covariance of real photographs' keys, and each keeps the rest of a real description.
"""

import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from edge.core.pictures import read_picture
from edge.core.settings import IdentitySettings
from edge.identity.claims import founding
from edge.identity.derivation import Identities
from edge.identity.recognition import Recogniser
from edge.reid.embeddings import Embeddings
from edge.reid.known import Observed
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.packing import StoredEmbedding, pack_embedding
from edge.window.crop import Crop
from tests.benchmarks.footage import DATA

PHOTOGRAPHS = 300


def match(gallery, recogniser, embedding):
    return recogniser.recognise(gallery, Observed("", None, embedding), [])


def median_ms(job, inputs):
    """And the results."""
    spans, results = [], []
    for one in inputs:
        began = time.perf_counter()
        results.append(job(one))
        spans.append(time.perf_counter() - began)
    return 1000 * median(spans), results


class Fleet:
    def __init__(self, embedder):
        def describe(picture):
            return embedder.embed([Crop.of_photograph(picture)])

        pictures = list(map(read_picture, sorted((DATA / "hulls/train").glob("*.webp"))[:PHOTOGRAPHS]))
        self.crop_ms, real = median_ms(describe, pictures)
        self.asked = [describe(one[:, ::-1][:, one.shape[1] // 4 :] // 4 * 3) for one in pictures]
        self._packed = [pack_embedding(embedder.model_id, one).arrays for one in real]
        self._keys, self._rng = Embeddings.joined(real).search_keys(), np.random.default_rng(0)

    def draw(self, size):
        """Rows of a number, a key and an embedding; and for each query, the number that an exact search gives."""
        keys = self._keys
        drawn = self._rng.standard_normal((size, len(keys)), np.float32) @ (keys - keys.mean(0)) / len(keys) ** 0.5
        drawn += keys.mean(0)
        drawn *= np.linalg.norm(keys[0]) / np.linalg.norm(drawn, axis=1, keepdims=True)
        drawn[: len(keys) // 2] = keys[: len(keys) // 2]  # half of the queries are strangers
        stored = drawn.astype("<f2")
        exact = (stored.astype(np.float32) @ Embeddings.joined(self.asked).search_keys().T).argmax(0)
        return [(n, stored[n].tobytes(), self._packed[n % len(keys)]) for n in range(size)], exact


def measure(embedder, sizes):
    fleet = Fleet(embedder)
    for size in sizes:
        rows, exact = fleet.draw(size)
        with TemporaryDirectory() as state, open_state(Path(state)) as database:
            write_metadata(database, model_id=embedder.model_id)
            gallery = Gallery(database)
            with gallery.transaction():
                for number, key, arrays in rows:
                    gallery.observations.keep(str(number), [], StoredEmbedding(embedder.model_id, key, arrays))
                    Identities(gallery).say(founding([str(number)], "models"))
            recogniser = Recogniser(embedder, IdentitySettings())
            recogniser.index.follow(database)
            match_ms, _ = median_ms(partial(match, gallery, recogniser), fleet.asked)
            found = [int(recogniser.index.nearest(database, query.search_keys()[0], 1)[0][0]) for query in fleet.asked]
        yield size, match_ms, fleet.crop_ms, np.mean(exact == found)
