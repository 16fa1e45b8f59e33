"""The events of stays. They follow from what deriving has changed, whoever has caused that."""

from edge.core.events import ZoneData, seconds_between
from edge.store.movements import Visits
from edge.store.stays import StayChange
from edge.store.vessels import Vessels


def stay_event(change: StayChange, visits: Visits, vessels: Vessels) -> tuple[str, ZoneData]:
    """Its kind and its data."""
    is_there = change.kind in ("began", "resumed")
    track = visits.track_at(change.visit, change.at, is_entry=change.kind == "began")
    data = ZoneData(
        **vessels.with_names(track.with_vessel(change.vessel_id)),
        area=change.berth,
        entered_at=change.arrived_at,
        dwell_s=None if is_there else seconds_between(change.arrived_at, change.at),
        observed=change.observed,
        stay_id=change.stay_id,
        resumed=change.kind == "resumed",
        withdrawn=change.kind == "withdrawn",
    )
    return "zone.entered" if is_there else "zone.left", data
