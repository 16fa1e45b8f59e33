"""A vessel's particulars for the register: what an operator has entered, else the fleet list's, else what was heard."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from edge.core.names import registration_key
from edge.store.fleet import FleetEntry, FleetTable, LoadedFleet
from edge.store.vessel_types import VesselType, VesselTypes
from edge.store.vessels import Vessel, Vessels

_UNLISTED = FleetEntry(0, None, None)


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
    entry = fleet_entry(vessel, fleet, mmsi) or _UNLISTED
    return Particulars(
        vessel.known_as or entry.name,
        vessel.given_registration or entry.registration or vessel.read_registration,
        mmsi or entry.mmsi,
        vessel.given_type or entry.ship_type or vessel.ship_type,
        vessel.given_length_m or entry.length_m,
        vessel.name_source or ("list" if entry.name else None),
    )


def all_particulars(vessels: Iterable[Vessel], fleet: FleetTable) -> dict[str, Particulars]:
    """By id. For many vessels this is much quicker than one at a time."""
    loaded = LoadedFleet(fleet)
    return {one.id: particulars(one, loaded) for one in vessels}


def described(
    vessels: Vessels, fleet: FleetTable, types: VesselTypes, ids: Collection[str | None]
) -> dict[str | None, dict[str, Any]]:
    """By id, the fields that a report has for a vessel. They are empty for None, and for an id that is gone."""
    found: dict[Any, Particulars] = all_particulars(vessels.present(ids), fleet)
    guesses: dict[Any, VesselType] = types.guesses(ids)
    unknown = Particulars()
    return {one: {"vessel_id": one} | with_guess(found.get(one, unknown), guesses.get(one)) for one in ids}


def with_guess(known: Particulars, guess: VesselType | None) -> dict[str, Any]:
    """A type is guessed only where none is known."""
    guess = None if known.ship_type else guess
    return known._asdict() | {"guessed_type": guess and guess.type, "type_probability": guess and guess.probability}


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
