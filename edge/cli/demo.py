"""Runs the daemon on the synthetic harbour, and listens to it as any subscriber would."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app.wiring import run_daemon
from edge.core.settings import Site, read_site
from edge.mqtt.broker import embedded_broker
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.subscriber import subscription
from edge.register.alerting import SAME_PASSAGE_S
from edge.synthetic.harbour import CAMERAS, PASSAGE_S, render_video

log = logging.getLogger(__name__)

# The same for both cameras, so that they stay in step. A ship that came back sooner would count as only hidden.
LAP_S = PASSAGE_S + SAME_PASSAGE_S + 10


def run_demo(
    models: Path | None, backend: str | None, events_file: Path | None, web: str | None, show: Callable[[bytes], None]
) -> None:
    """The demo uses a temporary gallery and a free broker port, so it does not disturb a daemon on this machine."""
    log.info("Synthetic harbour: four drawn ships pass the entrance, and three come back past the quay.")
    with TemporaryDirectory(prefix="hullprint-demo-") as folder, embedded_broker(0, Path(folder)) as broker:
        for name, camera in CAMERAS.items():
            render_video(camera, Path(folder, f"{name}.mp4"), LAP_S if web else None)
        with subscription(broker, show, expect_retained=False):
            site = _site(Path(folder), models, backend, broker, web)
            run_daemon(site, events_file, lambda _event: None, looped=bool(web))


def _site(folder: Path, models: Path | None, backend: str | None, broker: BrokerAddress, web: str | None) -> Site:
    flags = {"node": "synthetic-demo", "state": folder, "models": models, "mqtt.url": str(broker)}
    cameras = [{"name": name, "source": str(folder / f"{name}.mp4")} for name in CAMERAS]
    return read_site(None, flags | {"backend": backend, "web.enabled": bool(web), "web.address": web}, cameras)
