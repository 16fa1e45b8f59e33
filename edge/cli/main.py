"""The `hullprint` command. Each command imports what it needs, so that `--help` is quick."""

import json
import logging
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from edge import __version__
from edge.cli import ais as ais_commands
from edge.cli.accounts import app as accounts_app
from edge.cli.gallery import app as gallery_app
from edge.cli.options import AsJson, BundleFolder, Config, Shared, State
from edge.cli.register import app as register_app
from edge.core.command_line import log_as_json, new_app, run_program
from edge.core.errors import HullprintError
from edge.core.printing import printable

app = new_app("Gives every vessel that passes a camera a lasting identity, and publishes it over MQTT.")
app.add_typer(gallery_app, name="gallery")
app.add_typer(accounts_app, name="accounts")
app.add_typer(register_app, name="register")

Mqtt = Annotated[str | None, typer.Option(metavar="URL", help="The broker: mqtt://HOST:PORT, or mqtts:// for TLS.")]
Events = Annotated[Path | None, typer.Option(metavar="FILE", help="Also append each event here, as a line of JSON.")]
Backend = Annotated[
    str | None, typer.Option(metavar="NAME", help="tensorrt, tensorrt-rtx, cuda, openvino, cpu or auto.")
]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"hullprint {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=]SOURCE...", help="URLs, videos, folders of videos or frames, devices."),
    ] = None,
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Each picture of the sources is a passage of its own.")
    ] = False,
    follow: Annotated[bool, typer.Option("--follow", help="With --snapshots: keep waiting for new pictures.")] = False,
    fps: Annotated[
        float | None, typer.Option(metavar="N", help="The frame rate of files with no or wrong timestamps.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the recordings begin, such as 2026-12-26T14:30:00.")
    ] = None,
    time_pattern: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="How the files' paths give times, such as %d-%m-%Y_%H%M%S.")
    ] = None,
    config: Config = None,
    state: State = None,
    gallery: Shared = None,
    models: BundleFolder = None,
    backend: Backend = None,
    mqtt: Mqtt = None,
    events: Events = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write video with boxes, names and lines: FILE.mp4 or a folder.")
    ] = None,
    web: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where the console listens.")] = None,
    no_web: Annotated[bool, typer.Option("--no-web", help="Serve no console and no HTTP API.")] = False,
    log_json: Annotated[bool, typer.Option("--log-json", help="Write the log as lines of JSON.")] = False,
) -> None:
    """Watch cameras, and publish which vessels pass. Without a broker, the embedded one is started on loopback.

    With no source and no camera, serve the console and wait. Recordings can be read while a daemon runs on the state.
    """
    from edge.app.wiring import run_daemon
    from edge.cli.event_table import EventPrinter
    from edge.core.settings import read_site
    from edge.video.source import parse_argument

    flags: dict[str, object] = {"state": state, "gallery": gallery, "models": models, "backend": backend}
    flags |= {"mqtt.url": mqtt, "web.address": web, "web.enabled": False if no_web else True if web else None}
    if log_json:
        log_as_json()
    camera_flags = {"snapshots": snapshots or None, "follow": follow or None, "fps": fps, "start": start}
    camera_flags["time_pattern"] = time_pattern
    given = {name: value for name, value in camera_flags.items() if value is not None}
    if given and not sources:
        name = next(iter(given))
        remedy = f"Give one, or set a camera's `{name}` in the settings file."
        raise HullprintError(f"--{name.replace('_', '-')} needs a SOURCE", remedy)
    cameras = [parse_argument(one) for one in sources or ()]
    read_settings = partial(read_site, config, flags, [one | given for one in cameras])
    site = read_settings()
    if site.log_format == "json":
        log_as_json()
    named = [one["name"] for one in cameras]
    run_daemon(site, events, EventPrinter(), annotate=annotate, read_settings=read_settings, named=named)


@app.command()
def demo(
    models: BundleFolder = None,
    backend: Backend = None,
    events: Events = None,
    web: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Play in a loop, and serve the console there.")
    ] = None,
) -> None:
    """Run the real models and the embedded broker on a synthetic harbour."""
    from edge.cli.demo import run_demo
    from edge.cli.event_table import EventPrinter

    run_demo(models, backend, events, web, EventPrinter())


@app.command()
def detect(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")],
    as_json: AsJson = False,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Leave out vessels with a lower score. By default, the bundle's start_score."),
    ] = None,
    models: BundleFolder = None,
    config: Config = None,
) -> None:
    """Find the vessels in pictures."""
    from edge.app.models import Models
    from edge.core.boxes import rounded
    from edge.core.pictures import read_picture
    from edge.core.settings import read_site

    detector = Models(read_site(config, {"models": models}, [])).detector
    if min_score is None:
        min_score = detector.scores.start_score
    for image in images:
        found = detector(read_picture(Path(image)), min_score)
        vessels = [
            {"box": rounded(box), "score": round(float(score), 4)}
            for box, score in zip(found.boxes, found.scores, strict=True)
        ]
        lines = [f"{image}: {len(vessels)} found", *(f"  {one['score']:.2f} at {one['box']}" for one in vessels)]
        print(json.dumps({"image": image, "vessels": vessels}) if as_json else "\n".join(lines), flush=True)


@app.command()
def compare(
    crops: Annotated[list[str], typer.Argument(metavar="CROP...")],
    as_json: AsJson = False,
    models: BundleFolder = None,
    config: Config = None,
) -> None:
    """Score each pair of vessel pictures by appearance and text. Unlike the daemon, it weighs no look-alikes."""
    from edge.app.models import Models
    from edge.core.settings import read_site
    from edge.reid.photographs import similarities

    loaded = Models(read_site(config, {"models": models}, []))
    reader, _ = loaded.reader_if_available()
    similarity = similarities([Path(crop) for crop in crops], loaded.embedder, reader).round(4).tolist()
    lines = (
        " ".join(f"{value:6.2f}" for value in row) + f"  {crop}" for row, crop in zip(similarity, crops, strict=True)
    )
    print(json.dumps({"images": crops, "similarity": similarity}) if as_json else "\n".join(lines))


@app.command()
def evaluate(
    folder: Annotated[Path, typer.Argument(help="Labelled videos or snapshots, YOLO frames, or a folder per vessel.")],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The snapshots' CSV file, if it is not FOLDER.csv.")
    ] = None,
    config: Config = None,
    models: BundleFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure how often Hullprint is right on your own labelled footage. The site's gallery is not touched."""
    from edge.cli.evaluate.folders import evaluate_folder
    from edge.core.settings import read_site

    figures = evaluate_folder(folder, read_site(config, {"models": models}, []), labels)
    lines = (f"{name:18}{'-' if value is None else value:>8}" for name, value in figures.items())
    print(json.dumps(figures) if as_json else "\n".join(lines))


@app.command()
def doctor(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=]SOURCE...", help="Cameras or recordings, as for `run`.")
    ] = None,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="The sources are folders of snapshots.")] = False,
    watch: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=86_400,
            help="How long to watch each view: by default 30 s live, or 120 s of a recording. 0 skips that.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where each view's picture goes, if not to a temporary folder.")
    ] = None,
    config: Config = None,
    models: BundleFolder = None,
    backend: Backend = None,
    mqtt: Mqtt = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine's back ends, a site's cameras, broker and gallery, and how well each camera is placed."""
    from edge.cli.doctor import run_checks
    from edge.core.settings import read_site
    from edge.video.source import parse_argument

    if snapshots and not sources:
        raise HullprintError(
            "--snapshots needs a SOURCE", "Give one, or set a camera's `snapshots` in the settings file."
        )
    cameras = [parse_argument(one) | ({"snapshots": True} if snapshots else {}) for one in sources or ()]
    site = read_site(config, {"models": models, "backend": backend, "mqtt.url": mqtt}, cameras)
    failed = False
    for result in run_checks(site, watch, out):
        print(result.as_json() if as_json else result, flush=True)
        failed |= result.status == "failed"
    raise typer.Exit(int(failed))


@app.command()
def watch(
    mqtt: Mqtt = None,
    config: Config = None,
    tracks: Annotated[bool, typer.Option("--tracks", help="Show tracks starting and ending too.")] = False,
) -> None:
    """Print a broker's events as a table, until Ctrl-C. Without a broker, those of the embedded one."""
    from edge.cli.event_table import EventPrinter
    from edge.core.ports import LOOPBACK
    from edge.core.settings import read_site
    from edge.mqtt.connection import BrokerAddress
    from edge.mqtt.subscriber import subscription

    settings = read_site(config, {"mqtt.url": mqtt}, []).mqtt
    broker = BrokerAddress.of(settings) or BrokerAddress(LOOPBACK, settings.embedded_port)
    with subscription(broker, EventPrinter(tracks)):
        logging.getLogger(__name__).info("Listening to %s", broker)
        threading.Event().wait()


@app.command()
def schemas(folder: Path) -> None:
    """Write the AsyncAPI document and the events' JSON Schemas into a folder."""
    from edge.mqtt.schemas import write_schemas

    write_schemas(folder)


@app.command()
def notify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
    config: Config = None,
) -> None:
    """Send a test message, with a picture, to the destinations under `notify` in the settings."""
    from edge.app.added_settings import read_added_settings, with_added_settings
    from edge.core.settings import read_site
    from edge.notify.destination import Destination
    from edge.notify.message import trial_message

    site = read_site(config, {}, [])
    site = with_added_settings(site, read_added_settings(site.state))
    known = [one.name for one in site.notify]
    if not known:
        raise HullprintError("The settings have no `notify`", "Give --config, and see docs/console.md.")
    if unknown := set(names or ()) - set(known):
        raise HullprintError(f"There is no destination {min(unknown)!r}", f"Give one of: {', '.join(known)}.")
    failed = False
    for destination in [Destination(one) for one in site.notify if one.name in (names or known)]:
        failure = destination.send(trial_message(site.node))
        print(f"failed  {destination.name}: {failure}" if failure else f"sent    {destination.name}", flush=True)
        failed |= bool(failure)
    raise typer.Exit(int(failed))


@app.command()
def read(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")], as_json: AsJson = False, config: Config = None
) -> None:
    """Read the names and numbers in pictures of vessels."""
    import numpy as np

    from edge.app.models import Models
    from edge.core.boxes import rounded
    from edge.core.pictures import read_picture
    from edge.core.settings import read_site

    reader = Models(read_site(config, {}, [])).reader
    for image in images:
        picture = read_picture(Path(image))
        texts = [
            {
                "text": line.reading.shown,
                "score": round(line.reading.score, 4),
                "box": rounded((line.box.bounds() / np.tile(picture.shape[1::-1], 2)).clip(0, 1)),
                "kind": line.reading.kind,
            }
            for line in sorted(reader.read_still(picture), key=lambda line: -line.reading.score)
        ]
        rows = (f"  {one['score']:.2f}  {printable(str(one['text']))}  ({one['kind']})" for one in texts)
        table = "\n".join([f"{image}: {len(texts)} read", *rows])
        print(json.dumps({"image": image, "texts": texts}) if as_json else table, flush=True)


app.command()(ais_commands.ais)
app.command()(ais_commands.pose)


def main() -> None:
    run_program(app, "hullprint")
