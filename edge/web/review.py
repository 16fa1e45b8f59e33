"""Routes for reviewing uncertain matches, and for undoing corrections."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body

from edge.register.review import Review
from edge.register.undo import Undo
from edge.store.listing import LAST, Listing, Record
from edge.web.context import Before, Limit, Number, OpenGallery

routes = APIRouter()


@routes.get("/review")
def pairs(gallery: OpenGallery, before: Before = LAST, limit: Limit = 20) -> list[Record]:
    listing = Listing(gallery)
    return [
        {
            "number": pair.number,
            "passage": listing.passage(pair.track_id),
            "candidate": asdict(pair.candidate) | listing.summary(pair.candidate_id),
        }
        for pair in Review(gallery).pairs(before, limit)
    ]


@routes.post("/review/{track_id}")
def answer(
    track_id: str, vessel_id: Annotated[str, Body()], same: Annotated[bool, Body()], gallery: OpenGallery
) -> dict[str, int]:
    return {"correction": Review(gallery).answer(track_id, vessel_id, same)}


@routes.post("/corrections/{number}/undo", status_code=204)
def undo(number: Number, gallery: OpenGallery) -> None:
    Undo(gallery).undo(number)
