"""A single passage: what is known of it, and what operators do to it."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from edge.core.errors import NotFoundError
from edge.identity.corrections import Corrections
from edge.identity.history import History
from edge.store.listing import Listing, Record
from edge.web.context import Number, OpenGallery, Summarise

routes = APIRouter()


@routes.get("/passages/{track_id}")
def passage(track_id: str, gallery: OpenGallery) -> Record:
    """One passage, with its `alerts`, its `corrections`, and how it came to its vessel.

    Each of its `texts` adds `is_corrected`. `seen` is how much of each part of the hull was in view. `compared` lists
    the likeliest vessels at its verdict, each an id as it was, with `probability`; the `track_id` that it was compared
    with, its `seen` and `faces_other_way`; and `present_id`, that track's vessel now. `candidates` are those of them
    that still have a vessel. Once its observation has expired, `seen` is null and those two are empty.

    `history` lists each step that has changed its identity, the earliest first: `at` (null if an earlier release stored
    only the outcome), `decided_by` and `by`; the resulting `vessel`, `verdict`, `confirmed` and `probability`; the
    number of its `correction`, with `action`, `undone`, `is_undone` and `is_redo`; and `with_vessel`, true if its whole
    vessel changed, as in a merge.

    An id as it was has `vessel_id`, today's `name` and `registration`, `is_gone` and `is_forgotten`.
    """
    record = Listing(gallery).passage(track_id)
    history = History(gallery)
    steps = history.steps(track_id)
    corrected = history.corrected_lines(track_id)
    return record | {
        "texts": [line | {"is_corrected": position in corrected} for position, line in enumerate(record["texts"])],
        "compared": [one | (history.describe(one["vessel_id"]) or {}) for one in record["compared"]],
        "history": steps,
        "corrections": history.corrections_of_passage(track_id, steps),
        "alerts": gallery.alerts.of_track(track_id),
    }


@routes.get("/passages/{track_id}/picture", response_class=Response)
def picture(track_id: str, gallery: OpenGallery) -> Response:
    """A JPEG of the crop that it was decided on."""
    return Response(Listing(gallery).picture(track_id), media_type="image/jpeg")


@routes.get("/passages/{track_id}/texts/{position}", response_class=Response)
def text_patch(track_id: str, position: Number, gallery: OpenGallery) -> Response:
    """A JPEG of the patch that a line of the passage's `texts` was read from, counted from 0."""
    if not (jpeg := gallery.observations.patch(track_id, position)):
        raise NotFoundError("There is no patch of that text", "It may have expired, or be kept by another node.")
    return Response(jpeg, media_type="image/jpeg")


@routes.put("/passages/{track_id}/texts/{position}")
def correct_text(
    track_id: str, position: Number, text: Annotated[str, Body(embed=True)], gallery: OpenGallery, summarise: Summarise
) -> dict[str, int]:
    """Say what that line really is, and get the `correction`. An empty text says that it is none."""
    number = Corrections(gallery).correct_text(track_id, position, text)
    summarise(f"Corrected the text of passage {track_id[:8]}")
    return {"correction": number}


@routes.post("/passages/{track_id}/assign")
def assign(
    track_id: str, vessel_id: Annotated[str, Body(embed=True)], gallery: OpenGallery, summarise: Summarise
) -> dict[str, int]:
    """Move it, and nothing else, to that vessel, or confirm it if that is its own. It gives the `correction`."""
    number = Corrections(gallery).assign(track_id, vessel_id)
    summarise(f"Assigned a passage to vessel {vessel_id[:8]}")
    return {"correction": number}


@routes.post("/passages/{track_id}/enrol")
def enrol(track_id: str, gallery: OpenGallery, summarise: Summarise) -> dict[str, str]:
    """Make it a new vessel, and give that `vessel_id`."""
    vessel_id = Corrections(gallery).enrol(track_id)
    summarise(f"Enrolled a passage as vessel {vessel_id[:8]}")
    return {"vessel_id": vessel_id}


@routes.delete("/passages/{track_id}", status_code=204)
def delete(track_id: str, gallery: OpenGallery, summarise: Summarise) -> None:
    """Delete it, with its pictures and alerts.

    It answers 409 while the vessel is in view, or if nothing else is known of its vessel.
    """
    Corrections(gallery).delete_passage(track_id)
    summarise(f"Deleted passage {track_id[:8]}")
