"""The activity log: who changed what through the console or its API, and when."""

from dataclasses import dataclass
from pathlib import Path

from edge.core.events import timestamp
from edge.store.accounts_file import AccountsFile

MAX_ENTRIES = 100_000
MAX_TEXT_LENGTH = 500


@dataclass(frozen=True)
class Activity:
    number: int
    at: str
    by: str
    summary: str  # a sentence, or empty if the route gives none
    request: str  # the method and the path


class ActivityLog:
    def __init__(self, state: Path) -> None:
        self._file = AccountsFile(state)

    def add(self, by: str, summary: str, request: str) -> None:
        row = timestamp(), by, summary[:MAX_TEXT_LENGTH], request[:MAX_TEXT_LENGTH]
        with self._file.transaction() as connection:
            number = connection.execute("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
            connection.execute("DELETE FROM activity WHERE number <= ?", (number - MAX_ENTRIES,))

    def page(self, before: int, limit: int, by: str | None = None) -> list[Activity]:
        """The entries with numbers below `before`, the latest first."""
        query = "SELECT * FROM activity WHERE number < ? AND by = coalesce(?, by) ORDER BY number DESC LIMIT ?"
        return [Activity(*row) for row in self._file.read(query, before, by, limit)]
