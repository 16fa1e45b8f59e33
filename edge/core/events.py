"""The events, as CloudEvents 1.0. Fields may be added, never changed or removed; docs/mqtt.md lists them."""

from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, Self
from urllib.parse import quote
from uuid import uuid4

from pydantic import BaseModel, Field, SerializeAsAny

TYPE_PREFIX = "hullprint."

Direction = Literal["left_to_right", "right_to_left"]

NoIdReason = Literal[
    "pending",
    "too_small",
    "low_score",
    "not_a_vessel",
    "not_whole",
    "scrap",
    "blurred",
    "dismissed",
    "uncertain",
    "forgotten",
]

TextKind = Literal["text", "registration", "imo", "eni"]
NameSource = Literal["operator", "ais", "read"]

Action = Literal[
    "named",
    "noted",
    "described",
    "untied",
    "reread",
    "merged",
    "split",
    "forgotten",
    "enrolled",
    "confirmed",
    "rejected",
    "assigned",
    "deleted",
    "undone",
    "conflict",
]


class Crossing(BaseModel):
    line: str
    direction: Direction


class Transmission(BaseModel):
    """The AIS data of the transponder whose course this track follows."""

    mmsi: int
    name: str | None
    ship_type: str | None
    latitude: float
    longitude: float
    speed_kn: float | None
    course: float | None


class ReadText(BaseModel):
    """A line that was read on the hull."""

    text: str
    kind: TextKind
    score: float  # the probability that every character is right


class SnapshotBox(BaseModel):
    """Where the vessel is in one of its passage's snapshots."""

    file: str | None
    box: tuple[float, float, float, float]


class TrackData(BaseModel):
    camera: str
    track_id: str
    vessel_id: str | None
    box: tuple[float, float, float, float]
    stream_s: float
    seen_at: str | None = None  # None in events that an earlier release stored
    file: str | None = None
    zones: list[str]
    crossings: list[Crossing]
    ais: Transmission | None = None
    measured_length_m: float | None = None
    no_id_reason: NoIdReason | None = None
    texts: list[ReadText] = []
    heading: Direction | None = None  # in the picture: the way it moves, or else the way its bow points
    detected_class: str | None = None  # by a detector that has several classes of vessels
    snapshots: list[SnapshotBox] = []  # in `track.ended`

    def with_vessel(self, vessel_id: str | None) -> Self:
        """For stored data, whose passage may have gained or lost its vessel since."""
        reason = None if vessel_id else self.no_id_reason or "uncertain"
        return self.model_copy(update={"vessel_id": vessel_id, "no_id_reason": reason})


class RunnerUp(BaseModel):
    vessel_id: str
    probability: float


class Previous(BaseModel):
    camera: str
    time: str


class NamedData(TrackData):
    name: str | None = None
    mmsi: int | None = None
    ship_type: str | None = None
    name_source: NameSource | None = None
    registration: str | None = None


class IdentityData(NamedData):
    probability: float
    new_probability: float
    candidates: list[RunnerUp]
    previous: Previous | None
    hull_seen: float
    model_id: str
    decided_by: Literal["models", "operator"] = "models"
    revision: bool = False  # it corrects a passage that has been announced, and is no further passage


class AlertData(NamedData):
    reason: str
    picture: str | None  # a JPEG, in base64


class LineData(NamedData):
    """`seen_at`, `stream_s` and `box` are those of the moment of the crossing."""

    area: str
    direction: Direction
    direction_name: str | None


class ZoneData(NamedData):
    """`seen_at`, `stream_s` and `box` are those of the moment of entering or leaving."""

    area: str
    entered_at: str
    dwell_s: float | None = None
    observed: bool  # false if the track began or ended in the zone
    stay_id: str | None = None  # only at a berth
    resumed: bool = False
    withdrawn: bool = False  # its stay has become a part of another


class MergeData(BaseModel):
    from_vessel_id: str
    vessel_id: str


class ParticularsData(BaseModel):
    vessel_id: str
    name: str | None
    name_source: NameSource | None
    registration: str | None
    mmsi: int | None
    ship_type: str | None


class CorrectionData(BaseModel):
    action: Action
    vessel_id: str | None
    other_vessel_id: str | None = None
    track_ids: list[str] = []
    name: str | None = None
    reason: str | None = None
    by: str | None = None
    undone: Action | None = None  # what an undo was about


class AnnouncedCorrectionData(CorrectionData):
    values: dict[str, str | int | float | None] = {}  # what has been entered, as it is after the correction


class AcknowledgementData(BaseModel):
    kind: str  # with `track_id`, it tells which alert this is
    track_id: str
    camera: str
    vessel_id: str | None
    by: str
    note: str


Data = TrackData | MergeData | ParticularsData | CorrectionData | AcknowledgementData


class Event(BaseModel):
    specversion: Literal["1.0"] = "1.0"
    id: str
    source: str
    type: str
    time: str
    datacontenttype: Literal["application/json"] = "application/json"
    data: SerializeAsAny[Data]
    sequence: str = Field("", pattern=r"^\d{16}$")  # its number on its node, which it gets as it is stored


class Channel(NamedTuple):
    topic: str
    data: type[Data]
    kinds: dict[str, str]  # each kind of event, and when it is sent


CHANNELS = {
    "identity": Channel(
        "{camera}/identity",
        IdentityData,
        {
            "matched": "This track is a known vessel.",
            "new": "This track was enrolled as a new vessel.",
            "uncertain": "The evidence decides neither way.",
        },
    ),
    "track": Channel("{camera}/track", TrackData, {"started": "A vessel came into view.", "ended": "It left it."}),
    "line": Channel("{camera}/area", LineData, {"crossed": "A vessel crossed a line."}),
    "zone": Channel(
        "{camera}/area",
        ZoneData,
        {"entered": "A vessel entered a zone, or arrived at a berth.", "left": "It left the zone or the berth."},
    ),
    "vessel": Channel(
        "vessels", MergeData, {"merged": "Two ids turned out to be one vessel.", "unmerged": "That merge was undone."}
    ),
    "particulars": Channel("particulars", ParticularsData, {"changed": "A vessel has another name, number or type."}),
    "correction": Channel("corrections", AnnouncedCorrectionData, {"made": "An operator changed the gallery."}),
    # A topic of its own, because subscribers take every message on `alerts` for an alarm.
    "acknowledgement": Channel("acknowledgements", AcknowledgementData, {"made": "An operator acknowledged an alert."}),
    "alert": Channel(
        "alerts",
        AlertData,
        {
            "watched": "A vessel on the watchlist is in view.",
            "unknown": "A vessel without a name is in a watched zone.",
            "silent": "A vessel that is known to transmit AIS is in view, and is not heard.",
            "other_hull": "An MMSI comes with another hull than before.",
            "other_name": "The name on a hull is not the one that it sends by AIS.",
        },
    ),
}


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def shifted(at: str, seconds: float) -> str:
    return timestamp(datetime.fromisoformat(at) + timedelta(seconds=seconds))


def seconds_between(first: str, second: str) -> float:
    """From the first timestamp to the second. It is never negative, even if the system clock was set back."""
    return round(max((datetime.fromisoformat(second) - datetime.fromisoformat(first)).total_seconds(), 0), 1)


def topic(node: str, *levels: str) -> str:
    return "/".join(("hullprint", node, *levels))


def addressed(node: str, kind: str, data: Data) -> tuple[str, Event]:
    """Make an event of a `kind` such as `identity.new`. Returns its topic and the event."""
    origin = (data.camera,) if isinstance(data, TrackData) else ()
    source = "/" + quote(topic(node, *origin))
    event = Event(id=str(uuid4()), source=source, type=TYPE_PREFIX + kind, time=timestamp(), data=data)
    return topic(node, CHANNELS[kind.partition(".")[0]].topic.format(camera="".join(origin))), event
