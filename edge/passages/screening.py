"""Embeds a window only if it shows one vessel, and none of its camera's scenery."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from edge.core.boxes import overlap
from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.inference.verifier import Content
from edge.passages.passage import MatchRequest
from edge.reid.bows import bow_heading
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.verification import STRICT, Refusal, Thresholds, Verified, thresholds_for, verify
from edge.store.non_vessels import NonVessel, NonVessels
from edge.store.packing import StoredCrop, unpack_crops
from edge.track.cutouts import Cutout
from edge.track.fixtures import shows
from edge.window.crop import Crop
from edge.window.sufficiency import Shortfall, shortfall

SAME_PLACE = 0.5  # intersection over union
# The cosine of two class tokens from which a window shows a marked thing.
STILL_IN_PLACE_SIMILARITY = 0.3  # low, because the light changes and no vessel has come there
IN_PLACE_SIMILARITY = 0.6
ELSEWHERE_SIMILARITY = 0.85
MOST_ELSEWHERE = 32  # only the latest marks are looked for in other places, because each costs a run of the trunk
SURELY_WHOLE = 0.8  # the verifier's probability, from which a hull only touches the frame's edge


@dataclass(frozen=True)
class Screened:
    """Either `embedding` or `refusal` is set."""

    request: MatchRequest  # with an embedding, it holds only the crops that were accepted
    embedding: Embeddings | None = None
    refusal: Refusal | None = None
    dropped: tuple[Crop, ...] = ()
    shortfall: Shortfall | None = None  # why it may not found an id
    bow: Direction | None = None


@dataclass(eq=False)
class _SceneryView:
    row: NonVessel
    crop: StoredCrop
    embedder: Embedder

    @cached_property
    def cutout(self) -> Cutout:
        return Cutout(unpack_crops([self.crop])[0].picture, np.array(self.row.box))

    @cached_property
    def token(self) -> Floats:
        return np.asarray(self.embedder.embed(unpack_crops([self.crop])).trunk[0])


class Screening:
    def __init__(self, embedder: Embedder, non_vessels: NonVessels, still_score: float) -> None:
        self.manifest = embedder.manifest
        self._still_score = still_score
        self._embedder = embedder
        self._non_vessels = non_vessels
        self._views: dict[str, dict[int, _SceneryView]] = {}  # by camera and number

    def prepare(self, request: MatchRequest) -> Callable[[], Screened]:
        """Call this on the writer's thread. It returns the slow part, which another thread may run."""
        passage = request.passage
        track = passage.track
        views = self._scenery(passage.camera)
        marked = [one for one in views if one.row.kind == "marked"]
        in_place = IN_PLACE_SIMILARITY if track.has_moved else STILL_IN_PLACE_SIMILARITY
        similarities = dict.fromkeys(marked[:MOST_ELSEWHERE], ELSEWHERE_SIMILARITY)
        similarities |= {
            one: in_place for one in marked if overlap(track.box[None], np.array([one.row.box]))[0, 0] >= SAME_PLACE
        }
        seen_moving = track.has_moved and not passage.snapshot
        # What the camera has learned by itself never hides a vessel that the detector is sure of.
        in_doubt = [] if seen_moving else views if track.best_score < self._still_score else marked
        is_glimpse = request.ending and len(request.crops) == 1 and not passage.snapshot
        is_faint = not track.has_moved and track.best_score < self._still_score
        thresholds = thresholds_for(passage.schedule.refusal, is_glimpse, seen_moving, is_faint)
        return partial(self._screen, request, track.box, thresholds, in_doubt, similarities)

    def embedded(self, request: MatchRequest) -> Screened:
        """For crops that have been accepted."""
        embedding = self._embedder.embed(request.crops)
        lacking = self._shortfall(request)
        bow = None if lacking else bow_heading(embedding, self.manifest.bow)
        return Screened(request, embedding, shortfall=lacking, bow=bow)

    def _shortfall(self, request: MatchRequest) -> Shortfall | None:
        if not (verifier := self._embedder.verifier):
            return shortfall(request.crops)
        probabilities = verifier(self._embedder.summaries(request.crops))
        passage = request.passage
        # It may lie still, so it is held to the limit for a still track.
        is_faint = passage.snapshot and not passage.travel.heading and passage.track.best_score < self._still_score
        is_doubted = is_faint and probabilities[:, Content.SCENERY].min() > STRICT.most_scenery
        looks_whole = probabilities[:, Content.WHOLE].max() >= SURELY_WHOLE
        return shortfall(request.crops, looks_whole) or ("low_score" if is_doubted else None)

    def _screen(
        self,
        request: MatchRequest,
        box: Floats,
        thresholds: Thresholds,
        scenery: list[_SceneryView],
        least_similarities: dict[_SceneryView, float],
    ) -> Screened:
        latest = Cutout(request.crops[-1].picture, box)
        if view := next((one for one in scenery if shows(latest, one.cutout)), None):
            refusal: Refusal = "dismissed" if view.row.kind == "marked" else "not_a_vessel"
            return Screened(request, refusal=refusal, dropped=request.crops)
        verified = Verified(request.crops)
        if verifier := self._embedder.verifier:
            verified = verify(request.crops, verifier(self._embedder.summaries(request.crops)), thresholds)
        if verified.refusal:
            return Screened(request, refusal=verified.refusal, dropped=request.crops)
        screened = self.embedded(replace(request, crops=verified.crops))
        assert screened.embedding is not None
        if any(one.token @ screened.embedding.trunk[0] >= least for one, least in least_similarities.items()):
            return Screened(request, refusal="dismissed", dropped=request.crops)
        return replace(screened, dropped=tuple(crop for crop in request.crops if crop not in verified.crops))

    def _scenery(self, camera: str) -> list[_SceneryView]:
        known = self._views.get(camera, {})
        self._views[camera] = {}
        for row in self._non_vessels.views(camera):
            if row.number in known:
                self._views[camera][row.number] = known[row.number]
            elif row.kind != "caption" and (crop := self._non_vessels.crop(row.number)):  # unless just removed
                self._views[camera][row.number] = _SceneryView(row, crop, self._embedder)
        return list(self._views[camera].values())
