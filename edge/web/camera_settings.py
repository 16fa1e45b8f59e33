"""Adding, changing and removing cameras."""

from typing import Annotated, Any, Protocol

from fastapi import APIRouter, Body, Depends, Request

from edge.core.errors import ConflictError
from edge.core.settings import Name
from edge.web.context import Summarise

routes = APIRouter()


class CameraControl(Protocol):
    def listed(self) -> list[dict[str, Any]]: ...

    def put(self, name: str, settings: dict[str, Any]) -> dict[str, list[str]]: ...

    def delete(self, name: str) -> dict[str, list[str]]: ...

    def reload(self) -> dict[str, list[str]]: ...


async def _control(request: Request) -> CameraControl:
    if not (control := request.app.state.camera_control):
        raise ConflictError("This server cannot change its cameras", "Use `hullprint run`.")
    return control  # type: ignore[no-any-return, unused-ignore]


Control = Annotated[CameraControl, Depends(_control)]


@routes.get("/cameras")
def cameras(control: Control) -> list[dict[str, Any]]:
    """Each camera's name and host, and whether it was `added` through the API."""
    return control.listed()


@routes.put("/cameras/{camera}")
def put_camera(
    camera: Name, settings: Annotated[dict[str, Any], Body()], control: Control, summarise: Summarise
) -> dict[str, list[str]]:
    """Add a camera, or replace all its settings. The body has the same settings as a camera in the settings file."""
    summarise(f"Set camera {camera}")
    return control.put(camera, settings)


@routes.delete("/cameras/{camera}")
def delete_camera(camera: str, control: Control, summarise: Summarise) -> dict[str, list[str]]:
    summarise(f"Removed camera {camera}")
    return control.delete(camera)


@routes.post("/reload")
def reload(control: Control, summarise: Summarise) -> dict[str, list[str]]:
    """Read the cameras from the settings file again, as SIGHUP does."""
    summarise("Reloaded the settings")
    return control.reload()
