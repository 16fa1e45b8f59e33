"""Staged video of sister hulls: a few photographs, each with several names painted on it."""

import json
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.benchmarks.footage import DATA, VIDEOS, shared_tool

LETTER_PX = 12
OVERSAMPLING = 4
TRAINING_SCENE = "shore_dlwk_2022-07-16_11-26"
OPEN_WATER = 0.62  # of that frame, from the top right; below it is the shore
# Each row is one hull's sisters. Some of their names differ in one character.
NAMES = {
    "test": (
        ("NORDLYS", "NORDVIK", "HELGA", "MARLIN 2", "MARLIN 3"),
        ("ARGO II", "ARGO III", "SEEADLER", "CORVUS", "IRIS BAY"),
        ("TRITON", "TRISTAN", "ELBE 14", "WINDHOEK", "JOHANNA"),
        ("PELICAN", "OSPREY", "SKUA", "FULMAR", "GANNET"),
    ),
    "train": (
        ("ALBATROS", "KESTREL", "PILOT 3", "PILOT 5"),
        ("ANNA II", "ANNA III", "GRETA", "VALKYRIE"),
        ("ORION", "AURELIA", "SEA LION", "BRUNO"),
    ),
}


def filmed(hulls="test"):
    """Each vessel passes twice, behind a pylon. With "train", the hulls and the scene are training data."""
    folder = VIDEOS / f"named-sisters-{hulls}"
    if not (folder / "truth.json").exists():
        stage = shared_tool("stage")
        rng = np.random.default_rng(0)
        camera = replace(stage.CAMERAS[1], pass_s=12, gap_s=9)
        sides = [path for path in sorted((DATA / "hulls" / hulls).glob("*.webp")) if stage.is_side_view(path)]
        photographs = {
            name: path for row, path in zip(NAMES[hulls], rng.permutation(sides), strict=False) for name in row
        }
        order = [*rng.permutation(list(photographs)), *rng.permutation(list(photographs))]
        passes = [
            stage.Pass(camera, folder / f"{name}.name", 2 + slot * camera.gap_s, camera.lanes[slot % 2])
            for slot, name in enumerate(order)
        ]
        dress = stage.dress

        def dress_and_paint(one, water, rng):
            colour, alpha, leftward = dress(replace(one, vessel=photographs[one.vessel.stem]), water, rng)
            return _painted(colour, alpha, one.vessel.stem, leftward), alpha, leftward

        stage.dress = dress_and_paint
        folder.mkdir(parents=True, exist_ok=True)
        truth = stage.film(camera, passes, DATA if hulls == "test" else _training_scene(folder), folder, rng)
        (folder / "truth.json").write_text(json.dumps({"fps": stage.FPS, "passes": truth}))
    return folder / "fairway.mp4"


def _painted(colour, alpha, name, mirrored):
    """The name goes where the hull is plainest in one end, in black or white."""
    font = ImageFont.load_default(100)
    top, bottom = font.getbbox("H")[1::2]
    font = ImageFont.load_default(100 * OVERSAMPLING * LETTER_PX / (bottom - top))
    canvas = Image.new("L", (round(font.getlength(name)) + 4 * OVERSAMPLING, (LETTER_PX + 4) * OVERSAMPLING))
    ImageDraw.Draw(canvas).text((2 * OVERSAMPLING, (LETTER_PX + 2) * OVERSAMPLING), name, 255, font, "ls")
    ink = np.asarray(canvas.reduce(OVERSAMPLING), np.float32)[..., None] / 255
    rows, columns = ink.shape[:2]
    height, width = alpha.shape[:2]
    centres = [
        (round(along * width), top)
        for along in np.arange(0.15, 0.29, 0.02)
        for top in range(height // 2, height - rows)
    ]
    lefts = [(max((width - centre if mirrored else centre) - columns // 2, 0), top) for centre, top in centres]
    places = [np.s_[top : top + rows, left : left + columns] for left, top in lefts if left + columns <= width]
    place = min(places, key=lambda one: colour[one].std((0, 1)).mean() + 1000 * (1 - alpha[one].mean()))
    paint = 20 if colour[place].mean() > 110 else 230
    colour[place] = colour[place] * (1 - ink) + paint * ink
    return colour


def _training_scene(folder):
    (folder / "water").mkdir(exist_ok=True)
    scene = cv2.imread(str(DATA / f"detect/images/train/{TRAINING_SCENE}.jpg"))
    rows, columns = (round(OPEN_WATER * side) for side in scene.shape[:2])
    cv2.imwrite(str(folder / "water/fairway.jpg"), scene[:rows, -columns:])
    return folder
