"""What routes ask for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Annotated, Protocol

from fastapi import Depends, Path, Query, Request

from edge.core.settings import CameraSettings, Site
from edge.core.users import User
from edge.identity.photographs import PhotographSearch
from edge.passages.passage import LiveView
from edge.store.database import LAST, connect
from edge.store.gallery import Gallery


class RunningPipeline(Protocol):
    """The part of the pipeline that routes may use. None of it makes a camera wait."""

    site: Site
    photograph_search: PhotographSearch

    def live_view(self, camera: str) -> LiveView | None: ...

    def camera_settings(self, camera: str) -> CameraSettings: ...

    def set_camera_settings(self, settings: CameraSettings) -> None: ...


async def _pipeline(request: Request) -> RunningPipeline:
    return request.app.state.pipeline  # type: ignore[no-any-return, unused-ignore]


async def _body(request: Request) -> bytes:
    return await request.body()


async def _user(request: Request) -> User:
    return request.state.user  # type: ignore[no-any-return, unused-ignore]


async def _summarise(request: Request) -> Callable[[str], None]:
    return partial(setattr, request.state, "summary")


ThePipeline = Annotated[RunningPipeline, Depends(_pipeline)]
TheUser = Annotated[User, Depends(_user)]
# Every change is written to the activity log. A route calls this to add a sentence that says what it did.
Summarise = Annotated[Callable[[str], None], Depends(_summarise)]


def _gallery(pipeline: ThePipeline, user: TheUser) -> Iterator[Gallery]:
    """A connection of the request's own, so that no page makes the cameras wait."""
    with closing(connect(pipeline.site.state)) as connection:
        yield Gallery(connection, user=user.name)


OpenGallery = Annotated[Gallery, Depends(_gallery)]
Upload = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Before = Annotated[int, Query(ge=0, le=LAST, description="The last `number` of the page before.")]
Number = Annotated[int, Path(ge=0, le=LAST)]
