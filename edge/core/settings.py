"""A site's settings. docs/settings.md lists them all."""

import os
import re
import socket
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from platformdirs import user_state_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge.core.ports import LOOPBACK
from edge.core.settings_file import Strict, read_yaml, validated
from edge.core.time_patterns import TimePattern

MOST_CAMERAS = 64
MANUAL = "docs/settings.md"
ONE_NODE_FORGETS = "`vessel_days` cannot go with a shared `gallery`: a node does not know what the others have seen"


def _usual_state() -> Path:
    return user_state_path("hullprint")


def _topic_level(name: str) -> str:
    if not (0 < len(name) <= 100 and name.isprintable()) or set(name) & set("/\\+#") or name[0] in ".$":
        raise ValueError("a name has 1 to 100 characters, holds none of / \\ + # and does not start with . or $")
    return name


def _from_environment(value: Any) -> Any:
    """`${NAME}` stands for that environment variable."""
    if isinstance(value, str) and value.startswith("${") and value.endswith("}"):
        if value[2:-1] not in os.environ:
            raise ValueError(f"the environment variable {value[2:-1]} is not set")
        return os.environ[value[2:-1]]
    return str(value) if type(value) is int else value


def _ratio(value: Any) -> Any:
    """Read `16:9` or `16/9` as a number."""
    if isinstance(value, str) and (sides := re.fullmatch(r"([\d.]+) *[:/] *([\d.]+)", value.strip())):
        width, height = map(float, sides.groups())
        return width / height if height else value
    return value


def _moment(value: Any) -> Any:
    """Unlike pydantic, this reads `20261226_143000`, and does not take `20261226` for seconds since 1970."""
    if isinstance(value, datetime):
        return value
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        moment = None
    if not (moment and 1970 < moment.year < 2200):
        raise ValueError("write a time as 2026-12-26T14:30:00, with Z or +01:00 if it is not local time")
    return moment


def _time_pattern(pattern: str) -> str:
    TimePattern(pattern)
    return pattern


BackendName = Literal["tensorrt", "tensorrt-rtx", "cuda", "openvino", "cpu"]
Precision = Literal["fp32", "fp16", "int8"]
Aspect = Annotated[float, BeforeValidator(_ratio), Field(ge=0.1, le=10)]
Name = Annotated[str, AfterValidator(_topic_level)]
Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
VesselDays = Annotated[float, Field(ge=1)]
Point = tuple[Share, Share]
Polygon = Annotated[list[Point], Field(min_length=3, max_length=256)]


class Pose(Strict):
    """Where a camera is and where it points. Angles are in degrees."""

    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    height_m: PositiveFloat
    heading: float = Field(ge=-360, le=360)
    tilt: float = Field(0, gt=-90, lt=90)
    roll: float = Field(0, gt=-90, lt=90)
    field_of_view: float = Field(gt=0, lt=170)
    centre: Point = (0.5, 0.5)


class DirectionNames(Strict):
    """The operator's words for the two directions of a line, such as inbound and outbound."""

    left_to_right: Name | None = None
    right_to_left: Name | None = None


class CameraSettings(Strict):
    name: Name
    source: Secret
    detect_source: Secret | None = None
    user: Secret | None = None
    password: Secret | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    verify_certificate: bool | None = None
    ca_file: FilePath | None = None
    decoder: str = "software"
    aspect: Aspect | None = None
    fps: PositiveFloat | None = None
    poll_s: PositiveFloat = 1
    folder_fps: PositiveFloat = 5
    snapshots: bool = False
    follow: bool = False
    time_zone: ZoneInfo | None = None
    start: Annotated[datetime, BeforeValidator(_moment)] | None = None
    time_pattern: Annotated[str, AfterValidator(_time_pattern)] | None = None
    masks: list[Polygon] = []
    privacy: list[Polygon] = []
    zones: dict[Name, Polygon] = {}
    lines: dict[Name, tuple[Point, Point]] = {}
    directions: dict[Name, DirectionNames] = {}  # by line
    berths: list[Name] = []  # the zones that are berths
    pose: Pose | None = None
    _state: Path = PrivateAttr(default_factory=_usual_state)

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.ca_file and self.verify_certificate is False:
            raise ValueError("`ca_file` is for checking the certificate, and `verify_certificate` is false: drop one")
        if self.follow and not self.snapshots:
            raise ValueError("only a folder of snapshots can be followed: set `snapshots` too, or give --snapshots")
        if unknown := self.directions.keys() - self.lines.keys():
            raise ValueError(f"`directions` names '{min(unknown)}', which is not one of the camera's `lines`")
        if unknown := set(self.berths) - self.zones.keys():
            raise ValueError(f"`berths` names '{min(unknown)}', which is not one of the camera's `zones`")
        return self

    @property
    def state(self) -> Path:
        """Its site's state folder."""
        return self._state

    @property
    def needs_authority(self) -> bool:
        """Whether its certificate is not to be trusted on first use."""
        return bool(self.verify_certificate or self.ca_file)

    def of_site(self, state: Path, time_zone: ZoneInfo | None) -> Self:
        camera = self.model_copy(update={"time_zone": time_zone} if time_zone and not self.time_zone else {})
        camera._state = state
        return camera

    def direction_name(self, line: str, direction: str) -> str | None:
        return getattr(self.directions.get(line), direction, None)


class DetectSettings(Strict):
    rate_hz: PositiveFloat = 2.5
    idle_rate_hz: PositiveFloat = 1
    sweep_s: NonNegativeFloat = 15
    key_frame_s: float | None = Field(None, ge=0, le=4)

    @property
    def longest_skip_s(self) -> float:
        """A site that has raised `idle_rate_hz` for fast craft keeps that rate."""
        if self.key_frame_s is not None:
            return self.key_frame_s
        return 2 if self.idle_rate_hz <= 1 else 1 / self.idle_rate_hz


class DetectorScores(Strict):
    """Thresholds on the detector's score. Detectors score differently, so each bundle states its own.

    The values here are for bundles that state none, and must not change.
    """

    # The defaults of the settings with the same names, in `track` and `identity`.
    start_score: Share = 0.4
    keep_score: Share = 0.15
    moving_score: Share = 0.45
    still_score: Share = 0.65

    confident_score: Share = 0.35  # from this, a box counts as a vessel when regions are chosen and passes are merged
    search_score: Share = 0.5  # from this, a track that lay still and was lost is searched for in every frame
    occluder_score: Share = 0.6  # from this, a track that lies still counts as hiding the vessels behind it


class TrackSettings(Strict):
    start_score: Share = DetectorScores().start_score
    keep_score: Share = DetectorScores().keep_score
    confirm_frames: PositiveInt = 3
    lost_s: PositiveFloat = 5
    moored_lost_s: PositiveFloat = 120
    most_tracks: PositiveInt = 200


class StaySettings(Strict):
    arrival_s: PositiveFloat = 30
    absent_s: PositiveFloat = 300
    resume_s: float = Field(86_400, ge=0, le=1e8)


class Journey(Strict):
    between: tuple[Name, Name]
    seconds: PositiveFloat


class BundleDefaults(Strict):
    """A bundle's defaults for `identity` settings. A threshold is valid only for the calibration it was chosen on."""

    match_probability: float | None = Field(None, gt=0.5, lt=1)
    returning_share: float | None = Field(None, gt=0, lt=1)


class IdentitySettings(Strict):
    match_probability: float = Field(0.98, gt=0.5, lt=1)
    new_probability: float = Field(0.5, gt=0, lt=1)
    returning_share: float = Field(0.5, gt=0, lt=1)
    smallest_px: PositiveInt = 48
    moving_score: Share = DetectorScores().moving_score
    still_score: Share = DetectorScores().still_score
    completion: bool = True
    adapt: bool = True
    most_views: PositiveInt = 6
    least_travel: list[Journey] = []
    _bundle_probability: float = PrivateAttr(0.98)  # the bundle's own `match_probability`

    @property
    def _risk(self) -> float:
        """The accepted chance of a wrong match, for changes to the gallery.

        A site's lower threshold does not raise it: a wrong event is soon over, but a wrong view stays in the gallery.
        """
        return 1 - max(self.match_probability, self._bundle_probability)

    @property
    def sure_probability(self) -> float:
        """Only a match this likely adds a view to the gallery, because a wrong view causes more wrong matches."""
        return 1 - self._risk / 4

    @property
    def merge_probability(self) -> float:
        """Two ids are joined if they are one vessel with this probability. A lower one would join sister ships."""
        return 1 - self._risk / 2

    def with_defaults(self, defaults: BundleDefaults) -> Self:
        """Use the bundle's values for the settings that the site has not given."""
        settings = self.model_copy(update=defaults.model_dump(exclude_none=True, exclude=self.model_fields_set))
        settings._bundle_probability = defaults.match_probability or self._bundle_probability
        return settings


def _registration_pattern(pattern: str) -> str:
    if sum(map(pattern.count, "#@?")) < 2 or not re.fullmatch(r"[\w#@? ./-]{3,30}", pattern):
        raise ValueError("write # for a digit, @ for a letter and ? for either, at least twice, as in 'VE ####'")
    return pattern


class TextSettings(Strict):
    enabled: bool = True
    models: Folder | None = None
    registrations: list[Annotated[str, AfterValidator(_registration_pattern)]] = []
    ignore: list[str] = []


class MqttSettings(Strict):
    url: Secret | None = None
    user: Secret | None = None
    password: Secret | None = None
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    embedded_port: int = Field(1883, ge=0, le=65535)
    home_assistant: bool = False


AlertKind = Literal["watched", "unknown", "silent", "other_hull", "other_name"]


class NotifySettings(Strict):
    name: Name
    url: Secret
    alerts: list[AlertKind] = list(get_args(AlertKind))
    cameras: list[Name] = []  # empty for all
    picture: bool = True


def _named_by_position(entries: Any) -> Any:
    """An entry may be a bare URL."""
    if not isinstance(entries, list | tuple):
        return entries
    entries = [{"url": entry} if isinstance(entry, str) else entry for entry in entries]
    return [{"name": str(n)} | entry if isinstance(entry, dict) else entry for n, entry in enumerate(entries, 1)]


def _distinct_names(destinations: list[NotifySettings]) -> list[NotifySettings]:
    if len({one.name for one in destinations}) < len(destinations):
        raise ValueError("two entries have the same name")
    return destinations


class WebSettings(Strict):
    enabled: bool = True
    address: str = "127.0.0.1:8470"
    token: Secret | None = None
    password: Secret | None = None
    trusted_proxies: list[IPvAnyNetwork] = []

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0].strip("[]") or LOOPBACK


class EvidenceSettings(Strict):
    frame: bool = True
    clip_s: float = Field(10, ge=0, le=60)


class Limits(Strict):
    waiting_events: PositiveInt = 2_000_000
    event_days: PositiveFloat = 90
    least_free_mb: NonNegativeFloat = 200
    passages: PositiveInt = 10_000_000
    passage_days: PositiveFloat | None = None
    vessel_days: VesselDays | None = None
    pictures_mb: PositiveFloat | None = None  # by default it follows the disk
    observations_mb: PositiveFloat | None = None
    picture_days: PositiveFloat | None = 90


class AisSettings(Strict):
    source: str | None = None
    start: datetime | None = None
    day_first: bool | None = None
    alive_s: PositiveFloat = 60
    silent_s: PositiveFloat = 400


class Site(Strict):
    node: Name = Field(default_factory=socket.gethostname)
    state: Folder = Field(default_factory=_usual_state)
    gallery: Secret | None = None
    models: Folder | None = None
    trunk: Folder | None = None
    backend: Literal["auto", BackendName] = "auto"
    precision: Literal["auto", Precision] = "auto"
    threads: PositiveInt | None = None
    time_zone: ZoneInfo | None = None
    log_format: Literal["text", "json"] = "text"
    cameras: list[CameraSettings] = Field([], max_length=MOST_CAMERAS)
    detect: DetectSettings = DetectSettings()
    track: TrackSettings = TrackSettings()
    stays: StaySettings = StaySettings()
    identity: IdentitySettings = IdentitySettings()
    text: TextSettings = TextSettings()
    mqtt: MqttSettings = MqttSettings()
    web: WebSettings = WebSettings()
    notify: Annotated[list[NotifySettings], BeforeValidator(_named_by_position), AfterValidator(_distinct_names)] = []
    evidence: EvidenceSettings = EvidenceSettings()
    limits: Limits = Limits()
    ais: AisSettings = AisSettings()
    _file_lists_cameras: bool = PrivateAttr(False)

    @property
    def file_lists_cameras(self) -> bool:
        """Whether its file has a list of cameras, even an empty one."""
        return self._file_lists_cameras

    @field_validator("cameras")
    @classmethod
    def _belong_to_site(cls, cameras: list[CameraSettings], info: ValidationInfo) -> list[CameraSettings]:
        return [one.of_site(info.data.get("state", one.state), info.data.get("time_zone")) for one in cameras]

    @model_validator(mode="after")
    def _check_camera_names(self) -> Self:
        names = [camera.name for camera in self.cameras]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two cameras are named '{twice[0]}': give each as NAME=SOURCE")
        if unknown := {name for journey in self.identity.least_travel for name in journey.between} - set(names):
            raise ValueError(f"identity.least_travel names '{min(unknown)}', which is not a camera")
        return self

    @model_validator(mode="after")
    def _check_forgetting(self) -> Self:
        if self.gallery and self.limits.vessel_days:
            raise ValueError(ONE_NODE_FORGETS)
        return self

    def with_defaults(self, defaults: BundleDefaults) -> Self:
        return self.model_copy(update={"identity": self.identity.with_defaults(defaults)})

    def with_detector_scores(self, scores: DetectorScores) -> Self:
        """Use the bundle's score thresholds for the settings that the site has not given."""
        sections = {}
        for name, section in (("track", self.track), ("identity", self.identity)):
            not_given = set(type(section).model_fields) - section.model_fields_set
            sections[name] = section.model_copy(update=scores.model_dump(include=not_given))
        return self.model_copy(update=sections)


def read_site(path: Path | None, flags: dict[str, Any], cameras: list[dict[str, Any]]) -> Site:
    """Read the file, then apply the command line. A camera named in both keeps the settings that only the file has."""
    settings = _without_blanks(read_yaml(path)) if path else {}
    file_lists_cameras = "cameras" in settings
    for place, value in flags.items():
        *sections, name = place.split(".")
        section = settings.setdefault(sections[0], {}) if sections else settings
        if value is not None and isinstance(section, dict):
            section[name] = value
    if isinstance(configured := settings.setdefault("cameras", []), list):
        by_name = {str(one.get("name")): one for one in configured if isinstance(one, dict)}
        for camera in cameras:
            if known := by_name.pop(camera["name"], None):
                known.update(camera)
            else:
                configured.append(camera)
    flagged = any(value is not None for value in flags.values())
    origin = f"{path}, with the command line" if path and flagged else path or "The command line"
    site = validated(Site, settings, origin, MANUAL)
    site._file_lists_cameras = file_lists_cameras
    return site


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out empty sections, such as one whose lines are all commented out."""
    return {name: value for name, value in settings.items() if value is not None or name not in Site.model_fields}
