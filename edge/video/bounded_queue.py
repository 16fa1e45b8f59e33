"""Passes items from one thread to another."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class BoundedQueue(Generic[Item]):
    """Once it is closed it takes no more, and its reader ends with what it holds."""

    def __init__(self, places: int) -> None:
        self._places, self._closed = places, False
        self._items: deque[Item] = deque()
        self._turn = threading.Condition()

    def put(self, item: Item) -> None:
        """Waits for a place."""
        with self._turn:
            self._turn.wait_for(lambda: self._closed or len(self._items) < self._places)
            self._add(item)

    def put_or_replace(self, item: Item, outdated: Callable[[Item, Item], bool]) -> bool:
        """Never waits. Returns whether it took the place of the last item, which it `outdated`."""
        with self._turn:
            if replaced := bool(self._items) and outdated(self._items[-1], item):
                self._items.pop()
            self._add(item)
            return replaced

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._turn.notify_all()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._turn:
                self._turn.wait_for(lambda: self._closed or self._items)
                if not self._items:
                    return
                item = self._items.popleft()
                self._turn.notify_all()
            yield item

    def _add(self, item: Item) -> None:
        if not self._closed:
            self._items.append(item)
            self._turn.notify_all()
