"""Drops the boxes that one picture shows to be false."""

from edge.core.boxes import Detections
from edge.core.pictures import Picture
from edge.core.settings import DetectorScores
from edge.detect.captions import is_on_caption
from edge.detect.reflections import is_reflection


def without_phantoms(picture: Picture, found: Detections, hulls: Detections, scores: DetectorScores) -> Detections:
    """Without those on captions, and on reflections of the `hulls`. Boxes too faint for any track are not examined."""
    is_false = found.scores >= scores.keep_score
    if is_false.any():
        examined = found[is_false]
        confident = hulls[hulls.scores >= scores.confident_score]
        is_false[is_false.copy()] = is_on_caption(picture, examined.boxes) | is_reflection(picture, examined, confident)
    return found[~is_false]
