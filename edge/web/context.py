"""What routes ask for."""

from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Protocol

from fastapi import Depends, Path, Query, Request

from edge.core.settings import CameraSettings, Site
from edge.register.passage import LiveView
from edge.register.photograph_search import PhotographSearch
from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.listing import LAST


class RunningPipeline(Protocol):
    """The part of the pipeline that routes may use. None of it makes a camera wait."""

    site: Site
    match_photograph: PhotographSearch

    def live_view(self, camera: str) -> LiveView | None: ...

    def camera_settings(self, camera: str) -> CameraSettings: ...

    def set_camera_settings(self, settings: CameraSettings) -> None: ...


async def _pipeline(request: Request) -> RunningPipeline:
    return request.app.state.pipeline  # type: ignore[no-any-return, unused-ignore]


async def _body(request: Request) -> bytes:
    return await request.body()


ThePipeline = Annotated[RunningPipeline, Depends(_pipeline)]


def _gallery(pipeline: ThePipeline) -> Iterator[Gallery]:
    """A connection of the request's own, so that no page makes the cameras wait."""
    with closing(connect(pipeline.site.state)) as connection:
        yield Gallery(connection)


OpenGallery = Annotated[Gallery, Depends(_gallery)]
Upload = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Before = Annotated[int, Query(ge=0, le=LAST, description="The last `number` of the page before.")]
Number = Annotated[int, Path(ge=0, le=LAST)]
