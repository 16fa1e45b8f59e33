"""Queues the messages of a live or recorded AIS feed for the pipeline, with their times on the cameras' clock."""

import logging
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from datetime import UTC
from pathlib import Path

from edge.ais.message import FIRST_TIME_S, Message
from edge.ais.nmea import Decoder
from edge.ais.sources import NetworkFeed, recorded
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.video.feeds import Feeds

log = logging.getLogger(__name__)

MOST_WAITING = 100_000
MOST_RECORDED = 5_000_000
OLDEST_S = 600  # a live message's timestamp is ignored if it is older than this, or in the future
SAME_OCCASION_S = 600  # recorded AIS may begin this long after the video that it belongs to
LATE_S = 10
LATE_IN_A_ROW = 50  # late messages before a warning about the receiver's clock


class Receiver:
    def __init__(self, site: Site, feeds: Feeds) -> None:
        assert site.ais.source
        if not any(camera.pose for camera in site.cameras):
            raise HullprintError("AIS is set, and no camera has a pose", "Give a camera its `pose`: see docs/names.md.")
        self._feeds = feeds
        self.decoder = Decoder()
        self.messages = 0
        self._network_feed = NetworkFeed(site.ais.source) if "://" in site.ais.source else None
        self._waiting: deque[tuple[float, float, Message]] = deque(maxlen=MOST_WAITING if self._network_feed else None)
        if self._network_feed:
            feeds.paced = True  # play recorded video in real time, in step with the live AIS feed
        elif feeds.live:
            raise HullprintError("Recorded AIS cannot go with a live camera", "Set ais.source to tcp:// or udp://.")
        else:
            self._load(site)

    def close(self) -> None:
        if self._network_feed:
            self._network_feed.close()

    def now_s(self) -> float | None:
        """None for recorded AIS, which follows the times of the video frames."""
        return self._feeds.clock_s() if self._network_feed else None

    def listen(self, stop: threading.Event) -> None:
        late_in_a_row = 0
        lines = self._network_feed.lines_with_reconnect(stop) if self._network_feed else ()
        for message in filter(None, map(self.decoder.decode, lines)):
            now_s = self._feeds.clock_s()
            age_s = time.time() - (message.time_s or 0)
            if not 0 < age_s < OLDEST_S:
                age_s = 0
            self._waiting.append((now_s, now_s - age_s, message))
            late_in_a_row = late_in_a_row + 1 if age_s > LATE_S else 0
            if late_in_a_row == LATE_IN_A_ROW:
                log.warning(
                    "AIS comes %.0f s after its stamps. Unless the feed is late, set the receiver's clock.", age_s
                )
        stop.wait()

    def due(self, now_s: float) -> Iterator[tuple[float, float, Message]]:
        """Yield the messages received by `now_s`, as (time received, time sent, message)."""
        while self._waiting and self._waiting[0][0] <= now_s:
            self.messages += 1
            yield self._waiting.popleft()

    def _load(self, site: Site) -> None:
        path = Path(site.ais.source or "").expanduser()
        times = {}
        for message in recorded(path, self.decoder, site.ais.day_first):
            if message.time_s:
                times[message] = message.time_s  # periodic exports repeat rows; this keeps one of each
            if len(times) > MOST_RECORDED:
                raise HullprintError(
                    f"{path} has over {MOST_RECORDED:,} messages", "Cut it to the place and the hours."
                )
        if not times:
            raise HullprintError(
                f"{path} does not say when its messages came", "Record them with their times: see docs/names.md."
            )
        start = site.ais.start
        start_s = start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else self._zero_s(path, times.values())
        if start and start_s < FIRST_TIME_S:  # 20260601 is read as seconds since 1970
            raise HullprintError(f"ais.start is in {start.year}", "Write it as 2026-06-01T12:00:00Z.")
        if start_s > max(times.values()):
            remedy = "Give the start with its time zone." if start else "Check the cameras' `time_zone`."
            raise HullprintError(f"{path} ends before {'ais.start' if start else 'the recordings begin'}", remedy)
        self._waiting.extend(
            (at - start_s, at - start_s, one) for one, at in sorted(times.items(), key=lambda pair: pair[1])
        )

    def _zero_s(self, path: Path, times: Collection[float]) -> float:
        """The time of the videos' first frame. A single video's own time may be that of a copy, so it is checked."""
        start_s = self._feeds.recorded_start_s
        if start_s and (self._feeds.recording_folders or min(times) - SAME_OCCASION_S < start_s <= max(times)):
            return start_s
        if start_s:
            log.warning("%s is not from the time of the videos. They are taken to start with its first message.", path)
        return min(times)
