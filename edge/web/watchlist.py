"""Routes for the watchlist."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body

from edge.alerts.watchlist import Watchlist
from edge.core.errors import NotFoundError
from edge.store.listing import LAST, Record
from edge.store.watchlist import Entry, Kind
from edge.web.context import Before, Limit, Number, OpenGallery, ThePipeline, Upload

routes = APIRouter()


@routes.get("/watchlist")
def entries(gallery: OpenGallery, before: Before = LAST, limit: Limit = 100) -> list[Entry]:
    return Watchlist(gallery).entries(before, limit)


@routes.post("/watchlist")
def add(
    kind: Annotated[Kind, Body()],
    value: Annotated[str, Body()],
    gallery: OpenGallery,
    pipeline: ThePipeline,
    note: Annotated[str, Body()] = "",
) -> dict[str, int]:
    cameras = [pipeline.camera_settings(one.name) for one in pipeline.site.cameras]
    zones = {f"{camera.name}/{zone}" for camera in cameras for zone in camera.zones}
    if kind == "zone" and value not in zones:
        raise NotFoundError(f"There is no zone {value!r}", "Draw it first, and give it as CAMERA/ZONE.")
    return {"number": Watchlist(gallery).add(kind, value, note)}


@routes.post("/watchlist/import")
def add_from_csv(content: Upload, gallery: OpenGallery) -> Record:
    """The request's body is the CSV file."""
    result = Watchlist(gallery).import_csv(content, "The file")
    return asdict(result) | {"warnings": result.warnings()}


@routes.delete("/watchlist/{number}", status_code=204)
def remove(number: Number, gallery: OpenGallery) -> None:
    Watchlist(gallery).remove(number)
