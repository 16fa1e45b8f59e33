"""Tells a request from this machine from one that only seems so: through a proxy, or by DNS rebinding."""

import re

from fastapi import Request

from edge.core.ports import is_loopback

PROXY_HEADERS = re.compile(r"forwarded|via|x-forwarded-.*|.*-(real|client|connecting)-ip|tailscale-.*")
AUTHORITY = re.compile(r"(?:\[([0-9a-f:]+)\]|([0-9a-z.]+))(?::\d+)?")


def is_direct_and_local(request: Request) -> bool:
    """The headers are read as they were sent. `request.url` has the server's own address if `Host` is malformed."""
    headers = request.headers
    if request.scope["http_version"] == "1.0":  # browsers do not speak it, and nginx long did by default
        return False
    authorities = headers.getlist("host") or [""]
    if headers.get("sec-fetch-site") == "same-origin":  # the browser says where it believes the console to be
        authorities += [one.partition("://")[2].partition("/")[0] for one in headers.getlist("referer")]
    return all(map(_names_loopback, authorities)) and not any(map(PROXY_HEADERS.fullmatch, headers))


def _names_loopback(authority: str) -> bool:
    parts = AUTHORITY.fullmatch(authority.lower())
    return bool(parts and is_loopback(parts[1] or parts[2]))
