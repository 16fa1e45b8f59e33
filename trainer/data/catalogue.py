"""Finds which pictures show which vessel, in any of the supported data layouts."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from edge.core.errors import HullprintError
from edge.core.pictures import in_name_order, is_picture
from trainer.data.manifest import ManifestRow, read_manifest, split_named
from trainer.data.pictures import is_readable

log = logging.getLogger(__name__)

JUNK_VESSEL = "-1"  # Market-1501's label for detections that evaluation must ignore


@dataclass(frozen=True)
class RecordedPassage:
    """The real pictures of one passage: a single photograph, or several frames in order."""

    vessel: str  # empty if nobody knows
    frames: tuple[Path, ...]
    camera: str | None = None
    # The index of its data set. Sets are kept separate, because vessels of two sets are too easy to tell apart.
    source: int = 0
    look: str | None = None  # FAMILY.N: two passages of one family with different N are surely two vessels


@dataclass(frozen=True)
class Catalogue:
    train: list[RecordedPassage]
    query: list[RecordedPassage]
    gallery: list[RecordedPassage]


def by_vessel(passages: list[RecordedPassage]) -> dict[str, list[RecordedPassage]]:
    grouped = defaultdict(list)
    for passage in passages:
        if passage.vessel:
            grouped[passage.vessel].append(passage)
    return dict(grouped)


def read_catalogue(data: Path) -> Catalogue:
    """Read a folder or a CSV manifest. docs/training.md lists the layouts."""
    if not data.exists():
        raise HullprintError(f"{data} does not exist", "Give a folder of vessel photographs, or a CSV manifest.")
    rows = read_manifest(data) if data.is_file() else list(_rows_of_folder(data))
    passages: dict[tuple[str, str, str | None, str], list[ManifestRow]] = defaultdict(list)
    for row in tqdm(rows, "checking pictures", delay=2):
        if row.vessel != JUNK_VESSEL and is_readable(row.path):
            passages[row.split, row.vessel, row.camera, row.passage_name or str(row.path)].append(row)
    if not passages:
        raise HullprintError(
            f"{data} holds no readable picture", "Put each vessel's photographs in a folder of its own."
        )
    splits = defaultdict(list)
    for (split, vessel, camera, _), frames in passages.items():
        splits[split].append(RecordedPassage(vessel, tuple(one.path for one in frames), camera, look=frames[0].look))
    catalogue = Catalogue(splits["train"], splits["query"], splits["gallery"])
    refuse_leaks({one.vessel for one in catalogue.train}, catalogue.query + catalogue.gallery)
    return catalogue


def read_training_sets(folders: list[Path]) -> list[RecordedPassage]:
    """Read the training splits. With several sets, each name gets a prefix such as `2/` to keep it unique."""
    if len(folders) == 1:
        return read_catalogue(folders[0]).train
    return [
        replace(one, vessel=one.vessel and f"{number + 1}/{one.vessel}", source=number)
        for number, folder in enumerate(folders)
        for one in read_catalogue(folder).train
    ]


def without_set(vessel: str) -> str:
    """Remove the prefix that `read_training_sets` adds to a vessel's name."""
    return re.sub(r"^\d+/", "", vessel)


def refuse_leaks(trained: set[str], test: list[RecordedPassage]) -> None:
    """Raise an error if a test vessel was also trained on."""
    if both := sorted(trained & {one.vessel for one in test}):
        names = ", ".join(both[:10]) + (f" and {len(both) - 10} more" if len(both) > 10 else "")
        raise HullprintError(f"These vessels are in both training and test: {names}", "Keep each vessel in only one.")


def _subfolders(folder: Path) -> list[Path]:
    return in_name_order(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


def _pictures(folder: Path) -> list[Path]:
    return in_name_order(filter(is_picture, folder.iterdir()))


def _rows_of_folder(root: Path) -> Iterator[ManifestRow]:
    folders = {folder.name.lower(): folder for folder in _subfolders(root)}
    if "normal_split" in folders:  # VesselReID. Its `extra_split` holds the same pictures again
        yield from _rows_of_folder(folders["normal_split"])
    elif "original_pictures" in folders:  # Warships-ReID
        for ship_type in _subfolders(folders["original_pictures"]):
            yield from _rows_of_split(ship_type)
    elif any(map(split_named, folders)):
        for name, folder in folders.items():
            if (split := split_named(name)) and split != "unused":
                yield from (replace(row, split=split) for row in _rows_of_split(folder))
            else:
                log.info("Not read: %s", folder)
    else:
        yield from _rows_of_split(root)


def _rows_of_split(folder: Path) -> Iterator[ManifestRow]:
    vessels = [vessel for vessel in _subfolders(folder) if any(map(is_picture, vessel.rglob("*")))]
    for vessel in vessels:
        yield from (ManifestRow(path, vessel.name, _camera(path.stem)) for path in _pictures(vessel))
        for passage in _subfolders(vessel):
            frames = in_name_order(filter(is_picture, passage.rglob("*")))
            yield from (ManifestRow(path, vessel.name, _camera(passage.name), passage.name) for path in frames)
    for path in _pictures(folder):
        if vessels:
            log.warning("Skipped: %s lies in no vessel's folder", path)
        else:
            yield ManifestRow(path, path.stem.partition("_")[0], _camera(path.stem))


def _camera(name: str) -> str | None:
    found = re.search(r"_c(\d+)", name, re.IGNORECASE)
    return str(int(found[1])) if found else None
