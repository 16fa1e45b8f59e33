"""Finding, adding, changing and removing cameras."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request

from edge.core.errors import HullprintError
from edge.core.ports import is_loopback
from edge.core.settings import Name
from edge.store.added_cameras import UPLOADS
from edge.video.source import holds_recordings
from edge.web.context import Summarise, ThePipeline
from edge.web.control import Changed, Control, Settings
from edge.web.proxies import is_direct_and_local

routes = APIRouter()

Text = Annotated[str, Body(embed=True)]


@routes.get("/cameras")
def cameras(control: Control) -> list[dict[str, Any]]:
    """Each camera's `name`, `source` without its secrets, `snapshots`, and whether it was `added` through the API."""
    return control.listed()


@routes.put("/cameras/{camera}")
def put_camera(
    camera: Name,
    settings: Settings,
    request: Request,
    pipeline: ThePipeline,
    control: Control,
    summarise: Summarise,
    replace: bool = True,
) -> Changed:
    """Add a camera, or replace all its settings. The body has the same settings as a camera in the settings file.

    It is a live URL or a followed folder, and cannot use `${NAME}` or `ca_file`. A run of recordings does not start it.
    Without `replace`, a name that is taken is refused.
    """
    summarise(f"Set camera {camera}")
    return control.put(camera, _with_folder(camera, settings, request, pipeline.site.state), replace)


@routes.patch("/cameras/{camera}")
def change_camera(
    camera: str, settings: Settings, request: Request, pipeline: ThePipeline, control: Control, summarise: Summarise
) -> Changed:
    """The settings that are not given stay, and null removes one. A new host needs the password again."""
    summarise(f"Changed camera {camera}")
    return control.patch(camera, _with_folder(camera, settings, request, pipeline.site.state))


@routes.delete("/cameras/{camera}")
def delete_camera(camera: str, control: Control, summarise: Summarise) -> Changed:
    """Remove a camera that was added through the API."""
    summarise(f"Removed camera {camera}")
    return control.delete(camera)


@routes.post("/reload")
def reload(control: Control, summarise: Summarise) -> Changed:
    """Read the cameras from the settings file again, as SIGHUP does.

    Like any change of cameras, it gives the names that were `added`, `changed` and `removed`. `needs_restart` lists
    other settings that differ.
    """
    summarise("Reloaded the settings")
    return control.reload()


@routes.post("/onvif/streams")
def streams(
    address: Text, pipeline: ThePipeline, summarise: Summarise, user: Text = "", password: Text = ""
) -> list[dict[str, Any]]:
    """List the streams of the camera at that address."""
    from edge.video.onvif_streams import camera_streams  # its SOAP library loads slowly

    summarise("Asked a camera for its streams")
    return list(map(asdict, camera_streams(address.strip(), user, password, pipeline.site.state)))


@routes.post("/onvif/search")
def search(summarise: Summarise) -> list[dict[str, Any]]:
    """List the network's cameras. Nothing else sends to the network's multicast group."""
    from edge.video.onvif_search import search_cameras

    summarise("Searched the network for cameras")
    return list(map(asdict, search_cameras()))


def _with_folder(camera: str, settings: dict[str, Any], request: Request, state: Path) -> dict[str, Any]:
    """Make a folder's path absolute. Only someone at this machine may name one outside the state's `uploads`."""
    source = settings.get("source")
    if not isinstance(source, str) or "://" in source:
        return settings
    if not settings.get("follow"):
        raise HullprintError("That source is not a URL", "For a folder, give `snapshots` and `follow` with it.")
    state = state.resolve()
    is_at_machine = bool(request.client and is_loopback(request.client.host) and is_direct_and_local(request))
    try:
        folder = (state / UPLOADS / Path(source).expanduser()).resolve()
        if folder.is_relative_to(state / UPLOADS):
            folder.mkdir(parents=True, exist_ok=True)
        elif not is_at_machine:
            cause = f"From another machine, only folders in {state / UPLOADS} can be added"
            raise HullprintError(cause, "Open the console on the daemon's machine, or use the settings file.")
        elif folder.is_relative_to(state) or state.is_relative_to(folder):
            raise HullprintError(f"{folder} holds the daemon's own pictures", "Give the camera a folder of its own.")
        if holds_recordings(folder):
            remedy = f"Read them with `hullprint run {shlex.quote(f'{camera}={folder}')} --state {state}`."
            raise HullprintError(f"{folder} holds videos", remedy)
        next(folder.iterdir(), None)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise HullprintError(f"The daemon cannot read the folder {source} ({reason})", "Check the path.") from None
    return settings | {"source": str(folder)}
