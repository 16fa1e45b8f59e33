"""Serves the API beside the pipeline."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn

from edge.config import WebSettings
from edge.errors import HullprintError
from edge.ports import LOOPBACK, is_loopback, listen
from edge.web.api import build_api

log = logging.getLogger(__name__)


def claim_port(settings: WebSettings) -> socket.socket:
    host, _, port = settings.address.rpartition(":")
    host = host.strip("[]") or LOOPBACK
    if not (port.isdecimal() and int(port) < 65536):
        raise HullprintError(
            f"'{settings.address}' is not an address", "Write it as HOST:PORT, such as 127.0.0.1:8470."
        )
    if not (is_loopback(host) or settings.token):
        raise HullprintError(f"The API on {host} would be open to the network", "Set web.token, or use 127.0.0.1.")
    return listen(host, int(port), "Give another with --web HOST:PORT, or --no-web.")


@contextmanager
def serving(
    port: socket.socket, settings: WebSettings, state: Path, stats: Callable[[], dict[str, Any]]
) -> Iterator[None]:
    api = build_api(state, settings.token.get_secret_value() if settings.token else None, stats)
    config = uvicorn.Config(
        api, log_config=None, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    log.info("API on http://%s:%d/api/vessels", *port.getsockname()[:2])
    thread = threading.Thread(target=server.run, args=([port],), name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
