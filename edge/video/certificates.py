"""Whether a camera's TLS certificate is trusted. Most cameras sign their own, so the first one is remembered."""

import asyncio
import hashlib
import logging
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import certifi

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings

log = logging.getLogger(__name__)

FOLDER = "certificates"
UNTRUSTED = "its certificate is not trusted"
TRUST_REMEDY = (
    "Give its authority, or the certificate itself, as the camera's `ca_file`, and use the name that it holds."
)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def authorities(camera: CameraSettings) -> str:
    """The PEM file to check against. PyAV's TLS library may not know the system's file."""
    return str(camera.ca_file or ssl.get_default_verify_paths().cafile or certifi.where())


def checking_context(ca_file: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise HullprintError(f"{ca_file} holds no certificate that can be read", "Give a PEM file.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # cameras' own certificates lack extensions that strict mode needs
    return context


@dataclass(frozen=True)
class TlsPeer:
    host: str
    port: int
    ca_file: str
    remembered: Path | None  # holds the fingerprint of its certificate. None if an authority has to vouch for that

    @classmethod
    def of(cls, camera: CameraSettings, host: str, port: int) -> "TlsPeer":
        remembered = camera.state / FOLDER / f"{quote(host)}_{port}.sha256"
        return cls(host, port, authorities(camera), None if camera.needs_authority else remembered)

    async def connect(self) -> Streams:
        """Nothing has been sent yet. A remembered certificate needs no right name and no valid date, as in SSH."""
        if not self.remembered:
            if streams := await self._vouched_for():
                return streams
            raise HullprintError(UNTRUSTED, TRUST_REMEDY)
        known = self.remembered.read_text("ascii", "replace").strip().upper() if self.remembered.exists() else None
        streams = await asyncio.open_connection(self.host, self.port, ssl=_lenient_context())
        if (shown := _fingerprint(streams)) == known:
            return streams
        if known is not None:
            streams[1].transport.abort()
            if not (streams := await self._vouched_for()):
                remedy = f"If the camera was reset or replaced, delete {self.remembered}. If not, check the network."
                raise HullprintError(f"its certificate has changed, to SHA-256 {shown}", remedy)
        self._remember(self.remembered, streams)
        return streams

    async def _vouched_for(self) -> Streams | None:
        try:
            return await asyncio.open_connection(self.host, self.port, ssl=checking_context(self.ca_file))
        except ssl.SSLError:
            return None

    def _remember(self, path: Path, streams: Streams) -> None:
        fingerprint = _fingerprint(streams)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            partial.write_text(fingerprint + "\n")
            partial.replace(path)
        except OSError as error:
            streams[1].transport.abort()
            cause = f"its certificate cannot be noted in {path.parent}: {error.strerror}"
            raise HullprintError(cause, "Check that folder's permissions and the free disk space.") from None
        log.info("%s:%d is from now on known by its certificate, SHA-256 %s", self.host, self.port, fingerprint)


def _lenient_context() -> ssl.SSLContext:
    """For a certificate that is checked by its fingerprint. Cameras stay in use long after their ciphers."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


def _fingerprint(streams: Streams) -> str:
    """As browsers and OpenSSL show it."""
    certificate = streams[1].get_extra_info("ssl_object").getpeercert(binary_form=True)
    return hashlib.sha256(certificate).digest().hex(":").upper()
