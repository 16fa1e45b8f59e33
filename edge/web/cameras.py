"""What the cameras see now, and what is drawn on their pictures."""

import time
from base64 import b64encode
from typing import Annotated, Any

from fastapi import APIRouter, Body

from edge.core.boxes import rounded
from edge.core.errors import NotFoundError
from edge.core.events import timestamp
from edge.core.pictures import as_jpeg
from edge.core.privacy import blacked_out
from edge.core.scaling import no_wider_than
from edge.core.settings import CameraSettings, DirectionNames, Name, Point
from edge.passages.passage import LiveView, Passage
from edge.store import drawings
from edge.store.drawings import Area
from edge.store.gallery import Gallery
from edge.web.context import OpenGallery, RunningPipeline, Summarise, ThePipeline

routes = APIRouter()

WIDEST_PX = 960
LATE_S = 4  # a picture is no longer live when the next is this late
KIND_WORDS = {"masks": "mask", "privacy": "privacy area", "zones": "zone", "lines": "line"}


@routes.get("/cameras/{camera}")
def now(camera: str, pipeline: ThePipeline, gallery: OpenGallery) -> dict[str, Any]:
    """The last frame that was processed, as a JPEG in base64 in `picture`.

    With it come `tracks`, `areas`, `seen_at`, `age_s`, and `live_for_s`, the age from which it is not live, or null for
    snapshots.
    """
    settings = configured(pipeline, camera)
    jpeg = None
    tracks = []
    if view := pipeline.live_view(camera):
        tracks = [_track(passage, gallery) for passage in view.passages if not passage.ending]
        # A snapshot may be older than a privacy area.
        picture = blacked_out(no_wider_than(view.frame.picture, WIDEST_PX), pipeline.camera_settings(camera).privacy)
        jpeg = b64encode(as_jpeg(picture, 75)).decode()
    detect = pipeline.site.detect
    frame_interval_s = max(1 / detect.idle_rate_hz, detect.longest_skip_s, settings.poll_s)
    return {
        "picture": jpeg,
        "seen_at": timestamp(view.frame.seen_at) if view and view.frame.seen_at else None,
        "age_s": round(_age_s(view), 1) if view else None,
        "live_for_s": None if settings.snapshots else frame_interval_s + LATE_S,
        "tracks": tracks,
        "areas": areas(camera, pipeline, gallery),
    }


@routes.get("/cameras/{camera}/areas")
def areas(camera: str, pipeline: ThePipeline, gallery: OpenGallery) -> list[dict[str, Any]]:
    """List its areas: `kind`, `name`, `points`, `berth`, `directions` and `version`.

    Those that were `drawn` can be deleted; the others are in the settings.
    """
    settings = configured(pipeline, camera)
    fixed = [Area("masks", "", points) for points in settings.masks]
    fixed += [Area("privacy", "", points) for points in settings.privacy]
    fixed += [Area("zones", name, points, berth=name in settings.berths) for name, points in settings.zones.items()]
    for name, ends in settings.lines.items():
        fixed.append(Area("lines", name, list(ends), directions=settings.directions.get(name)))
    return [
        area._asdict() | {"drawn": drawn, "version": area.version}
        for drawn, some in ((False, fixed), (True, drawings.drawings(gallery.sql, camera)))
        for area in some
    ]


@routes.put("/cameras/{camera}/{kind}/{name}", status_code=204)
def draw(
    camera: str,
    kind: drawings.Kind,
    name: Name,
    points: Annotated[list[Point], Body(embed=True)],
    pipeline: ThePipeline,
    gallery: OpenGallery,
    summarise: Summarise,
    berth: Annotated[bool, Body()] = False,
    directions: Annotated[DirectionNames | None, Body()] = None,
    replace: Annotated[bool, Body()] = True,
    previous_name: Annotated[str | None, Body()] = None,
    previous_version: Annotated[str | None, Body()] = None,
) -> None:
    """Draw an area. Without `replace`, a name that is taken is refused.

    `previous_name` edits or renames that area, unless it is gone or no longer at `previous_version`.
    """
    area = Area(kind, name, points, berth, directions)
    drawings.draw(gallery.sql, configured(pipeline, camera), area, replace, previous_name, previous_version)
    summarise(f"Drew the {KIND_WORDS[kind]} {name} on {camera}")
    _apply(pipeline, gallery, camera)


@routes.delete("/cameras/{camera}/{kind}/{name}", status_code=204)
def erase(
    camera: str, kind: drawings.Kind, name: str, pipeline: ThePipeline, gallery: OpenGallery, summarise: Summarise
) -> None:
    """Delete an area that was drawn, and a zone's watchlist entry."""
    drawings.erase(gallery.sql, camera, kind, name)
    summarise(f"Deleted the {KIND_WORDS[kind]} {name} on {camera}")
    _apply(pipeline, gallery, camera)


@routes.delete("/cameras/{camera}/evidence")
def delete_evidence(camera: str, gallery: OpenGallery, summarise: Summarise) -> dict[str, int]:
    """Delete its frames and clips, except those that an operator keeps."""
    summarise(f"Deleted the frames and clips of {camera}")
    return {"deleted": gallery.media.delete_of_camera(camera)}


def _age_s(view: LiveView) -> float:
    """A live frame may have waited before it was processed. A file's picture counts from when it was read."""
    seen_at = None if view.frame.file else view.frame.seen_at
    return max(time.monotonic() - view.made_s, time.time() - seen_at.timestamp() if seen_at else 0)


def _track(passage: Passage, gallery: Gallery) -> dict[str, Any]:
    vessel = gallery.vessel(passage.vessel_id)
    ais = passage.ais
    return {
        "track_id": passage.track_id,
        "vessel_id": passage.vessel_id,
        "verdict": passage.verdict,
        "no_id_reason": passage.no_id_reason,
        "box": rounded(passage.track.box),
        "name": (vessel and vessel.known_as) or (ais and ais.name),
        "ais": ais,
        "alerts": gallery.alerts.kinds_of(passage.track_id),
    }


def _apply(pipeline: RunningPipeline, gallery: Gallery, camera: str) -> None:
    pipeline.set_camera_settings(drawings.with_drawings(gallery.sql, configured(pipeline, camera)))


def configured(pipeline: RunningPipeline, camera: str) -> CameraSettings:
    for one in pipeline.site.cameras:
        if one.name == camera:
            return one
    raise NotFoundError(f"There is no camera {camera!r}", "GET /health lists them.")
