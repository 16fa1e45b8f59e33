"""Whether a camera's TLS certificate is checked, and against which authorities."""

import logging
import ssl
from typing import Literal

import certifi

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings
from edge.video.source import Source

log = logging.getLogger(__name__)

UNTRUSTED = "its certificate is not trusted"
TRUST_REMEDY = (
    "Give its authority, or the certificate itself, as the camera's `ca_file`, and use the name that it holds."
)


def authorities(camera: CameraSettings) -> str | None:
    """The PEM file to check against, or None for no check. PyAV's TLS library may not know the system's file."""
    if not (camera.verify_certificate or camera.ca_file):
        return None
    return str(camera.ca_file or ssl.get_default_verify_paths().cafile or certifi.where())


def tls_context(camera: CameraSettings) -> ssl.SSLContext | Literal[False]:
    if not (file := authorities(camera)):
        return False
    try:
        context = ssl.create_default_context(cafile=file)
    except OSError:
        raise HullprintError(f"{file} holds no certificate that can be read", "Give a PEM file.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # cameras' own certificates lack extensions that strict mode needs
    return context


def is_unchecked(source: Source) -> bool:
    """The source uses TLS, and the settings do not say whether to check its certificate."""
    camera = source.camera
    return source.scheme in ("https", "rtsps") and camera.verify_certificate is None and not camera.ca_file


def check_certificate_settings(source: Source) -> None:
    """Warn of an unchecked certificate. Most cameras sign their own, so a check by default would refuse them."""
    tls_context(source.camera)
    if is_unchecked(source):
        log.warning(
            "Camera %s's certificate is not checked. Set its `verify_certificate` to true, or to false to accept that.",
            source.camera.name,
        )
