"""The gallery: vessels, their passages and pictures, and what operators do to them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Response
from pydantic import StrictFloat, StrictInt

from edge.alerts.watchlist import Watchlist
from edge.core.errors import HullprintError, NotFoundError
from edge.register.corrections import Corrections
from edge.register.particulars_entry import enter_particulars
from edge.store.correction_history import CorrectionHistory
from edge.store.listing import LAST, Listing, Record
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise

routes = APIRouter()

Field = Body(embed=True)


@routes.get("/vessels")
def vessels(
    gallery: OpenGallery,
    after: str = "",
    limit: Limit = 100,
    q: Annotated[str, Query(max_length=200)] = "",
    order: Literal["enrolled", "seen"] = "enrolled",
) -> list[Record]:
    return Listing(gallery).vessels(after, limit, q, recent=order == "seen")


@routes.get("/vessels/{vessel_id}")
def vessel(vessel_id: str, gallery: OpenGallery) -> Record:
    record = Listing(gallery).vessel(vessel_id)
    return record | {
        "watched_by": Watchlist(gallery).rows_for(Corrections(gallery).vessel(vessel_id)),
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
    seen = previous_registration, previous_mmsi, previous_ship_type, previous_length_m
    if all(value is None for value in (name, notes, *typed.values())):
        remedy = "Send `name`, `notes`, `registration`, `mmsi`, `ship_type` or `length_m`, as application/json."
        raise HullprintError("There is nothing to change", remedy)
    with gallery.transaction():
        Corrections(gallery).edit(vessel_id, name, notes, previous_name, previous_notes)
        enter_particulars(gallery, vessel_id, typed, dict(zip(typed, seen, strict=True)))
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
    return Listing(gallery).vessel(Corrections(gallery).merge(vessel_id, other_vessel_id))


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


@routes.delete("/vessels/{vessel_id}", status_code=204)
def forget(
    vessel_id: str,
    gallery: OpenGallery,
    summarise: Summarise,
    former_id_count: Annotated[int | None, Query(ge=0)] = None,
) -> None:
    Corrections(gallery).forget(vessel_id, former_id_count)
    summarise(f"Forgot vessel {vessel_id[:8]}")


@routes.get("/passages/{track_id}")
def passage(track_id: str, gallery: OpenGallery) -> Record:
    record = Listing(gallery).passage(track_id)
    corrections = CorrectionHistory(gallery).of_passage(track_id, record["vessel_id"])
    return record | {"corrections": corrections, "alerts": gallery.alerts.of_track(track_id)}


@routes.get("/passages/{track_id}/picture", response_class=Response)
def picture(track_id: str, gallery: OpenGallery, view: bool = False) -> Response:
    return Response(Listing(gallery).picture(track_id, view), media_type="image/jpeg")


@routes.get("/passages/{track_id}/texts/{position}", response_class=Response)
def text_patch(track_id: str, position: Number, gallery: OpenGallery) -> Response:
    """The patch that a line of the passage's `texts` was read from."""
    if not (jpeg := gallery.texts.patch(track_id, position)):
        raise NotFoundError("There is no patch of that text", "It may have expired, or be kept by another node.")
    return Response(jpeg, media_type="image/jpeg")


@routes.get("/corrections")
def corrections(
    gallery: OpenGallery, vessel_id: str = "", involving: bool = False, before: Before = LAST, limit: Limit = 100
) -> list[Record]:
    return CorrectionHistory(gallery).page(_present(gallery, vessel_id), before, limit, involving)


def _present(gallery: OpenGallery, vessel_id: str) -> str | None:
    return Corrections(gallery).vessel(vessel_id).id if vessel_id else None
