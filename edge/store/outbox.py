"""Events wait here, on disk, from the transaction that made them until the broker has acknowledged them."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from edge.core.events import Data, addressed
from edge.store.database import fact, transaction


class OutboxEntry(NamedTuple):
    sequence: int
    topic: str
    event: str


class Outbox:
    def __init__(self, connection: sqlite3.Connection, node: str) -> None:
        self._sql, self._node = connection, node

    def __len__(self) -> int:
        return int(fact(self._sql, "waiting_events"))

    def add(self, kind: str, data: Data) -> None:
        """Part of the caller's transaction."""
        topic, event = addressed(self._node, kind, data)
        self._sql.execute("INSERT INTO outbox (topic, event) VALUES (?, ?)", (topic, event.model_dump_json()))

    def release(self, tell: Callable[[str], None]) -> None:
        """Show each newly stored event to `tell`, and only then to the publisher, which would delete it.

        After a kill between the two, `tell` sees the event again at the next start.
        """
        # The plus keeps SQLite on the small index of unreleased events, however long the backlog.
        query = "SELECT sequence, event FROM outbox WHERE NOT released ORDER BY +sequence"
        if events := self._sql.execute(query).fetchall():
            for _, event in events:
                tell(event)
            with transaction(self._sql):  # another process may have added more meanwhile
                self._sql.executemany("UPDATE outbox SET released = 1 WHERE sequence = ?", (one[:1] for one in events))

    def after(self, sequence: int, most: int) -> list[OutboxEntry]:
        query = "SELECT sequence, topic, event FROM outbox WHERE sequence > ? AND released ORDER BY sequence LIMIT ?"
        return [OutboxEntry(*row) for row in self._sql.execute(query, (sequence, most))]

    def delivered(self, sequences: list[int]) -> None:
        with self._sql:
            self._sql.executemany("DELETE FROM outbox WHERE sequence = ?", zip(sequences))
