"""Reads the frames of one source: a video, a folder of frames, or a camera that is polled."""

import logging
import threading
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from edge.core.errors import HullprintError
from edge.core.frame import LARGEST_SIDE_PX, Frame, file_name, with_aspect
from edge.core.pictures import in_name_order, is_picture, read_picture
from edge.video.container import VIDEO_REMEDY, NotVideoError, open_video
from edge.video.damage import DecodedFrame, checked_frames
from edge.video.frame_clock import FrameClock
from edge.video.source import Source

log = logging.getLogger(__name__)

LONGEST_DAMAGE_S = 60


def read_frames(source: Source, stop: threading.Event | None = None) -> Iterator[Frame]:
    """Opens the source now, so that a bad one fails before any work is done. Stream time starts at 0.

    A camera that is polled may give no frame for a long time; `stop` ends that wait.
    """
    if source.kind == "folder":
        return _folder(source)
    if not source.camera.snapshots:
        try:
            return _decode(source, *open_video(source))
        except NotVideoError:
            if not source.may_be_polled:
                raise
    from edge.video.polling import polled_frames  # most sites never need its HTTP client

    return polled_frames(source, stop or threading.Event())


def stored_size(source: Source) -> tuple[int, int]:
    """A video's width and height, upright, but before its pixels are made square."""
    container, stream = open_video(source)
    with container:
        for frame, _, _ in checked_frames(container, stream):
            return (frame.height, frame.width) if round(frame.rotation / 90) % 2 else (frame.width, frame.height)
    raise HullprintError(f"{source.shown} gave no frame that could be decoded", VIDEO_REMEDY)


def _folder(source: Source) -> Iterator[Frame]:
    camera = source.camera
    paths = in_name_order(filter(is_picture, Path(source.address).iterdir()))
    if not paths:
        raise HullprintError(f"{source.shown} holds no pictures and no videos", VIDEO_REMEDY)

    def frame(number: int, path: Path) -> Frame:
        at = number / (camera.fps or camera.folder_fps)
        return Frame(camera.name, at, at, lambda: with_aspect(read_picture(path), camera.aspect), file_name(path.name))

    return (frame(number, path) for number, path in enumerate(paths))


def _decode(source: Source, container: InputContainer, stream: av.VideoStream) -> Iterator[Frame]:
    camera = source.camera
    clock = FrameClock(source, container, stream)
    file = None if source.live or source.scheme else file_name(Path(source.address).name)
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    time_base = stream.time_base or 0
    count = 0
    last_intact_s = 0.0
    with container:
        try:
            for frame, coded, is_intact in (_looped if source.kind == "loop" else checked_frames)(container, stream):
                if max(frame.width, frame.height) > LARGEST_SIDE_PX:
                    raise HullprintError(
                        f"{source.shown} has frames over {LARGEST_SIDE_PX} pixels", "Use a smaller stream."
                    )
                decoded_s = None if frame.dts is None else float(frame.dts * time_base)
                at = clock.time_of(coded.packet.stamp_s if coded else None, decoded_s)
                if is_intact:
                    count += 1
                    last_intact_s = at
                    aspect = camera.aspect or _upright_aspect(frame, pixel_aspect)
                    yield Frame(camera.name, at, at, frame, file, true_aspect=aspect, coded=coded)
                elif source.live and at - last_intact_s > LONGEST_DAMAGE_S:
                    raise HullprintError(f"{source.shown} sends only damaged frames", "Check the network.")
        except av.FFmpegError as error:
            reason = "it went silent" if isinstance(error, av.ExitError) else error.strerror
            if source.live:
                raise HullprintError(
                    f"{source.shown} stopped ({reason})", "Check the camera and the network."
                ) from None
            log.warning("%s ends early (%s)", source.shown, reason)
    if not count:
        raise HullprintError(f"{source.shown} gave no frame that could be decoded", VIDEO_REMEDY)


def _upright_aspect(frame: av.VideoFrame, pixel_aspect: float) -> float:
    aspect = frame.width * pixel_aspect / frame.height
    return 1 / aspect if round(frame.rotation / 90) % 2 else aspect


def _looped(container: InputContainer, stream: av.VideoStream) -> Iterator[DecodedFrame]:
    while True:
        yield from checked_frames(container, stream)
        container.seek(0)
