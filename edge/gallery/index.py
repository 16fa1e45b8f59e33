"""The search keys of all views, in memory."""

import numpy as np

from edge.pictures import Floats


class Index:
    """Exact search. Adding and removing take constant time on average."""

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), np.float32)
        self._views: list[int] = []
        self._row: dict[int, int] = {}

    def add(self, view: int, key: Floats) -> None:
        count = len(self._views)
        if count == len(self._keys):
            self._keys = np.resize(self._keys, (count + count // 4 + 64, len(key)))
        self._keys[count], self._row[view] = key, count
        self._views.append(view)

    def remove(self, view: int) -> None:
        row, last = self._row.pop(view), self._views.pop()
        if last != view:
            self._keys[row], self._views[row], self._row[last] = self._keys[len(self._views)], last, row

    def nearest(self, key: Floats, count: int) -> list[int]:
        if not self._views:
            return []
        distance = -(self._keys[: len(self._views)] @ key)
        best = np.argpartition(distance, min(count, len(distance)) - 1)[:count]
        return [self._views[row] for row in best[np.argsort(distance[best], kind="stable")]]
