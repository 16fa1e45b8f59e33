"""Crops and descriptions as they are stored."""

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
    placement: str
    jpeg: bytes


class StoredDescription(NamedTuple):
    model_id: str
    search_key: bytes
    description: bytes


UNDESCRIBED = StoredDescription("", b"", b"")  # the daemon describes such a view when it finds it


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


def pack_description(model_id: str, description: Embeddings) -> StoredDescription:
    arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in description.arrays().items()}
    key = description.search_keys().astype("<f2").tobytes()
    return StoredDescription(model_id, key, safetensors.numpy.save(arrays))


def unpack_description(packed: bytes) -> Embeddings:
    return Embeddings(**{name: array.astype(np.float32) for name, array in safetensors.numpy.load(packed).items()})
