"""Decodes one source, through PyAV."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer

from edge.camera.damage import frames_and_soundness
from edge.camera.frame import Frame, file_name
from edge.camera.source import DEVICE_FORMAT, Source
from edge.config import CameraSettings
from edge.errors import HullprintError
from edge.pictures import in_name_order, is_picture, read_picture

log = logging.getLogger(__name__)

TIMEOUT_S = 10
LARGEST_SIDE_PX = 8192
ONE_THREAD_PX = 1088  # the height of a stream that one core decodes with ease
LONGEST_LIVE_STEP_S = 10  # a longer jump of a live camera's timestamps is its clock, not time passing
USUAL_STEP_S = 0.04
LONGEST_DAMAGE_S = 60
# Cameras drop packets over TCP too, and FFmpeg counts them only if it has a queue.
TRANSPORTS = {"tcp": {"rtsp_transport": "tcp", "reorder_queue_size": "2"}, "udp": {"rtsp_transport": "udp"}}
RTSP = {"allowed_media_types": "video", "fflags": "nobuffer"}  # what came while it was probed is stale, and unchecked
NOT_VIDEO = ("tty", "image2", "png_pipe", "webp_pipe", "bmp_pipe", "tiff_pipe")  # FFmpeg plays text and stills too
VIDEO_REMEDY = "Give a video file, a folder of frames, a device or a camera's URL."


class Timeline:
    """Stream time, from timestamps that may be missing, start anywhere, or jump."""

    def __init__(self, longest_step_s: float) -> None:
        self._longest_step_s, self._step_s = longest_step_s, USUAL_STEP_S
        self._stamp: float | None = None
        self._now_s: float | None = None

    def advance(self, stamp: float | None) -> float:
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp <= self._longest_step_s:
            self._step_s = stamp - self._stamp
        self._stamp = stamp
        self._now_s = 0.0 if self._now_s is None else self._now_s + self._step_s
        return round(self._now_s, 6)


def read_frames(source: Source) -> Iterator[Frame]:
    """Opens the source now, so that a bad one fails before any work is done. Stream time starts at 0."""
    if source.kind == "folder":
        paths = in_name_order(filter(is_picture, Path(source.address).iterdir()))
        if not paths:
            raise HullprintError(f"{source.shown} holds no pictures", VIDEO_REMEDY)
        times = (number / source.camera.folder_fps for number in range(len(paths)))
        return (
            Frame(source.camera.name, at, at, partial(read_picture, path), file_name(Path(path.name)))
            for at, path in zip(times, paths, strict=True)
        )
    return _decode(source, _open(source))


def _open(source: Source) -> InputContainer:
    options = RTSP | TRANSPORTS[source.camera.transport] if source.address.startswith("rtsp") else {}
    try:
        device = DEVICE_FORMAT if source.kind == "device" else None
        container = av.open(
            source.address, "r", device, options, timeout=TIMEOUT_S, metadata_errors="replace", hwaccel=_decoder(source)
        )
    except av.FFmpegError as error:
        # The error's own text holds the address, password and all.
        reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
        remedy = "Check the address, the user and the password." if "://" in source.shown else VIDEO_REMEDY
        raise HullprintError(f"{source.shown} cannot be opened as video ({reason})", remedy) from None
    if (
        not container.streams.video
        or container.format.name in NOT_VIDEO
        or not container.streams.video[0].codec_context
    ):
        container.close()
        raise HullprintError(f"{source.shown} holds no video", VIDEO_REMEDY)
    codec = container.streams.video[0].codec_context
    if source.camera.decoder != "software" and not codec.is_hwaccel:
        log.warning("%s is decoded in software: %s does not take %s", source.shown, source.camera.decoder, codec.name)
    if codec.height <= ONE_THREAD_PX:
        codec.thread_count = 1  # the camera's own
    return container


def _decoder(source: Source) -> HWAccel | None:
    """Hardware that does not know a stream's codec leaves it to software; `_open` says so."""
    name = source.camera.decoder
    return None if name == "software" else HWAccel(name, allow_software_fallback=True)


def check_decoder(camera: CameraSettings) -> None:
    """Hardware that is asked for and absent is an error, and not to be taken for a camera that is down."""
    if camera.decoder == "software":
        return
    if camera.decoder not in (offered := hwdevices_available()):
        cause = f"Camera {camera.name}'s decoder '{camera.decoder}' is not one that this PyAV offers"
        raise HullprintError(cause, f"Give one of: {', '.join(['software', *offered])}.")
    try:
        HWAccel(camera.decoder, allow_software_fallback=True).create(av.Codec("h264", "r"))
    except (av.FFmpegError, RuntimeError, NotImplementedError):
        cause = f"Camera {camera.name}'s decoder '{camera.decoder}' finds no device"
        raise HullprintError(cause, "Check its driver and permissions, or set `decoder` to software.") from None


def _decode(source: Source, container: InputContainer) -> Iterator[Frame]:
    timeline, count, sound_s = Timeline(LONGEST_LIVE_STEP_S if source.live else np.inf), 0, 0.0
    file = None if source.live or "://" in source.shown else file_name(Path(Path(source.address).name))
    with container:
        try:
            for frame, sound in (_looped if source.kind == "loop" else frames_and_soundness)(container):
                if max(frame.width, frame.height) > LARGEST_SIDE_PX:
                    raise HullprintError(
                        f"{source.shown} has frames over {LARGEST_SIDE_PX} pixels", "Use a smaller stream."
                    )
                at = timeline.advance(frame.time if frame.pts is not None else None)
                if sound:
                    count, sound_s = count + 1, at
                    yield Frame(source.camera.name, at, at, frame, file)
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


def _looped(container: InputContainer) -> Iterator[tuple[av.VideoFrame, bool]]:
    while True:
        yield from frames_and_soundness(container)
        container.seek(0)
