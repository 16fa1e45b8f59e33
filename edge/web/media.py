"""A passage's full frame and clip."""

from io import BytesIO
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from edge.core.errors import NotFoundError
from edge.media.export import write_archive
from edge.store.gallery import Gallery
from edge.store.media import MediaFile, MediaKind
from edge.web.context import OpenGallery

routes = APIRouter()


@routes.get("/passages/{track_id}/evidence")
def evidence(track_id: str, gallery: OpenGallery) -> list[dict[str, Any]]:
    """The files that are kept of it, with their times and checksums."""
    return [file.described() for file in gallery.media.of(track_id)]


@routes.get("/passages/{track_id}/frame.jpg", response_class=FileResponse)
def frame(track_id: str, gallery: OpenGallery) -> FileResponse:
    return FileResponse(_file(gallery, track_id, "frame").path, media_type="image/jpeg")


@routes.get("/passages/{track_id}/clip.mp4", response_class=FileResponse)
def clip(track_id: str, gallery: OpenGallery) -> FileResponse:
    return FileResponse(_file(gallery, track_id, "clip").path, media_type="video/mp4")


@routes.get("/passages/{track_id}/evidence.zip", response_class=Response)
def archive(track_id: str, gallery: OpenGallery) -> Response:
    _file(gallery, track_id, None)
    write_archive(gallery, [track_id], content := BytesIO())
    headers = {"Content-Disposition": f'attachment; filename="passage-{track_id[:8]}.zip"'}
    return Response(content.getvalue(), media_type="application/zip", headers=headers)


def _file(gallery: Gallery, track_id: str, kind: MediaKind | None) -> MediaFile:
    for file in gallery.media.of(track_id):
        if kind in (None, file.kind):
            return file
    raise NotFoundError(f"No {kind or 'frame or clip'} of that passage is kept", "It may have expired.")
