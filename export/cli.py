"""The `python -m export` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from edge.core.command_line import needing_train_extra, new_app, run_program
from edge.core.errors import HullprintError

app = new_app("Write a model bundle for `hullprint run --models`.")


@app.command(no_args_is_help=True)
def export(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The bundle to write, or with --engines alone to read.")
    ] = None,
    identity: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The folder of `python -m trainer train`, or its checkpoint.")
    ] = None,
    detector: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A checkpoint of `python -m trainer detector`, or Ultralytics' .pt or .onnx."
        ),
    ] = None,
    verifier: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file that `python -m trainer verifier` leaves.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="NAME", help="An Ultralytics class that counts as a vessel. May be repeated."),
    ] = None,
    base: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The bundle that gives the rest, instead of the starter.")
    ] = None,
    compact: Annotated[bool, typer.Option("--compact", help="Store weights in 16 bits.")] = False,
    int8: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add graphs in 8 bits, calibrated on these YOLO frames.")
    ] = None,
    int8_crops: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add the crop graph in 8 bits, calibrated on these vessels.")
    ] = None,
    no_fp16: Annotated[bool, typer.Option("--no-fp16", help="Leave out the graphs in 16 bits.")] = False,
    engines: Annotated[bool, typer.Option("--engines", help="Build and check TensorRT engines for this GPU.")] = False,
    gpu: Annotated[
        str | None,
        typer.Option(metavar="CAPABILITY", help="Build the engines for an RTX card in another machine, such as 8.6."),
    ] = None,
) -> None:
    """Write a model bundle of ONNX graphs. It fails unless each graph agrees with PyTorch."""
    from export.engines import build_and_check, build_for_another_machine, builder_for, local_tensorrt

    build = None  # chosen first, so that a missing TensorRT does not show only after the long export
    if gpu:
        build = partial(build_for_another_machine, builder=builder_for(gpu))
    elif engines:
        build = partial(build_and_check, backend=local_tensorrt())
    if identity or detector or verifier:
        if not out:
            raise HullprintError("The bundle has nowhere to go", "Give --out.")
        from export.bundle import read_verifier, write_bundle
        from export.graphs import Exporter
        from trainer.identity.trained import TrainedIdentity

        trained = TrainedIdentity.load(identity) if identity else None
        exporter = Exporter(compact, not no_fp16, int8, int8_crops)
        head = read_verifier(verifier) if verifier else None
        write_bundle(out, trained, detector, verifier=head, classes=classes or (), base=base, exporter=exporter)
    elif not build:
        raise HullprintError("There is nothing to export", "Give --identity, --detector, --verifier or --engines.")
    if build:
        build(out or base)


def main() -> None:
    with needing_train_extra():
        run_program(app, "python -m export")
