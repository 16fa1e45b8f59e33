"""Converts crops, embeddings and readings to and from their stored form."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy

from edge.core.pictures import as_jpeg
from edge.reid.embeddings import Embeddings
from edge.text.reading import Place, Reading
from edge.window.crop import Crop, Placement


class StoredCrop(NamedTuple):
    placement: str  # JSON
    jpeg: bytes


class StoredEmbedding(NamedTuple):
    model_id: str
    search_key: bytes  # little-endian float16
    arrays: bytes  # safetensors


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
    return embedding.search_key.astype("<f2").tobytes()


def pack_embedding(model_id: str, embedding: Embeddings) -> StoredEmbedding:
    arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in embedding.arrays().items()}
    key = pack_search_key(embedding)
    return StoredEmbedding(model_id, key, safetensors.numpy.save(arrays))


def unpack_embedding(packed: bytes) -> Embeddings:
    return Embeddings(**{name: array.astype(np.float32) for name, array in safetensors.numpy.load(packed).items()})


def pack_readings(readings: Sequence[Reading]) -> str | None:
    """`key` is there for the shared gallery's index."""
    records = [
        {"key": one.key, "text": one.text, "slots": one.slots, "kind": one.kind, "place": one.place, "count": one.count}
        for one in readings
    ]
    return json.dumps(records, separators=(",", ":")) if records else None


@lru_cache(maxsize=1024)
def unpack_readings(packed: str | None) -> tuple[Reading, ...]:
    return tuple(
        Reading(one["text"], tuple(one["slots"]), one["kind"], one["place"] and Place(*one["place"]), one["count"])
        for one in json.loads(packed or "[]")
    )
