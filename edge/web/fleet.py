"""Routes for the fleet list."""

from fastapi import APIRouter

from edge.spreadsheets.fleet_file import FleetReport, import_fleet
from edge.store.database import LAST
from edge.store.fleet import FleetEntry
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise, Upload

routes = APIRouter()


@routes.get("/fleet")
def fleet_entries(gallery: OpenGallery, before: Before = LAST, limit: Limit = 100) -> list[FleetEntry]:
    """List the entries."""
    return gallery.fleet.page(before, limit)


@routes.post("/fleet/import")
def import_fleet_list(
    content: Upload, gallery: OpenGallery, summarise: Summarise, replace: bool = False
) -> FleetReport:
    """The request's body is the CSV file. With `replace`, it replaces the list."""
    summarise("Replaced the fleet list" if replace else "Imported a fleet list")
    return import_fleet(gallery, content, "The file", replace)


@routes.delete("/fleet/{number}", status_code=204)
def remove_fleet_entry(number: Number, gallery: OpenGallery, summarise: Summarise) -> None:
    """Remove an entry."""
    summarise("Removed an entry from the fleet list")
    with gallery.transaction():
        gallery.fleet.remove(number)
