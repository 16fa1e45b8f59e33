"""Routes that find vessels by a photograph, which is the request's body. It may be cut out or a whole scene."""

from base64 import b64encode
from io import BytesIO

from fastapi import APIRouter

from edge.core.pictures import as_jpeg, read_picture
from edge.core.scaling import no_wider_than
from edge.reid.odds import Odds
from edge.store.gallery import Gallery
from edge.store.listing import Listing, Record
from edge.web.context import OpenGallery, ThePipeline, Upload

routes = APIRouter()

MOST_PIXELS = 64e6
FOUND = 6
SHOWN_WIDTH_PX = 720


@routes.post("/search")
def search(photograph: Upload, pipeline: ThePipeline, gallery: OpenGallery) -> list[Record]:
    """The six vessels that are most like the photograph in the body, each with its `probability`, however low."""
    result = pipeline.photograph_search.identify(gallery, read_picture(BytesIO(photograph), most_pixels=MOST_PIXELS))
    return _candidates(gallery, result.odds)


@routes.post("/identify")
def identify(photograph: Upload, pipeline: ThePipeline, gallery: OpenGallery) -> Record:
    """Like a search, as `candidates`, with a `verdict`: `matched`, `uncertain`, `no_match` or `no_vessel`.

    It returns the `picture` that was compared as a JPEG in base64, because few browsers can show HEIC.
    """
    result = pipeline.photograph_search.identify(gallery, read_picture(BytesIO(photograph), most_pixels=MOST_PIXELS))
    return {
        "verdict": result.verdict,
        "picture": b64encode(as_jpeg(no_wider_than(result.picture, SHOWN_WIDTH_PX), 80)).decode(),
        "candidates": _candidates(gallery, result.odds),
    }


def _candidates(gallery: Gallery, odds: Odds) -> list[Record]:
    found = [(vessel, one) for one in odds.candidates[:FOUND] if (vessel := gallery.vessel(one.vessel_id))]
    return [Listing(gallery).summary(vessel) | {"probability": round(one.probability, 4)} for vessel, one in found]
