"""Simulated and recorded traffic in front of a camera, and a score for how well association matches it."""

import csv
import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pymap3d

from edge.ais.association import Association
from edge.ais.message import Message
from edge.ais.nmea import Decoder
from edge.ais.sources import recorded
from edge.ais.traffic import KNOT, Traffic
from edge.core.settings import Pose

POSE = Pose(latitude=54.3, longitude=10.1, height_m=25, heading=40, tilt=-5, field_of_view=60)
ASPECT = 16 / 9
FVESSEL_START_S = 1654315512  # from the name of its first AIS file, which is in China's time zone
FVESSEL_SIZE = (2560, 1440)


def on_chart(east_m, north_m, pose=POSE):
    latitude, longitude, _ = pymap3d.enu2geodetic(east_m, north_m, 0, pose.latitude, pose.longitude, 0)
    return float(latitude), float(longitude)


def in_picture(east_m, north_m, up_m, pose=POSE):
    """Project a point for a camera without roll. It does not use the product's geometry, so that it can check that."""
    heading, tilt = np.radians([pose.heading, pose.tilt])
    right = east_m * np.cos(heading) - north_m * np.sin(heading)
    ahead = east_m * np.sin(heading) + north_m * np.cos(heading)
    above = up_m - pose.height_m - (east_m**2 + north_m**2) / (2 * 6.371e6)
    depth = ahead * np.cos(tilt) + above * np.sin(tilt)
    rise = above * np.cos(tilt) - ahead * np.sin(tilt)
    focal = np.where(depth > 0, 0.5 / np.tan(np.radians(pose.field_of_view / 2)), np.nan)
    return 0.5 + focal * right / depth, 0.5 - ASPECT * focal * rise / depth


@dataclass
class Boat:
    mmsi: int | None
    middle: np.ndarray  # east and north, at `at_s`
    at_s: float
    course: float
    turning: float  # radians a second
    speed: float
    length: float
    antenna: float  # ahead of the middle

    def place(self, time_s, ahead=0.0, abeam=0.0):
        passed_s = time_s - self.at_s
        course = self.course + self.turning * passed_s
        mean = self.course + self.turning * passed_s / 2
        way = (
            self.speed
            * passed_s
            * np.sinc(self.turning * passed_s / 2 / np.pi)
            * np.array([np.sin(mean), np.cos(mean)])
        )
        bow = np.array([np.sin(course), np.cos(course)])
        return self.middle + way + ahead * bow + abeam * bow[::-1] * [1, -1], course

    def box(self, time_s, rng):
        corners = [
            self.place(time_s, self.length * end, self.length / 12 * side)[0] for end in (-0.5, 0.5) for side in (-1, 1)
        ]
        (x, bottom), (_, top) = (in_picture(*np.transpose(corners), up_m) for up_m in (0, 3 + self.length / 8))
        box = np.array([x.min(), top.min(), x.max(), bottom.max()])
        box = (box + rng.normal(0, 0.03, 4) * np.tile(box[2:] - box[:2], 2)).clip(0, 1)
        return box if box[2] - box[0] > 0.008 and box[3] > box[1] else None


def simulate(seed, vessels=30, duration_s=900, heading_error=2):
    """Score traffic in both directions along a fairway, with crossing ferries, anchored vessels and some without AIS.

    Reports come every 10 or 30 s, with a position error of 10 m. A tenth are lost. A third arrive up to 20 s late, with
    their timestamp. Each position is up to 2 s older than its timestamp.
    """
    rng = np.random.default_rng(seed)
    messages = []
    boats = []
    for number in range(vessels):
        azimuth = np.radians(POSE.heading + rng.uniform(-22, 22))
        distance = rng.uniform(400, 2200)
        course = rng.choice([90, 270, 20, 200], p=[0.4, 0.4, 0.1, 0.1]) + POSE.heading + rng.normal(0, 10)
        speed = rng.uniform(2, 7) * (number % 10 != 3)
        length = rng.uniform(15, 130)
        middle = distance * np.array([np.sin(azimuth), np.cos(azimuth)])
        mmsi = None if number % 6 == 5 else 211_000_000 + number
        turning = rng.normal(0, 0.001) * bool(speed)
        antenna = rng.uniform(-0.4, 0.3) * length
        boat = Boat(mmsi, middle, rng.uniform(0, duration_s), np.radians(course), turning, speed, length, antenna)
        boats.append(boat)
        for at_s in np.arange(-60 - rng.uniform(0, 30), duration_s, rng.choice([10, 30])) if mmsi else ():
            place, course = boat.place(at_s - rng.uniform(0, 2), antenna)
            speed_and_course = abs(speed / KNOT + rng.normal(0, 0.1)), (np.degrees(course) + rng.normal(0, 2)) % 360
            if rng.random() > 0.1:
                message = Message(mmsi, 1, None, *on_chart(*place + rng.normal(0, 10, 2)), *speed_and_course)
                messages.append((at_s + rng.uniform(0, 20) * (rng.random() < 1 / 3), at_s, message))
    frames = {
        time_s: {
            str(n): box
            for n, boat in enumerate(boats)
            if (box := boat.box(time_s, rng)) is not None and rng.random() > 0.05
        }
        for time_s in range(duration_s)
    }
    believed = POSE.model_copy(update={"heading": POSE.heading + heading_error})
    return score(believed, ASPECT, messages, frames, {str(number): boat.mmsi for number, boat in enumerate(boats)})


def fvessel(folder):
    longitude, latitude, heading, tilt, height_m, _, _, focal, _, *centre = json.loads(
        (folder / "camera_para.txt").read_text()
    )
    field_of_view = float(2 * np.degrees(np.arctan(FVESSEL_SIZE[0] / 2 / focal)))
    place = {"latitude": latitude, "longitude": longitude, "height_m": height_m}
    pose = Pose(
        **place, heading=heading, tilt=tilt, field_of_view=field_of_view, centre=tuple(np.divide(centre, FVESSEL_SIZE))
    )
    frames = defaultdict(dict)
    for row in csv.reader((folder / "clip-01_gt_fusion.txt").read_text().splitlines()):
        second, mmsi, left, top, width, height = map(int, row[:6])
        frames[second][str(mmsi)] = np.array([left, top, left + width, top + height]) / np.tile(FVESSEL_SIZE, 2)
    messages = [(*[one.time_s - FVESSEL_START_S] * 2, one) for one in set(recorded(folder / "ais", Decoder(), None))]
    return score(pose, np.divide(*FVESSEL_SIZE), messages, frames, {track: int(track) for track in frames[2]})


def score(pose, aspect, messages, frames, truth):
    """Each box is scored by the MMSI that its track had at that moment."""
    traffic = Traffic([pose], 60)
    tally = Counter()
    seen_s = {}
    association = Association(pose, traffic)
    waiting = sorted(messages, key=lambda one: (-one[0], one[2].mmsi))
    for time_s, boxes in frames.items():
        while waiting and waiting[-1][0] <= time_s:
            traffic.hear(*waiting.pop())
        association.see(time_s, boxes, aspect)
        seen_s |= dict.fromkeys(boxes, time_s)
        for track in [one for one, at_s in seen_s.items() if time_s - at_s > 5]:
            association.end(track)
            del seen_s[track]
        for track in boxes:
            tally["boxes"] += bool(truth[track])
            if tie := association.ties.get(track):
                tally["right" if tie.latest.mmsi == truth[track] else "wrong"] += 1
    shares = {
        "precision": tally["right"] / max(tally["right"] + tally["wrong"], 1),
        "recall": tally["right"] / tally["boxes"],
    }
    return {"boxes": tally["boxes"], "wrong": tally["wrong"]} | {name: round(one, 3) for name, one in shares.items()}


def marina(seed, boats=100, stations=30, duration_s=70, heading_error=2):
    """Moored boats, of which the first `stations` report every 10 s. Returns the arguments of `score`.

    Frames come 2.5 times a second, and the boats are first seen on different ones.
    """
    rng = np.random.default_rng(seed)
    moored = []
    messages = []
    for number in range(boats):
        azimuth = np.radians(POSE.heading + rng.uniform(-28, 28))
        middle = rng.uniform(120, 700) * np.array([np.sin(azimuth), np.cos(azimuth)])
        mmsi = 211_000_000 + number if number < stations else None
        moored.append(Boat(mmsi, middle, 0, np.radians(POSE.heading + 90), 0, 0, rng.uniform(8, 25), 0))
        for at_s in np.arange(-640 - rng.uniform(0, 10), duration_s, 10) if mmsi else ():
            messages.append((at_s, at_s, Message(mmsi, 18, None, *on_chart(*middle + rng.normal(0, 5, 2)), 0, None)))
    boxes = [boat.box(0, rng) for boat in moored]
    frames = {
        0.4 * frame: {
            str(number): box + rng.normal(0, 0.0003, 4)
            for number, box in enumerate(boxes)
            if box is not None and frame >= number % 2
        }
        for frame in range(int(duration_s / 0.4))
    }
    believed = POSE.model_copy(update={"heading": POSE.heading + heading_error})
    return believed, ASPECT, messages, frames, {str(number): boat.mmsi for number, boat in enumerate(moored)}
