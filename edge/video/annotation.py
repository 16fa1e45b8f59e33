"""Draws boxes, names, lines and zones on frames, and writes them as a video."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from anyascii import anyascii

from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.core.settings import CameraSettings

WIDTH_PX = 1280
LONGEST_STEP_S = 2  # a gap in the recordings is cut to this
MILLISECOND = Fraction(1, 1000)
FONT = cv2.FONT_HERSHEY_SIMPLEX
FONT_SCALE = 0.55
MOST_LETTERS = 60

Colour = tuple[int, int, int]
LINE: Colour = (255, 210, 63)
ZONE: Colour = (240, 130, 230)
PLAIN: Colour = (235, 235, 235)
VERDICTS: dict[str | None, Colour] = {"matched": (80, 220, 120), "new": (110, 170, 255), "uncertain": (255, 160, 70)}


class LabelledBox(NamedTuple):
    box: Floats
    label: str
    verdict: str | None


def annotated(picture: Picture, boxes: Sequence[LabelledBox], camera: CameraSettings, caption: str) -> Picture:
    size = np.array([WIDTH_PX, 2 * max(round(WIDTH_PX * picture.shape[0] / picture.shape[1] / 2), 1)])
    canvas = np.array(resized(picture, *size.tolist()))
    for colour, areas in ((ZONE, camera.zones.items()), (LINE, camera.lines.items())):
        for name, points in areas:
            corners = (np.array(points) * size).round().astype(np.int32)
            cv2.polylines(canvas, [corners], len(corners) > 2, colour, 2, cv2.LINE_AA)
            _write(canvas, name, corners[corners[:, 1].argmin()].tolist(), colour)
    for box, label, verdict in boxes:
        left, top, right, bottom = (box * np.tile(size, 2)).round().astype(int).tolist()
        cv2.rectangle(canvas, (left, top), (right, bottom), VERDICTS.get(verdict, PLAIN), 2)
        if label:
            _write(canvas, label, (left, top), VERDICTS.get(verdict, PLAIN))
    _write(canvas, caption, (0, size[1]), PLAIN)
    return canvas


def _write(canvas: Picture, text: str, lower_left: Sequence[int], colour: Colour) -> None:
    """Dark text on a tag of this colour, moved so that it lies within the picture."""
    text = anyascii(text)[:MOST_LETTERS]  # the font has no other letters
    (text_width, text_height), descent = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    width = text_width + 8
    height = text_height + descent + 6
    left = max(min(lower_left[0], canvas.shape[1] - width), 0)
    bottom = int(max(lower_left[1], height))
    cv2.rectangle(canvas, (left, bottom - height), (left + width, bottom), colour, cv2.FILLED)
    cv2.putText(canvas, text, (left + 4, bottom - descent - 2), FONT, FONT_SCALE, (0, 0, 0), 1, cv2.LINE_AA)


class VideoFile:
    """H.264 in fragments, so that a file which a kill has cut short still plays."""

    def __init__(self, path: Path, first: Picture) -> None:
        options = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
        self._container = av.open(str(path.absolute()), "w", "mp4", options)
        self._stream = self._container.add_stream("libx264", 25, {"preset": "veryfast", "bf": "0", "g": "25"})
        self._stream.height, self._stream.width = first.shape[:2]
        self._stream.time_base = MILLISECOND
        self._stream.codec_context.time_base = MILLISECOND
        self._stream.codec_context.thread_count = 1
        self._last_s: float | None = None
        self._position_ms = 0

    def add(self, picture: Picture, stream_s: float) -> None:
        if self._last_s is not None:
            self._position_ms += max(round(1000 * min(stream_s - self._last_s, LONGEST_STEP_S)), 1)
        self._last_s = stream_s
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.time_base = MILLISECOND
        frame.pts = self._position_ms
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
