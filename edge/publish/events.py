"""The events, as CloudEvents 1.0. Fields may be added, never changed or removed; docs/mqtt.md lists them."""

from datetime import UTC, datetime
from typing import Literal
from urllib.parse import quote
from uuid import uuid4

from pydantic import BaseModel, SerializeAsAny

from edge.track.areas import Direction

TYPE_PREFIX = "hullprint."


class Crossing(BaseModel):
    line: str
    direction: Direction


class TrackData(BaseModel):
    camera: str
    track_id: str
    vessel_id: str | None
    box: tuple[float, float, float, float]
    stream_s: float
    zones: list[str]
    crossings: list[Crossing]


class RunnerUp(BaseModel):
    vessel_id: str
    probability: float


class Previous(BaseModel):
    camera: str
    time: str


class IdentityData(TrackData):
    probability: float
    new_probability: float
    candidates: list[RunnerUp]
    previous: Previous | None
    hull_seen: float
    model_id: str


class MergeData(BaseModel):
    from_vessel_id: str
    vessel_id: str


class Event(BaseModel):
    specversion: Literal["1.0"] = "1.0"
    id: str
    source: str
    type: str
    time: str
    datacontenttype: Literal["application/json"] = "application/json"
    data: SerializeAsAny[TrackData | MergeData]


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def topic(node: str, *levels: str) -> str:
    return "/".join(("hullprint", node, *levels))


def addressed(node: str, kind: str, data: TrackData | MergeData) -> tuple[str, Event]:
    """The event of a `kind` such as `identity.new`, and its topic."""
    origin = (data.camera,) if isinstance(data, TrackData) else ()
    source = "/" + quote(topic(node, *origin))
    event = Event(id=str(uuid4()), source=source, type=TYPE_PREFIX + kind, time=timestamp(), data=data)
    return topic(node, *origin, kind.partition(".")[0] if origin else "vessels"), event
