"""Converts crops and embeddings to and from their stored form."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy

from edge.core.pictures import as_jpeg
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop, Placement


class StoredCrop(NamedTuple):
    placement: str  # JSON
    jpeg: bytes


class StoredEmbedding(NamedTuple):
    model_id: str
    search_key: bytes  # little-endian float16
    arrays: bytes  # safetensors


NOT_EMBEDDED = StoredEmbedding("", b"", b"")  # the daemon embeds such a view when it finds it


def pack_crops(crops: Iterable[Crop]) -> list[StoredCrop]:
    return [StoredCrop(json.dumps(asdict(crop.placement)), as_jpeg(crop.picture)) for crop in crops]


def unpack_crops(stored: Iterable[StoredCrop]) -> list[Crop]:
    return [
        Crop(
            np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)),
            Placement(**json.loads(placement)),
        )
        for placement, jpeg in stored
    ]


def pack_search_key(embedding: Embeddings) -> bytes:
    return embedding.search_keys().astype("<f2").tobytes()


def pack_embedding(model_id: str, embedding: Embeddings) -> StoredEmbedding:
    arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in embedding.arrays().items()}
    key = pack_search_key(embedding)
    return StoredEmbedding(model_id, key, safetensors.numpy.save(arrays))


def unpack_embedding(packed: bytes) -> Embeddings:
    return Embeddings(**{name: array.astype(np.float32) for name, array in safetensors.numpy.load(packed).items()})
