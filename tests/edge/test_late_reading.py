"""Text models that cannot be had at the start."""

import threading
from functools import partial
from types import SimpleNamespace

from edge.app import late_reading
from edge.core.errors import HullprintError
from edge.passages.text_reading import PassageReading
from tests.edge.painted import Harbour
from tests.support import wait_for


def test_the_text_models_are_tried_until_they_are_there(database, monkeypatch):
    monkeypatch.setattr(late_reading, "FIRST_RETRY_S", 0.001)
    reader = SimpleNamespace()
    attempts = [reader, None, None]

    def load():
        if not (loaded := attempts.pop()):
            raise HullprintError("The hub is down", "Wait.")
        return loaded

    harbour = Harbour(database)
    late = late_reading.LateReading(
        load, partial(PassageReading, in_background=True), harbour.pipeline, harbour.sources
    )
    status = {"reading": False, "problem": "The hub is down"}
    (thread := threading.Thread(target=late.serve, args=[status], daemon=True)).start()
    wait_for(lambda: status == {"reading": True, "problem": None})
    assert isinstance(harbour.sources[0], PassageReading)
    assert harbour.pipeline.photograph_search.models.reader is reader
    late.close()
    thread.join()
