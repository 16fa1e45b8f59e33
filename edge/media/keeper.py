"""Chooses the moment of each passage that is kept as a full frame, with a clip around it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from edge.core.boxes import FRAME_MARGIN, sizes
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.core.settings import EvidenceSettings
from edge.media.writer import MediaJob
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage
from edge.video.packet_buffer import PacketBuffer

# The ranks of a moment. Files that have been stored are replaced only by a moment of a higher rank.
PARTLY_IN_VIEW = 0
WHOLLY_IN_VIEW = 1
FIRST_CROSSING = 2

LEAST_GAIN = 1.03
LEAST_WAIT_S = 5  # a moment is stored once no better one has come for this long, or for half a clip
SILENT_S = 5  # a camera that sends no frame for this long will not complete its clips


@dataclass(frozen=True)
class _Moment:
    frame: Frame
    box: Floats
    rank: int
    score: float
    buffer: PacketBuffer | None  # kept here, because the camera may be removed before the clip is cut


class MediaKeeper(PassageListener):
    def __init__(
        self,
        settings: EvidenceSettings,
        buffers: Mapping[str, PacketBuffer],
        submit: Callable[[MediaJob], None],
        is_live: bool,
    ) -> None:
        self._is_live = is_live
        self._settings = settings
        self._buffers = buffers
        self._submit = submit
        self._waiting: dict[Passage, _Moment] = {}
        self._stored_ranks: dict[Passage, int] = {}
        self._last_frame_s: dict[str, float] = {}  # on the monotonic clock

    def on_frame(self, frame: Frame, passages: Sequence[Passage]) -> None:
        self._last_frame_s[frame.camera] = time.monotonic()
        due_s = frame.stream_s - max(self._settings.clip_s / 2, LEAST_WAIT_S)
        self._store(lambda moment: moment.frame.camera == frame.camera and moment.frame.stream_s <= due_s)
        for passage in passages:
            self._offer(passage, frame)
        if buffer := self._buffers.get(frame.camera):
            waiting_s = [moment.frame.stream_s for moment in self._waiting.values() if moment.buffer is buffer]
            buffer.release_before(min(waiting_s, default=frame.stream_s) - self._settings.clip_s / 2)

    def on_seen(self, passage: Passage) -> None:
        if passage.snapshot:
            self._offer(passage, passage.snapshot)

    def on_end(self, passage: Passage) -> None:
        if passage.snapshot and passage not in self._stored_ranks:
            self._offer(passage, passage.snapshot)
        self._stored_ranks.pop(passage, None)

    def on_tick(self) -> None:
        self._store(lambda moment: bool(moment.frame.snapshot))  # no better moment can come
        if not self._is_live:  # what is kept of a recording must not depend on the machine's speed
            return
        silent_since_s = time.monotonic() - SILENT_S
        self._store(lambda moment: self._last_frame_s.get(moment.frame.camera, silent_since_s) <= silent_since_s)

    def finish(self) -> None:
        self._store(lambda _: True)

    def _offer(self, passage: Passage, frame: Frame) -> None:
        box = passage.track.box
        is_whole = bool((box[:2] > FRAME_MARGIN).all() and (box[2:] < 1 - FRAME_MARGIN).all())
        rank = FIRST_CROSSING if passage.route.crossings else WHOLLY_IN_VIEW if is_whole else PARTLY_IN_VIEW
        off_centre = abs((box[0] + box[2]) / 2 - 0.5)
        score = float(sizes(box).prod() ** 0.5 * (1 - off_centre))
        best = self._waiting.get(passage)
        if best and rank == best.rank:
            is_better = rank != FIRST_CROSSING and score > LEAST_GAIN * best.score
        else:
            is_better = rank > (best.rank if best else self._stored_ranks.get(passage, -1))
        if is_better:
            self._waiting[passage] = _Moment(frame, box, rank, score, self._buffers.get(frame.camera))

    def _store(self, is_due: Callable[[_Moment], bool]) -> None:
        for passage, moment in [(passage, moment) for passage, moment in self._waiting.items() if is_due(moment)]:
            del self._waiting[passage]
            if not passage.is_counted:  # a later moment is tried again
                continue
            if not passage.ending:
                self._stored_ranks[passage] = moment.rank
            frame = moment.frame
            half_s = self._settings.clip_s / 2
            buffer = moment.buffer
            packets = buffer.around(frame.stream_s, half_s, half_s) if buffer and half_s else []
            self._submit(MediaJob(passage.track_id, frame, moment.box, packets))
