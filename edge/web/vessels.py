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
    """With a `registration`, those that have that very one."""
    if registration:
        return list(
            map(Listing(gallery).summary, gallery.vessels.present(gallery.vessels.with_registration(registration)))
        )
    return Listing(gallery).vessels(after, limit, q, order, of_type)


@routes.get("/types")
def types(gallery: OpenGallery) -> list[Record]:
    return gallery.types.counts()


@routes.get("/vessels/{vessel_id}")
def vessel(vessel_id: str, gallery: OpenGallery) -> Record:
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
    Corrections(gallery).untie(vessel_id)
    summarise(f"Removed the MMSI of vessel {vessel_id[:8]}")
    return Listing(gallery).vessel(vessel_id)


@routes.post("/vessels/{vessel_id}/merge")
def merge(vessel_id: str, other_vessel_id: Annotated[str, Field], gallery: OpenGallery, summarise: Summarise) -> Record:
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
    summarise(f"Split vessel {vessel_id[:8]}")
    return Listing(gallery).vessel(Corrections(gallery).split(vessel_id, track_ids, keep_identity))


@routes.post("/vessels/{vessel_id}/stays")
def assign_stay(
    vessel_id: str, stay_id: Annotated[str, Field], gallery: OpenGallery, summarise: Summarise
) -> dict[str, int]:
    """Give it all passages of that stay."""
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
    Corrections(gallery).forget(vessel_id, former_id_count)
    summarise(f"Forgot vessel {vessel_id[:8]}")


@routes.get("/corrections")
def corrections(
    gallery: OpenGallery, vessel_id: str = "", involving: bool = False, before: Before = LAST, limit: Limit = 100
) -> list[Record]:
    return History(gallery).corrections(vessel_id, before, limit, involving)
