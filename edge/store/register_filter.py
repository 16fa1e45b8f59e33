"""What to look for in the register, and which table and index answer that quickly."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from edge.core.local_time import Period
from edge.store.places import Places

# The condition of the indexes by time and by camera. It leaves out what never moved and got no verdict.
IS_PASSAGE = "(vessel_id IS NOT NULL OR verdict IS NOT NULL OR counted)"
# It leaves out a vessel that has only been found again where it lay, and what a recording has shown a second time.
IS_FIRST_SHOWING = """(repeats IS NULL OR NOT EXISTS (
    SELECT 1 FROM passages AS earlier
    WHERE earlier.track_id = found.repeats AND coalesce(earlier.vessel_id = found.vessel_id, true)))"""
# Nothing happens in a passage after its `last_at`, so the index can skip the vessel's earlier passages.
_VESSELS_PASSAGES = "vessel_id = :vessel_id AND last_at >= :start"
_OF_VESSEL = f"track_id IN (SELECT track_id FROM passages WHERE {_VESSELS_PASSAGES})"


@dataclass(frozen=True)
class Filter:
    """For passages, `period` applies to the crossing if a line or a direction is given. Otherwise it applies to
    entering the zone if one is given, and to the start of the passage if not."""

    period: Period = field(default_factory=Period)
    camera: str | None = None
    line: str | None = None
    direction: str | None = None  # left_to_right, right_to_left, or the operator's word
    zone: str | None = None
    vessel_id: str | None = None
    only_unsure: bool = False  # of crossings and stays: those without a vessel, or with a doubtful one
    began_earlier: bool = False  # only the passages that began before the period, and crossed a line in it
    other_nodes: bool = False  # include the passages that came with vessels from a shared gallery

    def parameters(self) -> dict[str, Any]:
        return asdict(self) | asdict(self.period)

    def checked(self, places: Places, at_berths: bool = False) -> Self:
        """Refuses a name that the register has never known."""
        places.check("camera", self.camera)
        places.check("line", self.line)
        places.check("direction", self.direction)
        places.check("berth" if at_berths else "zone", self.zone)
        return self


class Selection(NamedTuple):
    """The rows of one table that fit a filter, apart from the range of `time`. The table's alias is `found`."""

    table: str
    index_name: str  # given, because SQLite has no statistics to choose by
    time: str
    conditions: list[str]

    @property
    def where(self) -> str:
        return " AND ".join(self.conditions) or "true"

    @property
    def sql(self) -> str:
        """For the rows from the parameter `start` up to the parameter `stop`."""
        return f"""FROM {self.table} AS found INDEXED BY {self.index_name}
                   WHERE {self.where} AND {self.time} >= :start AND {self.time} < :stop"""


def select_passages(wanted: Filter) -> Selection:
    """One row for each passage: its first crossing or visit that fits, or else the passage itself."""
    selection = select_rows_of_passages(wanted)
    if selection.table == "passages":
        return selection
    fits = _crossing_conditions(wanted) if selection.table == "crossings" else ["zone = :zone"]
    is_first = f"""NOT EXISTS (SELECT 1 FROM {selection.table} INDEXED BY {selection.table}_by_track
                               WHERE track_id = found.track_id AND number < found.number
                               AND {selection.time} >= :since AND {" AND ".join(fits) or "true"})"""
    return selection._replace(conditions=[*selection.conditions, is_first])


def select_rows_of_passages(wanted: Filter) -> Selection:
    """Like `select_passages`, but with all of a passage's crossings or visits that fit."""
    if wanted.line or wanted.direction or wanted.only_unsure or wanted.began_earlier:
        return select_crossings(wanted)
    if wanted.zone:
        conditions = ["zone = :zone", *_given(wanted.camera and "camera = :camera", wanted.vessel_id and _OF_VESSEL)]
        return Selection(
            "visits", "visits_by_track" if wanted.vessel_id else "visits_by_zone", "entered_at", conditions
        )
    conditions = _given(
        wanted.camera and "camera = :camera",
        _VESSELS_PASSAGES if wanted.vessel_id else IS_PASSAGE,
        IS_FIRST_SHOWING,
        not wanted.other_nodes and "node IS NULL",
    )
    if wanted.vessel_id:
        # A vessel's whole list starts with where it was seen last.
        time = "last_at" if wanted == Filter(vessel_id=wanted.vessel_id, other_nodes=True) else "first_at"
        return Selection("passages", "passages_by_vessel", time, conditions)
    return Selection("passages", "passages_by_camera" if wanted.camera else "passages_by_time", "first_at", conditions)


def select_crossings(wanted: Filter) -> Selection:
    conditions = _crossing_conditions(wanted) + _given(
        wanted.camera and "camera = :camera",
        wanted.vessel_id and _OF_VESSEL,
        wanted.only_unsure and "NOT is_sure",
        wanted.began_earlier and "(SELECT first_at FROM passages WHERE track_id = found.track_id) < :since",
        wanted.zone
        and "EXISTS (SELECT 1 FROM visits INDEXED BY visits_by_track WHERE track_id = found.track_id AND zone = :zone)",
    )
    index = "crossings_by_track" if wanted.vessel_id else "crossings_by_line" if wanted.line else "crossings_by_time"
    return Selection("crossings", index, "at", conditions)


def select_stays(wanted: Filter, only_open: bool) -> Selection:
    """The stays that had not ended when the period began. `wanted.zone` is the berth."""
    conditions = _given(
        "left_at IS NULL" if only_open else "(left_at IS NULL OR left_at >= :since)",
        wanted.camera and "camera = :camera",
        wanted.zone and "berth = :zone",
        wanted.only_unsure and "NOT is_sure",
        wanted.vessel_id and "vessel_id = :vessel_id",
    )
    return Selection("stays", "stays_by_departure" if only_open else "stays_by_arrival", "arrived_at", conditions)


def _crossing_conditions(wanted: Filter) -> list[str]:
    return _given(wanted.line and "line = :line", wanted.direction and ":direction IN (direction, direction_name)")


def _given(*conditions: str | bool | None) -> list[str]:
    return [one for one in conditions if one and isinstance(one, str)]
