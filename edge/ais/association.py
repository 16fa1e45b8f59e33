"""Ties one camera's tracks to transmitters, one to one, and abstains where two would fit.

A camera's heading and tilt are never quite what its settings say, and their error moves every vessel alike. So the
best assignment is found for each of a grid of errors, and the errors that ended tracks have shown are remembered.
"""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

from edge.ais.geometry import Lens, seen_from, turn
from edge.ais.traffic import Traffic, Transmitter
from edge.ais.trail import Agreement, Trail
from edge.config import Pose
from edge.pictures import Floats

HEADING_ERRORS, TILT_ERRORS = np.linspace(-6, 6, 49), np.linspace(-1.6, 1.6, 33)
UNTAUGHT = -((HEADING_ERRORS[:, None] / 2.5) ** 2 + (TILT_ERRORS / 0.7) ** 2) / 2
MEMORY, NEVER_RULED_OUT = 0.9, 10
PAIR_ODDS = np.log(4)  # that a transmitter in view is tracked, over the tracks without AIS that a view usually has
TIE, UNTIE = 3.5, 0  # log odds
NEGLIGIBLE = 9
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
        lens = Lens(self._pose, aspect)
        for track, box in boxes.items():
            trail = self._trails.setdefault(track, Trail(self._pose))
            if not trail.steps or now_s - trail.steps[-1].time_s >= STEP_S:
                trail.follow(now_s, box, lens)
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
        tracks, (transmitters, azimuths, reaches) = list(self._trails), self._in_view(now_s)
        scores = np.zeros((UNTAUGHT.size, len(tracks), len(transmitters)), np.float32)
        agreements: dict[tuple[int, int], Agreement] = {}
        for row, trail in enumerate(self._trails.values()):
            last = trail.steps[-1]
            apart = np.abs(azimuths - (last.left + last.right) / 2) - 2 * (last.right - last.left)
            for column in map(int, np.flatnonzero(apart < reaches * (1 + (now_s - last.time_s) / 5))):
                station = self._traffic.undisputed(transmitters[column].latest.mmsi)
                length_m = station.length_m if station else None
                agreements[row, column] = agreement = trail.agreement(transmitters[column], length_m)
                scores[:, row, column] = (PAIR_ODDS + agreement.score(HEADING_ERRORS, TILT_ERRORS)).clip(0).ravel()
        before, self.ties = self.ties, {}
        for (row, column), log_odds in _pair_odds(scores, (UNTAUGHT + self._taught).ravel()).items():
            track, transmitter = tracks[row], transmitters[column]
            sure = log_odds >= TIE and len(self._trails[track].steps) >= FEWEST_STEPS
            if sure or (before.get(track) is transmitter and log_odds > UNTIE):
                self.ties[track], self._agreements[track] = transmitter, agreements[row, column]

    def _in_view(self, now_s: float) -> tuple[list[Transmitter], Floats, Floats]:
        """With their azimuths from the camera's heading, and how far from that a track of theirs could be."""
        if not (heard := self._traffic.transmitters(now_s)):
            return [], np.zeros(0), np.zeros(0)
        latitude, longitude, doubt_m = np.hstack([np.stack(one.at(np.array([now_s]))) for one in heard])
        azimuths, _, distance_m = seen_from(self._pose, latitude, longitude)
        azimuths = turn(azimuths - self._pose.heading)
        reaches = HEADING_ERRORS.max() + 2 + np.degrees(4 * doubt_m / distance_m.clip(1))
        kept = np.flatnonzero(np.abs(azimuths) < self._pose.field_of_view / 2 + BESIDE_VIEW + reaches)
        return [heard[one] for one in kept], azimuths[kept], reaches[kept]


def _pair_odds(scores: Floats, prior: Floats) -> dict[tuple[int, int], float]:
    """For each pair of the best assignment, its log odds against every explanation without it.

    `scores` is [errors of the pose, tracks, transmitters]. At 0, a pair is as good as no pair.
    """
    if not scores.size:
        return {}
    bounds, best = prior + scores.max(2).sum(1), -np.inf
    solved: dict[int, tuple[float, set[tuple[int, int]]]] = {}
    for error in map(int, np.argsort(-bounds)):
        if bounds[error] < best - NEGLIGIBLE:
            break
        solved[error] = _assign(scores[error])
        best = max(best, prior[error] + solved[error][0])
    totals, odds = {error: prior[error] + total for error, (total, _) in solved.items()}, {}
    for pair in solved[max(totals, key=totals.__getitem__)][1]:
        holding = [error for error, (_, pairs) in solved.items() if pair in pairs]
        without = bounds.copy()  # which is exact where no two tracks want one transmitter
        without[list(totals)] = list(totals.values())
        for error in holding:
            (others := scores[error].copy())[pair] = 0
            without[error] = prior[error] + _assign(others)[0]
        odds[pair] = float(logsumexp([totals[error] for error in holding]) - logsumexp(without))
    return odds


def _assign(scores: Floats) -> tuple[float, set[tuple[int, int]]]:
    rows, columns = linear_sum_assignment(scores, maximize=True)
    gains = scores[rows, columns]
    return float(gains.sum()), set(zip(rows[gains > 0].tolist(), columns[gains > 0].tolist(), strict=True))
