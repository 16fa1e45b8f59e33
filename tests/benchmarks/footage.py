"""The videos that benchmarks run on. Each is filmed once, and kept."""

import importlib.util
import subprocess
import sys

import av
import cv2
import numpy as np

from tests.support import ROOT, SHARED

DATA, VIDEOS = SHARED / "data", ROOT / "runs/staged"
CAMERAS = {"approach": (1280, 720), "fairway": (1280, 720), "lock": (640, 360)}
FPS, EMPTY_S = 10, 300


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
