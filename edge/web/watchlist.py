"""Routes for the watchlist."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Query

from edge.alerts.watchlist import Watchlist
from edge.core.errors import NotFoundError
from edge.store.database import LAST
from edge.store.listing import Record
from edge.store.watchlist import Entry, Kind, Row
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise, ThePipeline, Upload

routes = APIRouter()


@routes.get("/watchlist")
def entries(gallery: OpenGallery, before: Before = LAST, limit: Limit = 100) -> list[Entry]:
    """List the entries."""
    return Watchlist(gallery).entries(before, limit)


@routes.get("/watchlist/rows")
def rows(
    gallery: OpenGallery, q: Annotated[str, Query(max_length=200)] = "", before: Before = LAST, limit: Limit = 100
) -> list[Row]:
    """The same, but an MMSI and a name that were added together are one row. `q` searches names, MMSIs and notes."""
    return Watchlist(gallery).rows(before, limit, q)


@routes.post("/watchlist")
def add(
    kind: Annotated[Kind, Body()],
    value: Annotated[str, Body()],
    gallery: OpenGallery,
    pipeline: ThePipeline,
    summarise: Summarise,
    note: Annotated[str, Body()] = "",
    name: Annotated[str | None, Body()] = None,
) -> dict[str, int]:
    """Add an entry, and give its `number`. A zone's `value` is `CAMERA/ZONE`. An MMSI may come with a `name`."""
    cameras = [pipeline.camera_settings(one.name) for one in pipeline.site.cameras]
    zones = {f"{camera.name}/{zone}" for camera in cameras for zone in camera.zones}
    if kind == "zone" and value not in zones:
        raise NotFoundError(f"There is no zone {value!r}", "Draw it first, and give it as CAMERA/ZONE.")
    number = Watchlist(gallery).add(kind, value, note, name)
    summarise(f"Put {_describe(kind, value)} on the watchlist")
    return {"number": number}


@routes.post("/watchlist/import")
def add_from_csv(content: Upload, gallery: OpenGallery, summarise: Summarise) -> Record:
    """The request's body is the CSV file.

    It gives the number of `rows`, and of those that `changed` the list; the `ignored_columns` and `total_lines` that it
    skipped; and `warnings`, the same as sentences.
    """
    result = Watchlist(gallery).import_csv(content, "The file")
    summarise(f"Imported rows into the watchlist ({result.changed})")
    return asdict(result) | {"warnings": result.warnings()}


@routes.delete("/watchlist/{number}", status_code=204)
def remove(number: Number, gallery: OpenGallery, summarise: Summarise) -> None:
    """Remove an entry, and the name or MMSI that was added with it."""
    rows = Watchlist(gallery).remove(number)
    removed = ", ".join(_describe(one.kind, one.label if one.kind == "name" else one.key) for one in rows)
    summarise(f"Took {removed or 'nothing'} off the watchlist")


def _describe(kind: Kind, value: str) -> str:
    """A known vessel is logged by its id, so that forgetting it leaves no name behind."""
    return f"vessel {value[:8]}" if kind == "vessel" else f"the {kind.replace('mmsi', 'MMSI')} {value}"
