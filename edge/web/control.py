"""What routes may change in a running daemon."""

from typing import Annotated, Any, Protocol

from fastapi import Body, Depends, Request

from edge.core.errors import ConflictError

Changed = dict[str, list[str]]
Settings = Annotated[dict[str, Any], Body()]


class SiteControl(Protocol):
    def listed(self) -> list[dict[str, Any]]: ...

    def put(self, name: str, settings: dict[str, Any], replace: bool) -> Changed: ...

    def patch(self, name: str, settings: dict[str, Any]) -> Changed: ...

    def delete(self, name: str) -> Changed: ...

    def reload(self) -> Changed: ...

    def settings(self) -> dict[str, Any]: ...

    def change_settings(self, settings: dict[str, Any]) -> Changed: ...

    def change_destination(self, name: str, settings: dict[str, Any] | None, replace: bool = True) -> Changed: ...


async def _control(request: Request) -> SiteControl:
    if not (control := request.app.state.control):
        raise ConflictError("This server cannot change its settings", "Use `hullprint run`.")
    return control  # type: ignore[no-any-return, unused-ignore]


Control = Annotated[SiteControl, Depends(_control)]
