"""The route that replays events."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query

from edge.store.database import LAST
from edge.store.events import events_after, last_expired
from edge.web.context import Limit, OpenGallery

routes = APIRouter()


@routes.get("/events")
def events(
    gallery: OpenGallery,
    after: Annotated[int, Query(ge=0, le=LAST, description="The `sequence` of the last event that you have.")] = 0,
    limit: Limit = 100,
) -> dict[str, Any]:
    """The `events` that follow `after`, the earliest first. If `after` is below `expired`, some are missing."""
    found = events_after(gallery.sql, after, limit)
    return {"events": list(map(json.loads, found)), "expired": last_expired(gallery.sql)}
