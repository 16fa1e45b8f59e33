"""One confirmed track in view: what has been seen of it so far."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from edge.core.boxes import rounded
from edge.core.events import (
    Crossing,
    Direction,
    NoIdReason,
    ReadText,
    SnapshotBox,
    TrackData,
    Transmission,
    shifted,
    timestamp,
)
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, IdentitySettings
from edge.passages.schedule import MatchSchedule
from edge.reid.verdict import Verdict
from edge.reid.verification import Refusal
from edge.text.reader import TextLine
from edge.text.reading import Reading
from edge.text.snapshot_text import Caption
from edge.track.areas import Route
from edge.track.heading import Travel, shift_of_ends
from edge.track.length import LengthMeter
from edge.track.position import Position
from edge.track.state import TrackState
from edge.window.buffer import Observation, WindowBuffer
from edge.window.crop import Crop
from edge.window.sufficiency import Shortfall

MOORED_CROP_EVERY_S = 10
MOST_SNAPSHOTS = 1000  # the latest are listed, since a stay may last for months


@dataclass(frozen=True, eq=False)
class MatchRequest:
    """A copy of a passage's window, which goes on changing while this one is embedded on another thread."""

    passage: "Passage"
    crops: tuple[Crop, ...]
    complete: bool
    ending: bool


class Standing(NamedTuple):
    """Who the gallery says that it is."""

    vessel_id: str | None = None
    verdict: Verdict | None = None
    confirmed: bool = False  # by an operator, so the daemon leaves its identity alone


class Passage:
    """Each attribute has one owner. The pipeline moves it on, and the resolver copies its `standing` from the gallery.

    AIS sets `ais`, the detector `detected_class`, and the text reader `latest_lines` and `latest_captions`. No other
    thread sets any other.
    """

    def __init__(self, track: TrackState, frame: Frame, window: WindowBuffer, camera: CameraSettings) -> None:
        self.track_id = str(uuid4())
        self.camera = frame.camera
        self.first_s = frame.clock_s  # this and `last_s` are on the clock that the cameras share
        self.snapshot: Frame | None = None  # the latest
        self.snapshots: deque[SnapshotBox] = deque(maxlen=MOST_SNAPSHOTS)
        self.track = track
        self.window = window
        self.route = Route()
        self.length = LengthMeter()
        self.travel = Travel()
        self.bow: Direction | None = None
        self.shortfall: Shortfall | None = None  # of its last window
        self.schedule = MatchSchedule()
        self.standing = Standing()
        self.ending = False  # its track has ended, and only its last match is still to come
        self.ais: Transmission | None = None
        self.detected_class: str | None = None
        self.latest_lines: tuple[TextLine, ...] = ()
        self.latest_captions: tuple[Caption, ...] = ()  # those of its lines that belong to the scene
        self.lines: tuple[TextLine, ...] = ()  # as they were last taken, so that one decision sees one text
        if track.first and track.has_moved:  # it may have crossed a line before it was confirmed
            box, first_s = track.first
            first = Position(box, frame.clock_s - (frame.stream_s - first_s))
            self.route.follow(first, camera.model_copy(update={"zones": {}}), frame.view_shift)
        self.update(track, frame, camera)

    @property
    def vessel_id(self) -> str | None:
        return self.standing.vessel_id

    @property
    def verdict(self) -> Verdict | None:
        return self.standing.verdict

    @property
    def readings(self) -> list[Reading]:
        return [one.reading for one in self.lines]

    @property
    def mmsi(self) -> int | None:
        return self.ais.mmsi if self.ais else None

    @property
    def heading(self) -> Direction | None:
        return self.travel.heading or self.bow

    @property
    def is_counted(self) -> bool:
        """Whether the register lists it. What has never moved and has no verdict may be a crane or a house."""
        has_moved = self.track.has_moved and not self.is_scenery
        return bool(self.verdict or has_moved or self.route.crossings or self.route.entered)

    @property
    def no_id_reason(self) -> NoIdReason | None:
        if self.vessel_id:
            return None
        if self.verdict:
            return self.shortfall or "uncertain"
        if self.standing.confirmed:
            return "forgotten"
        if not self.window.was_wide_enough:
            return "too_small"
        return self.schedule.refusal or ("low_score" if self.schedule.has_low_score else "pending")

    @property
    def is_scenery(self) -> bool:
        return self.no_id_reason in ("not_a_vessel", "dismissed")

    def update(self, track: TrackState, frame: Frame, camera: CameraSettings) -> None:
        """Its track is in another frame."""
        # The moored vessels of a camera all take their crops from the same few frames.
        is_new_period = track.seen_s // MOORED_CROP_EVERY_S != self.track.seen_s // MOORED_CROP_EVERY_S
        if track.has_moved and not track.moored:
            self.travel.add(shift_of_ends(self.track.box, track.box), track.box)
        self.note_position(track, frame, camera)
        if not track.moored:
            self.schedule.note_movement(self.last_s)
        if not (self.schedule.settled or self.standing.confirmed) and (is_new_period or not track.moored):
            self.window.offer(Observation(frame.picture, track.box, track.score, track.in_front, frame.stream_s))

    def note_position(self, track: TrackState, frame: Frame, camera: CameraSettings) -> None:
        self.track = track
        self.last_s = frame.clock_s
        self.seen_at = timestamp(frame.seen_at)
        self.file = frame.file
        if self.travel.heading:  # scenery does not leave
            self.schedule.end_withdrawal()
        if frame.snapshot:
            self.snapshot = frame
            self.snapshots.append(SnapshotBox(file=frame.file, box=rounded(track.box)))
            camera = camera.model_copy(update={"lines": {}})  # snapshots would show only a chance few of the crossings
        self.route.follow(Position(track.box, frame.clock_s), camera, frame.view_shift)
        if camera.pose:
            self.length.follow(track, camera.pose, frame.aspect)

    def take_lines(self, lines: Sequence[TextLine]) -> bool:
        """Returns whether the text now says something else."""
        before = {(one.key, one.is_sure) for one in self.readings}
        if tuple(lines) != self.lines:
            self.lines = tuple(lines)
        return before != {(one.key, one.is_sure) for one in self.readings}

    def note_screening(self, refusal: Refusal | None, dropped: tuple[Crop, ...]) -> None:
        self.window.discard(dropped)
        self.schedule.note_screening(refusal, self.last_s)

    def next_request(self, settings: IdentitySettings) -> MatchRequest | None:
        """The window to match now, if an attempt is due."""
        schedule = self.schedule
        least_score = settings.moving_score if self.track.has_moved else settings.still_score
        schedule.has_low_score = self.track.best_score < least_score
        if schedule.has_low_score or self.standing.confirmed:
            return None
        may_be_last = self.ending or bool(self.snapshot)
        attempt = schedule.next_attempt(self.window, self.last_s, may_be_last, bool(self.vessel_id))
        return MatchRequest(self, *attempt) if attempt else None

    def data(self, snapshots: int = 0) -> TrackData:
        """With at most this many of its latest snapshots."""
        is_forgotten = self.no_id_reason == "forgotten"
        readings = [] if is_forgotten else self.readings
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
            ais=None if is_forgotten else self.ais,
            measured_length_m=self.length.length_m,
            no_id_reason=self.no_id_reason,
            texts=[ReadText(text=one.shown, kind=one.kind, score=round(one.score, 4)) for one in readings],
            heading=self.heading,
            detected_class=self.detected_class,
            snapshots=list(self.snapshots)[-snapshots:] if snapshots else [],
        )

    def time_at(self, position: Position) -> str:
        """When the vessel was at this position of its route, in UTC."""
        return shifted(self.seen_at, position.time_s - self.last_s)

    def data_at(self, position: Position) -> TrackData:
        """Like `data`, with the place and the time of an earlier position."""
        stream_s = round(max(self.track.seen_s + position.time_s - self.last_s, 0), 3)
        moment = {"box": rounded(position.box), "stream_s": stream_s, "seen_at": self.time_at(position)}
        return self.data().model_copy(update=moment)


@dataclass(frozen=True)
class LiveView:
    """A camera's last processed frame, and the passages in it."""

    frame: Frame
    passages: tuple[Passage, ...]
    made_s: float = field(default_factory=time.monotonic)
