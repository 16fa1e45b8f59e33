"""What a run of recordings has found, for the log at its end."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from edge.app.camera_worker import FrameResult
from edge.core.settings import Site
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.store.alerts import AlertTable
from edge.video.feeds import Feeds

log = logging.getLogger(__name__)

VERDICTS = {"new": "new", "matched": "known", "uncertain": "uncertain", None: "not identified"}
GAPS_LISTED = 5


@dataclass
class _CameraTotals:
    first_at: datetime | None = None
    last_at: datetime | None = None
    video_s: float = 0
    snapshots: int = 0
    verdicts: Counter[str | None] = field(default_factory=Counter)
    crossings: Counter[tuple[str, str]] = field(default_factory=Counter)  # by line and direction
    zones: Counter[str] = field(default_factory=Counter)
    alerts: int = 0


class RunSummary(PassageListener):
    def __init__(self, site: Site, feeds: Feeds, alerts: AlertTable) -> None:
        self._alerts = alerts
        self._zone = site.time_zone
        self._feeds = feeds
        self._totals: defaultdict[str, _CameraTotals] = defaultdict(_CameraTotals)
        self._began_s = time.monotonic()

    def note_frame(self, result: FrameResult) -> None:
        frame = result.frame
        totals = self._totals[frame.camera]
        if frame.snapshot:
            totals.snapshots += 1
        elif frame.seen_at and totals.last_at and not frame.after_gap:
            totals.video_s += (frame.seen_at - totals.last_at).total_seconds()
        totals.first_at = totals.first_at or frame.seen_at
        totals.last_at = frame.seen_at

    def on_seen(self, passage: Passage) -> None:
        for crossing in passage.route.just_crossed:
            direction = crossing.direction_name or crossing.direction.replace("_", " ")
            self._totals[passage.camera].crossings[crossing.line, direction] += 1

    def on_end(self, passage: Passage) -> None:
        if not passage.is_counted:
            return
        totals = self._totals[passage.camera]
        totals.verdicts[passage.verdict] += 1
        totals.zones.update(passage.route.entered)
        totals.alerts += len(self._alerts.kinds_of(passage.track_id))

    def log(self, was_interrupted: bool) -> None:
        video_s = sum(totals.video_s for totals in self._totals.values())
        read = f"{_duration(video_s)} of video read" if video_s else "done"
        ending = "Stopped early" if was_interrupted else "Summary"
        log.info("%s: %s in %s", ending, read, _duration(time.monotonic() - self._began_s))
        for source in self._feeds.sources:
            for line in self._lines(source.camera.name):
                log.info("Camera %s: %s", source.camera.name, line)

    def _lines(self, camera: str) -> list[str]:
        totals = self._totals[camera]
        lines = []
        if totals.first_at and totals.last_at:
            amount = _counted(totals.snapshots, "snapshot") if totals.snapshots else _duration(totals.video_s)
            lines.append(f"{amount}, from {self._local(totals.first_at)} to {self._local(totals.last_at)}")
        if folder := self._feeds.recording_folders.get(camera):
            read = len(folder.files_read)
            files = f"{_counted(read, 'file')} read, {len(folder.recordings) - read} with nothing new"
            lines.append(f"{files}, {folder.files_unreadable} unreadable, {_counted(len(folder.gaps), 'gap')}")
            for first_s, last_s in folder.gaps[:GAPS_LISTED]:
                first_at = self._local(datetime.fromtimestamp(first_s, UTC))
                lines.append(f"nothing recorded for {_duration(last_s - first_s)} from {first_at}")
        verdicts = ", ".join(f"{totals.verdicts[one]} {word}" for one, word in VERDICTS.items())
        lines.append(f"{_counted(totals.verdicts.total(), 'passage')}: {verdicts}; {_counted(totals.alerts, 'alert')}")
        lines += [f"line {line}: {count} {way}" for (line, way), count in sorted(totals.crossings.items())]
        lines += [f"zone {zone}: {_counted(count, 'passage')}" for zone, count in sorted(totals.zones.items())]
        return lines

    def _local(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._zone):%Y-%m-%d %H:%M:%S}"


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
