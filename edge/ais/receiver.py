"""Hands the pipeline the AIS messages that are due, with their times on the cameras' clock."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

from edge.ais.message import FIRST_TIME_S, Message
from edge.ais.nmea import Decoder
from edge.ais.sources import Line, recorded
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.video.feeds import Feeds

log = logging.getLogger(__name__)

MOST_WAITING = 100_000
MOST_RECORDED = 5_000_000
LATEST_S = 600  # a live message that is stamped older than this, or in the future, has a wrong stamp
LATE_S, LATE_IN_A_ROW = 10, 50


class Receiver:
    def __init__(self, site: Site, feeds: Feeds) -> None:
        assert site.ais.source
        if not any(camera.pose for camera in site.cameras):
            raise HullprintError("AIS is set, and no camera has a pose", "Give a camera its `pose`: see docs/ais.md.")
        self._feeds, self.decoder, self.messages = feeds, Decoder(), 0
        self._line = Line(site.ais.source) if "://" in site.ais.source else None
        self._waiting: deque[tuple[float, float, Message]] = deque(maxlen=MOST_WAITING if self._line else None)
        if self._line:
            feeds.paced = True  # recordings keep the feed's pace
        elif feeds.live:
            raise HullprintError("Recorded AIS cannot go with a live camera", "Set ais.source to tcp:// or udp://.")
        else:
            self._load(site)

    def close(self) -> None:
        if self._line:
            self._line.close()

    def now_s(self) -> float | None:
        """None for a recording, which goes by its frames."""
        return self._feeds.clock_s() if self._line else None

    def listen(self, stop: threading.Event) -> None:
        late = 0
        for message in filter(None, map(self.decoder.decode, self._line.again_and_again(stop) if self._line else ())):
            now_s, age_s = self._feeds.clock_s(), time.time() - (message.time_s or 0)
            self._waiting.append((now_s, now_s - (age_s := age_s if 0 < age_s < LATEST_S else 0), message))
            if (late := late + 1 if age_s > LATE_S else 0) == LATE_IN_A_ROW:
                log.warning(
                    "AIS comes %.0f s after its stamps. Unless the feed is late, set the receiver's clock.", age_s
                )
        stop.wait()

    def due(self, now_s: float) -> Iterator[tuple[float, float, Message]]:
        """When each was heard, and when it was true."""
        while self._waiting and self._waiting[0][0] <= now_s:
            self.messages += 1
            yield self._waiting.popleft()

    def _load(self, site: Site) -> None:
        path, times = Path(site.ais.source or "").expanduser(), {}
        for message in recorded(path, self.decoder, site.ais.day_first):
            if message.time_s:
                times[message] = message.time_s  # snapshots repeat their rows
            if len(times) > MOST_RECORDED:
                raise HullprintError(
                    f"{path} has over {MOST_RECORDED:,} messages", "Cut it to the place and the hours."
                )
        if not times:
            raise HullprintError(
                f"{path} does not say when its messages came", "Record them with their times: see docs/ais.md."
            )
        start = site.ais.start
        start_s = start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else min(times.values())
        if start and start_s < FIRST_TIME_S:  # 20260601 is read as seconds since 1970
            raise HullprintError(f"ais.start is in {start.year}", "Write it as 2026-06-01T12:00:00Z.")
        if start_s > max(times.values()):
            raise HullprintError(f"{path} ends before ais.start", "Give the start with its time zone.")
        self._waiting.extend(
            (at - start_s, at - start_s, one) for one, at in sorted(times.items(), key=lambda pair: pair[1])
        )
