"""Real returns past the canal camera: as snapshots, as crops, and slid across plain water as video."""

import csv
import json
from itertools import pairwise

import av
import cv2
import numpy as np

from edge.core.pictures import read_picture
from tests.benchmarks.footage import DATA, VIDEOS, shared_tool
from tests.support import read_events

SIZE, FPS = (800, 240), 5
CROSSING_S, GAP_S = 7, 2
WATER = (105, 118, 108)
FEATHER_PX = 3
PROBABILITY_BINS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.001)


def labels(name):
    with (DATA / f"canal/{name}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        (row["file"], row["vessel"], [float(row[edge]) for edge in ("left", "top", "right", "bottom")]) for row in rows
    ]


def crops(name):
    """Each labelled boat, and its name."""
    for file, vessel, box in labels(name):
        picture = read_picture(DATA / "canal" / name / file)
        left, top, right, bottom = (np.clip(box, 0, 1) * np.tile(picture.shape[1::-1], 2)).round().astype(int)
        yield picture[top:bottom, left:right], vessel


def slid_past(boats, name):
    """A video of these crops crossing plain water one by one, with its truth.json beside it."""
    folder = VIDEOS / name
    if not (folder / "truth.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(0).normal(0, 2, (7, SIZE[1], SIZE[0], 1))
        waters = (noise + WATER).astype(np.uint8)
        passes, number = [], 0
        with av.open(str(folder / "canal.mp4"), "w") as video:
            stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "22", "bf": "0"})
            stream.width, stream.height = SIZE
            for boat, vessel in boats:
                passes.append({"camera": "canal", "vessel": vessel, "start_s": number / FPS, "boxes": {}})
                for step in range((CROSSING_S + GAP_S) * FPS):
                    frame = waters[number % len(waters)].copy()
                    if box := _draw(frame, boat, step / (CROSSING_S * FPS)):
                        passes[-1]["boxes"][number] = box
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                    number += 1
            video.mux(stream.encode())
        (folder / "truth.json").write_text(json.dumps({"fps": FPS, "passes": passes}))
    return folder / "canal.mp4"


def _draw(frame, boat, progress):
    rows, columns = boat.shape[:2]
    left, top = round(progress * (SIZE[0] + columns)) - columns, (SIZE[1] - rows) // 2
    start, end = max(left, 0), min(left + columns, SIZE[0])
    if end <= start:
        return None
    side = 2 * FEATHER_PX + 1
    alpha = cv2.blur(np.ones((rows, columns)), (side, side), borderType=cv2.BORDER_CONSTANT)[..., None] ** 3
    shown, place = np.s_[:, start - left : end - left], np.s_[top : top + rows, start:end]
    frame[place] = boat[shown] * alpha[shown] + frame[place] * (1 - alpha[shown])
    return (np.array([start, top, end, top + rows]) / np.tile(SIZE, 2)).tolist()


def reliability(name, events):
    """Of the candidates that were given about p, how many were right. An id is the boat that first had it."""
    overlap = shared_tool("score").iou
    boats = {file: (vessel, box) for file, vessel, box in labels(name)}
    owners, judged = {}, []
    for data in (one["data"] for one in read_events(events) if ".identity." in one["type"]):
        vessel, box = boats[data["file"].rpartition("/")[2]]
        if overlap(data["box"], box) < 0.3:
            continue
        candidates = [(one["vessel_id"], one["probability"]) for one in data["candidates"]]
        if data["vessel_id"] in owners:
            candidates.append((data["vessel_id"], data["probability"]))
        judged += [(given, owners[one] == vessel) for one, given in candidates if one in owners]
        if data["vessel_id"]:  # an uncertain passage has none
            owners.setdefault(data["vessel_id"], vessel)
    given, right = np.array(judged).T
    bins = {f"{low} to {min(high, 1)}": (low <= given) & (given < high) for low, high in pairwise(PROBABILITY_BINS)}
    return {
        f"given {title}": f"{one.sum()} candidates, mean {given[one].mean():.2f}, right {right[one].mean():.2f}"
        for title, one in bins.items()
        if one.any()
    }
