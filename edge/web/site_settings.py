"""The time zone, forgetting, and notifications. A notification's URL is never given back."""

from typing import Any

from fastapi import APIRouter

from edge.core.errors import HullprintError, NotFoundError
from edge.core.settings import Name
from edge.web.context import Summarise, ThePipeline
from edge.web.control import Control, Settings

routes = APIRouter()


@routes.get("/settings")
def settings(control: Control) -> dict[str, Any]:
    """The site's `time_zone`, `vessel_days`, and `notify` without its URLs."""
    return control.settings()


@routes.patch("/settings", status_code=204)
def change_settings(settings: Settings, control: Control, summarise: Summarise) -> None:
    """Set `time_zone`, `vessel_days` or both. Null removes one."""
    if not settings or settings.keys() - {"time_zone", "vessel_days"}:
        raise HullprintError("That cannot be changed here", "Send `time_zone`, `vessel_days` or both.")
    control.change_settings(settings)
    summarise("Set " + " and ".join(f"{name} to {value or 'none'}" for name, value in settings.items()))


@routes.put("/settings/notify/{name}", status_code=204)
def put_destination(
    name: Name, settings: Settings, control: Control, summarise: Summarise, replace: bool = True
) -> None:
    """Add a destination, or change one. The settings that are not given stay.

    It cannot use `${NAME}`, or a template or key file.
    """
    control.change_destination(name, settings, replace)
    summarise(f"Set the notification {name}")


@routes.delete("/settings/notify/{name}", status_code=204)
def delete_destination(name: str, control: Control, summarise: Summarise) -> None:
    """Remove a destination."""
    control.change_destination(name, None)
    summarise(f"Removed the notification {name}")


@routes.post("/settings/notify/{name}/test", status_code=204)
def send_test(name: str, pipeline: ThePipeline, summarise: Summarise) -> None:
    """Send it a test message."""
    from edge.notify.destination import Destination  # apprise loads slowly
    from edge.notify.message import trial_message

    if not (found := [one for one in pipeline.site.notify if one.name == name]):
        raise NotFoundError(f"There is no notification {name!r}", "GET /api/settings lists them.")
    if failure := Destination(found[0]).send(trial_message(pipeline.site.node)):
        raise HullprintError(f"The test did not reach '{name}': {failure}", "Check its URL.")
    summarise(f"Sent a test to {name}")
