"""Finds out what a labelled folder holds (videos, snapshots, frames with boxes, or photographs), and scores it."""

from pathlib import Path

from tqdm import tqdm

from edge.app.models import Models
from edge.cli.evaluate.labels import MOT_REMEDY, NamedBox, read_mot, read_truth, read_yolo
from edge.cli.evaluate.measures import detection_figures, idf1, retrieval_figures
from edge.cli.evaluate.passages import Figures, score_passages
from edge.cli.evaluate.replay import replay
from edge.cli.evaluate.snapshots import evaluate_snapshots, is_snapshot_labels
from edge.core.errors import HullprintError
from edge.core.pictures import in_name_order, is_picture, read_picture
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.reid.photographs import similarities
from edge.video.reader import stored_size
from edge.video.source import RECORDING_SUFFIXES, Source

LEAST_SCORE = 0.02
VIDEO = {"snapshots": False, "follow": False}
REMEDY = (
    "Give labelled videos, snapshots with --labels, a YOLO images folder, or a folder of each vessel's photographs."
)


def evaluate_folder(folder: Path, site: Site, csv_file: Path | None = None) -> Figures:
    """`csv_file` holds the labels of snapshots."""
    if not folder.is_dir():
        raise HullprintError(f"{folder} is not a folder", REMEDY)
    if csv_file:
        return evaluate_snapshots(folder, csv_file, site)
    entries = in_name_order(path for path in folder.iterdir() if not path.name.startswith("."))
    if videos := [path for path in entries if path.suffix.lower() in RECORDING_SUFFIXES]:
        return _evaluate_videos(videos, site)
    if images := next((path for path in (folder / "images/val", folder / "valid/images") if path.is_dir()), None):
        return evaluate_folder(images, site)
    if "images" in folder.absolute().parts[-2:] and (frames := list(filter(is_picture, entries))):
        return _evaluate_frames(frames, Models(site).detector)
    if (beside := _csv_beside(folder)) and (any(map(is_picture, entries)) or is_snapshot_labels(beside)):
        return evaluate_snapshots(folder, beside, site)
    if photographs := [path for one in entries if one.is_dir() for path in sorted(one.iterdir()) if is_picture(path)]:
        models = Models(site)
        similarity = similarities(photographs, models.embedder, models.reader_if_available()[0])
        return retrieval_figures(similarity, [path.parent.name for path in photographs])
    raise HullprintError(f"{folder} holds nothing that is labelled", REMEDY)


def _csv_beside(folder: Path) -> Path | None:
    stem = folder.resolve() if folder.name in ("", "..") else folder
    csv_files = (Path(f"{stem}{suffix}") for suffix in (".csv", ".CSV", ".tsv"))
    return next((csv_file for csv_file in csv_files if csv_file.is_file()), None)


def _evaluate_videos(videos: list[Path], site: Site) -> Figures:
    """If the settings have a camera with a video's name, that camera's masks and least travel times apply."""
    known = {camera.name: dict(camera) for camera in site.cameras}
    cameras = [
        CameraSettings.model_validate(known.get(path.stem, {}) | {"name": path.stem, "source": str(path)} | VIDEO)
        for path in videos
    ]
    staged = read_truth(truth) if (truth := videos[0].with_name("truth.json")).is_file() else None
    labels = {
        camera.name: _labels_beside(video, camera) if staged is None else staged.get(camera.name, [])
        for video, camera in zip(videos, cameras, strict=True)
    }
    models = Models(site.model_copy(update={"cameras": cameras}))
    replayed = replay(models.site, models.detector, models.embedder, models.reader_if_available()[0])
    processed = (
        ([named_box for named_box in labels[name] if named_box.frame in camera.processed], camera.tracks)
        for name, camera in replayed.cameras.items()
    )
    return score_passages(labels, replayed) | {"idf1": idf1(processed)}


def _labels_beside(video: Path, camera: CameraSettings) -> list[NamedBox]:
    beside = (path for path in sorted(video.parent.iterdir()) if path.stem == video.stem)
    if not (path := next((one for one in beside if one.suffix.lower() in (".txt", ".csv", ".tsv")), None)):
        raise HullprintError(f"{video} has no {video.stem}.txt beside it", MOT_REMEDY)
    return read_mot(path, *stored_size(Source.of(camera)))


def _evaluate_frames(frames: list[Path], detector: Detector) -> Figures:
    images = frames[0].parent.absolute()
    labels = images.with_name("labels") if images.name == "images" else images.parents[1] / "labels" / images.name
    if not labels.is_dir():
        raise HullprintError(f"{labels} does not exist", "Put a YOLO label file for each picture there.")
    return detection_figures(
        (detector(read_picture(path), LEAST_SCORE), read_yolo(labels / f"{path.stem}.txt"))
        for path in tqdm(frames, "detecting", delay=2)
    )
