"""Runs both identity models over a window of crops."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from edge.core.pictures import Floats
from edge.core.scaling import resized
from edge.inference.backends.interface import Graph
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import Bundle
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop, filled, layout


class Embedder:
    def __init__(self, bundle: Bundle, crop_graph: Graph) -> None:
        self.model_id, self.manifest = bundle.manifest.model_id, bundle.manifest.identity
        self._crop = crop_graph
        # These two are many small steps, which one core does sooner than a GPU.
        self._window, self._correlate = Session(bundle.graph("window"), 1), Session(bundle.graph("correlate"), 1)
        # The trunk is nearly all of the cost, so it runs once for a crop however many windows hold that.
        self._read: WeakKeyDictionary[Crop, list[Floats]] = WeakKeyDictionary()

    def describe(self, crops: Sequence[Crop]) -> Embeddings:
        """The description of one window, whose crops are in the order they were taken."""
        window = filled(crops, self.manifest.window)
        if unread := [crop for crop in dict.fromkeys(window) if crop not in self._read]:
            outputs = self._crop(np.stack([resized(crop.picture, *self.manifest.crop) for crop in unread]))
            self._read.update({crop: [one[row, None] for one in outputs] for row, crop in enumerate(unread)})
        features = (np.stack(each, 1) for each in zip(*(self._read[crop] for crop in window), strict=True))
        places = layout([crop.placement for crop in window])[None]
        outputs = self._window(**dict(zip(self.manifest.crop_features, features, strict=True)), layout=places)
        named = dict(zip(self.manifest.description, outputs, strict=True))
        return Embeddings(**named, crops=np.array([len(set(window))], np.float32))

    def correlate(self, query: Embeddings, shortlist: Embeddings) -> Floats:
        """The query's similarity to a full shortlist, after global correlation over them all."""
        (embeddings,) = self._correlate(tokens=np.concatenate([query.tokens, shortlist.tokens]))
        return np.asarray(embeddings[1:] @ embeddings[0])
