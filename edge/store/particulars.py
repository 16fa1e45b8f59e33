"""A vessel's particulars for the register: what an operator has entered, else the fleet list's, else what was heard."""

from typing import NamedTuple

from edge.core.names import registration_key
from edge.store.fleet import FleetEntry, FleetTable
from edge.store.vessels import Vessel


class Particulars(NamedTuple):
    name: str | None = None
    registration: str | None = None
    mmsi: int | None = None
    ship_type: str | None = None
    length_m: float | None = None
    name_source: str | None = None


def particulars(vessel: Vessel | None, fleet: FleetTable, heard_mmsi: int | None = None) -> Particulars:
    """`heard_mmsi` is that of one passage, which may have no vessel."""
    vessel = vessel or Vessel("", "")
    mmsi = vessel.mmsi or heard_mmsi
    entry = fleet_entry(vessel, fleet, mmsi) or FleetEntry(0, None, None)
    return Particulars(
        vessel.known_as or entry.name,
        vessel.given_registration or entry.registration or vessel.read_registration,
        mmsi or entry.mmsi,
        vessel.given_type or entry.ship_type or vessel.ship_type,
        vessel.given_length_m or entry.length_m,
        vessel.name_source or ("list" if entry.name else None),
    )


def fleet_entry(vessel: Vessel, fleet: FleetTable, heard_mmsi: int | None = None) -> FleetEntry | None:
    """Many vessels share a name, so an entry that only has the name must not have another registration or MMSI."""
    mmsi = vessel.mmsi or heard_mmsi
    registration = vessel.registration
    if registration and (entry := fleet.entry_for(registration, [])):
        return entry
    entry = fleet.entry_with_mmsi(mmsi) or fleet.entry_for(None, [vessel.name, vessel.ais_name, vessel.read_name])
    if not entry or (mmsi and entry.mmsi and mmsi != entry.mmsi):
        return None
    is_other = (
        registration and entry.registration and registration_key(registration) != registration_key(entry.registration)
    )
    return None if is_other else entry
