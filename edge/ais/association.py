"""Ties one camera's tracks to transmitters, one to one, and abstains where two would fit.

A camera's heading and tilt are never quite what its settings say, and their error moves every vessel alike. So the
best assignment is found for each of a grid of errors, and the errors that ended tracks have shown are remembered.
"""

from collections.abc import Mapping

import numpy as np

from edge.ais.assignment import pair_odds
from edge.ais.geometry import seen_from, turn
from edge.ais.traffic import Traffic, Transmitter, positions
from edge.ais.trail import Agreement, Trail, agreements, steps_of
from edge.core.pictures import Floats
from edge.core.settings import Pose

HEADING_ERRORS, TILT_ERRORS = np.linspace(-6, 6, 49), np.linspace(-1.6, 1.6, 33)
UNTAUGHT = -((HEADING_ERRORS[:, None] / 2.5) ** 2 + (TILT_ERRORS / 0.7) ** 2) / 2
MEMORY, NEVER_RULED_OUT = 0.9, 10
PAIR_ODDS = np.log(4)  # that a transmitter in view is tracked, over the tracks without AIS that a view usually has
TIE, UNTIE = 3.5, 0  # log odds
STEP_S, CALM_STEP_S = 0.75, 5
FEWEST_STEPS, CALM_STEPS = 3, 30
BESIDE_VIEW = 30  # degrees


class Association:
    def __init__(self, pose: Pose, traffic: Traffic) -> None:
        self._pose, self._traffic = pose, traffic
        self._trails: dict[str, Trail] = {}
        self._agreements: dict[str, Agreement] = {}
        self._taught: Floats = np.zeros_like(UNTAUGHT)
        self._assessed_s = -np.inf
        self.ties: dict[str, Transmitter] = {}

    def see(self, now_s: float, boxes: Mapping[str, Floats], aspect: float) -> None:
        self._trails |= {track: Trail() for track in boxes if track not in self._trails}
        if due := [track for track in boxes if now_s - self._trails[track].last_s >= STEP_S]:
            steps = steps_of(now_s, np.array([boxes[track] for track in due]), self._pose, aspect)
            for track, step in zip(due, steps, strict=True):
                self._trails[track].add(step)
        calm = all(len(trail.steps) >= CALM_STEPS for trail in self._trails.values())
        if boxes and now_s - self._assessed_s >= (CALM_STEP_S if calm else STEP_S):
            self._assessed_s = now_s
            self._assess(now_s)

    def end(self, track: str) -> None:
        self._trails.pop(track, None)
        agreement = self._agreements.pop(track, None)
        if self.ties.pop(track, None) and agreement:
            lesson = np.logaddexp(0, agreement.score(HEADING_ERRORS, TILT_ERRORS))
            self._taught = MEMORY * self._taught + lesson
            self._taught = np.maximum(self._taught - self._taught.max(), -NEVER_RULED_OUT)

    def _assess(self, now_s: float) -> None:
        before = self.ties
        self.ties = {}
        transmitters, near = self._near_in_bearing(now_s)
        if not transmitters:
            return
        tracks = list(self._trails)
        stations = [self._traffic.undisputed(one.latest.mmsi) for one in transmitters]
        length_m = np.array([(station and station.length_m) or 0 for station in stations], float)
        rows, columns = np.nonzero(near)
        pairs = agreements(self._pose, list(self._trails.values()), transmitters, length_m).select((rows, columns))
        possible = PAIR_ODDS + pairs.best_score(HEADING_ERRORS, TILT_ERRORS) > 0
        rows = rows[possible]
        columns = columns[possible]
        pairs = pairs.select(possible)
        scores = pairs.score(HEADING_ERRORS, TILT_ERRORS).reshape(len(rows), UNTAUGHT.size)
        scores += np.float32(PAIR_ODDS)
        scores.clip(0, out=scores)
        for pair, log_odds in pair_odds(rows, columns, scores, (UNTAUGHT + self._taught).ravel()).items():
            track = tracks[rows[pair]]
            transmitter = transmitters[columns[pair]]
            sure = log_odds >= TIE and len(self._trails[track].steps) >= FEWEST_STEPS
            if sure or (before.get(track) is transmitter and log_odds > UNTIE):
                self.ties[track] = transmitter
                self._agreements[track] = pairs.select(pair)

    def _near_in_bearing(self, now_s: float) -> tuple[list[Transmitter], Floats]:
        """The transmitters that are near some track's bearing, and [tracks, transmitters] of which are near which."""
        if not (heard := self._traffic.transmitters(now_s)):
            return [], np.zeros((len(self._trails), 0), bool)
        (latitude,), (longitude,), (doubt_m,) = positions(heard, np.array([now_s]))
        azimuths, _, distance_m = seen_from(self._pose, latitude, longitude)
        azimuths = turn(azimuths - self._pose.heading)
        reaches = HEADING_ERRORS.max() + 2 + np.degrees(4 * doubt_m / distance_m.clip(1))
        seen_s, left, right = np.array([trail.steps[-1, :3] for trail in self._trails.values()]).T[..., None]
        apart = np.abs(azimuths - (left + right) / 2) - 2 * (right - left)
        near = apart < reaches * (1 + (now_s - seen_s) / 5)
        in_view = np.abs(azimuths) < self._pose.field_of_view / 2 + BESIDE_VIEW + reaches
        kept = np.flatnonzero(in_view & near.any(0))
        return [heard[one] for one in kept], near[:, kept]
