"""A vessel's stored details, and how two vessels' details are merged."""

import json
from dataclasses import dataclass, fields
from typing import Any

from edge.core.events import NameSource


@dataclass(frozen=True)
class Vessel:
    """The fields are columns of the `vessels` table, here and in a shared gallery."""

    id: str
    enrolled_at: str
    name: str | None
    notes: str
    apart: str  # a JSON list of the vessels that an operator has said are different from this one
    mmsi: int | None
    ais_name: str | None
    ship_type: str | None
    # These have defaults because the records for an undo that earlier versions stored lack them.
    given_registration: str | None = None
    given_type: str | None = None
    given_length_m: float | None = None
    read_name: str | None = None
    read_registration: str | None = None
    readings: str | None = None  # its painted text, as `pack_readings` writes it

    @classmethod
    def blank(cls, vessel_id: str, enrolled_at: str) -> "Vessel":
        return cls(vessel_id, enrolled_at, None, "", "[]", None, None, None)

    @property
    def known_as(self) -> str | None:
        return self.name or self.ais_name or self.read_name

    @property
    def name_source(self) -> NameSource | None:
        return "operator" if self.name else "ais" if self.ais_name else "read" if self.read_name else None

    @property
    def registration(self) -> str | None:
        return self.given_registration or self.read_registration

    def as_announced(self) -> dict[str, Any]:
        """The fields that events carry."""
        return {
            "name": self.known_as,
            "name_source": self.name_source,
            "registration": self.registration,
            "mmsi": self.mmsi,
            "ship_type": self.given_type or self.ship_type,
        }

    def age_order(self) -> tuple[str, str]:
        """The sort key for merges. The older id stays, so every node keeps the same id in any order of merges."""
        return self.enrolled_at, self.id


COLUMNS = tuple(field.name for field in fields(Vessel))
DETAILS = COLUMNS[2:]  # the columns that can be edited
TRANSPONDER = ("mmsi", "ais_name", "ship_type")  # the details that come from AIS
GIVEN = ("given_registration", "given_type", "given_length_m")  # those that operators enter, beside name and notes
READ = ("read_name", "read_registration", "readings")  # those that are worked out from the passages' text
NAME_SOURCE = """CASE WHEN name IS NOT NULL THEN 'operator' WHEN ais_name IS NOT NULL THEN 'ais'
                      WHEN read_name IS NOT NULL THEN 'read' END"""  # `Vessel.name_source` in SQL


def merged_details(kept: Vessel, gone: Vessel) -> dict[str, str | float | None]:
    """No name or note is lost. Merging the same vessel a second time adds nothing."""
    notes = kept.notes
    other_name = f"Also named {gone.name}" if kept.name and gone.name not in (None, kept.name) else ""
    for addition in filter(None, (gone.notes, other_name)):
        if f"\n{addition}\n" not in f"\n{notes}\n":
            notes = f"{notes}\n{addition}" if notes else addition
    apart = {*json.loads(kept.apart), *json.loads(gone.apart)} - {kept.id, gone.id}
    with_ais = kept if kept.mmsi else gone
    return {
        "name": kept.name or gone.name,
        "notes": notes,
        "apart": json.dumps(sorted(apart)),
        **{name: getattr(with_ais, name) for name in TRANSPONDER},
        **{name: getattr(kept, name) or getattr(gone, name) for name in (*GIVEN, *READ)},
    }
