"""Embeds a window only if it shows one vessel, and nothing that an operator has marked as not a vessel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edge.core.boxes import overlap
from edge.core.pictures import Floats
from edge.passages.passage import MatchRequest
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.verification import Refusal, Thresholds, Verified, thresholds_for, verify
from edge.store.non_vessels import NonVessels
from edge.store.packing import StoredCrop, unpack_crops
from edge.window.crop import Crop

SAME_PLACE = 0.5  # intersection over union
# The cosine of two class tokens from which a window shows a marked thing.
STILL_IN_PLACE_SIMILARITY = 0.3  # low, because the light changes and no vessel has come there
IN_PLACE_SIMILARITY = 0.6
ELSEWHERE_SIMILARITY = 0.85
MOST_ELSEWHERE = 32  # only the latest marks are looked for in other places, because each costs a run of the trunk


@dataclass(frozen=True)
class Screened:
    """Either `embedding` or `refusal` is set."""

    request: MatchRequest  # with an embedding, it holds only the crops that were accepted
    embedding: Embeddings | None = None
    refusal: Refusal | None = None
    dropped: tuple[Crop, ...] = ()


@dataclass(frozen=True)
class _Mark:
    number: int
    least_similarity: float
    crop: StoredCrop | None  # None if it has been embedded already


class Screening:
    def __init__(self, embedder: Embedder, non_vessels: NonVessels, still_score: float) -> None:
        self._still_score = still_score
        self._embedder = embedder
        self._non_vessels = non_vessels
        self._tokens: dict[int, Floats] = {}  # of the marked things, by number

    def prepare(self, request: MatchRequest) -> Callable[[], Screened]:
        """Call this on the writer's thread. It returns the slow part, which another thread may run."""
        passage = request.passage
        in_place = IN_PLACE_SIMILARITY if passage.track.has_moved else STILL_IN_PLACE_SIMILARITY
        marks = []
        for place, one in enumerate(self._non_vessels.of_camera(passage.camera)):
            is_here = overlap(passage.track.box[None], np.array([one.box]))[0, 0] >= SAME_PLACE
            if is_here or place < MOST_ELSEWHERE:
                crop = None if one.number in self._tokens else self._non_vessels.crop(one.number)
                if crop or one.number in self._tokens:  # an operator may have just removed the mark
                    marks.append(_Mark(one.number, in_place if is_here else ELSEWHERE_SIMILARITY, crop))
        is_glimpse = request.ending and len(request.crops) == 1 and not passage.snapshot
        track = passage.track
        is_faint = not track.has_moved and track.best_score < self._still_score
        thresholds = thresholds_for(
            passage.schedule.refusal, is_glimpse, track.has_moved and not passage.snapshot, is_faint
        )
        return partial(self._screen, request, thresholds, marks)

    def _screen(self, request: MatchRequest, thresholds: Thresholds, marks: list[_Mark]) -> Screened:
        verified = Verified(request.crops)
        if verifier := self._embedder.verifier:
            verified = verify(request.crops, verifier(self._embedder.summaries(request.crops)), thresholds)
        if verified.refusal:
            return Screened(request, refusal=verified.refusal, dropped=request.crops)
        embedding = self._embedder.embed(verified.crops)
        if any(self._token(mark) @ embedding.trunk[0] >= mark.least_similarity for mark in marks):
            return Screened(request, refusal="dismissed", dropped=request.crops)
        dropped = tuple(crop for crop in request.crops if crop not in verified.crops)
        return Screened(replace(request, crops=verified.crops) if dropped else request, embedding, dropped=dropped)

    def _token(self, mark: _Mark) -> Floats:
        if mark.crop and mark.number not in self._tokens:
            self._tokens[mark.number] = self._embedder.embed(unpack_crops([mark.crop])).trunk[0]
        return self._tokens[mark.number]
