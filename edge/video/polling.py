"""A camera that serves one picture at a URL, which is fetched again and again."""

import io
import logging
import threading
import time
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import httpx

from edge.core.errors import HullprintError
from edge.core.frame import MOST_PIXELS, Frame, Snapshot, pixel_digest, with_aspect
from edge.core.pictures import Picture, read_picture
from edge.video.certificates import TRUST_REMEDY, UNTRUSTED, authorities, checking_context
from edge.video.source import URL_REMEDY, FrozenError, Source
from edge.video.tls_tunnel import TlsTunnel, tunnel_for

TIMEOUT_S = 10
LONGEST_FETCH_S = 30
LARGEST_BYTES = 32 << 20
FROZEN_S = 60
FROZEN_POLLS = 10
DAMAGED_IN_A_ROW = 3  # a web server may send a file while the camera is still writing it

logging.getLogger("httpx").setLevel(logging.WARNING)  # its messages quote URLs, which may hold a password


def polled_frames(source: Source, stop: threading.Event, last_digest: str | None = None) -> Iterator[Frame]:
    """A picture that is the same as the one before is left out: the camera has not taken another yet.

    A camera of snapshots may show its last passage for any time. Any other is frozen if its picture stays the same.
    """
    camera = source.camera
    began_s = time.monotonic()
    changed_s = began_s
    damaged = 0
    no_reuse = httpx.Limits(max_keepalive_connections=0)  # cameras close idle connections without notice
    tunnel = tunnel_for(source)
    # The check here is for a redirect to another host. The environment's proxy would get the password in clear.
    verify = checking_context(authorities(camera)) if tunnel or camera.needs_authority else False
    client = httpx.Client(
        verify=verify, trust_env=not tunnel, timeout=TIMEOUT_S, follow_redirects=True, limits=no_reuse
    )
    with client:
        while not stop.is_set():
            asked_s = time.monotonic()
            picture = _decoded(_fetch(client, source, tunnel))
            damaged = damaged + 1 if picture is None else 0
            if damaged == DAMAGED_IN_A_ROW:
                raise HullprintError(f"{source.shown} gives neither video nor a whole picture", URL_REMEDY)
            if picture is not None and (digest := pixel_digest(picture)) != last_digest:
                last_digest = digest
                changed_s = asked_s
                snapshot = Snapshot("", digest) if camera.snapshots else None
                at = asked_s - began_s
                yield Frame(camera.name, at, at, with_aspect(picture, camera.aspect), snapshot=snapshot)
            elif (
                last_digest
                and not camera.snapshots
                and asked_s - changed_s > max(FROZEN_S, FROZEN_POLLS * camera.poll_s)
            ):
                raise FrozenError(source, last_digest)
            stop.wait(asked_s + camera.poll_s - time.monotonic())


def _decoded(content: bytes) -> Picture | None:
    try:
        return read_picture(io.BytesIO(content), most_pixels=MOST_PIXELS)
    except HullprintError:
        return None


def _fetch(client: httpx.Client, source: Source, tunnel: TlsTunnel | None) -> bytes:
    """The password is sent only after the camera has said whether it wants Basic or Digest authentication."""
    url = urlsplit(tunnel.address_of(source) if tunnel else source.address)
    address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    try:
        with client.stream("GET", address) as answer:
            if answer.status_code != httpx.codes.UNAUTHORIZED or url.username is None or client.auth:
                return _body(answer, source)
            wants_digest = any(one.lower().startswith("digest") for one in answer.headers.get_list("www-authenticate"))
            scheme = httpx.DigestAuth if wants_digest else httpx.BasicAuth
            client.auth = scheme(unquote(url.username), unquote(url.password or ""))
        with client.stream("GET", address) as answer:
            return _body(answer, source)
    except (httpx.HTTPError, httpx.InvalidURL, NotImplementedError, KeyError) as error:
        if tunnel:
            tunnel.raise_failure(source)
        # httpx raises the last two for an unusual Digest challenge. The error's own text may hold the URL.
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise HullprintError(f"{source.shown} cannot be opened ({UNTRUSTED})", TRUST_REMEDY) from None
        reason = "no answer" if isinstance(error, httpx.TimeoutException) else type(error).__name__
        raise HullprintError(f"{source.shown} gives no picture ({reason})", URL_REMEDY) from None


def _body(answer: httpx.Response, source: Source) -> bytes:
    if not answer.is_success:
        raise HullprintError(f"{source.shown} gives no picture (HTTP status {answer.status_code})", URL_REMEDY)
    content = bytearray()
    deadline_s = time.monotonic() + LONGEST_FETCH_S
    for chunk in answer.iter_bytes():
        content += chunk
        if len(content) > LARGEST_BYTES or time.monotonic() > deadline_s:
            cause = f"{source.shown} sends no picture within {LONGEST_FETCH_S} s and {LARGEST_BYTES >> 20} MiB"
            raise HullprintError(cause, "If it is a video stream, do not set `snapshots`.")
    return bytes(content)
