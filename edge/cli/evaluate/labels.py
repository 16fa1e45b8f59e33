"""Reads label files: YOLO boxes for a picture, and MOT or truth.json tracks for a video."""

import csv
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.core.errors import HullprintError
from edge.core.pictures import Floats

MOT_REMEDY = "Write `frame, vessel, left, top, width, height` on each line, in pixels, with frames counted from 1."


@dataclass(frozen=True)
class NamedBox:
    """A box in one frame, with the name of its vessel (from the labels) or of its track (from the tracker)."""

    frame: int  # from 0
    name: str
    box: Floats


def read_yolo(path: Path) -> Floats:
    """Boxes [n, 4]. A picture without a label file holds no vessel."""
    try:
        lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
        rows = [line.split()[1:] for line in lines if line.strip()]
        centre, size = np.hsplit(np.array(rows, float).reshape(len(rows), 4), 2)
    except ValueError:
        cause = f"{path} is not a YOLO label file"
        raise HullprintError(cause, "Write `class x y width height` on each line.") from None
    return np.hstack([centre - size / 2, centre + size / 2])[(size > 0).all(1)]


def read_mot(path: Path, width: int, height: int) -> list[NamedBox]:
    """Lines above the first label are a title or a header. A label whose seventh value is 0 is left out."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise HullprintError(f"{path} is not text in UTF-8", "Save it as 'CSV UTF-8'.") from None
    named_boxes: list[NamedBox] = []
    headings: set[str] = set()
    has_decimal_commas = bool(re.search(r"\d,\d{1,2}\b", text))
    for number, line in enumerate(text.splitlines(), 1):
        separator = next((one for one in ";\t|," if one in line), " ")
        cells = [
            cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        ]
        if not named_boxes and not (len(cells) > 1 and re.fullmatch(r"\d[\d.,e+]*", cells[0])):
            headings.add(line)
        if not any(cells) or line in headings:
            continue
        numbers = [cells[0], *cells[2:7]]
        if (grouped := _with_thousands_separator(numbers, separator, has_decimal_commas)) is not None:
            raise HullprintError(f"{path}, line {number}, holds '{grouped}'", "Save it without thousands separators.")
        try:
            frame, left, top, box_width, box_height, *counts = (
                float(cell.replace(",", ".")) for cell in numbers if cell
            )
            if not (
                frame >= 1
                and frame.is_integer()
                and all(cells[:6])
                and math.isfinite(left + top + box_width + box_height)
            ):
                raise ValueError
        except ValueError:
            raise HullprintError(f"{path}, line {number}, is not a label", MOT_REMEDY) from None
        if counts != [0]:
            box = np.array([left, top, left + box_width, top + box_height]) / np.tile([width, height], 2)
            named_boxes.append(NamedBox(int(frame) - 1, cells[1].casefold(), box.clip(0, 1)))
    if headings and not named_boxes and any(map(str.strip, headings)):
        raise HullprintError(f"{path} holds no label", MOT_REMEDY)
    return named_boxes


def _with_thousands_separator(numbers: list[str], separator: str, has_decimal_commas: bool) -> str | None:
    """The first number that seems to hold a thousands separator, given the file's decimal separator."""
    thousands = "." if has_decimal_commas and separator != "," else ","
    return next((one for one in numbers if re.fullmatch(rf"[1-9]\d{{0,2}}[{thousands}]\d{{3}}", one)), None)


def read_truth(path: Path) -> dict[str, list[NamedBox]]:
    """The labels of staged passages, by camera."""
    named_boxes: dict[str, list[NamedBox]] = {}
    try:
        for one in json.loads(path.read_bytes())["passes"]:
            named_boxes.setdefault(one["camera"], []).extend(
                NamedBox(int(frame), one["vessel"], np.array(box, float).reshape(4))
                for frame, box in one["boxes"].items()
            )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise HullprintError(f"{path} does not list passes", "See docs/quality.md for its form.") from None
    return named_boxes
