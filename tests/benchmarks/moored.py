"""A real boat that lies still: one frame of a clip is held, in changing light, and then the clip goes on.

`python -m tests.benchmarks.moored [TRIAL...]`. Each trial should give one track, one id within 15 s, and one stay.
"""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from edge.app.models import Models
from edge.app.pipeline import Pipeline
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.identity.moorings import MooringClues
from edge.register.keeper import RegisterKeeper
from edge.store.database import open_state
from tests.benchmarks.footage import DATA
from tests.support import of_kind

FPS = 5
CLIP_STEP = 6  # the clip has 30 frames a second
NOISE = 3  # grey levels
START = datetime(2026, 6, 1, 12, tzinfo=UTC)
CAMERA = {
    "name": "marina",
    "source": "none",
    "zones": {"berth": [[0.15, 0.55], [0.85, 0.55], [0.85, 0.9], [0.15, 0.9]]},
    "berths": ["berth"],
}

Effect = Callable[[np.ndarray, float], np.ndarray]  # a picture, and the share of the effect's time that has passed


@cache
def clip():
    with av.open(str(DATA / "clips/patrol-boat.mp4")) as video:
        return [
            one.to_ndarray(format="rgb24") for number, one in enumerate(video.decode(video=0)) if not number % CLIP_STEP
        ]


def dark(level):
    return lambda picture, _: picture * level


def dusk(picture, share):
    return picture * max(abs(2 * share - 1) * 1.4 - 0.4, 0.04)


def fog(picture, _):
    return picture * 0.1 + 170


def flare(picture, share):
    rows, columns = np.indices(picture.shape[:2], np.float32)
    return picture + 330 * np.exp(-((columns - 330 - 90 * share) ** 2 + (rows - 200) ** 2) / 100**2)[..., None]


def rain(picture, share):
    rng = np.random.default_rng(round(share * 1e6))
    streaks = np.zeros(picture.shape[:2], np.uint8)
    for left, top in rng.integers(0, 640, (500, 2)).tolist():
        cv2.line(streaks, (left, top), (left + 4, top + 22), 70)
    return cv2.blur(picture, (3, 3)) * 0.75 + 25 + streaks[..., None]


def rocking(picture, share):
    angle = 3 * np.sin(share * 150)
    turn = cv2.getRotationMatrix2D((370, 250), angle, 1) + np.array([[0, 0, angle], [0, 0, angle / 2]])
    rocked = picture.copy()
    rocked[90:280, 260:490] = cv2.warpAffine(picture, turn, (640, 360))[90:280, 260:490]
    return rocked


def passing_hull(picture, share):
    """A work boat of the canal goes by in front."""
    boat = cv2.imread(str(sorted((DATA / "canal/train").glob("*/*.jpg"))[0]), cv2.IMREAD_COLOR_RGB)
    boat = cv2.resize(boat, (270, 100))
    left = round(share * (640 + 270))
    wide = np.pad(picture, ((0, 0), (270, 270), (0, 0)))
    wide[200:300, left : left + 270] = boat
    return wide[:, 270:-270]


@dataclass(frozen=True)
class Trial:
    held: int  # the frame of `clip`
    seconds: int
    effects: tuple[tuple[int, int, Effect], ...] = ()  # from and to which second
    arrives: bool = False
    leaves: bool = True
    restart_s: int | None = None  # the daemon is down for 20 s from then


TRIALS = {
    "ten-minutes": Trial(31, 600, ((120, 300, dark(0.08)), (400, 440, flare))),
    "leaves-1": Trial(20, 60),
    "leaves-2": Trial(26, 60),
    "leaves-3": Trial(34, 60),
    "arrives-and-leaves": Trial(29, 60, arrives=True),
    "half-dark": Trial(24, 200, ((30, 180, dark(0.3)),)),
    "dusk": Trial(31, 330, ((25, 315, dusk),)),
    "fog": Trial(24, 200, ((30, 180, fog),)),
    "long-flare": Trial(31, 190, ((30, 170, flare),)),
    "rain": Trial(31, 90, ((30, 75, rain),)),
    "rocking": Trial(31, 70, ((0, 70, rocking),)),
    "passing-hull": Trial(31, 70, ((30, 55, passing_hull),)),
    "restart": Trial(31, 120, restart_s=60),
    "restart-in-the-dark": Trial(31, 200, ((50, 150, dark(0.15)),), restart_s=60),
}


def frames(trial: Trial) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
    """Each picture is drawn only if it is used."""
    before = clip()[: trial.held] if trial.arrives else []
    after = clip()[trial.held : 75] if trial.leaves else []
    for number, picture in enumerate([*before, *[clip()[trial.held]] * (trial.seconds * FPS), *after]):

        def draw(number=number, picture=picture):
            picture = picture.astype(np.float32)
            for start_s, end_s, effect in trial.effects:
                if start_s <= number / FPS < end_s:
                    picture = effect(picture, (number / FPS - start_s) / (end_s - start_s))
            return (picture + _grain()[number * 37 % 300 :][:360]).clip(0, 255).astype(np.uint8)

        yield number / FPS, draw


@cache
def _grain():
    return np.random.default_rng(0).normal(0, NOISE, (660, 640, 3)).astype(np.float32)


def run(trial: Trial, models: Models, state: Path) -> list[dict]:
    events = []
    site = with_bundle_defaults(Site(state=state, cameras=[CAMERA]), models.detector, models.embedder)
    with open_state(state) as database:

        def start() -> Pipeline:
            gallery = prepare_gallery(database, site, models.embedder)
            moorings = MooringClues(gallery)
            return Pipeline(
                site,
                models.detector,
                models.embedder,
                gallery,
                lambda event: events.append(json.loads(event)),
                sources=[moorings],
                listeners=[moorings, RegisterKeeper(gallery, site)],
            )

        pipeline = start()
        for time_s, draw in frames(trial):
            if trial.restart_s and trial.restart_s <= time_s <= trial.restart_s + 20:
                pipeline = start() if time_s == trial.restart_s + 20 else pipeline
                continue
            frame = Frame("marina", time_s, time_s, draw, seen_at=START + timedelta(seconds=time_s))
            if pipeline.camera_workers["marina"].wants(frame):
                pipeline.process(pipeline.camera_workers["marina"](frame))
        pipeline.end_tracks("marina")
    return events


def figures(events: list[dict]) -> dict:
    identified = [one for one in of_kind(events, "identity") if one["vessel_id"]]
    return {
        "tracks": len(of_kind(events, "track.started")),
        "ids": len({one["vessel_id"] for one in identified}),
        "first_id_s": identified[0]["stream_s"] if identified else None,
        "stays": len({one["stay_id"] for one in of_kind(events, "zone")}),
    }


def main() -> None:
    models = Models(Site(backend="cpu"))
    for name in sys.argv[1:] or TRIALS:
        with TemporaryDirectory() as state:
            print(f"{name:22}{json.dumps(figures(run(TRIALS[name], models, Path(state))))}", flush=True)


if __name__ == "__main__":
    main()
