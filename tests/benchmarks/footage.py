"""The videos that benchmarks run on. Each is filmed once, and kept."""

import importlib.util
import json
import subprocess
import sys
from types import SimpleNamespace

import av
import cv2
import numpy as np

from tests.support import ROOT, SHARED

DATA, VIDEOS = SHARED / "data", ROOT / "runs/staged"
CAMERAS = {"approach": (1280, 720), "fairway": (1280, 720), "lock": (640, 360)}
FPS, EMPTY_S = 10, 300
NIGHT_FPS, NIGHT_LIGHT, NIGHT_NOISE = 5, 0.4, 4
OPEN_WATER = 0.62  # of these frames, from the top right; below it is the shore
NIGHT_SCENES = {
    "approach": "shore_2ux5_2022-07-16_11-26",
    "fairway": "shore_dlwk_2022-07-16_11-26",
    "lock": "shore_f1q1_2022-07-16_11-26",
}


def output(arguments):
    return subprocess.run(list(map(str, arguments)), cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def tool(name, *arguments):
    return output([sys.executable, "-B", SHARED / "tools" / name, *arguments])


def staged(vessels, *flags):
    if not ((folder := VIDEOS / "".join([str(vessels), *flags])) / "truth.json").exists():
        tool("stage.py", folder, "--vessels", vessels, *flags)
    return [folder / f"{camera}.mp4" for camera in CAMERAS]


def clips():
    return sorted((DATA / "clips").glob("*.mp4"))


def shared_tool(name):
    source = importlib.util.spec_from_file_location(name, SHARED / f"tools/{name}.py")
    sys.dont_write_bytecode = True
    source.loader.exec_module(module := importlib.util.module_from_spec(source))
    return module


def by_night(hulls, vessels):
    """Staged passes as a night camera shows them. The scenes are training frames, since one night is trained on."""
    if not ((folder := VIDEOS / f"night-{hulls}-{vessels}") / "truth.json").exists():
        (water := folder / "data/water").mkdir(parents=True, exist_ok=True)
        for camera, frame in NIGHT_SCENES.items():
            scene = cv2.imread(str(DATA / f"detect/images/train/{frame}.jpg"))
            rows, columns = (round(OPEN_WATER * side) for side in scene.shape[:2])
            cv2.imwrite(str(water / f"{camera}.jpg"), scene[:rows, -columns:])
        stage, rng = shared_tool("stage"), np.random.default_rng(0)
        stage.FPS = NIGHT_FPS
        stage.av = SimpleNamespace(open=av.open, VideoFrame=SimpleNamespace(from_ndarray=_night_camera()))
        paths = list(filter(stage.is_side_view, sorted((DATA / "hulls" / hulls).glob("*.webp"))))
        passes, truth = stage.schedule(stage.CAMERAS, list(rng.permutation(paths)[:vessels]), rng), []
        for camera in stage.CAMERAS:
            truth += stage.film(camera, [one for one in passes if one.camera is camera], water.parent, folder, rng)
        (folder / "truth.json").write_text(json.dumps({"fps": NIGHT_FPS, "passes": truth}))
    return [folder / f"{camera}.mp4" for camera in CAMERAS]


def _night_camera():
    rng = np.random.default_rng(0)
    grain = rng.normal(0, NIGHT_NOISE, (1440, 2560)).round().astype(np.int16)

    def shoot(picture, _format):
        (height, width), (top, left) = picture.shape[:2], rng.integers(720, size=2)
        dim = cv2.convertScaleAbs(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), alpha=NIGHT_LIGHT)
        noisy = cv2.add(dim, grain[top : top + height, left : left + width], dtype=cv2.CV_8U)
        return av.VideoFrame.from_ndarray(noisy, "gray")

    return shoot


def empty_water():
    """The staged scenes, with their ripples and noise and no vessel."""
    stage = shared_tool("stage")
    (folder := VIDEOS / "empty").mkdir(parents=True, exist_ok=True)
    for camera, size in CAMERAS.items():
        if not (path := folder / f"{camera}.mp4").exists():
            water = cv2.resize(cv2.imread(str(DATA / f"water/{camera}.jpg")), size, interpolation=cv2.INTER_AREA)
            frames = list(stage.ripples(water, np.random.default_rng(0)))
            with av.open(str(partial := path.with_suffix(".partial")), "w", "mp4") as video:
                stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "24", "g": "20", "bf": "0"})
                stream.width, stream.height = size
                for number in range(EMPTY_S * FPS):
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(frames[number % len(frames)], "bgr24")))
                video.mux(stream.encode())
            partial.rename(path)
    return [folder / f"{camera}.mp4" for camera in CAMERAS]


def length(video):
    """Seconds, and frames."""
    with av.open(str(video)) as container:
        return container.duration / av.time_base, container.streams.video[0].frames
