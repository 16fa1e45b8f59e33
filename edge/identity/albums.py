"""Finds the photographs to enrol. Each vessel has a folder, its album. Every skipped file is named in the log."""

import logging
from pathlib import Path

from edge.core.errors import HullprintError
from edge.core.names import clean_name
from edge.core.pictures import FORMAT_NAMES, in_name_order, is_picture
from edge.core.printing import printable

log = logging.getLogger(__name__)

# Operating systems and network drives keep thumbnails and deleted files in such folders.
HIDDEN_PREFIXES = (".", "__", "@eaDir", "@Recycle", "#recycle", "$RECYCLE.BIN")


def report_skipped(path: Path, why: str) -> None:
    log.warning("Skipped %s: %s", printable(path), why)


def find_albums(folder: Path) -> dict[str, list[Path]]:
    """The photographs by vessel name. Each subfolder is a vessel. If none has photographs, the folder itself is one."""
    if not folder.is_dir():
        raise HullprintError(f"{folder} is not a folder", "Put each vessel's photographs in a folder with its name.")
    loose, subfolders = _contents(folder)
    found = {one: _photographs(one, {folder.resolve()}) for one in subfolders}
    for one in subfolders:
        if not found[one]:
            report_skipped(one, "it holds no photograph")
    if any(found.values()):
        for path in loose:
            report_skipped(path, "it is in no vessel's folder")
    elif loose:
        found = {folder.resolve(): loose}
    else:
        raise HullprintError(f"{folder} holds no photograph", "Put each vessel's in a folder with its name.")
    albums: dict[str, list[Path]] = {}
    for one, paths in found.items():
        if paths:
            name = _vessel_name(one)
            if name in albums:
                log.info("The folder %r also gives the name %r: both are one vessel", one.name, name)
            albums.setdefault(name, []).extend(paths)
    return albums


def _vessel_name(folder: Path) -> str:
    try:
        name = clean_name(folder.name)
    except HullprintError:
        name = ""
    if not name:
        raise HullprintError(f"The folder {str(folder)!r} cannot give a vessel its name", "Rename it.")
    return name


def _photographs(folder: Path, parents: set[Path]) -> list[Path]:
    if folder.resolve() in parents:
        report_skipped(folder, "it is a link to a folder above it")
        return []
    pictures, subfolders = _contents(folder)
    for one in subfolders:
        pictures += _photographs(one, parents | {folder.resolve()})
    return pictures


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures and the subfolders that are directly in the folder."""
    pictures: list[Path] = []
    folders: list[Path] = []
    try:
        for path in in_name_order(folder.iterdir()):
            if path.name.startswith(HIDDEN_PREFIXES if path.is_dir() else "."):
                report_skipped(path, "it is hidden")
            elif path.is_dir():
                folders.append(path)
            elif is_picture(path):
                pictures.append(path)
            else:
                report_skipped(path, f"it is not a {FORMAT_NAMES} file")
    except PermissionError:
        report_skipped(folder, "there is no permission to read it")
    return pictures, folders
