"""What a subscriber to a run's events has been told about each labelled boat."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePath

from tests.benchmarks.canal_week.labels import SAME_BOX, iou


@dataclass
class Told:
    """About one labelled snapshot."""

    vessel_id: str | None = None  # after all events
    heading: str | None = None
    # Whether it had been matched rightly when its track ended. A wrong match counts even if it was taken back.
    # None without a match, or if no label of that id says.
    is_right: bool | None = None


@dataclass
class Track:
    boxes: list = field(default_factory=list)
    labels: set = field(default_factory=set)
    vessel_id: str | None = None
    has_ended: bool = False


class Subscriber:
    def __init__(self, events, labels):
        self.told = defaultdict(Told)  # by label
        self._tracks = defaultdict(Track)
        self._members = defaultdict(set)  # by vessel id, its tracks' ids
        # A track's later snapshots also say who it was in its first event.
        for event in events:
            self._locate(event["data"], labels)
        for event in events:
            self._hear(event["type"].removeprefix("hullprint."), event["data"])

    def boxes_of_ids(self):
        """For each id that has a track in the end, all the boxes in which it was seen."""
        kept = (members for vessel_id, members in self._members.items() if vessel_id and members)
        return [[box for track_id in members for box in self._tracks[track_id].boxes] for members in kept]

    def _locate(self, data, labels):
        if "box" not in data:
            return
        track = self._tracks[data["track_id"]]
        for snapshot in [data, *(data.get("snapshots") or [])]:
            track.boxes.append(snapshot["box"])
            label = labels.get(PurePath(snapshot.get("file") or "").name)
            if label and iou(label.box, snapshot["box"]) >= SAME_BOX:
                track.labels.add(label)

    def _hear(self, kind, data):
        if kind == "vessel.merged":
            for track_id in list(self._members[data["from_vessel_id"]]):
                self._move(track_id, data["vessel_id"])
        if not data.get("track_id"):
            return
        track = self._tracks[data["track_id"]]
        track.has_ended |= kind == "track.ended"
        for label in track.labels:
            told = self.told[label]
            told.heading = data.get("heading") or told.heading
            if kind.startswith("identity.") and not track.has_ended and told.is_right is not False:
                told.is_right = self._is_own(label, track, data["vessel_id"]) if kind == "identity.matched" else None
        if kind.startswith("identity."):
            self._move(data["track_id"], data["vessel_id"])

    def _is_own(self, label, track, vessel_id):
        """An id belongs to the earliest of its other snapshots that the labels can compare with this one."""
        held = {one for track_id in self._members[vessel_id] for one in self._tracks[track_id].labels}
        answers = map(label.is_same, sorted(held - track.labels, key=lambda one: one.file))
        return next((one for one in answers if one is not None), None)

    def _move(self, track_id, vessel_id):
        track = self._tracks[track_id]
        self._members[track.vessel_id].discard(track_id)
        self._members[vessel_id].add(track_id)
        track.vessel_id = vessel_id
        for label in track.labels:
            self.told[label].vessel_id = vessel_id
