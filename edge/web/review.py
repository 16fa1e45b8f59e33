"""Routes for reviewing uncertain matches, and for undoing corrections."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import Field

from edge.identity.review import Review
from edge.identity.undo import undo as undo_correction
from edge.store.database import LAST
from edge.store.listing import Listing, Record
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise

routes = APIRouter()

Ids = Annotated[list[str], Body(max_length=10)]


@routes.get("/review")
def pairs(gallery: OpenGallery, before: Before = LAST, limit: Limit = 20) -> list[Record]:
    """List every doubtful pair: `number`, `passage` and `candidate`."""
    listing = Listing(gallery)
    return [
        {
            "number": one.number,
            "passage": listing.passage(one.track_id),
            "candidate": asdict(one.candidates[0])
            | listing.summary(gallery.existing_vessel(one.candidates[0].vessel_id)),
        }
        for one in Review(gallery).questions(before, limit)
    ]


@routes.get("/review/next")
def next_question(
    gallery: OpenGallery, prefer: str = "", skip: Annotated[list[str] | None, Query(max_length=200)] = None
) -> Record | None:
    """The `passage` whose answer is worth most, with its own `vessel` and all its `candidates`, or null.

    `prefer` and `skip` take track ids.
    """
    review = Review(gallery)
    if not (question := review.question(prefer) or review.most_useful(skip or ())):
        return None
    listing = Listing(gallery)
    passage = listing.passage(question.track_id)
    return {
        "passage": passage,
        "vessel": passage["vessel_id"] and listing.vessel(passage["vessel_id"]),
        "candidates": [asdict(one) | listing.vessel(one.vessel_id) for one in question.candidates],
    }


@routes.post("/review/{track_id}")
def answer(
    track_id: str,
    vessel_id: Annotated[str, Body()],
    same: Annotated[bool, Body()],
    gallery: OpenGallery,
    summarise: Summarise,
) -> dict[str, int]:
    """Say whether the passage is that vessel, and get the number of the `correction`."""
    number = Review(gallery).answer(track_id, vessel_id, same)
    summarise(f"Answered that a passage {'is' if same else 'is not'} vessel {vessel_id[:8]}")
    return {"correction": number}


@routes.post("/review/{track_id}/choose")
def choose(
    track_id: str,
    shown: Ids,
    same: Ids,
    gallery: OpenGallery,
    summarise: Summarise,
    vessel_id: Annotated[str | None, Body()] = None,
) -> dict[str, list[int]]:
    """Say which of the `shown` candidates are the `same` as the passage, whose own vessel is `vessel_id`.

    It gives the numbers of the `corrections`, or 409 if `shown` or `vessel_id` is out of date.
    """
    numbers = Review(gallery).choose(track_id, vessel_id, shown, same)
    chosen = " and ".join(f"vessel {one[:8]}" for one in same)
    summarise(f"Answered that a passage is {chosen or 'none of its candidates'}")
    return {"corrections": numbers}


@routes.post("/corrections/{number}/undo", status_code=204)
def undo(number: Number, gallery: OpenGallery, summarise: Summarise) -> None:
    """Undo a correction. It answers 404 unless that is `undoable`."""
    undo_together([number], gallery, summarise)


@routes.post("/corrections/undo", status_code=204)
def undo_together(
    numbers: Annotated[list[Annotated[int, Field(ge=0, le=LAST)]], Body(embed=True, min_length=1, max_length=10)],
    gallery: OpenGallery,
    summarise: Summarise,
) -> None:
    """Undo all of them, the latest first, or none."""
    with gallery.transaction():
        restored = [one for number in sorted(numbers, reverse=True) for one in undo_correction(gallery, number)]
    summarise(f"Undid a correction of vessel {' and '.join(one[:8] for one in dict.fromkeys(restored))}")
