"""One confirmed track, with all that is known about who it is."""

from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from edge.core.boxes import rounded
from edge.core.events import Crossing, TrackData, Transmission
from edge.track.areas import Route
from edge.track.state import TrackState
from edge.window.buffer import WindowBuffer
from edge.window.crop import Crop

Verdict = Literal["matched", "new", "uncertain"]
Standing = tuple[Verdict | None, str | None, int | None]

FIRST_PAUSE_S, LONGEST_PAUSE_S = 1.5, 600


@dataclass(eq=False)
class Passage:
    camera: str
    track: TrackState
    window: WindowBuffer
    route: Route
    first_s: float  # this and `last_s` are on the clock that the cameras share
    last_s: float
    track_id: str = field(default_factory=lambda: str(uuid4()))
    seen_at: str | None = None  # the time of `last_s`, in UTC
    file: str | None = None
    snapshot: bool = False
    vessel_id: str | None = None
    verdict: Verdict | None = None
    settled: bool = False  # no further look could change the verdict
    confirmed: bool = False  # by an operator, whose word stands
    ais: Transmission | None = None
    announced: Standing = (None, None, None)
    alerts: set[str] = field(default_factory=set)
    looks: int = 0
    _looked: tuple[list[Crop], bool] = field(default_factory=lambda: ([], False))
    _next_look_s: float = 0

    @property
    def mmsi(self) -> int | None:
        return self.ais.mmsi if self.ais else None

    @property
    def standing(self) -> Standing:
        """A change of this is worth an identity event."""
        return self.verdict, self.vessel_id, self.mmsi

    def follow(self, vessel_id: str | None, confirmed: bool) -> None:
        """Take what the gallery says, which whoever changed it has announced."""
        if vessel_id != self.vessel_id:
            self.vessel_id, self.verdict = vessel_id, "matched" if vessel_id else None if confirmed else "uncertain"
            self.announced = self.verdict, vessel_id, self.announced[2]
        self.confirmed = confirmed

    def reopen(self) -> None:
        """There is news from elsewhere than the picture."""
        self.settled, self._looked, self._next_look_s = False, ([], False), 0

    def look_is_due(self, ending: bool) -> bool:
        """Looks grow rarer, so that a vessel moored for days costs next to nothing."""
        if self.settled or self.confirmed or not self.window.crops:
            return False
        crops, was_complete = self._looked
        changed = self.window.crops != crops
        if ending:
            return changed or self.vessel_id is None
        completed = self.window.complete and not was_complete
        return self.window.ready and (completed or (changed and self.last_s >= self._next_look_s))

    def note_look(self) -> None:
        self._looked = list(self.window.crops), self.window.complete
        self._next_look_s = self.last_s + min(FIRST_PAUSE_S * 2 ** min(self.looks, 16), LONGEST_PAUSE_S)
        self.looks += 1

    def data(self) -> TrackData:
        return TrackData(
            camera=self.camera,
            track_id=self.track_id,
            vessel_id=self.vessel_id,
            box=rounded(self.track.box),
            stream_s=round(self.track.seen_s, 3),
            seen_at=self.seen_at,
            file=self.file,
            zones=self.route.zones,
            crossings=[Crossing(line=line, direction=direction) for line, direction in self.route.crossings],
            ais=self.ais,
        )
