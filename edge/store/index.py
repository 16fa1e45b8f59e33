"""The search keys of all views, in memory."""

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats

COMPARED = 1024  # keys; the search of a smaller gallery is exact


class Index:
    """The signs of a key are a sketch of it, a sixteenth of its size. Sketches pick the keys worth comparing.

    Adding and removing take constant time on average.
    """

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), np.float16)
        self._sketches = np.zeros((0, 0), np.uint64)  # [words, keys]: NumPy is quick along long rows
        self._views: list[int] = []
        self._row: dict[int, int] = {}

    def add(self, view: int, key: Floats) -> None:
        count, sketch = len(self._views), _sketch(key)
        if count == len(self._keys):
            more = count // 4 + 64
            self._keys = np.pad(self._keys.reshape(count, len(key)), ((0, more), (0, 0)))
            self._sketches = np.pad(self._sketches.reshape(len(sketch), count), ((0, 0), (0, more)))
        self._keys[count], self._sketches[:, count], self._row[view] = key, sketch, count
        self._views.append(view)

    def remove(self, view: int) -> None:
        if view not in self._row:
            return
        row, last = self._row.pop(view), self._views.pop()
        if last != view:
            end = len(self._views)
            self._keys[row], self._sketches[:, row] = self._keys[end], self._sketches[:, end]
            self._views[row], self._row[last] = last, row

    def nearest(self, key: Floats, count: int) -> list[int]:
        if not self._views:
            return []
        rows = np.arange(len(self._views))
        if len(rows) > (compared := max(COMPARED, count)):
            unlike = np.zeros(len(rows), np.uint16)
            for words, word in zip(self._sketches[:, : len(rows)], _sketch(key), strict=True):
                unlike += np.bitwise_count(words ^ word)
            rows = np.argsort(unlike, kind="stable")[:compared]  # a radix sort
        likeness = np.einsum("ij,j->i", self._keys[rows].astype(np.float32), key)
        return [self._views[row] for row in rows[np.argsort(-likeness, kind="stable")[:count]]]


def _sketch(key: Floats) -> NDArray[np.uint64]:
    signs = np.zeros(-(-len(key) // 64) * 64, bool)
    signs[: len(key)] = key > 0
    return np.packbits(signs).view(np.uint64)
