"""The console's review: a day's questions, each a grid of look-alikes."""

import time
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Request
from pydantic import Field

from edge.core.local_time import today
from edge.identity.questions import MOST_REFERENCES, MOST_TILES, Question, left_on, questions
from edge.identity.review import Answer, Review
from edge.store.database import LAST
from edge.store.gallery import Gallery
from edge.store.listing import Listing, Record
from edge.store.register import Register
from edge.store.reviews import Reviews
from edge.web.context import OpenGallery, RunningPipeline, Summarise, ThePipeline

routes = APIRouter()

BADGE_TIME_SHARE = 0.02  # of a core


class OpenQuestions:
    """Every open page asks for their number each second, so they are kept until the gallery changes."""

    def __init__(self) -> None:
        self._kept: tuple[tuple[int, ...], list[Question]] = (), []
        self._due_s = 0.0
        self._doubtful: tuple[tuple[int, ...], int] = (), 0

    def now(self, gallery: Gallery) -> list[Question]:
        version, found = self._kept
        if version != (version := Reviews(gallery.sql).version()):
            began_s = time.thread_time()
            with gallery.reading():
                found = questions(gallery)
            self._kept = version, found
            self._due_s = time.monotonic() + (time.thread_time() - began_s) / BADGE_TIME_SHARE
        return found

    def doubtful_passages(self, gallery: Gallery) -> int:
        version, count = self._doubtful
        if version != (version := Reviews(gallery.sql).version()):
            count = gallery.comparisons.count_in_doubt()
            self._doubtful = version, count
        return count

    def left_today(self, gallery: Gallery, pipeline: RunningPipeline) -> int:
        found = self.now(gallery) if time.monotonic() >= self._due_s else self._kept[1]
        return min(len(found), left_on(today(pipeline.site.time_zone), gallery))


@routes.get("/review/question")
def question(
    request: Request, pipeline: ThePipeline, gallery: OpenGallery, prefer: str = "", more: bool = False
) -> Record:
    """The worthiest `question`, or that about the vessel `prefer`, or null.

    Once the day's are answered, there is one only with `more`. It also gives `answered_today`, `left_today`, and how
    many are `open`.
    """
    open_questions: OpenQuestions = request.app.state.open_questions
    found = open_questions.now(gallery)
    left = open_questions.left_today(gallery, pipeline)
    chosen = next((one for one in found if one.vessel_id == prefer), next(iter(found), None))
    return {
        "question": _described(gallery, chosen) if chosen and (left or more) else None,
        "answered_today": Reviews(gallery.sql).answered_on(today(pipeline.site.time_zone)),
        "left_today": left,
        "open": len(found),
    }


@routes.post("/review/question/{vessel_id}")
def answer(
    vessel_id: str,
    answers: Annotated[list[Answer], Body(embed=True, min_length=1, max_length=MOST_TILES)],
    pipeline: ThePipeline,
    gallery: OpenGallery,
    summarise: Summarise,
) -> Record:
    """Answer for each of the question's `tiles`. `same` is null if the pictures do not tell."""
    numbers = Review(gallery).answer_grid(vessel_id, answers, today(pipeline.site.time_zone))
    same, different = (sum(one.same is kind for one in answers) for kind in (True, False))
    summarise(f"Answered that {same} look-alikes are vessel {vessel_id[:8]}, and {different} are not")
    return {"corrections": numbers, "undecidable": [one.track_id for one in answers if one.same is None]}


@routes.post("/review/answers/undo", status_code=204)
def take_back(
    corrections: Annotated[list[Annotated[int, Field(ge=0, le=LAST)]], Body(max_length=MOST_TILES)],
    undecidable: Annotated[list[str], Body(max_length=MOST_TILES)],
    pipeline: ThePipeline,
    gallery: OpenGallery,
    summarise: Summarise,
) -> None:
    """The body is what the answer gave."""
    Review(gallery).take_back(corrections, undecidable, today(pipeline.site.time_zone))
    summarise("Undid an answer of the review")


def _described(gallery: Gallery, question: Question) -> Record:
    listing = Listing(gallery)
    vessel = listing.vessel(question.vessel_id)
    asked = [one.track_id for one in question.tiles]
    views = [vessel["pictured_by"], *question.references, *(one["track_id"] for one in vessel["views"])]
    references = [one for one in dict.fromkeys(views) if one and one not in asked][:MOST_REFERENCES]
    passages = {one["track_id"]: one for one in Register(gallery).passages_by_id([*references, *asked])}
    tiles = []
    for tile in question.tiles:
        own = gallery.vessel(tile.vessel_id) if tile.kind == "vessel" else None
        tiles.append(asdict(tile) | {"passage": passages.get(tile.track_id), "vessel": own and listing.summary(own)})
    pictures = [{"track_id": one, "passage": passages.get(one)} for one in references]  # a photograph has no passage
    return {"vessel": vessel, "references": pictures, "tiles": tiles}
