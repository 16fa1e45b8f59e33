"""Keeps something that is derived from the gallery up to date, on a thread and a connection of its own."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.store.database import connect
from edge.store.gallery import Gallery

log = logging.getLogger(__name__)

LEAST_PAUSE_S = 30
PAUSE_RATIO = 50  # to the time that it has taken


class Updater:
    def __init__(
        self, subject: str, state: Path, derive: Callable[[Gallery], None], version: Callable[[Gallery], object]
    ) -> None:
        """`derive` is called only when the `version` has changed."""
        self._subject = subject
        self._state = state
        self._derive = derive
        self._version = version
        self._derived: object = None
        self._closed = threading.Event()

    def serve(self, first_pause_s: float = LEAST_PAUSE_S, at_end: bool = False) -> None:
        pause_s = first_pause_s
        while not self._closed.wait(pause_s):
            began_s = time.monotonic()
            self.update()
            pause_s = max(LEAST_PAUSE_S, PAUSE_RATIO * (time.monotonic() - began_s))
        if at_end:
            self.update()

    def close(self) -> None:
        self._closed.set()

    def update(self) -> None:
        try:
            with closing(connect(self._state)) as connection:
                gallery = Gallery(connection)
                if (version := self._version(gallery)) != self._derived:
                    self._derive(gallery)
                    self._derived = version
        except sqlite3.OperationalError as error:  # such as a full disk, which the daemon outlives
            log.warning("%s could not be updated: %s", self._subject, error)
