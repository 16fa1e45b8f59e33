"""Routes that correct a single passage."""

from typing import Annotated

from fastapi import APIRouter, Body

from edge.register.passage_corrections import PassageCorrections
from edge.web.context import OpenGallery, Summarise

routes = APIRouter()


@routes.post("/passages/{track_id}/assign")
def assign(
    track_id: str, vessel_id: Annotated[str, Body(embed=True)], gallery: OpenGallery, summarise: Summarise
) -> dict[str, int]:
    number = PassageCorrections(gallery).assign(track_id, vessel_id)
    summarise(f"Assigned a passage to vessel {vessel_id[:8]}")
    return {"correction": number}


@routes.post("/passages/{track_id}/enrol")
def enrol(track_id: str, gallery: OpenGallery, summarise: Summarise) -> dict[str, str]:
    vessel_id = PassageCorrections(gallery).enrol(track_id)
    summarise(f"Enrolled a passage as vessel {vessel_id[:8]}")
    return {"vessel_id": vessel_id}


@routes.delete("/passages/{track_id}", status_code=204)
def delete(track_id: str, gallery: OpenGallery, summarise: Summarise) -> None:
    PassageCorrections(gallery).delete(track_id)
    summarise(f"Deleted passage {track_id[:8]}")
