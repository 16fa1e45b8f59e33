"""A queue between two threads, which can be closed."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class BoundedQueue(Generic[Item]):
    """After it is closed, new items are dropped, and iteration ends when the queue is empty."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._closed = False
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: Item) -> None:
        """Wait until there is room, then add the item."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._items) < self._capacity)
            self._add(item)

    def put_quietly(self, item: Item) -> None:
        """Add the item without waiting. A reader that is waiting gets it only with a later one."""
        with self._changed:
            if not self._closed:
                self._items.append(item)

    def put_or_replace(self, item: Item, replaces: Callable[[Item, Item], bool]) -> bool:
        """Add the item without waiting. It replaces the last one if `replaces(last, item)`. Returns whether it did."""
        with self._changed:
            if replaced := bool(self._items) and replaces(self._items[-1], item):
                self._items.pop()
            self._add(item)
            return replaced

    def put_and_trim(self, item: Item, trim: Callable[[deque[Item]], list[Item]]) -> list[Item]:
        """Add the item without waiting. `trim` may then remove waiting items, and returns those."""
        with self._changed:
            self._add(item)
            return trim(self._items)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._items)
                if not self._items:
                    return
                item = self._items.popleft()
                self._changed.notify_all()
            yield item

    def _add(self, item: Item) -> None:
        if not self._closed:
            self._items.append(item)
            self._changed.notify_all()
