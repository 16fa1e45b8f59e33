"""One run of the daemon on recordings, with a stopwatch: `python -m tests.benchmarks.timed_run SETTINGS_AS_JSON`."""

import json
import logging
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app import wiring
from edge.core.settings import Site
from edge.video.scheduling import RecordedScheduler
from tests.benchmarks import stopwatch
from tests.benchmarks.processes import process_status


def main(settings):
    stopwatch.start()
    results = RecordedScheduler.results
    figures = {}

    def watching(self):
        figures["first_frame_at"] = time.time()
        before = stopwatch.stages()
        yield from results(self)
        stages = stopwatch.since(before, stopwatch.stages())
        figures.update(wall_s=time.time() - figures["first_frame_at"], processor_s=sum(stages.values()), stages=stages)

    RecordedScheduler.results = watching
    logging.basicConfig()
    with TemporaryDirectory() as state:
        quiet = {"state": state, "mqtt": {"embedded_port": 0}, "web": {"address": "127.0.0.1:0"}}
        events = settings.pop("events", None)
        wiring.run_daemon(Site.model_validate(quiet | settings), events and Path(events), lambda _: None)
    # getrusage would give the parent's peak, if that is higher.
    print(json.dumps(figures | {"peak_mb": process_status("self", "VmHWM") / 1024}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
