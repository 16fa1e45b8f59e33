"""The register: passages, crossings, stays, counts, statements and traffic, as JSON and as CSV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator
from tzlocal import get_localzone_name

from edge.core.events import shifted
from edge.core.local_time import END_OF_TIME, Period, Step, local, read_period, today
from edge.core.settings import Site
from edge.register.reports import Reports
from edge.register.statements import Statements
from edge.register.traffic import traffic as count_traffic
from edge.spreadsheets.tables import BYTE_ORDER_MARK, Row, Separator, Tables, csv_lines
from edge.store.billing import Billing
from edge.store.database import LAST, connect
from edge.store.gallery import Gallery
from edge.store.register import Record, Register
from edge.store.register_filter import Filter
from edge.web.context import OpenGallery, Summarise, ThePipeline

routes = APIRouter()

LINES_IN_A_CHUNK = 500


class Dates(BaseModel):
    """An unknown parameter is refused, because a misspelt filter would silently give too many rows."""

    model_config = ConfigDict(extra="forbid")

    since: str = Field("", description="A date or a time. Without an offset, it is in the site's time zone.")
    until: str = Field("", description="A date includes that whole day. A time is not included.")
    month: str = Field("", description="As 2026-06, instead of `since` and `until`.")

    @model_validator(mode="before")
    @classmethod
    def _without_cache_buster(cls, given: Any) -> Any:
        """Some HTTP clients add `_` to every request."""
        return {name: value for name, value in given.items() if name != "_"} if isinstance(given, dict) else given

    def period(self, site: Site) -> Period:
        return read_period(self.since, self.until, site.time_zone, self.month)


class OfVessel(Dates):
    vessel_id: str = ""

    def as_filter(self, site: Site, gallery: Gallery) -> Filter:
        vessel_id = gallery.existing_vessel(self.vessel_id).id if self.vessel_id else None
        wanted = Filter(self.period(site), vessel_id=vessel_id, **self._places())
        return wanted.checked(gallery.places, at_berths=isinstance(self, _Stays))

    def _places(self) -> dict[str, Any]:
        return {}


class _Where(OfVessel):
    camera: str = ""
    unsure: bool = Field(False, description="Only the crossings or stays whose vessel is unknown or in doubt.")

    def _places(self) -> dict[str, Any]:
        return {"camera": self.camera or None, "only_unsure": self.unsure}


class Passages(_Where):
    line: str = ""
    direction: str = Field("", description="left_to_right, right_to_left, or the site's own word.")
    zone: str = ""

    def _places(self) -> dict[str, Any]:
        return super()._places() | {name: getattr(self, name) or None for name in ("line", "direction", "zone")}


class _Stays(_Where):
    berth: str = ""
    open: bool = Field(False, description="Only the vessels that are there now.")

    def _places(self) -> dict[str, Any]:
        return super()._places() | {"zone": self.berth or None}


class _Page(BaseModel):
    limit: int = Field(100, ge=1, le=1000)


class _File(Dates):
    separator: Separator = "comma"
    spreadsheet: bool = Field(False, description='Write text that looks like a number as ="007", so that it stays.')


class PassagesPage(Passages, _Page):
    after: str = ""
    began_earlier: bool = Field(False, description="Those that began before the period, and crossed a line in it.")

    def _places(self) -> dict[str, Any]:
        return super()._places() | {"began_earlier": self.began_earlier}


class CrossingsPage(Passages, _Page):
    before: int | None = Field(None, ge=1, le=LAST, description="The last `number` of the page before.")


class StaysPage(_Stays, _Page):
    after: str = ""


class Counts(Passages):
    by: Step = "day"


class PassagesFile(Passages, _File):
    pass


class StaysFile(_Stays, _File):
    pass


class CountsFile(Counts, _File):
    pass


class StatementFile(OfVessel, _File):
    pass


@routes.get("/register")
def choices(pipeline: ThePipeline, gallery: OpenGallery) -> Record:
    """What the register can be filtered by.

    It gives the site's `time_zone`, `today`, the `latest_day` with a passage, its `cameras` with their `lines`, `zones`
    and `berths`, and all `places` that it has ever had.
    """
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
    latest_at = Register(gallery).latest_at()
    return {
        "time_zone": zone_name,
        "today": today(site.time_zone),
        "latest_day": latest_at and local(latest_at, site.time_zone).date(),
        "cameras": cameras,
        "places": [one._asdict() for one in gallery.places.all()],
    }


@routes.get("/passages")
def passages(query: Annotated[PassagesPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    """List the passages. With no filter but `vessel_id`, that includes those from other nodes.

    Each has `track_id`, `node`, `camera`, `first_at`, `last_at`, `ended`, `verdict`, `confirmed` (by an operator) and
    `has_evidence`; `zones`, `ais`, `texts` and `no_id_reason` as in events; `crossings`, each with `line`, `direction`,
    `direction_name` and `at`; and `visits`, each with `zone`, `entered_at`, `left_at`, `dwell_s` and `stay_id`.

    Passages, crossings and stays also have their vessel's `vessel_id`, `name`, `name_source` (as in events, or `list`
    for the fleet list's), `registration`, `mmsi`, `ship_type`, `guessed_type`, `type_probability`, `length_m` and
    `measured_length_m`. Any may be null.
    """
    wanted = query.as_filter(pipeline.site, gallery)
    if wanted == Filter(vessel_id=wanted.vessel_id):
        wanted = Filter(vessel_id=wanted.vessel_id, other_nodes=True)
    return Register(gallery).passages(wanted, query.after, query.limit)


@routes.get("/crossings")
def crossings(query: Annotated[CrossingsPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    """List each crossing: `number`, `at`, `camera`, `line`, `direction`, `direction_name`, `track_id`, `is_sure`."""
    return Register(gallery).crossings(query.as_filter(pipeline.site, gallery), query.before, query.limit)


@routes.get("/stays")
def stays(query: Annotated[StaysPage, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    """List the stays at berths.

    Each has `stay_id`, `camera`, `berth`, `arrived_at`; `left_at`, null while it is open; `last_seen_at`; `duration_s`,
    up to the one or the other; `arrival_seen`, `departure_seen`; `tracked`, true while a track follows its vessel;
    `watched_s`, the `unwatched` times, `earliest_at`, `latest_at`, `is_sure`; its `track_ids`, and the latest
    `track_id`.
    """
    return Register(gallery).stays(query.as_filter(pipeline.site, gallery), query.after, query.limit, query.open)


@routes.get("/counts")
def counts(query: Annotated[Counts, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    """Count by day or by hour, in up to 10,000 rows, the earliest first.

    A row has `start`, in the site's time with its offset; `passages`; and `crossings`, a `count` for each `camera`,
    `line`, `direction` and `direction_name`.
    """
    return Reports(gallery, pipeline.site.time_zone).counts(query.as_filter(pipeline.site, gallery), query.by)


@routes.get("/traffic")
def traffic(query: Annotated[Passages, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> Record:
    """Count the traffic of a period.

    It gives `passages`, `unidentified`, `vessels`, `fewest_vessels`, `most_vessels`, `new`, `returning`,
    `most_frequent`, `types` and `headings`.
    """
    return count_traffic(gallery, query.as_filter(pipeline.site, gallery))


@routes.get("/statement", response_model=Record)
def statement(query: Annotated[OfVessel, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> JSONResponse:
    """The statement of a period, or of one vessel in it.

    It has `totals`, `closed_at`, `has_expired` (retention has reached it), `already_billed` (the closed periods that
    it overlaps), `unwatched`, and `vessels` with their `billed`, `adjustments` and `unsure` lines.
    """
    return JSONResponse(_statement(query, pipeline.site, gallery))  # FastAPI's own encoder is several times slower


@routes.get("/periods")
def closed_periods(gallery: OpenGallery) -> list[Record]:
    """List the closed periods: `since`, `until`, `closed_at`, `closed_by`."""
    fields = ("since", "until", "closed_at", "closed_by")
    return [{name: getattr(one, name) for name in fields} for one in Billing(gallery.sql).closed_periods()]


@routes.post("/periods", status_code=204)
def close_period(dates: Dates, pipeline: ThePipeline, gallery: OpenGallery, summarise: Summarise) -> None:
    """Close a period that has ended."""
    Statements(gallery, pipeline.site.time_zone).close(period := dates.period(pipeline.site))
    summarise(f"Closed the period {_name_of(period, pipeline.site)}")


@routes.delete("/periods", status_code=204)
def reopen_period(
    dates: Annotated[Dates, Query()], pipeline: ThePipeline, gallery: OpenGallery, summarise: Summarise
) -> None:
    """Reopen the period that was closed last."""
    Statements(gallery, pipeline.site.time_zone).reopen(period := dates.period(pipeline.site))
    summarise(f"Reopened the period {_name_of(period, pipeline.site)}")


@routes.get("/statement.csv", response_class=StreamingResponse)
def statement_csv(
    query: Annotated[StatementFile, Query()], pipeline: ThePipeline, gallery: OpenGallery
) -> StreamingResponse:
    """The statement, as CSV."""
    rows = Tables(pipeline.site.time_zone).statement(_statement(query, pipeline.site, gallery))
    return _download("statement", rows, query, pipeline.site)


@routes.get("/passages.csv", response_class=StreamingResponse)
def passages_csv(
    query: Annotated[PassagesFile, Query()], pipeline: ThePipeline, gallery: OpenGallery
) -> StreamingResponse:
    """All these passages as CSV, the earliest first."""
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.passages(reports.passages(wanted)))
    return _download("passages", rows, query, pipeline.site)


@routes.get("/crossings.csv", response_class=StreamingResponse)
def crossings_csv(
    query: Annotated[PassagesFile, Query()], pipeline: ThePipeline, gallery: OpenGallery
) -> StreamingResponse:
    """All these crossings as CSV, the earliest first."""
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.crossings(reports.crossings(wanted)))
    return _download("crossings", rows, query, pipeline.site)


@routes.get("/stays.csv", response_class=StreamingResponse)
def stays_csv(query: Annotated[StaysFile, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> StreamingResponse:
    """All these stays as CSV, the earliest first."""
    wanted = query.as_filter(pipeline.site, gallery)
    rows = _read(pipeline.site, lambda reports, tables: tables.stays(reports.stays(wanted, query.open)))
    return _download("stays", rows, query, pipeline.site)


@routes.get("/counts.csv", response_class=StreamingResponse)
def counts_csv(query: Annotated[CountsFile, Query()], pipeline: ThePipeline, gallery: OpenGallery) -> StreamingResponse:
    """The counts, as CSV."""
    rows = Tables(pipeline.site.time_zone).counts(counts(query, pipeline, gallery))
    return _download("counts", rows, query, pipeline.site)


def _statement(query: OfVessel, site: Site, gallery: Gallery) -> Record:
    wanted = query.as_filter(site, gallery)
    return Statements(gallery, site.time_zone).statement(wanted.period, wanted.vessel_id)


def _name_of(period: Period, site: Site) -> str:
    """Its first and its last day. An open end is today."""
    last = (
        today(site.time_zone)
        if period.until == END_OF_TIME
        else local(shifted(period.until, -1), site.time_zone).date()
    )
    if not period.since:
        return f"until-{last}"
    first = local(period.since, site.time_zone).date()
    return str(first) if first >= last else f"{first}-to-{last}"


def _read(site: Site, rows: Callable[[Reports, Tables], Iterator[Row]]) -> Iterator[Row]:
    """With a connection of its own, because the request's may be closed before the response has been sent."""
    with closing(connect(site.state)) as connection:
        yield from rows(Reports(Gallery(connection), site.time_zone), Tables(site.time_zone))


def _download(name: str, rows: Iterable[Row], query: _File, site: Site) -> StreamingResponse:
    def chunks() -> Iterator[str]:
        yield BYTE_ORDER_MARK
        lines = csv_lines(rows, query.separator, query.spreadsheet)
        while chunk := "".join(islice(lines, LINES_IN_A_CHUNK)):
            yield chunk

    headers = {"Content-Disposition": f'attachment; filename="{name}-{_name_of(query.period(site), site)}.csv"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/csv")
