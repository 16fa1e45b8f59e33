"""Reads a CSV manifest of pictures, in any of the forms that spreadsheets save."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from edge.core.errors import HullprintError

SEPARATORS = ",;\t|"
COLUMNS = {"path": "path", "file": "path", "image": "path", "vessel": "vessel", "camera": "camera"}
COLUMNS |= {"pass": "pass", "split": "split", "look": "look"}
SPLITS = {
    "train": ("train", "training", "bounding_box_train"),
    "query": ("query", "test_query"),
    "gallery": ("gallery", "test", "bounding_box_test"),
    "unused": ("val", "val_query", "bounding_box_val", "gt_bbox", "gt_query"),
}


@dataclass(frozen=True)
class ManifestRow:
    path: Path
    vessel: str
    camera: str | None = None
    passage_name: str | None = None
    split: str = "train"
    look: str | None = None


def split_named(name: str) -> str | None:
    return next((split for split, names in SPLITS.items() if name.lower() in names), None)


def read_manifest(path: Path) -> list[ManifestRow]:
    try:
        header, lines = _table(path.read_text("utf-8-sig"), path)
    except (UnicodeDecodeError, csv.Error):
        raise HullprintError(f"{path} is not a CSV file in UTF-8", "Save it as 'CSV UTF-8'.") from None
    rows = []
    spellings: dict[tuple[str, str], str] = {}
    for number, line in lines:
        cells = {column: cell for column, cell in zip(header, line, strict=False) if column and cell}
        if not cells or _as_header(line) == header:
            continue
        if "path" not in cells or not cells.keys() & {"vessel", "look"}:
            raise HullprintError(
                f"{path}, line {number}, lacks a path or a vessel", "Fill in both, or delete the line."
            )
        if not (split := split_named(cells.get("split", "train"))):
            raise HullprintError(
                f"{path}, line {number}: unknown split '{cells['split']}'", "Use train, query or gallery."
            )
        # Names ignore case: `Anna` and `ANNA` are one vessel, with the spelling that came first.
        names = {column: spellings.setdefault((column, cell.casefold()), cell) for column, cell in cells.items()}
        picture = path.parent / cells["path"].replace("\\", "/")
        rows.append(
            ManifestRow(
                picture, names.get("vessel", ""), names.get("camera"), names.get("pass"), split, names.get("look")
            )
        )
    return [row for row in rows if row.split != "unused"]


def _as_header(line: list[str]) -> list[str | None]:
    return [COLUMNS.get(cell.lower()) for cell in line]


def _table(text: str, path: Path) -> tuple[list[str | None], list[tuple[int, list[str]]]]:
    """Return the header and the numbered lines below it. Each separator is tried until one gives a valid header."""
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in line]) for line in reader)
        for _, line in lines:
            if {"path", "vessel"} <= set(header := _as_header(line)):
                return header, list(lines)
    raise HullprintError(f"{path} has no header with the columns path and vessel", "Add one above the first picture.")
