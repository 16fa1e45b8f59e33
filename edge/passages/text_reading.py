"""Reads the text on passages: before each match, and between matches while a line is not sure yet."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from edge.core.frame import Frame
from edge.passages.hooks import ClueSource
from edge.passages.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings
from edge.text.reader import TextLine, TextReader
from edge.text.snapshot_text import EarlierSnapshot, captions_among, read_snapshot
from edge.text.track_text import TrackText
from edge.text.vessel_in_frame import VesselInFrame
from edge.track.cutouts import Cutout

EARLIER_PICTURES = 3  # kept for each camera: its latest snapshots, or the frames in which its latest passages began
SWING = 0.1  # of its size
NICENESS = 10


class PassageReading(ClueSource):
    """It sets `Passage.latest_lines`. With `in_background`, `serve` must run; without, the caller reads at once.

    Video is not read while `is_overloaded` says that the cameras lose frames. Snapshots can wait, and always are.
    """

    def __init__(self, reader: TextReader, in_background: bool, is_overloaded: Callable[[], bool] = bool) -> None:
        self._reader = reader
        self._in_background = in_background
        self._is_overloaded = is_overloaded
        self._tracks: WeakKeyDictionary[Passage, TrackText] = WeakKeyDictionary()
        # Each vessel that lies still or is in a snapshot, with the camera's earlier pictures.
        self._still: WeakKeyDictionary[Passage, tuple[VesselInFrame, tuple[EarlierSnapshot, ...]]] = WeakKeyDictionary()
        self._examined: WeakKeyDictionary[Passage, set[str]] = WeakKeyDictionary()  # the keys of its lines
        self._earlier: dict[str, deque[EarlierSnapshot]] = defaultdict(partial(deque, maxlen=EARLIER_PICTURES))
        self._waiting: dict[Passage, None] = {}  # in the order they came
        self._changed = threading.Condition()
        self._closed = False

    def observe(self, frame: Frame, passages: Sequence[Passage]) -> None:
        vessels = [one for one in passages if not (one.schedule.has_low_score or one.is_scenery)]
        earlier = self._earlier[frame.camera]
        if any(one.first_s == frame.clock_s for one in vessels):
            earlier.append(_with_boxes(frame.compressed(), passages))
        for passage, vessel in _in_frame(frame, vessels):
            if not (passage.window.was_wide_enough and (track := self._track_for(passage, frame))):
                continue
            track.offer(vessel)
            if passage.track.moored or not passage.track.has_moved:
                self._still[passage] = vessel, tuple(earlier)
            else:
                self._still.pop(passage, None)
            if track.has_work and self._in_background:
                with self._changed:
                    self._waiting[passage] = None
                    self._changed.notify()
            elif track.has_work:
                self._read_track(passage)

    def observe_snapshot(self, frame: Frame, passages: Sequence[Passage]) -> None:
        earlier = self._earlier[frame.camera]
        for passage, vessel in _in_frame(frame, passages):
            self._still[passage] = vessel, tuple(earlier)
        earlier.append(_with_boxes(frame, passages))

    def prefetch(self, request: MatchRequest, embedding: Embeddings) -> None:
        passage = request.passage
        if passage.snapshot:
            self._give(passage, read_snapshot(self._reader, *self._still[passage]))
            del self._still[passage]
        else:
            self._read_track(passage)

    def serve(self) -> None:
        """Read between matches until `close`, at a priority below that of the cameras' threads."""
        with suppress(AttributeError, OSError):  # only Linux gives each thread a priority of its own
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), NICENESS)
        while passage := self._next_waiting():
            self._read_track(passage)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _track_for(self, passage: Passage, frame: Frame) -> TrackText | None:
        """Lines are followed in pixels, so a passage is read in one stream: the main one, once it has had a frame."""
        is_small = frame.in_main_stream is not None
        track = self._tracks.get(passage)
        if not track or (track.in_small_stream and not is_small):
            track = self._tracks[passage] = TrackText(is_small)
        return track if track.in_small_stream == is_small else None

    def _next_waiting(self) -> Passage | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting)
            if self._closed:
                return None
            passage = next(iter(self._waiting))
            del self._waiting[passage]
            return passage

    def _read_track(self, passage: Passage) -> None:
        if (track := self._tracks.get(passage)) and not self._is_overloaded():
            track.read(self._reader)
            self._give(passage, track.lines)

    def _give(self, passage: Passage, lines: tuple[TextLine, ...]) -> None:
        """Text on a hull under way has been seen to move with it. On a still one, each line is examined once."""
        examined = self._examined.setdefault(passage, set())
        if (still := self._still.get(passage)) and (new := [one for one in lines if one.reading.key not in examined]):
            vessel, earlier = still
            examined.update(one.reading.key for one in new)
            hull = Cutout.of_frame(vessel.frame.picture).part(vessel.box)
            scenes = {one.frame: Cutout.of_frame(one.frame.picture) for one in earlier}
            correlations = {frame: hull.find_in_place(scene, SWING).correlation for frame, scene in scenes.items()}
            passage.latest_captions += tuple(captions_among(self._reader, new, vessel, correlations))
        passage.latest_lines = lines


def _with_boxes(frame: Frame, passages: Sequence[Passage]) -> EarlierSnapshot:
    return EarlierSnapshot(frame, np.reshape([one.track.box for one in passages], (-1, 4)))


def _in_frame(frame: Frame, passages: Sequence[Passage]) -> list[tuple[Passage, VesselInFrame]]:
    boxes = np.reshape([one.track.box for one in passages], (-1, 4))
    return [(one, VesselInFrame(frame, boxes[n], np.delete(boxes, n, 0))) for n, one in enumerate(passages)]
