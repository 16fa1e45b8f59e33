"""Ties one camera's tracks to AIS transmitters, one to one. A track that two transmitters fit is not tied.

A camera's true heading and tilt differ a little from its settings, and that error shifts all vessels equally. So the
best assignment is found for each error in a grid, and finished tracks update the estimate of the error.
"""

from collections.abc import Mapping

import numpy as np

from edge.ais.assignment import pair_odds
from edge.ais.geometry import seen_from, wrap_angle
from edge.ais.traffic import Traffic, Transmitter, positions
from edge.ais.trajectory import Agreement, Trajectory, agreements, steps_of
from edge.core.pictures import Floats
from edge.core.settings import Pose

HEADING_ERRORS = np.linspace(-6, 6, 49)  # degrees
TILT_ERRORS = np.linspace(-1.6, 1.6, 33)
ERROR_PRIOR = (
    -((HEADING_ERRORS[:, None] / 2.5) ** 2 + (TILT_ERRORS / 0.7) ** 2) / 2
)  # log probability, up to a constant
EVIDENCE_DECAY = 0.9  # of the evidence about the pose error, with each finished track
MOST_EVIDENCE = 10  # log odds against any one error, so that none is ruled out for good
PAIR_ODDS = np.log(4)  # prior log odds that a track is a given transmitter in view, rather than a vessel without AIS
TIE_LOG_ODDS = 3.5  # from which a pair is tied
UNTIE_LOG_ODDS = 0  # at which a tie ends
STEP_S = 0.75  # between two steps of a trajectory, and between two assignments
FEWEST_STEPS = 3  # before a track is tied
SETTLED_STEPS = 30
SETTLED_STEP_S = 5  # between two assignments, once every trajectory has SETTLED_STEPS
BESIDE_VIEW = 30  # degrees on each side of the view in which transmitters are still considered


class Association:
    def __init__(self, pose: Pose, traffic: Traffic) -> None:
        self._pose = pose
        self._traffic = traffic
        self._trajectories: dict[str, Trajectory] = {}
        self._agreements: dict[str, Agreement] = {}
        self._error_evidence: Floats = np.zeros_like(ERROR_PRIOR)
        self._assigned_s = -np.inf
        self.ties: dict[str, Transmitter] = {}

    def see(self, now_s: float, boxes: Mapping[str, Floats], aspect: float) -> None:
        """Add one frame's boxes, by track id, and update `ties`."""
        self._trajectories |= {track: Trajectory() for track in boxes if track not in self._trajectories}
        if due := [track for track in boxes if now_s - self._trajectories[track].last_s >= STEP_S]:
            steps = steps_of(now_s, np.array([boxes[track] for track in due]), self._pose, aspect)
            for track, step in zip(due, steps, strict=True):
                self._trajectories[track].add(step)
        settled = all(len(trajectory.steps) >= SETTLED_STEPS for trajectory in self._trajectories.values())
        if boxes and now_s - self._assigned_s >= (SETTLED_STEP_S if settled else STEP_S):
            self._assigned_s = now_s
            self._assign(now_s)

    def end(self, track: str) -> None:
        self._trajectories.pop(track, None)
        agreement = self._agreements.pop(track, None)
        if self.ties.pop(track, None) and agreement:
            evidence = np.logaddexp(0, agreement.score(HEADING_ERRORS, TILT_ERRORS))
            self._error_evidence = EVIDENCE_DECAY * self._error_evidence + evidence
            self._error_evidence = np.maximum(self._error_evidence - self._error_evidence.max(), -MOST_EVIDENCE)

    def _assign(self, now_s: float) -> None:
        before = self.ties
        self.ties = {}
        transmitters, near = self._near_in_bearing(now_s)
        if not transmitters:
            return
        tracks = list(self._trajectories)
        stations = [self._traffic.undisputed(one.latest.mmsi) for one in transmitters]
        length_m = np.array([(station and station.length_m) or 0 for station in stations], float)
        rows, columns = np.nonzero(near)
        pairs = agreements(self._pose, list(self._trajectories.values()), transmitters, length_m).select(
            (rows, columns)
        )
        possible = PAIR_ODDS + pairs.best_score(HEADING_ERRORS, TILT_ERRORS) > 0
        rows = rows[possible]
        columns = columns[possible]
        pairs = pairs.select(possible)
        scores = pairs.score(HEADING_ERRORS, TILT_ERRORS).reshape(len(rows), ERROR_PRIOR.size)
        scores += np.float32(PAIR_ODDS)
        scores.clip(0, out=scores)
        for pair, log_odds in pair_odds(rows, columns, scores, (ERROR_PRIOR + self._error_evidence).ravel()).items():
            track = tracks[rows[pair]]
            transmitter = transmitters[columns[pair]]
            sure = log_odds >= TIE_LOG_ODDS and len(self._trajectories[track].steps) >= FEWEST_STEPS
            if sure or (before.get(track) is transmitter and log_odds > UNTIE_LOG_ODDS):
                self.ties[track] = transmitter
                self._agreements[track] = pairs.select(pair)

    def _near_in_bearing(self, now_s: float) -> tuple[list[Transmitter], Floats]:
        """The transmitters near any track's bearing, and a mask [tracks, transmitters] of the pairs that are near."""
        if not (heard := self._traffic.transmitters(now_s)):
            return [], np.zeros((len(self._trajectories), 0), bool)
        (latitude,), (longitude,), (sigma_m,) = positions(heard, np.array([now_s]))
        azimuths, _, distance_m = seen_from(self._pose, latitude, longitude)
        azimuths = wrap_angle(azimuths - self._pose.heading)
        margins = HEADING_ERRORS.max() + 2 + np.degrees(4 * sigma_m / distance_m.clip(1))
        seen_s, left, right = np.array([trajectory.steps[-1, :3] for trajectory in self._trajectories.values()]).T[
            ..., None
        ]
        apart = np.abs(azimuths - (left + right) / 2) - 2 * (right - left)
        near = apart < margins * (1 + (now_s - seen_s) / 5)
        in_view = np.abs(azimuths) < self._pose.field_of_view / 2 + BESIDE_VIEW + margins
        kept = np.flatnonzero(in_view & near.any(0))
        return [heard[one] for one in kept], near[:, kept]
