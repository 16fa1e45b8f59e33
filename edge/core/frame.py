"""A frame. Most are skipped, and many need only a thumbnail, so pixels are converted only when they are used."""

import hashlib
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import av
import cv2
import numpy as np

from edge.core.packets import Coded
from edge.core.pictures import Floats, Picture, as_jpeg
from edge.core.privacy import Areas, blacked_out
from edge.core.scaling import shrunk

THUMBNAIL = (640, 360)
LARGEST_SIDE_PX = 8192
MOST_PIXELS = LARGEST_SIDE_PX**2
ASPECT_TOLERANCE = 0.01  # a smaller difference is not worth resizing each frame
KEPT_QUALITY = 95  # of JPEG
FORMATS_WITH_GREY_PLANE = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray")


@dataclass(frozen=True)
class Snapshot:
    """Marks a frame as a snapshot. Its fields distinguish it from a later picture with the same file name."""

    version: str  # the file's size and date
    digest: str  # of its pixels


@dataclass(eq=False)
class Frame:
    camera: str
    stream_s: float  # seconds since the stream began; it never goes back
    clock_s: float  # on a clock that all the cameras of a run share
    _pixels: av.VideoFrame | Picture | Callable[[], Picture] | None  # None until `decode` has made them
    file: str | None = None
    seen_at: datetime | None = None  # when the camera saw it
    snapshot: Snapshot | None = None
    true_aspect: float | None = None  # width over height of the upright video frame, whose pixels may not be square
    coded: Coded | None = None  # its packets, if it comes from a video
    decoder: Callable[[bool], tuple[av.VideoFrame, float] | None] | None = None  # gives its pixels and its aspect
    # Gives the same moment in the camera's main stream, if this frame is from a smaller one.
    in_main_stream: Callable[["Frame", Floats], "Frame | None"] | None = None
    after_gap: bool = False  # the recordings have no frames for some seconds before this one
    view_shift: tuple[float, float] | None = (0, 0)  # from the view that the areas were drawn on. None if turned away
    is_dim: bool = False  # much darker or duller than usual, as at night or in fog
    privacy: Areas = ()  # the areas that are black in its picture. `hide` sets them
    _thumbnail: Picture | None = field(default=None, init=False)
    _converting: threading.Lock = field(default_factory=threading.Lock, init=False)  # the console reads frames too

    @property
    def is_key(self) -> bool:
        """Whether decoding can start at it."""
        return bool(self.coded and self.coded.packet.is_entry)

    def copy(self) -> "Frame":
        return replace(self)

    def compressed(self) -> "Frame":
        """A copy that takes little memory until its picture is used, which is then nearly the same."""
        jpeg = np.frombuffer(as_jpeg(self.picture, KEPT_QUALITY), np.uint8)
        return Frame(
            self.camera, self.stream_s, self.clock_s, lambda: np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
        )

    def decode(self, alone: bool = False) -> bool:
        """Returns whether it is intact. A frame that has a `decoder` has no pixels before this.

        `alone` says that the frames after it will probably not be needed.
        """
        if self._pixels is None and self.decoder and (decoded := self.decoder(alone)):
            self._pixels, self.true_aspect = decoded
        return self._pixels is not None

    def hide(self, areas: Areas) -> None:
        """Black out these areas for every later reader of its pixels."""
        if areas and areas != self.privacy:
            with self._converting:
                self.privacy = areas
                self._thumbnail = None
                if isinstance(self._pixels, np.ndarray):
                    self._pixels = blacked_out(self._pixels, areas)

    def convert(self) -> None:
        """Make the thumbnail and the picture now. The thumbnail is first, since it is quicker from the planes."""
        _ = self.thumbnail, self.picture

    @property
    def picture(self) -> Picture:
        with self._converting:
            if isinstance(decoded := self._pixels, av.VideoFrame):
                upright = _upright(decoded.to_ndarray(format="rgb24", threads=1), decoded)
                self._pixels = blacked_out(with_aspect(upright, self.true_aspect), self.privacy)
            elif callable(decoded):
                self._pixels = blacked_out(decoded(), self.privacy)
            return np.asarray(self._pixels)

    @property
    def aspect(self) -> float:
        return self.true_aspect or self.picture.shape[1] / self.picture.shape[0]

    @property
    def thumbnail(self) -> Picture:
        """A small grey picture. It is made from the decoder's brightness plane if there is one, which is faster."""
        if self._thumbnail is None:
            if isinstance(decoded := self._pixels, av.VideoFrame) and decoded.format.name in FORMATS_WITH_GREY_PLANE:
                plane = decoded.planes[0]
                rows = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))  # type: ignore[arg-type]
                small = shrunk(_upright(rows, decoded) if decoded.rotation else rows, *THUMBNAIL)
                self._thumbnail = blacked_out(small, self.privacy)
            else:
                self._thumbnail = np.asarray(cv2.cvtColor(shrunk(self.picture, *THUMBNAIL), cv2.COLOR_RGB2GRAY))
        return self._thumbnail


def with_aspect(picture: Picture, aspect: float | None) -> Picture:
    """Give the picture this aspect ratio. One side is stretched, not the other shrunk, so that no detail is lost."""
    height, width = picture.shape[:2]
    if not aspect or abs(width / height / aspect - 1) < ASPECT_TOLERANCE:
        return picture
    stretched = max(width, height * aspect), max(height, width / aspect)
    scale = min(LARGEST_SIDE_PX / max(stretched), 1)
    return np.asarray(cv2.resize(picture, [max(round(side * scale), 1) for side in stretched]))


def pixel_digest(picture: Picture) -> str:
    return hashlib.blake2b(picture.tobytes(), digest_size=16).hexdigest()


def file_name(name: str) -> str:
    """A file's name for events. Bytes that are not UTF-8 are escaped, because JSON cannot hold them."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _upright(pixels: np.ndarray, decoded: av.VideoFrame) -> Picture:
    return np.ascontiguousarray(np.rot90(pixels, round(decoded.rotation / 90)), np.uint8)
