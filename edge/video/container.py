"""Opens a video file, stream or device with PyAV, and chooses its video stream and its decoder."""

import errno
import logging
from itertools import islice

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.stream import Discard

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings
from edge.video.certificates import TRUST_REMEDY, UNTRUSTED, authorities
from edge.video.packet_reader import LOSS_MESSAGE
from edge.video.source import DEVICE_FORMAT, URL_REMEDY, Source
from edge.video.tls_tunnel import tunnel_for

log = logging.getLogger(__name__)

TIMEOUT_S = 10
ONE_THREAD_PX = 1088  # the height of a stream that one core decodes with ease
# Cameras drop packets over TCP too, and FFmpeg reports that only if it has a reorder queue.
TRANSPORTS = {"tcp": {"rtsp_transport": "tcp", "reorder_queue_size": "2"}, "udp": {"rtsp_transport": "udp"}}
# The packets that come while a stream is probed are kept for their key frame, so the probing has to be short.
RTSP_OPTIONS = {"allowed_media_types": "video", "fpsprobesize": "0", "max_ts_probe": "0"}
TUNNEL_OPTIONS = TRANSPORTS["tcp"] | {"http_proxy": "none"}  # the environment's proxy would get the password in clear
PICTURE_FORMATS = ("image2", "png_pipe", "webp_pipe", "bmp_pipe", "tiff_pipe")
VIDEO_REMEDY = "Give a video file, a folder of frames, a device or a camera's URL."


class NotVideoError(HullprintError):
    """The source can be reached but is not a video. It may be a single picture."""


def open_video(source: Source) -> tuple[InputContainer, av.VideoStream]:
    container = _connect(source)
    streams = [stream for stream in container.streams.video if stream.codec_context]
    if not streams or container.format.name in ("tty", *PICTURE_FORMATS) or _is_one_jpeg(source, container):
        container.close()  # FFmpeg also opens text files and single pictures
        raise NotVideoError(f"{source.shown} holds no video", VIDEO_REMEDY)
    stream = _best_variant(container, streams) if container.format.name == "hls" else streams[0]
    codec = stream.codec_context
    if source.camera.decoder != "software" and not codec.is_hwaccel:
        log.warning("%s is decoded in software: %s does not take %s", source.shown, source.camera.decoder, codec.name)
    if codec.height <= ONE_THREAD_PX:
        codec.thread_count = 1  # decode on the camera's own thread
    return container, stream


def _connect(source: Source, keeps_probed: bool = True) -> InputContainer:
    options = RTSP_OPTIONS | TRANSPORTS[source.camera.transport] if source.scheme.startswith("rtsp") else {}
    if not keeps_probed:
        options |= {"fflags": "nobuffer"}
    if tunnel := tunnel_for(source):
        options |= TUNNEL_OPTIONS
    if source.scheme:  # for a redirect to another host
        is_checked = bool(tunnel) or source.camera.needs_authority
        options |= {"tls_verify": "1", "ca_file": authorities(source.camera)} if is_checked else {"tls_verify": "0"}
    address = tunnel.address_of(source) if tunnel else source.address
    device = DEVICE_FORMAT if source.kind == "device" else None
    hardware = hardware_for(source.camera)
    try:
        with av.logging.Capture() as messages:
            container = av.open(
                address, "r", device, options, timeout=TIMEOUT_S, metadata_errors="replace", hwaccel=hardware
            )
    except av.FFmpegError as error:
        if tunnel:
            tunnel.raise_failure(source)
        if any(origin == "tls" and "certificate" in message for _, origin, message in messages):
            raise HullprintError(f"{source.shown} cannot be opened ({UNTRUSTED})", TRUST_REMEDY) from None
        # The error's own text holds the URL with its password.
        reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
        # FFmpeg fails in these two ways on a picture that is served without its length.
        kind = NotVideoError if isinstance(error, av.InvalidDataError) or error.errno == errno.EIO else HullprintError
        cause = f"{source.shown} cannot be opened as video ({reason})"
        raise kind(cause, URL_REMEDY if source.scheme else VIDEO_REMEDY) from None
    if keeps_probed and any(LOSS_MESSAGE in message for _, _, message in messages):  # nothing tells which is broken
        container.close()
        return _connect(source, keeps_probed=False)
    return container


def _is_one_jpeg(source: Source, container: InputContainer) -> bool:
    """A stream of JPEGs without a container starts like a single JPEG, so check for a second one."""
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


def decoder_names() -> list[str]:
    """The usable decoders. FFmpeg also lists devices, such as qsv, that PyAV's H.264 decoder cannot use."""
    usable = {config.device_type.name for config in av.Codec("h264", "r").hardware_configs if config.is_supported}
    return ["software", *(name for name in hwdevices_available() if name in usable)]


def hardware_for(camera: CameraSettings) -> HWAccel | None:
    """If the hardware does not support a stream's codec, software decodes it."""
    return None if camera.decoder == "software" else HWAccel(camera.decoder, allow_software_fallback=True)


def check_decoder(camera: CameraSettings) -> None:
    """Refuse missing hardware at the start. Later it would look like a camera that is down."""
    if camera.decoder not in (offered := decoder_names()):
        cause = f"Camera {camera.name}'s decoder '{camera.decoder}' is not one that this PyAV can use"
        raise HullprintError(cause, f"Give one of: {', '.join(offered)}.")
    try:
        if hardware := hardware_for(camera):
            hardware.create(av.Codec("h264", "r"))
    except (av.FFmpegError, RuntimeError, NotImplementedError):
        cause = f"Camera {camera.name}'s decoder '{camera.decoder}' finds no device"
        raise HullprintError(cause, "Check its driver and permissions, or set `decoder` to software.") from None
