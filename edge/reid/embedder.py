"""Runs both identity models over a window of crops."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from edge.core.pictures import Floats
from edge.core.scaling import resized
from edge.inference.backends.interface import Graph
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import Bundle
from edge.inference.verifier import FEATURE
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop, filled, layout


class Embedder:
    """Several threads may use it at once, if `crop_graph` allows that."""

    def __init__(self, bundle: Bundle, crop_graph: Graph) -> None:
        self.model_id = bundle.manifest.model_id
        self.manifest = bundle.manifest.identity
        self.verifier = bundle.verifier()
        self._crop_graph = crop_graph
        # These two graphs are many small steps, which one core runs faster than a GPU.
        self._window = Session(bundle.graph("window"), 1)
        self._correlate = Session(bundle.graph("correlate"), 1)
        # The trunk is nearly all of the cost, so it runs once for a crop however many windows hold that.
        self._features: WeakKeyDictionary[Crop, list[Floats]] = WeakKeyDictionary()

    def extract_features(self, crops: Sequence[Crop]) -> None:
        """Run the trunk on the crops that it has not seen, in batches. They may come from different cameras."""
        new_crops = [crop for crop in dict.fromkeys(crops) if crop not in self._features]
        largest_batch = self.manifest.window
        for first in range(0, len(new_crops), largest_batch):
            batch = new_crops[first : first + largest_batch]
            outputs = self._crop_graph(np.stack([resized(crop.picture, *self.manifest.crop) for crop in batch]))
            for row, crop in enumerate(batch):
                self._features[crop] = [output[row, None] for output in outputs]

    def summaries(self, crops: Sequence[Crop]) -> Floats:
        """[n, d]: the verifier's input for each crop."""
        self.extract_features(crops)
        return np.vstack([self._features[crop][self.manifest.crop_features.index(FEATURE)] for crop in crops])

    def embed(self, crops: Sequence[Crop]) -> Embeddings:
        """The embedding of one window, whose crops are in the order they were taken."""
        window = filled(crops, self.manifest.window)
        self.extract_features(window)
        features = (np.stack(each, 1) for each in zip(*(self._features[crop] for crop in window), strict=True))
        places = layout([crop.placement for crop in window])[None]
        outputs = self._window(**dict(zip(self.manifest.crop_features, features, strict=True)), layout=places)
        named = dict(zip(self.manifest.description, outputs, strict=True))
        return Embeddings(**named, crops=np.array([len(set(window))], np.float32))

    def correlate(self, query: Embeddings, shortlist: Sequence[Embeddings]) -> Floats:
        """The query's similarity to a full shortlist, after global correlation over them all."""
        (embeddings,) = self._correlate(tokens=np.concatenate([one.tokens for one in (query, *shortlist)]))
        return np.asarray(embeddings[1:] @ embeddings[0])
