"""Checks a machine and a site, without touching the gallery or publishing anything."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any, Literal

from edge.app.models import Models
from edge.app.state_folder import open_to_read
from edge.cli.placement.picture import placement_picture
from edge.cli.placement.report import described
from edge.cli.placement.watch import CameraView, watch_cameras
from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.pictures import as_jpeg
from edge.core.ports import LOOPBACK, listen
from edge.core.settings import BackendName, CameraSettings, Site
from edge.inference.backends.choice import BEST_FIRST, NotInstalledError, start_backend
from edge.inference.backends.interface import UnavailableError
from edge.inference.parity import BackendGraph, probes
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.publisher import check_login
from edge.passages.placement import findings_of
from edge.store.database import FILE_NAME
from edge.store.drawings import with_drawings
from edge.video.container import decoder_names
from edge.video.feeds import check_source
from edge.video.reader import read_frames
from edge.video.recording_times import plan
from edge.video.snapshots import SnapshotFolder
from edge.video.source import Source

TIMED_RUNS = 7
WATCH_LIVE_S = 30
WATCH_RECORDED = 120  # seconds, or snapshots


@dataclass(frozen=True)
class CheckResult:
    subject: str
    status: Literal["ok", "absent", "warning", "failed"]
    detail: str
    placement: dict[str, Any] | None = None

    def __str__(self) -> str:
        return f"{self.status:7} {self.subject}: {self.detail}"

    def as_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value is not None})


def run_checks(site: Site, watch: float | None = None, out: Path | None = None) -> Iterator[CheckResult]:
    """`watch` is how long the placement check runs, and `out` is where its pictures go."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
    models = _run_check("models", lambda: str(Models(site)))
    yield models
    if models.status == "ok":
        for name in BEST_FIRST if site.backend == "auto" else (site.backend,):
            yield from _check_backend(site, name)
        reader, problem = Models(site).reader_if_available()
        if reader or problem:
            yield CheckResult("text models", "warning" if problem else "ok", problem or "they read a test picture")
    yield CheckResult("decoders", "ok", f"PyAV offers {', '.join(decoder_names())}")
    working = []
    for camera in site.cameras:
        yield (result := _run_check(f"camera {camera.name}", partial(_check_camera, camera)))
        if result.status == "ok":
            working.append(camera.model_copy(update={"follow": False}))
    yield _run_check("broker", partial(_check_broker, site))
    if site.gallery:
        yield _run_check("gallery", partial(_check_gallery, site.gallery.get_secret_value()))
    if working and watch != 0 and models.status == "ok":
        yield from _check_placement(site.model_copy(update={"cameras": working}), watch, out)


def _run_check(subject: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(subject, "ok", check())
    except HullprintError as error:
        return CheckResult(subject, "failed", str(error))


def _check_backend(site: Site, name: BackendName) -> Iterator[CheckResult]:
    try:
        start_backend(name)
    except UnavailableError as reason:
        yield CheckResult(name, "absent" if isinstance(reason, NotInstalledError) else "failed", str(reason))
        return
    models = Models(site.model_copy(update={"backend": name, "cameras": []}))
    for graph in models.precisions:
        yield _run_check(f"{name} {graph}", partial(_check_graph, models, graph))


def _check_graph(models: Models, name: BackendGraph) -> str:
    graph = models.load(name)
    _, height, width, _ = models.workload(name).usual
    error = models.check(name, graph)
    picture = probes(name, width, height)[0][None]
    times_s = []
    for _ in range(TIMED_RUNS):
        began = time.perf_counter()
        graph(picture)
        times_s.append(time.perf_counter() - began)
    speed = f"{1000 * median(times_s):.1f} ms at {width} × {height}"
    return f"{models.precisions[name]}, {speed}; differs from the exact graph by {error:.2g}"


def _check_camera(camera: CameraSettings) -> str:
    source = Source.of(camera)
    check_source(source)
    if source.kind == "snapshots":
        return f"{source.shown} holds {SnapshotFolder(source).check()}"
    if source.kind == "recordings":
        recordings = plan(source)
        ends_s = recordings[0].start_s, max(one.end_s for one in recordings)
        first, last = (timestamp(datetime.fromtimestamp(at_s, UTC)) for at_s in ends_s)
        return f"{source.shown} holds {len(recordings)} recordings, from {first} to {last}"
    height, width, _ = next(read_frames(source)).picture.shape
    detected_in = ""
    if small := source.for_detection():
        small_height, small_width, _ = next(read_frames(small)).picture.shape
        detected_in = f", and {small_width} × {small_height} for detection"
    return f"{source.shown} gives {width} × {height}{detected_in}"


def _check_placement(site: Site, watch: float | None, out: Path | None) -> Iterator[CheckResult]:
    """Live cameras are watched together, and recordings one after another."""
    site = site.model_copy(update={"cameras": _with_drawn_privacy(site)})
    live = [camera for camera in site.cameras if Source.of(camera).live]
    groups = [(live, watch or WATCH_LIVE_S)] if live else []
    groups += [([camera], watch or WATCH_RECORDED) for camera in site.cameras if camera not in live]
    models = Models(site)
    out = out or Path(mkdtemp(prefix="hullprint-placement-"))
    for cameras, limit in groups:
        try:
            views = watch_cameras(site.model_copy(update={"cameras": cameras}), models.detector, models.embedder, limit)
        except HullprintError as error:
            yield from (CheckResult(f"placement {camera.name}", "failed", str(error)) for camera in cameras)
        else:
            yield from (_placement(name, view, site.identity.smallest_px, out) for name, view in views.items())


def _with_drawn_privacy(site: Site) -> list[CameraSettings]:
    """The check has a gallery of its own, and writes pictures."""
    if not (site.state / FILE_NAME).is_file():
        return site.cameras
    with open_to_read(site.state) as connection:
        return [one.model_copy(update={"privacy": with_drawings(connection, one).privacy}) for one in site.cameras]


def _placement(camera: str, view: CameraView, smallest_px: int, out: Path) -> CheckResult:
    if view.picture is None:
        return CheckResult(f"placement {camera}", "warning", "no picture came while it was watched")
    findings = findings_of(view.tracks, view.is_snapshots)
    path = out / f"{camera}.jpg"
    path.write_bytes(as_jpeg(placement_picture(view, findings)))
    detail = "\n        ".join([*described(view, findings, smallest_px), f"Picture: {path}"])
    status: Literal["ok", "warning"] = "ok" if findings.is_good else "warning"
    return CheckResult(f"placement {camera}", status, detail, asdict(findings) | {"picture": str(path)})


def _check_broker(site: Site) -> str:
    if broker := BrokerAddress.of(site.mqtt):
        check_login(broker)
        return f"{broker} accepts the connection"
    remedy = "If that is Hullprint itself, all is well; if it is another broker, set mqtt.url."
    with listen(LOOPBACK, site.mqtt.embedded_port, remedy):
        return "none is set, and the embedded one's port is free"


def _check_gallery(url: str) -> str:
    from edge.store.shared.address import ServerAddress

    address = ServerAddress.of(url)
    return f"{address} accepts the connection, and has pgvector {address.check_connection()}"
