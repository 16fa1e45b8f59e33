"""Compares photographs in pairs, against vessels at large. The daemon also weighs their look-alikes."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge.core.pictures import Floats, read_picture
from edge.reid.comparison import compare
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import weigh_pair
from edge.text.reader import TextReader
from edge.window.crop import Crop


def similarities(paths: Sequence[Path], embedder: Embedder, reader: TextReader | None = None) -> Floats:
    """[n, n], on the scale of a cosine."""
    embeddings = []
    texts = []
    for path in tqdm(paths, "embedding", delay=2):
        picture = read_picture(path)
        embeddings.append(embedder.embed([Crop.of_photograph(picture)]))
        texts.append(reader.identifying_texts(picture) if reader else [])
    embedded = Embeddings.joined(embeddings)
    log_ratios = embedder.manifest.calibration.log_ratio(compare(embedded, embedded))
    for first, second in combinations_with_replacement(np.flatnonzero(list(map(len, texts))), 2):
        ratio = weigh_pair(texts[first], texts[second])
        log_ratios[first, second] = log_ratios[second, first] = ratio.with_appearance(log_ratios[first, second])
    return embedder.manifest.calibration.as_similarity(log_ratios)
