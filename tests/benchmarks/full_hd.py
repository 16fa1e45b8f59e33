"""1080p at 25 frames a second, with sensor noise, at 4 Mbit/s with a key frame every 2 s.

Encoding is slow, so three pieces are filmed once: empty water and two passes. Longer videos repeat their packets.
"""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache
from itertools import chain, islice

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
FAST_S = 3
FAST_BOATS = ((6.1, 0.2), (14.6, 0.1), (23.1, 0.15), (31.6, 0.3))  # each one's start, and its share of the frame
SCENE = DATA / "water/fairway.jpg"
FOLDER = VIDEOS / "1080p25"


def _water(scene):
    return cv2.resize(cv2.imread(str(scene)), SIZE, interpolation=cv2.INTER_CUBIC)


@cache
def _backgrounds(scene):
    return list(shared_tool("stage").ripples(_water(scene), np.random.default_rng(0), NOISY_FRAMES))


def _dressed(scene, passes):
    """Each pass, with how it looks."""
    stage, rng = shared_tool("stage"), np.random.default_rng(0)
    staged = [
        stage.Pass(stage.Camera("hd", SIZE, (width, width), (0.8,), pass_s, 0, 0.1), hull, start_s, 0.8)
        for hull, start_s, pass_s, width in passes
    ]
    return [(one, stage.dress(one, _water(scene), rng)) for one in staged]


def film(path, codec, scene, passes, length_s=PIECE_S):
    """`passes` are (hull picture, start, seconds to cross, width as a share of the frame)."""
    if path.exists():
        return path
    stage = shared_tool("stage")
    backgrounds = _backgrounds(scene)
    staged = _dressed(scene, passes)

    def drawn(number):
        frame = backgrounds[number % len(backgrounds)].copy()
        for one, look in staged:
            if one.start_s < number / FPS < one.end_s:
                stage.draw(frame, one, look, number / FPS)
        return cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)

    return encoded(path, codec, map(drawn, range(length_s * FPS)))


def encoded(path, codec, frames):
    """From I420 planes. The first group is encoded twice and kept once.

    An encoder needs one to settle on its bit rate. A camera's does that once, and not at each piece of a long video.
    """
    encoder, options = ENCODERS[codec]
    first = list(islice(frames, KEY_EVERY))
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(partial := path.with_suffix(".partial")), "w", "mp4") as video:
        stream = video.add_stream(encoder, FPS, options | {"b": str(BIT_RATE), "g": str(KEY_EVERY)})
        stream.width, stream.height = SIZE
        pictures = (av.VideoFrame.from_ndarray(planes, "yuv420p") for planes in chain(first, first, frames))
        packets = chain.from_iterable(map(stream.encode, chain(pictures, [None])))
        for number, packet in enumerate(islice(packets, KEY_EVERY, None)):
            packet.time_base = Fraction(1, FPS)
            packet.pts = packet.dts = number
            video.mux(packet)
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


@cache
def _passes():
    first, second = side_views("test", 2)
    return {".": [], "a": [(first, 0, PIECE_S, 0.3)], "b": [(second, 0, PIECE_S, 0.2)]}


def pieces(codec):
    """By their letters."""
    paths = {letter: FOLDER / f"{codec}-{place}.mp4" for place, letter in enumerate(_passes())}
    if not all(path.exists() for path in paths.values()):
        _backgrounds(SCENE)
        with ThreadPoolExecutor(len(paths)) as pool:
            list(pool.map(lambda letter: film(paths[letter], codec, SCENE, _passes()[letter]), paths))
    return paths


def first_whole_s():
    """By the letters of the passes: when both ends of the hull are first in view."""
    stage = shared_tool("stage")
    canvas = _water(SCENE)
    times_s = {}
    for letter, passes in _passes().items():
        for one, look in _dressed(SCENE, passes):
            boxes = ((at_s, stage.draw(canvas, one, look, at_s)) for at_s in np.arange(0, PIECE_S, 1 / FPS))
            times_s[letter] = next(at_s for at_s, box in boxes if box and box[0] > 0.01 and box[2] < 0.99)
    return times_s


def fast_boats():
    """A video in which boats cross in 3 s, each at another moment between two key frames. Also their starts."""
    hulls = side_views("test", len(FAST_BOATS))
    passes = [(hull, start_s, FAST_S, width) for hull, (start_s, width) in zip(hulls, FAST_BOATS, strict=True)]
    length_s = round(passes[-1][1]) + FAST_S + 2
    return film(FOLDER / "fast-boats.mp4", "H.264", SCENE, passes, length_s), [start_s for start_s, _ in FAST_BOATS]
