"""How many frames a camera's tracks need, and when they need large ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.boxes import inside, shows_both_ends, sizes, touching
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.core.settings import DetectSettings
from edge.text.track_text import GROWTH
from edge.track.course import LEAVING_SHARE
from edge.track.state import Track, TrackState
from edge.window.buffer import ENOUGH_WHOLE_CROPS, MOST_OCCLUSION, are_spaced

# A vessel's window fills within this time of its coming into view, becoming whole, starting to move or having grown.
FILLING_S = 5

TIMESTAMP_JITTER_S = 0.005
MOST_MOVEMENT = 0.2  # the share of its own size that a vessel may move between two processed frames
# A whole hull may move this far between two key frames near a line or a zone, and any way elsewhere. If it is then not
# where it is expected, the held frames are processed after all.
STEADY_MOVEMENT = 0.5
AREA_MARGIN = 0.03 * np.array([-1, -1, 1, 1])
LONG_HULL = 0.6  # of the frame. What a narrower box shows of a hull that comes or goes, another crop shows too
FULL_WIDTH = 0.9  # the edges of a wider box may stand still while its hull moves
MISSES_FOR_LOST = 3  # after this many, a track is searched for only in key frames
# To end on a key frame, an interval may be a little longer. The shortest may only be a little shorter.
MOST_STRETCH = 1.1
MOST_SQUEEZE = 0.85
HITS_FOR_SPEED = 5  # after this many detections, a track's speed is known well enough

SPEED_MARGIN = 4  # a boat that is this many times as fast as the fastest so far is still in a key frame
LEAST_TRAVEL = 0.25  # of the frame. A track that has come less far may be a box that jumps
LEAST_HITS = 3
PACE_KEPT_DAYS = 7
LONGEST_IN_VIEW_S = 3600  # what takes longer is not under way

UNDER_WAY_EVERY_S = 10
MOORED_EVERY_S = 60


@dataclass(frozen=True)
class _Progress:
    milestones: frozenset[str]
    latest_s: float  # when the last of them was reached, or the hull had grown
    height: float  # the hull's greatest, while its window was filling
    speed: float = 0  # in frame widths a second, when an end of the hull was last in view
    crops: tuple[TrackState, ...] = ()  # its first few clear views of the whole hull, or those since it has grown

    def is_filling(self, now_s: float) -> bool:
        return now_s - self.latest_s < FILLING_S


class WindowFilling:
    """Tells when a track's window is filling, and so needs more frames, and larger ones, than the tracker does."""

    def __init__(self) -> None:
        self._progress: dict[int, _Progress] = {}  # by track number
        self._now_s = 0.0

    def update(self, tracks: Sequence[Track], seen: Sequence[TrackState], now_s: float) -> None:
        """Call with all of the camera's tracks, after each processed frame."""
        self._now_s = now_s
        self._progress = {track.number: self._advanced(track) for track in tracks}
        for track in seen:
            if _gives_crop(track, (known := self._progress[track.number]).crops):
                self._progress[track.number] = replace(known, crops=(*known.crops, track))

    def needs_frames(self, track: Track) -> bool:
        """It is new, or shows a whole hull of which its window has too few crops for a match."""
        known = self._progress[track.number]
        needs_crops = shows_both_ends(track.box) and len(known.crops) < ENOUGH_WHOLE_CROPS
        return known.is_filling(self._now_s) and (needs_crops or not track.confirmed)

    def is_filling(self, track_number: int) -> bool:
        return self._progress[track_number].is_filling(self._now_s)

    def has_been_whole(self, track_number: int) -> bool:
        return "whole" in self._progress[track_number].milestones

    def last_speed(self, track_number: int) -> float:
        return self._progress[track_number].speed

    def _advanced(self, track: Track) -> _Progress:
        states = {"confirmed": track.confirmed, "whole": shows_both_ends(track.box), "moved": track.has_moved}
        reached = {name for name, holds in states.items() if holds}
        height = float(sizes(track.box)[1])
        known = self._progress.get(track.number) or _Progress(frozenset(), self._now_s, height)
        greatest = max(height, known.height)
        is_filling = known.is_filling(self._now_s)
        # A hull that has grown is searched for its name again, and each line is then read in several frames.
        has_grown = not is_filling and height >= GROWTH * known.height
        if not _fills_width(track.box):
            known = replace(known, speed=float(np.abs(track.motion.speed[::2]).max()))
        if has_grown or reached - known.milestones:
            crops = () if has_grown else known.crops
            return _Progress(known.milestones | reached, self._now_s, greatest, known.speed, crops)
        return replace(known, height=greatest) if is_filling else known


def _fills_width(box: Floats) -> bool:
    return bool(sizes(box)[0] > FULL_WIDTH)


def _gives_crop(track: TrackState, earlier: Sequence[TrackState]) -> bool:
    if len(earlier) >= ENOUGH_WHOLE_CROPS or not shows_both_ends(track.box):
        return False
    is_clear = inside(track.box[None], track.in_front).max(initial=0) <= MOST_OCCLUSION
    steps = ((track.box[0] - one.box[0], sizes(track.box)[0], track.seen_s - one.seen_s) for one in earlier[-1:])
    return bool(is_clear) and all(are_spaced(*step) for step in steps)


class TrafficPace:
    """Learns how briefly this camera's fastest vessels are in view."""

    def __init__(self) -> None:
        self.by_day: dict[int, float] = {}  # each day's shortest time. It is replaced, as another thread stores it

    @property
    def longest_unseen_s(self) -> float:
        """For how long the picture can go unseen without a vessel passing."""
        return min(self.by_day.values(), default=math.inf) / SPEED_MARGIN

    def update(self, tracks: Sequence[Track], now_s: float) -> None:
        """`now_s` is Unix time. Only the days with traffic are counted, so that a pause of any length forgets none."""
        today = int(now_s // 86_400)
        shortest_s = min(
            (_in_view_s(one) for one in tracks if one.under_way and one.hits >= LEAST_HITS), default=math.inf
        )
        if shortest_s < min(self.by_day.get(today, math.inf), LONGEST_IN_VIEW_S):
            days = {**self.by_day, today: shortest_s}
            self.by_day = dict(list(days.items())[-PACE_KEPT_DAYS:])


def _in_view_s(track: Track) -> float:
    """How long it would take to cross the picture at its present speed. Of two opposite edges, the slower counts."""
    travel = np.abs(track.box - track.first_box).reshape(2, 2).min(0)
    speed = np.abs(track.motion.speed).reshape(2, 2).min(0) * (travel >= LEAST_TRAVEL)
    return float(((1 + sizes(track.box)) / speed.clip(1e-9)).min())


class FrameRate:
    """A few frames a second are enough for vessels, and the slower they are, the fewer are needed."""

    def __init__(self, settings: DetectSettings, filling: WindowFilling, pace: TrafficPace) -> None:
        self._filling = filling
        self._shortest_interval_s = 1 / settings.rate_hz
        self._longest_interval_s = max(1 / settings.idle_rate_hz, self._shortest_interval_s)
        self._pace = pace
        self._last_wanted_s = -math.inf
        self.interval_s = self._shortest_interval_s

    def update(self, tracks: Sequence[Track]) -> None:
        """Call with all of the camera's tracks, after each processed frame."""
        idle_s = max(self._pace.longest_unseen_s / 2, self._shortest_interval_s)  # a track needs several frames
        self.interval_s = min([self._longest_interval_s, idle_s, *map(self._interval_for, tracks)])

    def is_due(self, frame: Frame, at_full_rate: bool = False, next_key_s: float | None = None) -> bool:
        """With `next_key_s`, the frames until that key frame are spaced so that the last step ends on it."""
        interval_s = self._shortest_interval_s if at_full_rate else self.interval_s
        if next_key_s is not None:
            interval_s = self._fitted_to(next_key_s - self._last_wanted_s, interval_s)
        return frame.stream_s >= self._last_wanted_s + interval_s - TIMESTAMP_JITTER_S

    def take(self, frame: Frame) -> None:
        self._last_wanted_s = frame.stream_s

    def longest_skip_s(self, tracks: Sequence[Track], limit_s: float, areas: Floats) -> float:
        """How long the vessels under way can do without a frame. `areas` are the boxes around the lines and zones."""
        limit_s = min(limit_s, self._pace.longest_unseen_s)
        until_s = self._last_wanted_s + limit_s
        under_way = [track for track in tracks if track.under_way]
        return min([limit_s, *(self._skip_for(one, until_s, areas, len(under_way) == 1) for one in under_way)])

    def outpaced(self, tracks: Sequence[Track], now_s: float) -> list[Track]:
        """The vessels under way that the tracker could not follow over so long a step, if they changed their course."""
        step_s = now_s - self._last_wanted_s
        return [one for one in tracks if one.confirmed and one.under_way and self._safe_step_s(one) < step_s]

    def _skip_for(self, track: Track, until_s: float, areas: Floats, is_alone: bool) -> float:
        if self._filling.needs_frames(track) and track.misses < MISSES_FOR_LOST:
            return 0
        ends = np.array([track.box, track.expected(until_s)])
        way = np.hstack([ends[:, :2].min(0), ends[:, 2:].max(0)])
        is_near_area = touching(way[None] + AREA_MARGIN, areas + AREA_MARGIN).any()
        # A long hull is collected piece by piece as it passes.
        is_sliding = sizes(ends)[:, 0].max() > LONG_HULL
        is_missed = 0 < track.misses < MISSES_FOR_LOST and not track.is_leaving(until_s)
        # Sisters are known to be two only if they have been seen together for long enough.
        is_parting = not (is_alone or track.misses) and sizes(ends)[1, 0] < LEAVING_SHARE * sizes(ends)[0, 0]
        return self._safe_step_s(track) if is_near_area or is_sliding or is_missed or is_parting else math.inf

    def _safe_step_s(self, track: Track) -> float:
        is_whole = self._filling.has_been_whole(track.number)
        step_s = self._interval_for(track, STEADY_MOVEMENT if is_whole else MOST_MOVEMENT)
        if _fills_width(track.box):
            return min(step_s, MOST_MOVEMENT / max(self._filling.last_speed(track.number), 1e-6))
        return step_s

    def _fitted_to(self, span_s: float, interval_s: float) -> float:
        """An interval near this one that divides the span. The packets of the last step need no decoding."""
        if not 0 < span_s < np.inf:
            return interval_s
        longest_s = interval_s if interval_s <= self._shortest_interval_s else MOST_STRETCH * interval_s
        fitted_s = span_s / math.ceil(span_s / (longest_s + TIMESTAMP_JITTER_S))
        return fitted_s if fitted_s >= MOST_SQUEEZE * self._shortest_interval_s else interval_s

    def _interval_for(self, track: Track, movement: float = MOST_MOVEMENT) -> float:
        """The longest time between two processed frames that still keeps this track."""
        if not track.under_way:
            return self._longest_interval_s
        if track.hits < HITS_FOR_SPEED or track.misses:
            return self._shortest_interval_s
        sizes_per_s = (np.abs(track.motion.speed) / np.tile(sizes(track.box).clip(0.01), 2)).max()
        return max(movement / max(sizes_per_s, 1e-6), self._shortest_interval_s)


class DetailSchedule:
    """When a camera's main stream is worth decoding, if vessels are detected in a smaller one."""

    def __init__(self, filling: WindowFilling) -> None:
        self._filling = filling
        self._last_s = -math.inf

    def is_due(self, tracks: Sequence[TrackState], now_s: float) -> bool:
        """Ask once for each processed frame."""
        if not tracks:
            return False
        every_s = min(map(self._period_s, tracks))
        # The periods begin at multiples of their length, as do those in which moored vessels take their crops.
        is_due = not every_s or now_s // every_s != self._last_s // every_s
        if is_due:
            self._last_s = now_s
        return is_due

    def _period_s(self, track: TrackState) -> float:
        """0 if it needs every frame."""
        if self._filling.is_filling(track.number):
            return 0
        if track.moored:
            return MOORED_EVERY_S
        # A hull that has never been whole is collected piece by piece as it passes.
        is_sliding = track.has_moved and not self._filling.has_been_whole(track.number)
        return 0 if is_sliding else UNDER_WAY_EVERY_S
