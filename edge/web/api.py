"""Puts the routes and the console together. Each route's docstring is its reference, in /api/openapi.json."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

from edge import __version__
from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.passages.placement import RecentTracks
from edge.store.activity import ActivityLog
from edge.store.database import LAST
from edge.web import (
    accounts,
    alerts,
    camera_settings,
    cameras,
    events,
    fleet,
    media,
    non_vessels,
    passages,
    placement,
    questions,
    register,
    review,
    search,
    site_settings,
    vessels,
    watchlist,
)
from edge.web.auth import Auth
from edge.web.context import OpenGallery, RunningPipeline, TheUser
from edge.web.control import SiteControl
from edge.web.metrics import exposition
from edge.web.sign_in import SignIn

CONSOLE = Path(__file__).parent / "console"
STATUSES: dict[type[HullprintError], int] = {NotFoundError: 404, ConflictError: 409}
ROUTE_MODULES = (
    accounts,
    alerts,
    camera_settings,
    cameras,
    events,
    fleet,
    media,
    non_vessels,
    passages,
    placement,
    questions,
    register,
    review,
    search,
    site_settings,
    vessels,
    watchlist,
)


def build_api(
    pipeline: RunningPipeline,
    stats: Callable[[], dict[str, Any]],
    control: SiteControl | None = None,
    recent_tracks: RecentTracks | None = None,
) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from a CDN.
    api = FastAPI(
        title="Hullprint", version=__version__, openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    api.state.pipeline = pipeline
    api.state.control = control
    api.state.open_questions = open_questions = questions.OpenQuestions()
    api.state.recent_tracks = recent_tracks or RecentTracks()
    sign_in = SignIn(pipeline.site)
    api.state.sign_in = sign_in
    api.middleware("http")(Auth(sign_in, ActivityLog(pipeline.site.state)))
    for module in ROUTE_MODULES:
        api.include_router(module.routes, prefix="/api", dependencies=[Depends(_refuse_unknown_filters)])
    api.mount("/console", StaticFiles(directory=CONSOLE))

    @api.get("/", include_in_schema=False)
    async def console(request: Request) -> Response:
        if "setup" not in request.query_params:
            return FileResponse(CONSOLE / "index.html")
        without_key = RedirectResponse("./", 303)
        sign_in.keep_setup_key(request, without_key)
        return without_key

    @api.get("/health")
    async def health(response: Response) -> dict[str, Any]:
        """The daemon's state, with status 503 while it has a problem. docs/http.md lists the fields."""
        now = stats()
        response.status_code = 200 if now["healthy"] else 503
        return now

    @api.get("/metrics")
    async def metrics() -> Response:
        """The same, for Prometheus."""
        return Response(exposition(stats()), media_type=CONTENT_TYPE_LATEST)

    @api.get("/api/status")
    def status(gallery: OpenGallery, user: TheUser, brief: bool = False) -> dict[str, Any]:
        """The fields of /health, always with status 200, and those that the console needs.

        `to_review` counts the doubtful passages, `questions` those left today, and `open_alerts` the alerts, of which
        it gives the `latest_open_alert`. `locked` is true if signing in is needed, and `user` has your `name` and
        `role`. With `brief`, `to_review` is null: counting it is slow in a large gallery.
        """
        return stats() | {
            "to_review": None if brief else open_questions.doubtful_passages(gallery),
            "questions": open_questions.left_today(gallery, pipeline),
            "open_alerts": gallery.alerts.open_count(),
            "latest_open_alert": next(iter(gallery.alerts.page(LAST, 1, only_open=True)), None),
            "locked": sign_in.locked,
            "user": user,
        }

    @api.exception_handler(HullprintError)
    async def refused(_request: Request, error: HullprintError) -> Response:
        return _error_response(STATUSES.get(type(error), 400), str(error))

    @api.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        # Without the input, which may be a password.
        return JSONResponse(
            {"detail": [{key: one[key] for key in ("type", "loc", "msg")} for one in error.errors()]}, 422
        )

    @api.exception_handler(UnicodeEncodeError)
    async def not_text(_request: Request, _error: UnicodeEncodeError) -> Response:
        return _error_response(400, "That holds half of a character. Send whole ones.")

    @api.exception_handler(sqlite3.OperationalError)
    async def not_stored(_request: Request, error: sqlite3.OperationalError) -> Response:
        return _error_response(503, f"The gallery cannot be used ({error}). Check the disk's free space.")

    return api


async def _refuse_unknown_filters(request: Request) -> None:
    """A list would silently have too many rows. Some HTTP clients add `_` to every request."""
    known = [one.alias for one in request.scope["route"].dependant.query_params]
    if "limit" in known and (unknown := set(request.query_params) - {*known, "_"}):
        raise HullprintError(f"This list has no filter {min(unknown)[:40]!r}", f"It takes {', '.join(known)}.")


def _error_response(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
