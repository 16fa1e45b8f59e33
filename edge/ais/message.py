"""One decoded AIS message, from any input format. A value that is "not available" is None."""

import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from edge.core.events import timestamp

VESSEL_MESSAGE_TYPES = (
    1,
    2,
    3,
    5,
    18,
    19,
    24,
)  # the other types are from shore stations, buoys, aircraft and satellites
NOT_VESSELS = re.compile(r"00[2-7]|111[2-7]|99")  # how the MMSIs of shore stations, aircraft and buoys start
BEACONS = ("970", "972", "974", "979")  # search and rescue, man overboard, EPIRB, markers; they report as ships do
UNITS_PER_DEGREE = 600_000  # of a latitude or longitude in a radio message
FIRST_TIME_S = 9e8  # a time outside this range, 1998 to 2286, is not believed
LAST_TIME_S = 1e10

_KINDS = {30: "fishing", 31: "towing", 32: "towing", 33: "dredging", 34: "diving", 35: "military", 36: "sailing"}
_KINDS |= {37: "pleasure craft", 50: "pilot", 51: "search and rescue", 52: "tug", 53: "port tender"}
_KINDS |= {54: "anti-pollution", 55: "law enforcement", 58: "medical transport"}
_CLASSES = {2: "wing in ground", 4: "high-speed craft", 6: "passenger", 7: "cargo", 8: "tanker"}


@dataclass(frozen=True, slots=True)
class Message:
    mmsi: int
    type: int | None = None
    time_s: float | None = None  # since 1970; None if the receiver gave no time
    latitude: float | None = None
    longitude: float | None = None
    speed_kn: float | None = None
    course: float | None = None
    name: str | None = None
    ship_type: str | None = None
    length_m: float | None = None

    @property
    def is_of_vessel(self) -> bool:
        digits = f"{self.mmsi:09}"
        if not self.mmsi or digits.startswith(BEACONS):
            return False
        return self.type in VESSEL_MESSAGE_TYPES if self.type else not NOT_VESSELS.match(digits)

    def as_record(self) -> dict[str, Any]:
        record = asdict(self)
        time_s = record.pop("time_s")
        return record | {"time": time_s and timestamp(datetime.fromtimestamp(time_s, UTC))}


def motion(
    latitude: float | None, longitude: float | None, speed_kn: float | None, course: float | None
) -> dict[str, Any]:
    """The fields of a `Message`. AIS writes "not available" as a value just out of range, which becomes None."""
    placed = latitude is not None and longitude is not None and abs(latitude) <= 90 and abs(longitude) <= 180
    return {
        "latitude": latitude if placed else None,
        "longitude": longitude if placed else None,
        "speed_kn": speed_kn if speed_kn is not None and 0 <= speed_kn < 102.3 else None,
        "course": course if course is not None and 0 <= course < 360 else None,
    }


def ship_name(text: str | None) -> str | None:
    return " ".join((text or "").partition("@")[0].split())[:100] or None


def ship_type(code: int | None) -> str | None:
    return _KINDS.get(code) or _CLASSES.get(code // 10, "other") if code else None


def seconds(number: float) -> float | None:
    """Seconds since 1970, from a receiver's count of seconds or milliseconds. None if it can be neither."""
    time_s = number / 1000 if number > LAST_TIME_S else number
    return time_s if FIRST_TIME_S < time_s < LAST_TIME_S else None
