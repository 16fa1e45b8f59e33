"""One confirmed track, with all that is known about who it is."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from edge.core.boxes import rounded
from edge.core.events import Crossing, NoIdReason, ReadText, TrackData, Transmission, shifted, timestamp
from edge.core.frame import Frame
from edge.core.settings import CameraSettings
from edge.reid.verdict import Verdict
from edge.reid.verification import Refusal
from edge.text.reader import TextLine
from edge.text.reading import Reading
from edge.track.areas import Route
from edge.track.length import LengthMeter
from edge.track.position import Position
from edge.track.state import TrackState
from edge.window.buffer import Observation, WindowBuffer
from edge.window.crop import Crop

Identity = tuple[Verdict | None, str | None, int | None]  # the verdict, the vessel id and the MMSI

# The pause between two match attempts doubles each time, so that a vessel moored for days costs almost nothing.
FIRST_PAUSE_S = 1.5
LONGEST_PAUSE_S = 600
LONGEST_REFUSED_PAUSE_S = 6  # for a track that moves, since it may soon show a whole vessel
MOORED_CROP_EVERY_S = 10


@dataclass(frozen=True, eq=False)
class MatchRequest:
    """A copy of a passage's window, which goes on changing while this one is embedded on another thread."""

    passage: "Passage"
    crops: tuple[Crop, ...]
    complete: bool  # waiting would not show more of the vessel
    ending: bool  # this is the passage's last attempt


class _Attempted(NamedTuple):
    """A request without its passage, so that no reference cycle keeps an ended passage's crops in memory."""

    crops: tuple[Crop, ...]
    complete: bool
    ending: bool


@dataclass(eq=False)
class Passage:
    camera: str
    track: TrackState
    window: WindowBuffer
    first_s: float  # this and `last_s` are on the clock that the cameras share
    last_s: float
    route: Route = field(default_factory=Route)
    length: LengthMeter = field(default_factory=LengthMeter)
    track_id: str = field(default_factory=lambda: str(uuid4()))
    seen_at: str | None = None  # the time of `last_s`, in UTC
    file: str | None = None
    snapshot: bool = False
    snapshot_frame: Frame | None = None
    vessel_id: str | None = None
    verdict: Verdict | None = None
    settled: bool = False  # no further attempt could change the verdict
    confirmed: bool = False  # by an operator, so the daemon leaves its identity alone
    ending: bool = False  # its track has ended, and only its last match is still to come
    ais: Transmission | None = None
    lines: tuple[TextLine, ...] = ()  # the only field that another thread sets: the one that reads the hull's text
    readings: Sequence[Reading] = ()  # of the lines that are stored
    read_name: str | None = None  # this and the next are from this passage's text alone
    read_registration: str | None = None
    announced: Identity = (None, None, None)
    alerts: set[str] = field(default_factory=set)
    attempts: int = 0
    has_low_score: bool = False
    refusal: Refusal | None = None  # why its last window was not matched
    _refusals: int = 0
    _last_attempt: _Attempted | None = None
    _next_attempt_s: float = 0

    @property
    def mmsi(self) -> int | None:
        return self.ais.mmsi if self.ais else None

    @property
    def is_counted(self) -> bool:
        """Whether the register lists it. What has never moved and has no verdict may be a crane or a house."""
        has_moved = self.track.has_moved and not self.is_scenery
        return bool(self.verdict or has_moved or self.route.crossings or self.route.entered)

    @property
    def identity(self) -> Identity:
        """A change of this is worth an identity event."""
        return self.verdict, self.vessel_id, self.mmsi

    @property
    def no_id_reason(self) -> NoIdReason | None:
        if self.vessel_id:
            return None
        if self.verdict:
            return "uncertain"
        if self.confirmed:
            return "forgotten"
        if not self.window.was_wide_enough:
            return "too_small"
        return self.refusal or ("low_score" if self.has_low_score else "pending")

    @property
    def is_scenery(self) -> bool:
        return self.no_id_reason in ("not_a_vessel", "dismissed")

    def update(self, track: TrackState, frame: Frame, camera: CameraSettings) -> None:
        """Its track is in another frame."""
        # The moored vessels of a camera all take their crops from the same few frames.
        is_new_period = track.seen_s // MOORED_CROP_EVERY_S != self.track.seen_s // MOORED_CROP_EVERY_S
        self.track = track
        self.last_s = frame.clock_s
        self.seen_at = timestamp(frame.seen_at)
        self.file = frame.file
        self.route.follow(Position(track.box, frame.clock_s), camera)
        if camera.pose:
            self.length.follow(track, camera.pose, frame.aspect)
        self.snapshot_frame = frame if frame.snapshot else None
        if self.refusal and not track.moored:
            self._next_attempt_s = min(self._next_attempt_s, self.last_s + LONGEST_REFUSED_PAUSE_S)
        if not (self.settled or self.confirmed) and (is_new_period or not track.moored):
            self.window.offer(Observation(frame.picture, track.box, track.score, track.in_front, frame.stream_s))

    def note_screening(self, refusal: Refusal | None, dropped: tuple[Crop, ...]) -> None:
        """A window that was refused does not count as an attempt to match."""
        self.window.discard(dropped)
        self.refusal = refusal
        if refusal:
            self.attempts -= 1
            self._next_attempt_s = self.last_s + _pause_s(self._refusals)
            self._refusals += 1

    def apply_edit(self, vessel_id: str | None, confirmed: bool) -> None:
        """Take over what the gallery holds for this passage. Whoever changed it there has already announced that."""
        if vessel_id != self.vessel_id:
            self.vessel_id = vessel_id
            self.verdict = "matched" if vessel_id else None if confirmed else "uncertain"
            self.announced = self.verdict, vessel_id, self.announced[2]
        self.confirmed = confirmed

    def reopen(self) -> None:
        """Match again soon, because there is new evidence that does not come from the picture."""
        self.settled = False
        self._last_attempt = None
        self._next_attempt_s = 0

    def next_request(self) -> MatchRequest | None:
        """The window to match now, if an attempt is due."""
        if not self._attempt_is_due():
            return None
        self._last_attempt = _Attempted(tuple(self.window.crops), self.window.complete, self.ending)
        self._next_attempt_s = self.last_s + _pause_s(self.attempts)
        self.attempts += 1
        return MatchRequest(self, *self._last_attempt)

    def data(self) -> TrackData:
        return TrackData(
            camera=self.camera,
            track_id=self.track_id,
            vessel_id=self.vessel_id,
            box=rounded(self.track.box),
            stream_s=round(self.track.seen_s, 3),
            seen_at=self.seen_at,
            file=self.file,
            zones=self.route.zones,
            crossings=[Crossing(line=line, direction=direction) for line, direction in self.route.crossings],
            ais=self.ais,
            measured_length_m=self.length.length_m,
            no_id_reason=self.no_id_reason,
            texts=[ReadText(text=one.shown, kind=one.kind, score=round(one.score, 4)) for one in self.readings],
        )

    def time_at(self, position: Position) -> str:
        """When the vessel was at this position of its route, in UTC."""
        return shifted(self.seen_at or timestamp(), position.time_s - self.last_s)

    def data_at(self, position: Position) -> TrackData:
        """Like `data`, with the place and the time of an earlier position."""
        stream_s = round(max(self.track.seen_s + position.time_s - self.last_s, 0), 3)
        moment = {"box": rounded(position.box), "stream_s": stream_s, "seen_at": self.time_at(position)}
        return self.data().model_copy(update=moment)

    def _attempt_is_due(self) -> bool:
        last = self._last_attempt
        if self.settled or self.confirmed or not self.window.crops or (last and last.ending):
            return False
        has_changed = not last or tuple(self.window.crops) != last.crops
        if self.ending:
            return has_changed or self.vessel_id is None
        has_completed = self.window.complete and not (last and last.complete)
        return self.window.ready and (has_completed or (has_changed and self.last_s >= self._next_attempt_s))


def _pause_s(earlier_attempts: int) -> float:
    return float(min(FIRST_PAUSE_S * 2 ** min(earlier_attempts, 16), LONGEST_PAUSE_S))


@dataclass(frozen=True)
class LiveView:
    """A camera's last processed frame, and the passages in it."""

    frame: Frame
    passages: tuple[Passage, ...]
    made_s: float = field(default_factory=time.monotonic)
