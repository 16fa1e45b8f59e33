"""The placement check of a running camera."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request

from edge.passages.placement import RecentTracks, advice, findings_of
from edge.web.cameras import configured
from edge.web.context import ThePipeline

routes = APIRouter()


@routes.get("/cameras/{camera}/placement")
def placement(camera: str, request: Request, pipeline: ThePipeline) -> dict[str, Any]:
    """The placement check, from its latest tracks since the daemon started."""
    recent: RecentTracks = request.app.state.recent_tracks
    in_view = view.passages if (view := pipeline.live_view(configured(pipeline, camera).name)) else ()
    tracks = recent.of(camera, in_view)
    findings = findings_of(tracks)
    figures = {name: value for name, value in asdict(findings).items() if name != "masks"}
    return figures | {"is_good": findings.is_good, "advice": advice(tracks, pipeline.site.identity.smallest_px)}
