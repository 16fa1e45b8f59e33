"""Decodes one source, through PyAV."""

import errno
import logging
import math
import threading
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.stream import Discard

from edge.core.errors import HullprintError
from edge.core.frame import LARGEST_SIDE_PX, Frame, file_name, with_aspect
from edge.core.pictures import in_name_order, is_picture, read_picture
from edge.video.certificates import TRUST_REMEDY, UNTRUSTED, authorities
from edge.video.damage import frames_and_soundness
from edge.video.decoders import hardware_for
from edge.video.source import DEVICE_FORMAT, URL_REMEDY, Source
from edge.video.timeline import USUAL_STEP_S, Timeline

log = logging.getLogger(__name__)

TIMEOUT_S = 10
ONE_THREAD_PX = 1088  # the height of a stream that one core decodes with ease
LONGEST_LIVE_STEP_S = 10  # a longer jump of a live camera's timestamps is its clock, not time passing
LONGEST_DAMAGE_S = 60
FASTEST_FPS = 240  # a stream that declares more has a variable rate, and gives its clock's
# Cameras drop packets over TCP too, and FFmpeg counts them only if it has a queue.
TRANSPORTS = {"tcp": {"rtsp_transport": "tcp", "reorder_queue_size": "2"}, "udp": {"rtsp_transport": "udp"}}
RTSP = {"allowed_media_types": "video", "fflags": "nobuffer"}  # what came while it was probed is stale, and unchecked
STILLS = ("image2", "png_pipe", "webp_pipe", "bmp_pipe", "tiff_pipe")
DECODING_TIMES_ONLY = ("avi", "asf")  # FFmpeg guesses their presentation times, out of order if there are B-frames
NO_TIMESTAMPS = cast(int, av.format.Flags.no_timestamps.value)
VIDEO_REMEDY = "Give a video file, a folder of frames, a device or a camera's URL."


class _NotVideoError(HullprintError):
    """It answers, so it may be a single picture."""


def read_frames(source: Source, stop: threading.Event | None = None) -> Iterator[Frame]:
    """Opens the source now, so that a bad one fails before any work is done. Stream time starts at 0.

    A camera that is polled may give no frame for a long time; `stop` ends that wait.
    """
    if source.kind == "folder":
        return _folder(source)
    if not source.camera.snapshots:
        try:
            return _decode(source, *_open(source))
        except _NotVideoError:
            if not source.may_be_polled:
                raise
    from edge.video.polling import polled_frames  # most sites never need its HTTP client

    return polled_frames(source, stop or threading.Event())


def stored_size(source: Source) -> tuple[int, int]:
    """A video's width and height, upright, but before its pixels are made square."""
    container, stream = _open(source)
    with container:
        for frame, _ in frames_and_soundness(container, stream):
            return (frame.height, frame.width) if round(frame.rotation / 90) % 2 else (frame.width, frame.height)
    raise HullprintError(f"{source.shown} gave no frame that could be decoded", VIDEO_REMEDY)


def _folder(source: Source) -> Iterator[Frame]:
    camera = source.camera
    paths = in_name_order(filter(is_picture, Path(source.address).iterdir()))
    if not paths:
        raise HullprintError(f"{source.shown} holds no pictures", VIDEO_REMEDY)

    def frame(number: int, path: Path) -> Frame:
        at = number / (camera.fps or camera.folder_fps)
        return Frame(camera.name, at, at, lambda: with_aspect(read_picture(path), camera.aspect), file_name(path.name))

    return (frame(number, path) for number, path in enumerate(paths))


def _open(source: Source) -> tuple[InputContainer, av.VideoStream]:
    container = _connect(source)
    streams = [stream for stream in container.streams.video if stream.codec_context]
    if not streams or container.format.name in ("tty", *STILLS) or _is_one_jpeg(source, container):
        container.close()  # FFmpeg plays text and stills too
        raise _NotVideoError(f"{source.shown} holds no video", VIDEO_REMEDY)
    stream = _best_variant(container, streams) if container.format.name == "hls" else streams[0]
    if container.format.name == "hls" and authorities(source.camera):
        log.warning("%s: FFmpeg checks the certificate for an HLS playlist only, not for its segments", source.shown)
    codec = stream.codec_context
    if source.camera.decoder != "software" and not codec.is_hwaccel:
        log.warning("%s is decoded in software: %s does not take %s", source.shown, source.camera.decoder, codec.name)
    if codec.height <= ONE_THREAD_PX:
        codec.thread_count = 1  # the camera's own
    return container, stream


def _connect(source: Source) -> InputContainer:
    options = RTSP | TRANSPORTS[source.camera.transport] if source.scheme.startswith("rtsp") else {}
    if source.scheme and (ca_file := authorities(source.camera)):
        options |= {"tls_verify": "1", "ca_file": ca_file}
    elif source.scheme:
        options |= {"tls_verify": "0"}  # whatever FFmpeg's own default becomes
    device = DEVICE_FORMAT if source.kind == "device" else None
    hardware = hardware_for(source.camera)
    try:
        with av.logging.Capture() as said:
            return av.open(
                source.address, "r", device, options, timeout=TIMEOUT_S, metadata_errors="replace", hwaccel=hardware
            )
    except av.FFmpegError as error:
        if any(origin == "tls" and "certificate" in message for _, origin, message in said):
            raise HullprintError(f"{source.shown} cannot be opened ({UNTRUSTED})", TRUST_REMEDY) from None
        # The error's own text holds the address, password and all.
        reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
        # FFmpeg fails in these two ways on a picture that is served without its length.
        kind = _NotVideoError if isinstance(error, av.InvalidDataError) or error.errno == errno.EIO else HullprintError
        cause = f"{source.shown} cannot be opened as video ({reason})"
        raise kind(cause, URL_REMEDY if source.scheme else VIDEO_REMEDY) from None


def _is_one_jpeg(source: Source, container: InputContainer) -> bool:
    """A stream of bare JPEGs starts like a single one."""
    if not (source.may_be_polled and container.format.name == "jpeg_pipe"):
        return False
    try:
        return sum(packet.size > 0 for packet in islice(container.demux(), 2)) < 2
    except av.FFmpegError:
        return True


def _best_variant(container: InputContainer, streams: list[av.VideoStream]) -> av.VideoStream:
    """The largest picture of an HLS master playlist. FFmpeg downloads every stream that is not discarded."""
    best = max(streams, key=lambda one: (one.width * one.height, int(one.metadata.get("variant_bitrate", 0))))
    for stream in container.streams:
        if stream.index != best.index:
            stream.discard = Discard.all
    return best


class _Clock:
    """Gives each of a stream's frames its time, by the best means that the stream has."""

    def __init__(self, source: Source, container: InputContainer, stream: av.VideoStream) -> None:
        name = container.format.name
        # FFmpeg makes up 25 frames a second for these.
        unstamped = bool(container.format.flags & NO_TIMESTAMPS) or name == "jpeg_pipe"
        is_file = source.kind in ("recording", "loop")
        self._by_arrival = unstamped and not is_file
        self._by_count = is_file and (unstamped or bool(source.camera.fps))
        self._by_decoding_time = name in DECODING_TIMES_ONLY
        step_s = 1 / _frame_rate(source, stream) if self._by_count else USUAL_STEP_S
        self._timeline = Timeline(LONGEST_LIVE_STEP_S if source.live else math.inf, step_s)

    def time_of(self, frame: av.VideoFrame) -> float:
        if self._by_arrival:
            return self._timeline.advance(time.monotonic())
        stamp = frame.dts if self._by_decoding_time else frame.pts
        if self._by_count or stamp is None or not frame.time_base:
            return self._timeline.advance(None)
        return self._timeline.advance(float(stamp * frame.time_base))


def _frame_rate(source: Source, stream: av.VideoStream) -> float:
    if source.camera.fps:
        return source.camera.fps
    if (declared := stream.codec_context.framerate) and declared <= FASTEST_FPS:
        return float(declared)
    log.warning("%s has no timestamps and no frame rate, so 25 is taken. Give the right one as --fps.", source.shown)
    return 1 / USUAL_STEP_S


def _decode(source: Source, container: InputContainer, stream: av.VideoStream) -> Iterator[Frame]:
    camera = source.camera
    clock = _Clock(source, container, stream)
    file = None if source.live or source.scheme else file_name(Path(source.address).name)
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    count = 0
    sound_s = 0.0
    with container:
        try:
            for frame, sound in (_looped if source.kind == "loop" else frames_and_soundness)(container, stream):
                if max(frame.width, frame.height) > LARGEST_SIDE_PX:
                    raise HullprintError(
                        f"{source.shown} has frames over {LARGEST_SIDE_PX} pixels", "Use a smaller stream."
                    )
                at = clock.time_of(frame)
                if sound:
                    count += 1
                    sound_s = at
                    aspect = camera.aspect or _upright_aspect(frame, pixel_aspect)
                    yield Frame(camera.name, at, at, frame, file, true_aspect=aspect)
                elif source.live and at - sound_s > LONGEST_DAMAGE_S:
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


def _looped(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, bool]]:
    while True:
        yield from frames_and_soundness(container, stream)
        container.seek(0)
