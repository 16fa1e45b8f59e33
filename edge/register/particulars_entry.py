"""What operators enter about a vessel beside its name: its registration, MMSI, type and length."""

from collections.abc import Callable, Mapping

from edge.core.errors import ConflictError, HullprintError
from edge.core.lengths import read_length_m
from edge.core.mmsi import read_mmsi
from edge.core.names import LONGEST_NAME, clean_name
from edge.register.corrections import Corrections
from edge.store.gallery import Gallery

Typed = str | int | float | None

# By field: its column, and the function that reads what was typed.
FIELDS: dict[str, tuple[str, Callable[[str], Typed]]] = {
    "registration": ("given_registration", lambda text: _clean("registration", text)),
    "mmsi": ("mmsi", read_mmsi),
    "ship_type": ("given_type", lambda text: _clean("type", text)),
    "length_m": ("given_length_m", read_length_m),
}


def enter_particulars(
    gallery: Gallery, vessel_id: str, typed: Mapping[str, Typed], previous: Mapping[str, Typed] = {}
) -> None:
    """None leaves a value as it is, and empty text removes it.

    `previous` holds the values that the user saw. If someone has changed one since, the edit is refused.
    """
    corrections = Corrections(gallery)
    with gallery.transaction():
        vessel = corrections.vessel(vessel_id)
        changes: dict[str, Typed] = {}
        for field, value in typed.items():
            column, _ = FIELDS[field]
            stored = getattr(vessel, column)
            if value is None or (new := _read(field, value)) == stored:
                continue
            seen = previous.get(field)
            if seen is not None and str(seen) != str(stored or "") and _read(field, seen) != stored:
                raise ConflictError(f"Someone has changed its {field} meanwhile", "Read it again, and then save.")
            changes[column] = new
        if "mmsi" in changes and vessel.mmsi:
            corrections.untie(vessel.id)  # the name and the type that came with it go too
        if changes:
            gallery.edit(vessel.id, **changes)
            corrections.record("described", vessel.id)


def _read(field: str, value: Typed) -> Typed:
    text = str(value).strip()
    return FIELDS[field][1](text) if text else None


def _clean(what: str, text: str) -> str:
    try:
        return clean_name(text)
    except HullprintError:
        raise HullprintError(
            f"That {what} cannot be used", f"Give up to {LONGEST_NAME} printable characters."
        ) from None
