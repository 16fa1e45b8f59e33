"""Reads the frames of one source: a video, a folder of frames, or a camera that is polled."""

import logging
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer

from edge.core.errors import HullprintError
from edge.core.frame import LARGEST_SIDE_PX, Frame, file_name, with_aspect
from edge.core.packets import Coded
from edge.core.pictures import in_name_order, is_picture, read_picture
from edge.video.container import VIDEO_REMEDY, NotVideoError, open_video
from edge.video.frame_clock import FrameClock
from edge.video.on_demand import OnDemandDecoder, can_defer, in_presentation_order
from edge.video.packet_reader import DecodedFrame, checked_frames
from edge.video.source import Source

log = logging.getLogger(__name__)

LONGEST_DAMAGE_S = 60  # a new connection may then bring a key frame sooner
FIRST_KEY_FRAME_S = 300  # a smart codec may send none for minutes
MOST_FAILURES = 1500  # frames in a row that could not be decoded on demand

TimedFrames = Iterator[tuple[float, Frame | None]]  # None for a damaged frame


def read_frames(
    source: Source, stop: threading.Event | None = None, on_demand: bool = False, frozen_digest: str | None = None
) -> Iterator[Frame]:
    """Opens the source now, so that a bad one fails before any work is done. Stream time starts at 0.

    A camera that is polled may give no frame for a long time; `stop` ends that wait. It does not give
    the picture again on which it was frozen. With `on_demand`, a frame may come with a `decoder` instead of pixels,
    and may then turn out to be damaged.
    """
    if source.kind == "folder":
        return _folder(source)
    if not source.camera.snapshots:
        try:
            container, stream = open_video(source)
            return _video(source, container, stream, FrameClock(source, container, stream), on_demand)
        except NotVideoError:
            if not source.may_be_polled:
                raise
    from edge.video.polling import polled_frames  # most sites never need its HTTP client

    return polled_frames(source, stop or threading.Event(), frozen_digest)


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


def _video(
    source: Source, container: InputContainer, stream: av.VideoStream, clock: FrameClock, on_demand: bool
) -> Iterator[Frame]:
    is_deferred = on_demand and source.kind != "loop" and clock.follows_packets and can_defer(stream)
    file = None if source.live or source.scheme else file_name(Path(source.address).name)
    count = 0
    last_intact_s = 0.0
    with container:
        try:
            for at, frame in (_deferred if is_deferred else _decoded)(source, container, stream, clock):
                if frame:
                    count += 1
                    last_intact_s = at
                    frame.file = file
                    yield frame
                elif source.live and at - last_intact_s > (LONGEST_DAMAGE_S if count else FIRST_KEY_FRAME_S):
                    raise _only_damage(source)
        except av.FFmpegError as error:
            reason = "it went silent" if isinstance(error, av.ExitError) else error.strerror
            if source.live:
                raise HullprintError(
                    f"{source.shown} stopped ({reason})", "Check the camera and the network."
                ) from None
            log.warning("%s ends early (%s)", source.shown, reason)
    if not count:
        raise HullprintError(f"{source.shown} gave no frame that could be decoded", VIDEO_REMEDY)


def _decoded(source: Source, container: InputContainer, stream: av.VideoStream, clock: FrameClock) -> TimedFrames:
    camera = source.camera
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    time_base = stream.time_base or 0
    frames = _looped if source.kind == "loop" else checked_frames
    for pixels, coded, is_intact in frames(container, stream, camera.aspect):
        _check_size(source, pixels.width, pixels.height)
        decoded_s = None if pixels.dts is None else float(pixels.dts * time_base)
        at = clock.time_of(coded.packet.stamp_s if coded else None, decoded_s)
        aspect = camera.aspect or _upright_aspect(pixels, pixel_aspect)
        yield at, Frame(camera.name, at, at, pixels, true_aspect=aspect, coded=coded) if is_intact else None


def _deferred(source: Source, container: InputContainer, stream: av.VideoStream, clock: FrameClock) -> TimedFrames:
    camera = source.camera
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    decoder = OnDemandDecoder(stream)

    def decode(coded: Coded, alone: bool) -> tuple[av.VideoFrame, float] | None:
        pixels = decoder.decode(coded, alone)
        return (pixels, camera.aspect or _upright_aspect(pixels, pixel_aspect)) if pixels else None

    has_begun = False
    for coded in in_presentation_order(container, stream, camera.aspect):
        is_intact = not (coded.packet.is_broken or coded.packet.is_refreshing)
        if not has_begun:  # the first frame is decoded at once, which shows that the stream can be used
            is_intact = is_intact and decoder.decode(coded) is not None
            _check_size(source, stream.codec_context.width, stream.codec_context.height)
            has_begun = is_intact
        if source.live and decoder.failures > MOST_FAILURES:
            raise _only_damage(source)
        if has_begun or source.live:
            at = clock.time_of(coded.packet.stamp_s)
            yield (
                at,
                Frame(camera.name, at, at, None, coded=coded, decoder=partial(decode, coded)) if is_intact else None,
            )


def _check_size(source: Source, width: int, height: int) -> None:
    if max(width, height) > LARGEST_SIDE_PX:
        raise HullprintError(f"{source.shown} has frames over {LARGEST_SIDE_PX} pixels", "Use a smaller stream.")


def _only_damage(source: Source) -> HullprintError:
    return HullprintError(
        f"{source.shown} sends no whole key frame", "Check the network, and have it send one every 2 s."
    )


def _upright_aspect(frame: av.VideoFrame, pixel_aspect: float) -> float:
    aspect = frame.width * pixel_aspect / frame.height
    return 1 / aspect if round(frame.rotation / 90) % 2 else aspect


def _looped(container: InputContainer, stream: av.VideoStream, aspect: float | None) -> Iterator[DecodedFrame]:
    while True:
        yield from checked_frames(container, stream, aspect)
        container.seek(0)
