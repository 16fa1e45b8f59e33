"""What routes ask for."""

from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from edge.app.pipeline import Pipeline
from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.listing import LAST


async def _pipeline(request: Request) -> Pipeline:
    return request.app.state.pipeline  # type: ignore[no-any-return, unused-ignore]


async def _body(request: Request) -> bytes:
    return await request.body()


ThePipeline = Annotated[Pipeline, Depends(_pipeline)]


def _gallery(pipeline: ThePipeline) -> Iterator[Gallery]:
    """A connection of the request's own, so that no page makes the cameras wait."""
    with closing(connect(pipeline.site.state)) as connection:
        yield Gallery(connection)


OpenGallery = Annotated[Gallery, Depends(_gallery)]
Upload = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Before = Annotated[int, Query(ge=0, le=LAST, description="The last `number` of the page before.")]
Number = Annotated[int, Path(ge=0, le=LAST)]
