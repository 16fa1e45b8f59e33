"""A frame. Most are never looked at, and many only glanced at, so pixels are converted when they are asked for."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import av
import cv2
import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import shrunk

THUMBNAIL = (640, 360)
LARGEST_SIDE_PX = 8192
MOST_PIXELS = LARGEST_SIDE_PX**2
SAME_ASPECT = 0.01  # a smaller difference is not worth resizing each frame
STARTS_WITH_GREY = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")


@dataclass(frozen=True)
class Snapshot:
    """Marks a frame that is a passage of its own, and tells it from a later picture under the same name."""

    version: str  # the file's size and date
    digest: str  # of its pixels


@dataclass(eq=False)
class Frame:
    camera: str
    stream_s: float  # only ever goes forward
    clock_s: float  # on a clock that all the cameras of a run share
    _pixels: av.VideoFrame | Picture | Callable[[], Picture]
    file: str | None = None
    seen_at: datetime | None = None  # None for a recording, which does not say when it was made
    snapshot: Snapshot | None = None
    true_aspect: float | None = None  # of a video frame, upright; its pixels may not be square
    _thumbnail: Picture | None = field(default=None, init=False)

    @property
    def picture(self) -> Picture:
        if isinstance(decoded := self._pixels, av.VideoFrame):
            self._pixels = with_aspect(
                _upright(decoded.to_ndarray(format="rgb24", threads=1), decoded), self.true_aspect
            )
        elif callable(decoded):
            self._pixels = decoded()
        return np.asarray(self._pixels)

    @property
    def aspect(self) -> float:
        return self.true_aspect or self.picture.shape[1] / self.picture.shape[0]

    @property
    def thumbnail(self) -> Picture:
        """Small and grey. A decoder has the grey picture already."""
        if self._thumbnail is None:
            if isinstance(decoded := self._pixels, av.VideoFrame) and decoded.format.name in STARTS_WITH_GREY:
                plane = decoded.planes[0]
                rows = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))  # type: ignore[arg-type]
                self._thumbnail = shrunk(_upright(rows, decoded) if decoded.rotation else rows, *THUMBNAIL)
            else:
                self._thumbnail = np.asarray(cv2.cvtColor(shrunk(self.picture, *THUMBNAIL), cv2.COLOR_RGB2GRAY))
        return self._thumbnail


def with_aspect(picture: Picture, aspect: float | None) -> Picture:
    """With square pixels. The side that was squeezed is stretched, so that no detail is lost."""
    height, width = picture.shape[:2]
    if not aspect or abs(width / height / aspect - 1) < SAME_ASPECT:
        return picture
    stretched = max(width, height * aspect), max(height, width / aspect)
    scale = min(LARGEST_SIDE_PX / max(stretched), 1)
    return np.asarray(cv2.resize(picture, [max(round(side * scale), 1) for side in stretched]))


def pixel_digest(picture: Picture) -> str:
    return hashlib.blake2b(picture.tobytes(), digest_size=16).hexdigest()


def file_name(name: str) -> str:
    """As events give it. A camera may name its files in an encoding that JSON cannot carry."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _upright(pixels: np.ndarray, decoded: av.VideoFrame) -> Picture:
    return np.ascontiguousarray(np.rot90(pixels, round(decoded.rotation / 90)), np.uint8)
