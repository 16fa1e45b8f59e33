"""The register: passages, crossings, stays and counts, as JSON and as CSV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from tzlocal import get_localzone_name

from edge.core.local_time import Step, read_period, today
from edge.core.settings import Site
from edge.register.reports import Reports
from edge.spreadsheets.tables import BYTE_ORDER_MARK, Row, Separator, Tables, csv_lines
from edge.store.database import LAST, connect
from edge.store.gallery import Gallery
from edge.store.register import Record, Register
from edge.store.register_filter import Filter
from edge.web.context import OpenGallery, ThePipeline

routes = APIRouter()

LINES_IN_A_CHUNK = 500


class _Where(BaseModel):
    """An unknown parameter is refused, because a misspelt filter would silently give too many rows."""

    model_config = ConfigDict(extra="forbid")

    since: str = Field("", description="A date or a time. Without an offset, it is in the site's time zone.")
    until: str = Field("", description="A date includes that whole day. A time is not included.")
    camera: str = ""
    vessel_id: str = ""

    def as_filter(self, site: Site, gallery: Gallery) -> Filter:
        return Filter(
            read_period(self.since, self.until, site.time_zone),
            camera=self.camera or None,
            vessel_id=gallery.existing_vessel(self.vessel_id).id if self.vessel_id else None,
            **self._areas(),
        )

    def _areas(self) -> dict[str, Any]:
        return {}


class _Passages(_Where):
    line: str = ""
    direction: str = Field("", description="left_to_right, right_to_left, or the site's own word.")
    zone: str = ""

    def _areas(self) -> dict[str, Any]:
        return {"line": self.line or None, "direction": self.direction or None, "zone": self.zone or None}


class _Stays(_Where):
    berth: str = ""
    open: bool = Field(False, description="Only the vessels that are there now.")

    def _areas(self) -> dict[str, Any]:
        return {"zone": self.berth or None}


class _Page(BaseModel):
    limit: int = Field(100, ge=1, le=1000)


class _File(BaseModel):
    separator: Separator = "comma"


class PassagesPage(_Passages, _Page):
    """This route has always ignored unknown parameters, and programs may rely on that."""

    model_config = ConfigDict(extra="ignore")

    after: str = ""


class CrossingsPage(_Passages, _Page):
    before: int | None = Field(None, ge=1, le=LAST, description="The last `number` of the page before.")


class StaysPage(_Stays, _Page):
    after: str = ""


class Counts(_Passages):
    by: Step = "day"


class PassagesFile(_Passages, _File):
    pass


class StaysFile(_Stays, _File):
    pass


class CountsFile(Counts, _File):
    pass


@routes.get("/register")
def choices(pipeline: ThePipeline) -> Record:
    """The site's time zone, and the names that the register can be filtered by."""
    site = pipeline.site
    zone_name = site.time_zone and site.time_zone.key
    with suppress(LookupError, ValueError, OSError):  # the machine's zone may have no name
        zone_name = zone_name or get_localzone_name()
    cameras = [
        {
            "name": camera.name,
            "lines": {
                line: {one: camera.direction_name(line, one) for one in ("left_to_right", "right_to_left")}
                for line in camera.lines
            },
            "zones": list(camera.zones),
            "berths": camera.berths,
        }
        for camera in (pipeline.camera_settings(one.name) for one in site.cameras)
    ]
    return {"time_zone": zone_name, "today": today(site.time_zone), "cameras": cameras}


@routes.get("/passages")
def passages(query: Annotated[PassagesPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    wanted = query.as_filter(pipeline.site, gallery)
    if wanted == Filter(vessel_id=wanted.vessel_id):
        wanted = Filter(vessel_id=wanted.vessel_id, other_nodes=True)
    return Register(gallery).passages(wanted, query.after, query.limit)


@routes.get("/crossings")
def crossings(query: Annotated[CrossingsPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    return Register(gallery).crossings(query.as_filter(pipeline.site, gallery), query.before, query.limit)


@routes.get("/stays")
def stays(query: Annotated[StaysPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    return Register(gallery).stays(query.as_filter(pipeline.site, gallery), query.after, query.limit, query.open)


@routes.get("/counts")
def counts(query: Annotated[Counts, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    return Reports(gallery, pipeline.site.time_zone).counts(query.as_filter(pipeline.site, gallery), query.by)


@routes.get("/passages.csv", response_class=StreamingResponse)
def passages_csv(
    query: Annotated[PassagesFile, Query()], pipeline: ThePipeline, gallery: OpenGallery
) -> StreamingResponse:
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.passages(reports.passages(wanted)))
    return _download("passages", rows, query.separator)


@routes.get("/crossings.csv", response_class=StreamingResponse)
def crossings_csv(
    query: Annotated[PassagesFile, Query()], pipeline: ThePipeline, gallery: OpenGallery
) -> StreamingResponse:
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.crossings(reports.crossings(wanted)))
    return _download("crossings", rows, query.separator)


@routes.get("/stays.csv", response_class=StreamingResponse)
def stays_csv(query: Annotated[StaysFile, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> StreamingResponse:
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.stays(reports.stays(wanted, query.open)))
    return _download("stays", rows, query.separator)


@routes.get("/counts.csv", response_class=StreamingResponse)
def counts_csv(query: Annotated[CountsFile, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> StreamingResponse:
    return _download(
        "counts", Tables(pipeline.site.time_zone).counts(counts(query, pipeline, gallery)), query.separator
    )


def _read(site: Site, rows: Callable[[Reports, Tables], Iterator[Row]]) -> Iterator[Row]:
    """With a connection of its own, because the request's may be closed before the response has been sent."""
    with closing(connect(site.state)) as connection:
        yield from rows(Reports(Gallery(connection), site.time_zone), Tables(site.time_zone))


def _download(name: str, rows: Iterable[Row], separator: Separator) -> StreamingResponse:
    def chunks() -> Iterator[str]:
        yield BYTE_ORDER_MARK
        lines = csv_lines(rows, separator)
        while chunk := "".join(islice(lines, LINES_IN_A_CHUNK)):
            yield chunk

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/csv")
