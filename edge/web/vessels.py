"""The gallery: vessels, and what operators do to them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import StrictFloat, StrictInt

from edge.alerts.watchlist import Watchlist
from edge.core.errors import HullprintError
from edge.identity.corrections import Corrections
from edge.identity.history import History
from edge.store.database import LAST
from edge.store.listing import Listing, Order, Record
from edge.web.context import Before, Limit, OpenGallery, Summarise

routes = APIRouter()

Field = Body(embed=True)


@routes.get("/vessels")
def vessels(
    gallery: OpenGallery,
    after: str = "",
    limit: Limit = 100,
    q: Annotated[str, Query(max_length=200)] = "",
    order: Order = "enrolled",
    of_type: Annotated[str, Query(alias="type", max_length=200)] = "",
    registration: Annotated[str, Query(max_length=200)] = "",
) -> list[Record]:
    """List the vessels, the oldest first unless an `order` is given.

    `q` searches by word prefix in ids, merged ids, names, notes, MMSIs and types, and lists the newest first. With a
    `registration`, those that have that very one. Each has `vessel_id`, `enrolled_at`, `last_seen_at`, `sightings` (its
    number of passages), `name`, `name_source`, `registration`, `mmsi`, `ship_type`, and `pictured_by`, the track of its
    best view.
    """
    if registration:
        return list(
            map(Listing(gallery).summary, gallery.vessels.present(gallery.vessels.with_registration(registration)))
        )
    return Listing(gallery).vessels(after, limit, q, order, of_type)


@routes.get("/types")
def types(gallery: OpenGallery) -> list[Record]:
    """For each `type`, how many vessels are `known` and `guessed` to be of it."""
    return gallery.types.counts()


@routes.get("/vessels/{vessel_id}")
def vessel(vessel_id: str, gallery: OpenGallery) -> Record:
    """One vessel. An id that was merged gives the vessel that it was merged into.

    Beside a listed vessel's fields, it has `notes`, `views`, `former_ids`, `read_registration`, and its `particulars`
    as the register shows them. `name` is the first of `given_name`, `ais_name` and `read_name`. `given_registration`,
    `given_mmsi`, `given_type` and `given_length_m` are as entered, and `same_registration` lists other vessels with its
    registration. `watch_entry` is the watchlist's entry for its id, `watched_by` every row that fits it, and `alerts`
    how many it has raised.

    Each of its `texts` has `text`, `kind`, `score`, the number of `passages` that it was combined from, and
    `is_corrected`. Its `patch` is the `track_id` and `position` of its clearest picture, and `read_on` the same for
    correcting it; either may be null.
    """
    record = Listing(gallery).vessel(vessel_id)
    return record | {
        "watched_by": Watchlist(gallery).rows_for(gallery.existing_vessel(vessel_id)),
        "alerts": gallery.alerts.count_of_vessel(record["vessel_id"]),
    }


@routes.patch("/vessels/{vessel_id}")
def describe(
    vessel_id: str,
    gallery: OpenGallery,
    summarise: Summarise,
    name: Annotated[str | None, Field] = None,
    notes: Annotated[str | None, Field] = None,
    previous_name: Annotated[str | None, Field] = None,
    previous_notes: Annotated[str | None, Field] = None,
    registration: Annotated[str | None, Field] = None,
    mmsi: Annotated[StrictInt | str | None, Field] = None,
    ship_type: Annotated[str | None, Field] = None,
    length_m: Annotated[StrictFloat | str | None, Field] = None,
    previous_registration: Annotated[str | None, Field] = None,
    previous_mmsi: Annotated[StrictInt | str | None, Field] = None,
    previous_ship_type: Annotated[str | None, Field] = None,
    previous_length_m: Annotated[StrictFloat | str | None, Field] = None,
) -> Record:
    """Set any of its particulars or its notes. An empty text removes one.

    With `previous_name` (empty for none), `previous_notes` and so on, it answers 409 if that is no longer the stored
    value.
    """
    typed = {"registration": registration, "mmsi": mmsi, "ship_type": ship_type, "length_m": length_m}
    seen = previous_name, previous_notes, previous_registration, previous_mmsi, previous_ship_type, previous_length_m
    if all(value is None for value in (name, notes, *typed.values())):
        remedy = "Send `name`, `notes`, `registration`, `mmsi`, `ship_type` or `length_m`, as application/json."
        raise HullprintError("There is nothing to change", remedy)
    Corrections(gallery).edit(vessel_id, name, notes, dict(zip(["name", "notes", *typed], seen, strict=True)), **typed)
    summarise(f"Edited vessel {vessel_id[:8]}")
    return Listing(gallery).vessel(vessel_id)


@routes.delete("/vessels/{vessel_id}/mmsi")
def untie(vessel_id: str, gallery: OpenGallery, summarise: Summarise) -> Record:
    """Remove a wrong MMSI, with the name and the type that came with it."""
    Corrections(gallery).untie(vessel_id)
    summarise(f"Removed the MMSI of vessel {vessel_id[:8]}")
    return Listing(gallery).vessel(vessel_id)


@routes.post("/vessels/{vessel_id}/merge")
def merge(vessel_id: str, other_vessel_id: Annotated[str, Field], gallery: OpenGallery, summarise: Summarise) -> Record:
    """Merge the two, and give the one that stays. The merge is that vessel's latest correction."""
    summarise(f"Merged vessels {vessel_id[:8]} and {other_vessel_id[:8]}")
    Corrections(gallery).merge(vessel_id, other_vessel_id)
    return Listing(gallery).vessel(vessel_id)


@routes.post("/vessels/{vessel_id}/split")
def split(
    vessel_id: str,
    track_ids: Annotated[list[str], Field],
    gallery: OpenGallery,
    summarise: Summarise,
    keep_identity: Annotated[bool, Field] = False,
) -> Record:
    """Move these passages to a new vessel, and give that.

    With `keep_identity` they keep the id, name, notes and watchlist entry, and the others move.
    """
    summarise(f"Split vessel {vessel_id[:8]}")
    return Listing(gallery).vessel(Corrections(gallery).split(vessel_id, track_ids, keep_identity))


@routes.post("/vessels/{vessel_id}/stays")
def assign_stay(
    vessel_id: str, stay_id: Annotated[str, Field], gallery: OpenGallery, summarise: Summarise
) -> dict[str, int]:
    """Give it all passages of that stay, as one `correction`."""
    number = Corrections(gallery).assign_stay(stay_id, vessel_id)
    summarise(f"Assigned a stay to vessel {vessel_id[:8]}")
    return {"correction": number}


@routes.delete("/vessels/{vessel_id}", status_code=204)
def forget(
    vessel_id: str,
    gallery: OpenGallery,
    summarise: Summarise,
    former_id_count: Annotated[int | None, Query(ge=0)] = None,
) -> None:
    """Forget it. It answers 409 if it has more `former_ids` than `former_id_count`, so has been merged since."""
    Corrections(gallery).forget(vessel_id, former_id_count)
    summarise(f"Forgot vessel {vessel_id[:8]}")


@routes.get("/corrections")
def corrections(
    gallery: OpenGallery, vessel_id: str = "", involving: bool = False, before: Before = LAST, limit: Limit = 100
) -> list[Record]:
    """List the corrections, or one vessel's. `involving` adds those in which it is the other vessel.

    Each has the fields of a correction event, its `number` (they rise, with gaps), `at`, `undoable` and `is_undone`.
    `decided_by` is `operator`, or `models` for the daemon's merges and splits. `is_redo` is true for an undo that
    restores what was undone, and `text` is the right text of a `reread`. `vessel` and `other_vessel` are each an id as
    it was, as in a passage's history, or null if forgotten.
    """
    return History(gallery).corrections(vessel_id, before, limit, involving)
