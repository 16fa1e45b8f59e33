"""The console's sessions. They are stored, so that a restart does not sign out the screen that shows the alerts."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import HullprintError
from edge.store.accounts_file import AccountsFile

log = logging.getLogger(__name__)

MAX_SESSIONS_OF_USER = 200


class Session(NamedTuple):
    digest: str  # of its cookie, which itself is not stored
    name: str
    proof: str  # ties it to the password that it was opened with
    expires_s: float


class Sessions:
    def __init__(self, state: Path) -> None:
        self._file = AccountsFile(state)
        self._unsaved: dict[str, Session] = {}

    def add(self, session: Session) -> None:
        """If the disk is full, the session is kept in memory. People must be able to sign in and see that problem."""
        try:
            with self._file.transaction() as connection:
                connection.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", session)
                connection.execute(
                    """DELETE FROM sessions WHERE expires_s < ? OR rowid IN
                       (SELECT rowid FROM sessions WHERE name = ? ORDER BY expires_s DESC LIMIT -1 OFFSET ?)""",
                    (time.time(), session.name, MAX_SESSIONS_OF_USER),
                )
        except (HullprintError, OSError) as error:
            log.warning("A session will end with this run, because it cannot be stored: %s", error)
            latest = list(self._unsaved.items())[-MAX_SESSIONS_OF_USER:]
            self._unsaved = dict(latest) | {session.digest: session}

    def extend(self, session: Session) -> None:
        """Store its new end. One that has been removed meanwhile stays removed."""
        try:
            with self._file.transaction() as connection:
                query = "UPDATE sessions SET expires_s = ? WHERE digest = ?"
                connection.execute(query, (session.expires_s, session.digest))
        except (HullprintError, OSError):
            self._unsaved[session.digest] = session
        if session.digest in self._unsaved:
            self._unsaved[session.digest] = session

    def get(self, digest: str) -> Session | None:
        session = self._unsaved.get(digest)
        if not session and (rows := self._file.read("SELECT * FROM sessions WHERE digest = ?", digest)):
            session = Session(*rows[0])
        return session if session and session.expires_s > time.time() else None

    def remove(self, digest: str) -> None:
        self._unsaved.pop(digest, None)
        if self.get(digest):
            with self._file.transaction() as connection:
                connection.execute("DELETE FROM sessions WHERE digest = ?", (digest,))
