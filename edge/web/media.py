"""A passage's full frame and clip."""

from io import BytesIO
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from edge.core.errors import NotFoundError
from edge.media.export import write_archive
from edge.store.gallery import Gallery
from edge.store.media import MediaFile, MediaKind
from edge.web.context import OpenGallery, Summarise

routes = APIRouter()


@routes.get("/passages/{track_id}/evidence")
def evidence(track_id: str, gallery: OpenGallery) -> list[dict[str, Any]]:
    """Its files, as in an export's manifest. `kept` is null, or says `at` and `by`."""
    kept = gallery.media.kept(track_id)
    return [file.described() | {"kept": kept} for file in gallery.media.of(track_id)]


@routes.put("/passages/{track_id}/kept", status_code=204)
def keep(track_id: str, gallery: OpenGallery, summarise: Summarise) -> None:
    """Retention leaves the passage, its frame and its clip alone."""
    if not gallery.media.keep(track_id, gallery.user):
        raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")
    summarise(f"Kept the evidence of passage {track_id[:8]}")


@routes.delete("/passages/{track_id}/kept", status_code=204)
def release(track_id: str, gallery: OpenGallery, summarise: Summarise) -> None:
    """Let it expire again."""
    gallery.media.release(track_id)
    summarise(f"Let the evidence of passage {track_id[:8]} expire")


@routes.get("/passages/{track_id}/frame.jpg", response_class=FileResponse)
def frame(track_id: str, gallery: OpenGallery) -> FileResponse:
    """Its full frame."""
    return FileResponse(_file(gallery, track_id, "frame").path, media_type="image/jpeg")


@routes.get("/passages/{track_id}/clip.mp4", response_class=FileResponse)
def clip(track_id: str, gallery: OpenGallery) -> FileResponse:
    """Its clip."""
    return FileResponse(_file(gallery, track_id, "clip").path, media_type="video/mp4")


@routes.get("/passages/{track_id}/evidence.zip", response_class=Response)
def archive(track_id: str, gallery: OpenGallery) -> Response:
    """Its frame and clip, as an export with checksums."""
    _file(gallery, track_id, None)
    write_archive(gallery, [track_id], content := BytesIO())
    headers = {"Content-Disposition": f'attachment; filename="passage-{track_id[:8]}.zip"'}
    return Response(content.getvalue(), media_type="application/zip", headers=headers)


def _file(gallery: Gallery, track_id: str, kind: MediaKind | None) -> MediaFile:
    for file in gallery.media.of(track_id):
        if kind in (None, file.kind):
            return file
    raise NotFoundError(f"No {kind or 'frame or clip'} of that passage is kept", "It may have expired.")
