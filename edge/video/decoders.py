"""Hardware video decoders."""

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings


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
