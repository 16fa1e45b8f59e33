"""AIS as gpsd and AIS-catcher write it: one JSON object on each line."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json

from edge.ais.message import UNITS_PER_DEGREE, Message, motion, seconds, ship_name, ship_type

BASE_STATION_REPORTS = (4, 11)  # their `timestamp` is the station's own clock
AIRCRAFT_REPORT = 9
COARSE_POSITIONS = (17, 27)  # in tenths of a minute
BINARY_MESSAGES = (6, 8)  # each application has its own fields and units

# gpsd writes these words where AIS has a special value.
Number = Annotated[float | None, BeforeValidator(lambda value: None if value in ("nan", "fast") else value)]


class JsonRecord(BaseModel):
    """The fields that are used. AIS-catcher follows gpsd's names, and adds the sentences and their time."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    nmea: list[str] = []
    rxtime: str | None = None
    rxuxtime: float | None = None
    toa: float | None = None  # the time of arrival
    timestamp: str | None = None
    type: int | None = None
    mmsi: int | None = Field(None, ge=0, lt=1 << 30)
    scaled: bool = True
    lat: Number = None
    lon: Number = None
    speed: Number = None
    course: Number = None
    shipname: str | None = None
    name: str | None = None
    shiptype: int | str | None = None
    to_bow: int = Field(0, ge=0, lt=512)
    to_stern: int = Field(0, ge=0, lt=512)

    @property
    def time_s(self) -> float | None:
        if unix_s := seconds(self.toa or 0) or seconds(self.rxuxtime or 0):
            return unix_s
        if self.rxtime:
            return compact_time_s(self.rxtime)
        if not self.timestamp or self.type in BASE_STATION_REPORTS:
            return None
        if self.timestamp.replace(".", "").isdecimal():
            return seconds(float(self.timestamp))
        try:
            moment = datetime.fromisoformat(self.timestamp)
        except ValueError:  # weather messages have one without a year
            return None
        return seconds(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())

    def message(self, time_s: float | None) -> Message:
        if self.mmsi is None or self.type is None:
            raise ValueError
        if self.type in BINARY_MESSAGES:
            return Message(self.mmsi, self.type, time_s)
        values = zip((self.lat, self.lon, self.speed, self.course), self._divisors(), strict=True)
        return Message(
            self.mmsi,
            self.type,
            time_s,
            **motion(*(value and value / divisor for value, divisor in values)),
            name=ship_name(self.shipname or self.name),
            ship_type=ship_type(self.shiptype) if isinstance(self.shiptype, int) else None,
            length_m=self.to_bow + self.to_stern or None,
        )

    def _divisors(self) -> tuple[int, int, int, int]:
        """For the latitude, longitude, speed and course. Unscaled values are in the units of the radio message."""
        if self.scaled:
            return 1, 1, 1, 1
        if self.type in COARSE_POSITIONS:
            return 600, 600, 1, 1
        return UNITS_PER_DEGREE, UNITS_PER_DEGREE, 1 if self.type == AIRCRAFT_REPORT else 10, 10


def read_record(line: bytes) -> JsonRecord | None:
    """Returns None for gpsd's status and GPS records."""
    fields = from_json(line)
    return JsonRecord.model_validate(fields) if fields["class"] == "AIS" else None


def compact_time_s(written: str) -> float | None:
    """AIS-catcher writes a time as 20260601120000, in UTC."""
    return seconds(datetime.strptime(written, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp())
