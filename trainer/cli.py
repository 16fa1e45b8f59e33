"""The `python -m trainer` command. Each command imports what it needs, so that `--help` is quick."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.core.command_line import needing_train_extra, new_app, run_program
from edge.core.errors import HullprintError
from edge.store.database import FILE_NAME as GALLERY_FILE

log = logging.getLogger(__name__)
app = new_app("Train and evaluate Hullprint's models. Run an interrupted command again to resume it.")

Vessels = Annotated[Path, typer.Option(metavar="DIR", help="A folder per vessel, a public layout, or a CSV manifest.")]
Sets = Annotated[
    list[Path],
    typer.Option(metavar="DIR", help="A folder per vessel, a public layout, or a CSV manifest. May be repeated."),
]
Frames = Annotated[Path, typer.Option(metavar="DIR", help="Frames with boxes, in the YOLO layout.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
Recipe = Annotated[str, typer.Option(metavar="NAME", help="A built-in recipe, or a YAML file.")]
Scenes = Annotated[Path | None, typer.Option(metavar="DIR", help="YOLO-layout frames to put behind cut-out hulls.")]


@app.command()
def train(
    data: Sets,
    out: Out,
    recipe: Recipe = "edge",
    epochs: Annotated[int | None, typer.Option(min=1, help="Epochs of every stage.")] = None,
    scenes: Scenes = None,
) -> None:
    """Train and calibrate the identity models, and write OUT/bundle. If --data is a gallery, this runs `retrain`."""
    if any(map(_is_gallery, data)):
        if data[1:]:
            raise HullprintError(
                "A gallery cannot be trained on together with other data", "Give it as the only --data."
            )
        return retrain(data[0], out, None, "retraining" if recipe == "edge" else recipe, epochs)
    from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
    from trainer.bundling import export_run
    from trainer.data.backdrops import Backdrops
    from trainer.data.catalogue import read_training_sets
    from trainer.identity.workflow import train_identity
    from trainer.recipe_file import read_recipe
    from trainer.recipes.identity import IdentityRecipe, epoch_overrides

    settings = read_recipe(IdentityRecipe, recipe)
    if epochs:
        settings = read_recipe(IdentityRecipe, recipe, epoch_overrides(settings, epochs))
    if train_identity(read_training_sets(data), Backdrops.from_folder(scenes), settings, out):
        export_run(out, {"--verifier": out / VERIFIER_FILE if (out / VERIFIER_FILE).exists() else None})


@app.command()
def retrain(
    data: Annotated[Path, typer.Option(metavar="PATH", help="A daemon's state folder, or a backup of its gallery.")],
    out: Out,
    models: Annotated[Path | None, typer.Option(metavar="DIR", help="The bundle in use, if not the starter.")] = None,
    recipe: Recipe = "retraining",
    epochs: Annotated[int | None, typer.Option(min=1, help="Overrides the recipe's epochs.")] = None,
) -> None:
    """Adapt a bundle to a site's own traffic, leave it in OUT/bundle, and say whether to switch to it."""
    from trainer.recipe_file import read_recipe
    from trainer.retraining import workflow
    from trainer.retraining.recipe import RetrainingRecipe

    settings = read_recipe(RetrainingRecipe, recipe, {"epochs": epochs} if epochs else None)
    print(workflow.retrain(data, models, settings, out))


@app.command()
def evaluate(
    run: Annotated[Path, typer.Option(metavar="DIR", help="The --out folder of `train`, or its checkpoint.")],
    data: Vessels,
    out: Out,
    scenes: Scenes = None,
) -> None:
    """Rank vessels that training did not see, and write OUT/report.html and OUT/metrics.json."""
    from trainer.data.backdrops import Backdrops
    from trainer.data.catalogue import read_catalogue
    from trainer.evaluation.evaluation_set import EvaluationSet
    from trainer.evaluation.report import summary, write_report
    from trainer.evaluation.results import evaluate_models
    from trainer.identity.trained import TrainedIdentity

    trained = TrainedIdentity.load(run)
    test_set = EvaluationSet.of(read_catalogue(data), trained, Backdrops.from_folder(scenes))
    results = evaluate_models(trained, test_set)
    log.info("Wrote %s", write_report(out, trained, test_set, results))
    print(summary(results))


@app.command()
def ablate(
    data: Sets,
    out: Out,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A study to run instead of the papers' own.")
    ] = None,
    scenes: Scenes = None,
) -> None:
    """Train each row of the papers' ablations, and print their tables."""
    from trainer.ablation.study import PAPERS, Study, run_study
    from trainer.data.backdrops import Backdrops
    from trainer.data.catalogue import read_training_sets

    print(run_study(Study.read(study or PAPERS), read_training_sets(data), Backdrops.from_folder(scenes), out))


@app.command()
def detector(
    data: Frames,
    out: Out,
    recipe: Recipe = "detector",
    hulls: Annotated[Path | None, typer.Option(metavar="DIR", help="Cut-out hulls to paste into the frames.")] = None,
    base: Annotated[Path | None, typer.Option(metavar="DIR", help="A bundle whose detector to go on from.")] = None,
    land: Annotated[Path | None, typer.Option(metavar="DIR", help="Pictures of land, without vessels.")] = None,
    crops: Annotated[Path | None, typer.Option(metavar="DIR", help="Tight crops of vessels on water to paste.")] = None,
    gallery: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A state folder or backup, for what is marked as not a vessel.")
    ] = None,
) -> None:
    """Train the starter detector, and leave OUT/detector.safetensors."""
    from edge.inference.bundle import Bundle
    from trainer.data.non_vessels import marked_files
    from trainer.detector.recipe import DetectorRecipe
    from trainer.detector.scenes import PastedPictures
    from trainer.detector.training import hulls_to_paste, pictures_in, train_starter
    from trainer.recipe_file import read_recipe

    settings = read_recipe(DetectorRecipe, recipe)
    pasted = PastedPictures(
        hulls=hulls_to_paste(hulls) if hulls else [],
        crops=pictures_in(crops) if crops else [],
        land=pictures_in(land) if land else [],
        non_vessels=marked_files(gallery, out / "non-vessels") if gallery else [],
    )
    log.info("Wrote %s", train_starter(data, pasted, settings, out, Bundle.open(base) if base else None))


@app.command()
def verifier(
    data: Frames,
    out: Out,
    crops: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Tight crops of whole vessels. May be repeated.")
    ] = None,
    land: Annotated[Path | None, typer.Option(metavar="DIR", help="Pictures of land, without vessels.")] = None,
    hulls: Annotated[Path | None, typer.Option(metavar="DIR", help="Cut-out hulls to make rafts of.")] = None,
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The bundle it is for, if not the starter.")
    ] = None,
    recipe: Recipe = "verifier",
) -> None:
    """Train the verifier, which keeps ids from what is not one whole vessel. It leaves OUT/verifier.safetensors."""
    from edge.app.models import Models
    from edge.core.settings import Site
    from trainer.detector.training import hulls_to_paste
    from trainer.recipe_file import read_recipe
    from trainer.verifier.recipe import VerifierRecipe
    from trainer.verifier.sample_set import find_sources
    from trainer.verifier.tokens import TokenCache
    from trainer.verifier.training import train_verifier

    settings = read_recipe(VerifierRecipe, recipe)
    loaded = Models(Site(models=models))
    sources = find_sources(data, crops or [], land, loaded.detector, settings, hulls_to_paste(hulls) if hulls else [])
    figures = train_verifier(sources, TokenCache(loaded.embedder, out / "tokens"), settings, out)
    print(f"{'held out':10}{'crops':>8}{'accepted':>10}{'at the edge':>13}")
    for content, one in figures.items():
        print(f"{content:10}{one['crops']:8}{one['accepted']:10.3f}{one['accepted_at_edge']:13.3f}")


@app.command()
def bows(
    data: Annotated[
        list[Path],
        typer.Option(metavar="DIR", help="Crops in the subfolders left_to_right and right_to_left. May be repeated."),
    ],
    models: Annotated[Path, typer.Option(metavar="DIR", help="The bundle to change. Its model id stays.")],
) -> None:
    """Teach a bundle which way a bow points, which gives a heading to a vessel that is not seen to move."""
    from edge.app.models import Models
    from edge.core.settings import Site
    from trainer.identity.bows import add_bow

    loaded = Models(Site(models=models))
    print(f"Held-out accuracy: {add_bow(loaded.bundle, loaded.embedder, data):.3f}")


@app.command()
def yolo(
    data: Frames,
    out: Out,
    model: Annotated[str, typer.Option(metavar="NAME", help="A checkpoint, or an architecture.")] = "yolo11n.yaml",
    epochs: Annotated[int, typer.Option(min=1)] = 100,
    side: Annotated[int, typer.Option(min=32, help="The longer side of a frame, in pixels.")] = 640,
) -> None:
    """Train a detector through Ultralytics, and leave OUT/weights/best.pt."""
    if side % 32:
        raise HullprintError(f"--side {side} is not a multiple of 32", f"Give {side // 32 * 32}, for example.")
    from trainer.detector.yolo import train_yolo

    log.info("Wrote %s", train_yolo(data, out, model, epochs, side))


def _is_gallery(path: Path) -> bool:
    if not path.is_file():
        return (path / GALLERY_FILE).is_file()
    with path.open("rb") as stored:
        return stored.read(15) == b"SQLite format 3"


def main() -> None:
    with needing_train_extra():
        run_program(app, "python -m trainer")
