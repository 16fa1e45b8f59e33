"""The embedded broker's persistent sessions, and the messages that wait for them.

They have a file of their own, because a restore of the gallery must not take back what subscribers have received.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edge.store.connection import Connection
from edge.store.database import schema_version, transaction

FILE_NAME = "broker.sqlite"
VERSION = 1
DAMAGED_REMEDY = "Move it away. Subscribers can get the events that waited in it from /api/events."

_SCRIPT = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS sessions (
        client_id TEXT PRIMARY KEY,
        subscriptions TEXT NOT NULL, -- JSON: the QoS of each topic filter
        position INTEGER NOT NULL, -- it needs no message up to this number
        hours_away INTEGER NOT NULL -- counted while the broker runs, so that neither downtime nor a wrong date ends it
    );
    CREATE TABLE IF NOT EXISTS messages (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        payload BLOB NOT NULL,
        is_retained INTEGER NOT NULL
    );
    PRAGMA user_version = {VERSION};
"""


class Message(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool
    qos: int = 1


@dataclass
class Session:
    client_id: str
    subscriptions: dict[str, int] = field(default_factory=dict)
    position: int = 0


class BrokerSessions:
    """A message is stored once, however many sessions wait for it."""

    def __init__(self, state: Path) -> None:
        self._sql = Connection(state / FILE_NAME)
        schema_version(self._sql, state / FILE_NAME, VERSION)
        self._sql.executescript(_SCRIPT)

    def close(self) -> None:
        self._sql.close()

    def all(self) -> list[Session]:
        rows = self._sql.execute("SELECT client_id, subscriptions, position FROM sessions")
        return [Session(client_id, json.loads(subscriptions), position) for client_id, subscriptions, position in rows]

    def begin(self, client_id: str) -> Session:
        (position,) = self._sql.execute("SELECT coalesce(max(number), 0) FROM messages").fetchone()
        return Session(client_id, {}, position)

    def save(self, session: Session) -> None:
        row = session.client_id, json.dumps(session.subscriptions), session.position
        with transaction(self._sql):
            self._sql.execute("REPLACE INTO sessions VALUES (?, ?, ?, 0)", row)
            self._drop_delivered()

    def remove(self, client_id: str) -> None:
        with transaction(self._sql):
            self._sql.execute("DELETE FROM sessions WHERE client_id = ?", (client_id,))
            self._drop_delivered()

    def add_message(self, message: Message) -> None:
        with transaction(self._sql):
            row = message.topic, message.payload, message.is_retained
            self._sql.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)

    def messages_after(self, position: int, limit: int) -> dict[int, Message]:
        query = "SELECT * FROM messages WHERE number > ? ORDER BY number LIMIT ?"
        return {number: Message(*rest) for number, *rest in self._sql.execute(query, (position, limit))}

    def count_hour(self, connected: list[str]) -> dict[str, int]:
        """Returns how long each session has been away. Of a retained topic, only the latest message goes on waiting."""
        with transaction(self._sql):
            self._sql.execute(
                """DELETE FROM messages WHERE is_retained
                   AND number NOT IN (SELECT max(number) FROM messages WHERE is_retained GROUP BY topic)"""
            )
            query = """UPDATE sessions SET hours_away = iif(client_id IN (SELECT value FROM json_each(?)), 0,
                                                            hours_away + 1) RETURNING client_id, hours_away"""
            return dict(self._sql.execute(query, (json.dumps(connected),)).fetchall())

    def _drop_delivered(self) -> None:
        self._sql.execute("DELETE FROM messages WHERE number <= coalesce((SELECT min(position) FROM sessions), 1e18)")
