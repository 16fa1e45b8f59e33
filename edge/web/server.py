"""Serves the console and its API beside the pipeline."""

import logging
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from edge.core.errors import HullprintError
from edge.core.ports import is_loopback, listen
from edge.core.settings import Site
from edge.passages.placement import RecentTracks
from edge.store.accounts import Accounts
from edge.web.api import build_api
from edge.web.context import RunningPipeline
from edge.web.control import SiteControl

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 256


def claim_port(site: Site) -> socket.socket:
    settings = site.web
    host = settings.host
    port = settings.address.rpartition(":")[2]
    if not (port.isdecimal() and int(port) < 65536):
        raise HullprintError(
            f"'{settings.address}' is not an address", "Write it as HOST:PORT, such as 127.0.0.1:8470."
        )
    if not (is_loopback(host) or settings.token or settings.password or Accounts(site.state).exist()):
        remedy = "Run `hullprint accounts add`, set web.password or web.token, or use 127.0.0.1."
        raise HullprintError(f"The console on {host} would be open to the network", remedy)
    return listen(host, int(port), "Give another with --web HOST:PORT, or --no-web.")


class WebServer:
    def __init__(
        self,
        port: socket.socket,
        pipeline: RunningPipeline,
        stats: Callable[[], dict[str, Any]],
        control: SiteControl | None = None,
        recent_tracks: RecentTracks | None = None,
    ) -> None:
        api = build_api(pipeline, stats, control, recent_tracks)
        config = uvicorn.Config(
            api,
            log_config=None,
            log_level="warning",
            access_log=False,
            ws="none",
            forwarded_allow_ips=[str(one) for one in pipeline.site.web.trusted_proxies] or None,  # None is loopback
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._port = port
        host, number, *_ = port.getsockname()
        url = f"http://[{host}]:{number}/" if ":" in host else f"http://{host}:{number}/"
        log.info("Console on %s", url)
        if not api.state.sign_in.locked:
            log.info("To add the first administrator, open %s?setup=%s", url, api.state.sign_in.setup_key)

    def run(self) -> None:
        self._server.run([self._port])

    def stop(self) -> None:
        self._server.should_exit = True
