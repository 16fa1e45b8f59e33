"""The cameras' scenery: the things that operators mark as not vessels, and those that a camera has learned."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from edge.core.errors import NotFoundError
from edge.identity.non_vessels import mark_as_non_vessel, remove_mark
from edge.store.database import LAST
from edge.store.non_vessels import NonVessel
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise

routes = APIRouter()


@routes.post("/vessels/{vessel_id}/not-a-vessel", status_code=204)
def mark(
    vessel_id: str,
    gallery: OpenGallery,
    summarise: Summarise,
    former_id_count: Annotated[int | None, Query(ge=0)] = None,
) -> None:
    """Forget the id, withdraw the thing's other ids, and enrol the thing no more on the cameras that saw it."""
    mark_as_non_vessel(gallery, vessel_id, former_id_count)
    summarise(f"Marked {vessel_id[:8]} as not a vessel")


@routes.get("/non-vessels")
def non_vessels(
    gallery: OpenGallery, before: Before = LAST, limit: Limit = 100, camera: str | None = None
) -> list[NonVessel]:
    """List the marked and the learned scenery, or one camera's."""
    return gallery.non_vessels.page(before, limit, camera)


@routes.get("/non-vessels/{number}/picture", response_class=Response)
def non_vessel_picture(number: Number, gallery: OpenGallery) -> Response:
    """A JPEG of the thing."""
    if not (crop := gallery.non_vessels.crop(number)):
        raise NotFoundError(f"Nothing is marked with the number {number}", "It may have been removed.")
    return Response(crop.jpeg, media_type="image/jpeg")


@routes.delete("/non-vessels/{number}", status_code=204)
def unmark(number: Number, gallery: OpenGallery, summarise: Summarise) -> None:
    """Remove a mark, or overrule what a camera has learned. The ids that were withdrawn return."""
    remove_mark(gallery, number)
    summarise("Removed a mark from the things that are not vessels")
