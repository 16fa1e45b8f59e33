"""Tries again to get the text models, for a daemon that had to start without them."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from edge.app.pipeline import Pipeline
from edge.core.errors import HullprintError
from edge.passages.hooks import ClueSource
from edge.passages.text_reading import PassageReading
from edge.text.reader import TextReader

log = logging.getLogger(__name__)

FIRST_RETRY_S = 30
LONGEST_RETRY_S = 900


class LateReading:
    def __init__(
        self,
        load: Callable[[], TextReader],
        make_reading: Callable[[TextReader], PassageReading],
        pipeline: Pipeline,
        sources: list[ClueSource],
    ) -> None:
        """`sources` is the pipeline's own list."""
        self._load = load
        self._make_reading = make_reading
        self._pipeline = pipeline
        self._sources = sources
        self._reading: PassageReading | None = None
        self._closed = threading.Event()

    def serve(self, status: dict[str, Any]) -> None:
        """Wait for the models, and then read until `close`. `status` is what the daemon reports of its reading."""
        pause_s = FIRST_RETRY_S
        while not self._closed.wait(pause_s):
            try:
                reader = self._load()
            except HullprintError as error:
                status["problem"] = str(error)
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)
                continue
            self._reading = self._make_reading(reader)
            search = self._pipeline.photograph_search
            self._pipeline.photograph_search = replace(search, models=replace(search.models, reader=reader))
            self._pipeline.writer.call(self._sources.insert, 0, self._reading)
            status.update(reading=True, problem=None)
            log.info("The text models are there now, and painted names are read")
            self._reading.serve()

    def close(self) -> None:
        self._closed.set()
        if self._reading:
            self._reading.close()
