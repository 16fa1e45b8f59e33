"""Routes for listing and acknowledging alerts."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from edge.alerts.acknowledgement import acknowledge, acknowledge_up_to
from edge.store.alerts import Alert
from edge.store.database import LAST
from edge.web.context import Before, Limit, Number, OpenGallery, Summarise, TheUser

routes = APIRouter()

Note = Annotated[str, Body(embed=True, max_length=1000)]


@routes.get("/alerts")
def alerts(
    gallery: OpenGallery,
    before: Before = LAST,
    limit: Limit = 100,
    only_open: Annotated[bool, Query(alias="open")] = False,
) -> list[Alert]:
    """List the alerts; with `open`, those that nobody has acknowledged."""
    return gallery.alerts.page(before, limit, only_open)


@routes.post("/alerts/{number}/acknowledge")
def acknowledge_one(
    number: Number, gallery: OpenGallery, user: TheUser, summarise: Summarise, note: Note = ""
) -> Alert:
    """Acknowledge one. It answers 409 if someone has done so already."""
    alert = acknowledge(gallery, number, user.name, note.strip())
    summarise(f"Acknowledged an alert on {alert.camera}")
    return alert


@routes.post("/alerts/acknowledge")
def acknowledge_all(
    up_to: Annotated[int, Body(ge=0, le=LAST)],
    gallery: OpenGallery,
    user: TheUser,
    summarise: Summarise,
    note: Note = "",
) -> dict[str, int]:
    """Acknowledge all open alerts up to that number, and give how many were `acknowledged`.

    With a note, it answers 409 if none was open.
    """
    count = acknowledge_up_to(gallery, up_to, user.name, note.strip())
    summarise(f"Acknowledged all open alerts ({count})")
    return {"acknowledged": count}
