"""The AIS stations that have been heard, and their estimated positions. Times are on the cameras' clock."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge.ais.geometry import wrap_angle
from edge.ais.message import Message
from edge.core.pictures import Floats
from edge.core.settings import Pose

KNOT = 0.5144  # m/s
DEGREE_M = 111_195  # of latitude
RANGE_M = 30_000  # positions further than this from every camera are ignored
LOST_S = 400  # without a report, after which a transmitter is dropped; a vessel at anchor reports every 180 s
DISPUTED_S = 900  # how long an MMSI gives no name after its name has changed; a name is sent every 360 s
MOST_STATIONS = 100_000
MOST_REPORTS = 64  # kept for each transmitter
MOST_WITH_ONE_MMSI = 4
BLENDED = 4  # reports in one estimate; with more, those from before a sharp turn would outweigh those after it

# The error of a position that is extrapolated from a report has three parts.
FIX_M = 8
DRIFT_M_S = 0.25
TURNING_M_S2 = 0.015
UNKNOWN_SPEED_M_S = 3  # replaces DRIFT_M_S if the report has no speed or course

# A report is another vessel's if it misses its prediction by more than JUMP_M, plus FASTEST_M_S for the time between.
JUMP_M = 150
FASTEST_M_S = 15


class PositionReport(NamedTuple):
    time_s: float
    north_m: float  # from the transmitter's first position
    east_m: float
    north_m_s: float
    east_m_s: float
    sigma_m_s: float


@dataclass(eq=False)
class Transmitter:
    """One vessel's reports. Several vessels may send the same MMSI."""

    origin: tuple[float, float]
    latest: Message
    # A `PositionReport` in each row.
    reports: Floats = field(default_factory=lambda: np.zeros((0, len(PositionReport._fields))))
    reported_s: float = -math.inf

    def add(self, time_s: float, message: Message) -> None:
        speed = message.speed_kn
        course = math.radians(message.course or 0)
        known = speed is not None and (message.course is not None or speed < 0.5)
        speed = KNOT * speed if known and speed else 0
        velocity = speed * math.cos(course), speed * math.sin(course)
        report = PositionReport(time_s, *self._offset(message), *velocity, DRIFT_M_S if known else UNKNOWN_SPEED_M_S)
        self.reports = np.vstack([self.reports[1 - MOST_REPORTS :], report])
        if time_s >= self.reported_s:
            self.reported_s = time_s
            self.latest = message

    def relative_miss(self, time_s: float, message: Message) -> float:
        """How far a report is from its predicted position. Above 1, it is another vessel's report."""
        last = PositionReport(*self.reports[-1].tolist())
        passed_s = time_s - last.time_s
        (north_m, east_m) = self._offset(message)
        missed_m = math.hypot(
            last.north_m + last.north_m_s * passed_s - north_m, last.east_m + last.east_m_s * passed_s - east_m
        )
        return missed_m / (JUMP_M + FASTEST_M_S * abs(passed_s))

    def at(self, times_s: Floats) -> tuple[Floats, Floats, Floats]:
        latitude, longitude, sigma_m = positions([self], times_s)
        return latitude[:, 0], longitude[:, 0], sigma_m[:, 0]

    @property
    def east_degree_m(self) -> float:
        return DEGREE_M * max(math.cos(math.radians(self.origin[0])), 1e-3)

    def _offset(self, message: Message) -> tuple[float, float]:
        assert message.latitude is not None and message.longitude is not None
        east = (message.longitude - self.origin[1] + 180) % 360 - 180
        return (message.latitude - self.origin[0]) * DEGREE_M, east * self.east_degree_m


def positions(transmitters: Sequence[Transmitter], times_s: Floats) -> tuple[Floats, Floats, Floats]:
    """Latitudes, longitudes, and their standard deviations in metres. Each is [times, transmitters].

    Each report is extrapolated by its course and speed. Reports that are nearer in time get more weight.
    """
    counts = np.array([len(one.reports) for one in transmitters])
    is_report = np.arange(max(counts.max(), BLENDED)) < counts[:, None]
    reports = np.zeros((*is_report.shape, len(PositionReport._fields)))
    reports[is_report] = np.concatenate([one.reports for one in transmitters])
    speed = np.hypot(reports[..., 3], reports[..., 4])
    turning = TURNING_M_S2 * np.minimum(speed + 0.05, 1)
    drift = np.where(speed + (reports[..., 5] > DRIFT_M_S) > 0.2, reports[..., 5], 0.05)
    squared_s = np.square(times_s[:, None, None] - reports[..., 0])
    variance = (squared_s * (turning / 2) ** 2 + drift**2) * squared_s + np.where(is_report, FIX_M**2, np.inf)

    best = variance.argpartition(BLENDED - 1)[..., :BLENDED]
    variance = np.take_along_axis(variance, best, 2)
    reported_s, north_m, east_m, north_m_s, east_m_s, _ = np.moveaxis(
        reports[np.arange(len(reports))[:, None], best], 3, 0
    )
    passed_s = times_s[:, None, None] - reported_s
    weights = variance**-2
    weights /= weights.sum(2, keepdims=True)
    latitude, longitude, east_degree_m = np.array([(*one.origin, one.east_degree_m) for one in transmitters]).T
    return (
        latitude + (weights * (north_m + north_m_s * passed_s)).sum(2) / DEGREE_M,
        wrap_angle(longitude + (weights * (east_m + east_m_s * passed_s)).sum(2) / east_degree_m),
        np.sqrt(variance.min(2)),
    )


@dataclass
class Station:
    heard_s: float
    name: str | None = None
    ship_type: str | None = None
    length_m: float | None = None
    renamed_s: float = -math.inf


class Traffic:
    def __init__(self, poses: list[Pose], alive_s: float) -> None:
        self.poses = poses
        self._alive_s = alive_s
        self.stations: OrderedDict[int, Station] = OrderedDict()
        self._near: dict[int, list[Transmitter]] = {}
        self._heard_s = -math.inf
        self._alive_since_s = math.inf

    def hear(self, heard_s: float, sent_s: float, message: Message) -> None:
        if not self.alive(heard_s):
            self._alive_since_s = heard_s
        self._heard_s = heard_s
        if not message.is_of_vessel:
            return
        station = self.stations.setdefault(message.mmsi, Station(heard_s))
        self.stations.move_to_end(message.mmsi)
        station.heard_s = heard_s
        if message.name and station.name not in (None, message.name):
            station.renamed_s = heard_s
        for detail in ("name", "ship_type", "length_m"):
            setattr(station, detail, getattr(message, detail) or getattr(station, detail))
        if len(self.stations) > MOST_STATIONS:
            self._near.pop(self.stations.popitem(last=False)[0], None)
        if (
            message.latitude is not None
            and message.longitude is not None
            and self._in_range(message.latitude, message.longitude)
        ):
            senders = self._near.setdefault(message.mmsi, [])
            own = min(senders, key=lambda one: one.relative_miss(sent_s, message), default=None)
            if not own or own.relative_miss(sent_s, message) > 1:
                own = Transmitter((message.latitude, message.longitude), message)
                senders.sort(key=lambda one: -one.reported_s)
                senders[MOST_WITH_ONE_MMSI - 1 :] = [own]
            own.add(sent_s, message)

    def transmitters(self, now_s: float) -> list[Transmitter]:
        recent = {
            mmsi: [one for one in senders if now_s - one.reported_s < LOST_S] for mmsi, senders in self._near.items()
        }
        self._near = {mmsi: senders for mmsi, senders in recent.items() if senders}
        return [one for senders in self._near.values() for one in senders]

    def undisputed(self, mmsi: int) -> Station | None:
        """None while the MMSI comes with two names, since a name does not say which of its senders it is from."""
        station = self.stations.get(mmsi)
        return station if station and station.heard_s - station.renamed_s > DISPUTED_S else None

    def alive(self, now_s: float) -> bool:
        return now_s - self._heard_s <= self._alive_s

    def is_silent(self, mmsi: int, now_s: float, for_s: float) -> bool:
        """Whether the MMSI was not heard for `for_s` seconds, during all of which the feed was alive."""
        heard_s = self.stations[mmsi].heard_s if mmsi in self.stations else -math.inf
        return self.alive(now_s) and self._heard_s - max(self._alive_since_s, heard_s) >= for_s

    def _in_range(self, latitude: float, longitude: float) -> bool:
        shrink = math.cos(math.radians(latitude))
        return any(
            DEGREE_M * math.hypot(latitude - one.latitude, shrink * ((longitude - one.longitude + 180) % 360 - 180))
            < RANGE_M
            for one in self.poses
        )
