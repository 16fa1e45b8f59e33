"""Events wait here, on disk, from the transaction that made them until the broker has acknowledged them."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from edge.core.events import Data, addressed
from edge.store.database import transaction
from edge.store.events import NUMBERED_EVENT
from edge.store.metadata import read_metadata


class OutboxEntry(NamedTuple):
    sequence: int
    topic: str
    event: str


class Outbox:
    def __init__(self, connection: sqlite3.Connection, node: str) -> None:
        self._sql = connection
        self._node = node

    def __len__(self) -> int:
        return int(read_metadata(self._sql, "waiting_events"))

    def add(self, kind: str, data: Data) -> None:
        """Runs in the caller's transaction."""
        topic, event = addressed(self._node, kind, data)
        self._sql.execute(
            "INSERT INTO outbox (topic, event) VALUES (?, ?)", (topic, event.model_dump_json(exclude={"sequence"}))
        )

    def release(self, on_event: Callable[[str], None]) -> None:
        """Call `on_event` with each newly stored event, and then make those events visible to the publisher.

        The publisher comes second because it deletes what it has delivered. If the process is killed between the
        two steps, `on_event` gets the events again at the next start.
        """
        # The unary plus makes SQLite use the small index of unreleased events, however long the backlog is.
        query = f"SELECT sequence, {NUMBERED_EVENT} FROM outbox WHERE NOT released ORDER BY +sequence"
        if events := self._sql.execute(query).fetchall():
            for _, event in events:
                on_event(event)
            with transaction(self._sql):  # only these events, because another process may have added more meanwhile
                self._sql.executemany("UPDATE outbox SET released = 1 WHERE sequence = ?", (one[:1] for one in events))

    def after(self, sequence: int, limit: int) -> list[OutboxEntry]:
        """The released events that follow this sequence number, in order."""
        query = f"""SELECT sequence, topic, {NUMBERED_EVENT} FROM outbox
                    WHERE sequence > ? AND released ORDER BY sequence LIMIT ?"""
        return [OutboxEntry(*row) for row in self._sql.execute(query, (sequence, limit))]

    def skip_fsync(self) -> None:
        """Speed up the publisher's own connection. If a power cut loses a deletion, the event is only sent again."""
        self._sql.execute("PRAGMA synchronous = NORMAL")

    def delivered(self, sequences: list[int]) -> None:
        """Delete the events that the broker has acknowledged."""
        with self._sql:
            self._sql.executemany("DELETE FROM outbox WHERE sequence = ?", zip(sequences))
