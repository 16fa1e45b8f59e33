"""Measures a folder of snapshots against a CSV file that says which vessel is where in them."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from edge.app.models import Models
from edge.cli.evaluate.measures import retrieval_figures
from edge.cli.evaluate.passages import Figures, LabelledPassage, TrackEvents, count_outcomes, events_by_track, ratio
from edge.cli.evaluate.replay import replay
from edge.core.boxes import overlap
from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.frame import file_name, with_aspect
from edge.core.pictures import Floats, Picture, in_name_order, read_picture
from edge.core.settings import CameraSettings, Site
from edge.reid.photographs import similarities
from edge.video.capture_time import capture_time
from edge.video.picture_listing import list_pictures

ON_VESSEL = 0.3  # the IoU from which a track counts for a label
EDGES = ("left", "top", "right", "bottom")
COLUMNS = {"file": ("file", "file name", "image", "picture"), "vessel": ("vessel", "boat", "ship")} | {
    edge: (edge,) for edge in EDGES
}


@dataclass(frozen=True)
class Label:
    file: str  # as events name it
    path: Path
    vessel: str
    box: Floats


def evaluate_snapshots(folder: Path, csv_file: Path, site: Site) -> Figures:
    """If the settings have a camera with the folder's name, its masks, aspect and time zone apply."""
    name = folder.resolve().name
    known = next((dict(camera) for camera in site.cameras if camera.name == name), {"name": "snapshots"})
    camera = CameraSettings.model_validate(known | {"source": str(folder), "snapshots": True, "follow": False})
    labels = read_labels(csv_file, folder, camera)
    models = Models(site.model_copy(update={"cameras": [camera]}))
    reader, _ = models.reader_if_available()
    events = replay(models.site, models.detector, models.embedder, reader).events
    with TemporaryDirectory(prefix="hullprint-") as scratch:  # as files, they are scored exactly as `compare` does
        crops = [Path(scratch, f"{number}.bmp") for number in range(len(labels))]
        for label, crop in zip(labels, crops, strict=True):
            Image.fromarray(_crop(label, camera)).save(crop)
        similarity = similarities(crops, models.embedder, reader)
    return score_returns(labels, events_by_track(events)) | retrieval_figures(
        similarity, [one.vessel for one in labels]
    )


def score_returns(labels: list[Label], tracks: list[TrackEvents]) -> Figures:
    """Tracks on vessels without a label are ignored."""
    in_file = defaultdict(list)
    for track in tracks:
        for seen in max((one["snapshots"] for one in track.events), key=len):
            in_file[seen["file"]].append((track, seen["box"]))
    passages = []
    counted: set[tuple[int, str]] = set()
    for label in labels:
        ious = overlap(label.box[None], np.reshape([box for _, box in in_file[label.file]], (-1, 4)))[0]
        on_vessel = [track for (track, _), iou in zip(in_file[label.file], ious, strict=True) if iou >= ON_VESSEL]
        keys = {(id(track), label.vessel) for track in on_vessel}
        if not keys & counted:  # a further snapshot of one passage is no return
            passages.append(LabelledPassage(label.vessel, 0, 0, tracks=on_vessel))
        counted |= keys
    counts = count_outcomes(passages)
    right = counts["whole right"] + counts["partial right"]
    returns = counts["whole"] + counts["partial"]
    ids = {one for passage in passages for track in passage.tracks for one in track.identities if one}
    return {
        "passes": len(passages),
        "found": ratio(sum(bool(passage.tracks) for passage in passages), len(passages)),
        "returns": returns,
        "wrong_matches": counts["wrong"],
        "precision": ratio(right, right + counts["wrong"]),
        "recall": ratio(right, returns),
        "ids_per_vessel": ratio(len(ids), len({label.vessel for label in labels})),
    }


def is_snapshot_labels(csv_file: Path) -> bool:
    """Whether the file has the label columns. A CSV file beside a folder may be about something else."""
    try:
        CsvReader(csv_file.read_bytes(), str(csv_file), COLUMNS, [set(COLUMNS)])
    except HullprintError:
        return False
    return True


def read_labels(csv_file: Path, folder: Path, camera: CameraSettings) -> list[Label]:
    """Returns the labels in the order in which the daemon takes their pictures, not in the order of the rows."""
    listing = list_pictures(folder)
    names = {path: file_name(path.relative_to(folder).as_posix()) for path in in_name_order(listing)}
    named = defaultdict(list)
    for path, name in names.items():
        for spelling in {_comparable(name), _comparable(PurePosixPath(name).name)}:
            named[spelling].append(path)
    labels = {}
    for row in CsvReader(csv_file.read_bytes(), str(csv_file), COLUMNS, [set(COLUMNS)]):
        if not row["vessel"]:  # a picture that has not been labelled
            continue
        paths = named[_comparable(row["file"].replace("\\", "/"))]
        paths = [path for path in paths if names[path] == row["file"]] or paths
        if len(paths) != 1:
            cause = f"{folder} holds {len(paths) or 'no'} pictures named {row['file']!r}"
            raise row.fault(cause, "Give the picture's path within the folder.")
        vessel = _comparable(row["vessel"])
        box = _box(row)
        labels[paths[0], vessel, *box] = Label(names[paths[0]], paths[0], vessel, box)  # a row may be there twice
    if not labels:
        raise HullprintError(f"{csv_file} holds no label", "Give each labelled vessel a row.")
    places = {path: place for place, path in enumerate(names)}

    def order(label: Label) -> tuple[object, int]:
        modified_s = listing[label.path].modified_ns / 1e9
        return capture_time(label.path, modified_s, camera.time_zone, camera.time_pattern), places[label.path]

    return sorted(labels.values(), key=order)


def _comparable(name: str) -> str:
    """Normalise case, spaces and Unicode. macOS stores an accent as a separate character, and spreadsheets do not."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _box(row: CsvRow) -> Floats:
    box = np.array([row.number(edge) for edge in EDGES], float)
    # A drawing tool may let a box reach a little beyond the picture.
    if not ((box > -0.1).all() and (box < 1.1).all() and (box[2:].clip(0, 1) > box[:2].clip(0, 1)).all()):
        raise row.fault("it holds no box", "Give left, top, right and bottom in shares of the picture, from 0 to 1.")
    return box.clip(0, 1)


def _crop(label: Label, camera: CameraSettings) -> Picture:
    picture = with_aspect(read_picture(label.path), camera.aspect)
    size = np.array(picture.shape[1::-1])
    left, top = np.minimum((label.box[:2] * size).round(), size - 1).astype(int)
    right, bottom = (label.box[2:] * size).round().astype(int)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]
