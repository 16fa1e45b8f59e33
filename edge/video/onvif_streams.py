"""Asks a camera for its streams, by ONVIF."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import aiohttp
from onvif import ONVIFCamera, ONVIFError
from onvif.util import bracket_host, is_auth_error
from pydantic import SecretStr
from zeep.exceptions import Error as SoapError
from zeep.exceptions import TransportError

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings
from edge.video.source import Source, split_url
from edge.video.tls_tunnel import tunnel_for

TIMEOUT_S = 30
RTSP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
BY_HAND = "give the URL of its stream from its manual, such as rtsp://HOST/stream1."


@dataclass(frozen=True)
class Stream:
    name: str
    codec: str
    width: int
    height: int
    source: str


def camera_streams(address: str, user: str, password: str, state: Path) -> list[Stream]:
    """The largest first. `address` is a host, with a port and `http` or `https` if need be.

    The library checks no certificate, so it gets the same tunnel as a stream does.
    """
    url = split_url(address if "://" in address else f"http://{address}", ("http", "https"), "The camera's")
    shown = url.netloc.rpartition("@")[2]
    settings = CameraSettings(name="onvif", source=SecretStr(f"{url.scheme}://{shown}"))
    source = Source.of(settings.of_site(state, None))
    tunnel = tunnel_for(source)
    entrance = urlsplit(tunnel.address_of(source)) if tunnel else None
    try:
        streams = asyncio.run(asyncio.wait_for(_streams(url, entrance, user, password), TIMEOUT_S))
    except (OSError, aiohttp.ClientError):
        if tunnel:
            tunnel.raise_failure(source)
        raise HullprintError(f"{shown} does not answer", f"Check its address and ONVIF port, or {BY_HAND}") from None
    except (SoapError, ONVIFError, AttributeError, TypeError, ValueError) as error:  # the last three for odd answers
        if is_auth_error(error) or (isinstance(error, TransportError) and error.status_code in (401, 403)):
            remedy = "Check them. Many cameras have users of their own for ONVIF."
            raise HullprintError(f"{shown} refuses that user or password", remedy) from None
        raise HullprintError(f"{shown} does not speak ONVIF", f"Switch it on in the camera, or {BY_HAND}") from None
    if not streams:
        raise HullprintError(f"{shown} names no video stream", f"Add a media profile in the camera, or {BY_HAND}")
    return sorted(streams, key=lambda one: -one.width * one.height)


async def _streams(url: SplitResult, entrance: SplitResult | None, user: str, password: str) -> list[Stream]:
    """With a tunnel's `entrance`, every service is asked through it, whatever address the camera gives for it."""
    host = bracket_host(url.hostname or "")
    asked = entrance or url
    port = asked.port or 80
    proxies = {name: os.environ[name] for name in ("http_proxy", "https_proxy") if name in os.environ}
    # A camera's clock is often wrong, and behind NAT so are the addresses that it gives for itself.
    camera = ONVIFCamera(bracket_host(asked.hostname or ""), port, user, password, no_cache=True, adjust_time=True)
    os.environ.update(proxies)  # the library deletes them, and notifications and downloads may need them
    try:
        await camera.update_xaddrs()
        camera.xaddrs = {
            service: urlsplit(address)._replace(scheme="http", netloc=entrance.netloc).geturl()
            if entrance
            else _on_host(address, host, port)
            for service, address in camera.xaddrs.items()
        }
        media = await camera.create_media_service()
        profiles = [one for one in await media.GetProfiles() if one.VideoEncoderConfiguration]
        return [await _stream(media, one, host) for one in profiles]
    finally:
        await camera.close()


async def _stream(media: Any, profile: Any, host: str) -> Stream:
    answer = await media.GetStreamUri({"StreamSetup": RTSP, "ProfileToken": profile.token})
    video = profile.VideoEncoderConfiguration
    size = video.Resolution
    return Stream(profile.Name or profile.token, video.Encoding, size.Width, size.Height, _on_host(answer.Uri, host))


def _on_host(address: str, host: str, port_behind_nat: int | None = None) -> str:
    """The password goes only to the host that the user has named."""
    url = urlsplit(address)
    port = url.port if bracket_host(url.hostname or "") == host else port_behind_nat or url.port
    return url._replace(netloc=f"{host}:{port}" if port else host).geturl()
