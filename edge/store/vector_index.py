"""An in-memory nearest-neighbour index over the search keys of all observations."""

import sqlite3
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats

MAX_COMPARED = 1024  # keys that are compared in full; the search of a smaller gallery is exact
READ_AT_ONCE = 4096  # keys
SWEEP_EVERY = 2000  # added keys


class VectorIndex:
    """Each key also has a binary code of its signs, a sixteenth of its size.

    The Hamming distance between codes picks the keys that are worth comparing in full.
    Adding and removing take constant time on average.
    """

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), np.float16)
        self._codes = np.zeros((0, 0), np.uint64)  # [words, keys], because NumPy is faster along long rows
        self._numbers: list[int] = []
        self._row_of_number: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self) -> set[int]:
        return set(self._numbers)

    def add(self, numbers: Sequence[int], keys: Floats) -> None:
        first, count = len(self._numbers), len(self._numbers) + len(numbers)
        codes = _binary_codes(keys).T
        if count > len(self._keys):
            extra = count + count // 4 + 64 - len(self._keys)
            self._keys = np.pad(self._keys.reshape(len(self._keys), keys.shape[1]), ((0, extra), (0, 0)))
            self._codes = np.pad(self._codes.reshape(len(codes), self._codes.shape[1]), ((0, 0), (0, extra)))
        self._keys[first:count] = keys
        self._codes[:, first:count] = codes
        self._row_of_number.update(zip(numbers, range(first, count), strict=True))
        self._numbers += numbers

    def remove(self, number: int) -> None:
        if number not in self._row_of_number:
            return
        row = self._row_of_number.pop(number)
        last_number = self._numbers.pop()
        if last_number != number:  # the last row fills the gap
            last_row = len(self._numbers)
            self._keys[row] = self._keys[last_row]
            self._codes[:, row] = self._codes[:, last_row]
            self._numbers[row] = last_number
            self._row_of_number[last_number] = row

    def nearest(self, key: Floats, count: int) -> list[int]:
        """Their numbers, the most similar first."""
        if not self._numbers:
            return []
        rows = np.arange(len(self._numbers))
        if len(rows) > (compared := max(MAX_COMPARED, count)):
            distances = np.zeros(len(rows), np.uint16)
            for words, word in zip(self._codes[:, : len(rows)], _binary_codes(key[None])[0], strict=True):
                distances += np.bitwise_count(words ^ word)
            rows = np.argsort(distances, kind="stable")[:compared]  # for 16-bit integers, this is a radix sort
        similarity = np.einsum("ij,j->i", self._keys[rows].astype(np.float32), key)
        return [self._numbers[row] for row in rows[np.argsort(-similarity, kind="stable")[:count]]]


class ObservationIndex:
    """Follows one model's stored embeddings, whichever process changes them.

    Any thread may search it, with its own connection. After a failed transaction it is wrong, so the daemon ends.
    """

    def __init__(self, model_id: str) -> None:
        self._model_id = model_id
        self._index = VectorIndex()
        self._last_number = 0
        self._next_sweep = SWEEP_EVERY
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._index)

    def nearest(self, connection: sqlite3.Connection, key: Floats, count: int) -> list[tuple[str, str | None]]:
        """The tracks whose search keys are most like this one, the nearest first, each with its vessel."""
        query = """SELECT number, track_id, vessel_id FROM json_each(?) AS near CROSS JOIN embeddings ON number = value
                   LEFT JOIN tracks USING (track_id) ORDER BY near.key"""
        with self._lock:
            # Another connection may have added numbers that this one cannot see yet. They have not been deleted.
            visible = self.follow(connection)
            while True:
                numbers = self._index.nearest(key, count)
                found = {
                    number: (track, vessel) for number, track, vessel in connection.execute(query, (str(numbers),))
                }
                if not (deleted := [one for one in numbers if one not in found and one <= visible]):
                    return list(found.values())
                for number in deleted:
                    self._index.remove(number)

    def follow(self, connection: sqlite3.Connection) -> int:
        """Take in the new embeddings. Returns the last number that this connection knows."""
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'embeddings'"
        (visible,) = connection.execute(query).fetchone()
        query = "SELECT number, search_key FROM embeddings WHERE number > ? AND number <= ? AND +model_id = ?"
        added = connection.execute(query, (self._last_number, visible, self._model_id))
        while rows := added.fetchmany(READ_AT_ONCE):
            numbers, keys = zip(*rows, strict=True)
            self._index.add(numbers, np.frombuffer(b"".join(keys), "<f2").reshape(len(keys), -1))
        self._last_number = max(self._last_number, visible)
        if len(self._index) >= self._next_sweep and visible == self._last_number:  # some that no search has met
            stored = {one for (one,) in connection.execute("SELECT number FROM embeddings")}
            for number in self._index.numbers() - stored:
                self._index.remove(number)
            self._next_sweep = len(self._index) + max(SWEEP_EVERY, len(self._index) // 8)
        return int(visible)


def _binary_codes(keys: Floats) -> NDArray[np.uint64]:
    """One bit for each dimension, padded to whole 64-bit words."""
    signs = np.zeros((len(keys), (keys.shape[1] + 63) // 64 * 64), bool)
    signs[:, : keys.shape[1]] = keys > 0
    return np.packbits(signs, 1).view(np.uint64)
