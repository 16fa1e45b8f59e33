"""An in-memory nearest-neighbour index over the search keys of all views."""

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats

MAX_COMPARED = 1024  # keys that are compared in full; the search of a smaller gallery is exact


class VectorIndex:
    """Each key also has a binary code of its signs, a sixteenth of its size.

    The Hamming distance between codes picks the keys that are worth comparing in full.
    Adding and removing take constant time on average.
    """

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), np.float16)
        self._codes = np.zeros((0, 0), np.uint64)  # [words, keys], because NumPy is faster along long rows
        self._view_ids: list[int] = []
        self._row_of_view: dict[int, int] = {}

    def add(self, view_id: int, key: Floats) -> None:
        count = len(self._view_ids)
        code = _binary_code(key)
        if count == len(self._keys):
            extra = count // 4 + 64
            self._keys = np.pad(self._keys.reshape(count, len(key)), ((0, extra), (0, 0)))
            self._codes = np.pad(self._codes.reshape(len(code), count), ((0, 0), (0, extra)))
        self._keys[count] = key
        self._codes[:, count] = code
        self._row_of_view[view_id] = count
        self._view_ids.append(view_id)

    def remove(self, view_id: int) -> None:
        if view_id not in self._row_of_view:
            return
        row = self._row_of_view.pop(view_id)
        last_id = self._view_ids.pop()
        if last_id != view_id:  # the last row fills the gap
            last_row = len(self._view_ids)
            self._keys[row] = self._keys[last_row]
            self._codes[:, row] = self._codes[:, last_row]
            self._view_ids[row] = last_id
            self._row_of_view[last_id] = row

    def nearest(self, key: Floats, count: int) -> list[int]:
        """View ids, the most similar first."""
        if not self._view_ids:
            return []
        rows = np.arange(len(self._view_ids))
        if len(rows) > (compared := max(MAX_COMPARED, count)):
            distances = np.zeros(len(rows), np.uint16)
            for words, word in zip(self._codes[:, : len(rows)], _binary_code(key), strict=True):
                distances += np.bitwise_count(words ^ word)
            rows = np.argsort(distances, kind="stable")[:compared]  # for 16-bit integers, this is a radix sort
        similarity = np.einsum("ij,j->i", self._keys[rows].astype(np.float32), key)
        return [self._view_ids[row] for row in rows[np.argsort(-similarity, kind="stable")[:count]]]


def _binary_code(key: Floats) -> NDArray[np.uint64]:
    """One bit for each dimension, padded to whole 64-bit words."""
    signs = np.zeros((len(key) + 63) // 64 * 64, bool)
    signs[: len(key)] = key > 0
    return np.packbits(signs).view(np.uint64)
