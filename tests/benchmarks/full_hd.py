"""1080p at 25 frames a second, with sensor noise, at 4 Mbit/s with a key frame every 2 s.

Encoding is slow, so three pieces are filmed once: empty water and two passes. Longer videos repeat their packets.
"""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from tests.benchmarks.footage import DATA, VIDEOS, shared_tool

SIZE, FPS, KEY_EVERY, BIT_RATE = (1920, 1080), 25, 50, 4_000_000
PIECE_S, NOISY_FRAMES = 16, 29
ENCODERS = {
    "H.264": ("libx264", {"preset": "superfast", "bf": "0", "sc_threshold": "0"}),
    "H.265": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none:bframes=0:open-gop=0:scenecut=0"}),
}
# Each letter is a piece: `.` is empty water, and `a` and `b` are passes.
KINDS = {"empty water": "...........", "a vessel a fifth of the time": "..a....b..", "always a vessel": "abab"}
FOLDER = VIDEOS / "1080p25"


@cache
def _backgrounds(scene):
    water = cv2.resize(cv2.imread(str(scene)), SIZE, interpolation=cv2.INTER_CUBIC)
    return water, list(shared_tool("stage").ripples(water, np.random.default_rng(0), NOISY_FRAMES))


def film(path, codec, scene, passes, length_s=PIECE_S):
    """`passes` are (hull picture, start, seconds to cross, width as a share of the frame)."""
    if path.exists():
        return path
    stage, rng = shared_tool("stage"), np.random.default_rng(0)
    water, backgrounds = _backgrounds(scene)
    staged = [
        stage.Pass(stage.Camera("hd", SIZE, (width, width), (0.8,), pass_s, 0, 0.1), hull, start_s, 0.8)
        for hull, start_s, pass_s, width in passes
    ]
    looks = [stage.dress(one, water, rng) for one in staged]
    encoder, options = ENCODERS[codec]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(partial := path.with_suffix(".partial")), "w", "mp4") as video:
        stream = video.add_stream(encoder, FPS, options | {"b": str(BIT_RATE), "g": str(KEY_EVERY)})
        stream.width, stream.height = SIZE
        for number in range(length_s * FPS):
            frame = backgrounds[number % len(backgrounds)].copy()
            for one, look in zip(staged, looks, strict=True):
                if one.start_s < number / FPS < one.end_s:
                    stage.draw(frame, one, look, number / FPS)
            planes = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        video.mux(stream.encode())
    return partial.rename(path)


def joined(path, pieces):
    with av.open(str(path), "w") as video:
        number, stream = 0, None
        for piece in pieces:
            with av.open(str(piece)) as source:
                stream = stream or video.add_stream_from_template(source.streams.video[0], opaque=True)
                for packet in (one for one in source.demux(video=0) if one.size):
                    packet.stream, packet.time_base = stream, Fraction(1, FPS)
                    packet.pts, packet.dts, packet.duration = number, number, 1
                    video.mux(packet)
                    number += 1
    return path


def side_views(split, count):
    paths = sorted((DATA / "hulls" / split).glob("*.webp"))
    chosen = filter(shared_tool("stage").is_side_view, np.random.default_rng(0).permutation(paths))
    return [next(chosen) for _ in range(count)]


def pieces(codec):
    """By their letters."""
    scene, (first, second) = DATA / "water/fairway.jpg", side_views("test", 2)
    passes = {".": [], "a": [(first, 0, PIECE_S, 0.3)], "b": [(second, 0, PIECE_S, 0.2)]}
    paths = {letter: FOLDER / f"{codec}-piece-{place}.mp4" for place, letter in enumerate(passes)}
    if not all(path.exists() for path in paths.values()):
        _backgrounds(scene)
        with ThreadPoolExecutor(len(passes)) as pool:
            list(pool.map(lambda letter: film(paths[letter], codec, scene, passes[letter]), passes))
    return paths
