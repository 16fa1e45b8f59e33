"""Finds the known vessels that a photograph may show. It decides and stores nothing."""

from dataclasses import dataclass
from typing import Literal

from edge.core.pictures import Picture
from edge.core.settings import IdentitySettings
from edge.detect.detector import Detector
from edge.register.enrolment import largest_vessel
from edge.register.exclusions import Exclusions
from edge.register.search import Search
from edge.reid.embedder import Embedder
from edge.reid.matcher import Evidence, Matcher
from edge.reid.odds import Odds
from edge.reid.verdict import SURELY_KNOWN
from edge.store.gallery import Gallery
from edge.window.crop import Crop


@dataclass(frozen=True)
class Identification:
    verdict: Literal["matched", "uncertain", "no_match", "no_vessel"]
    picture: Picture  # the part of the photograph that the odds are for
    odds: Odds


@dataclass(frozen=True)
class PhotographSearch:
    """Any thread may call it, with a gallery on its own connection."""

    detector: Detector
    embedder: Embedder
    search: Search
    settings: IdentitySettings

    def __call__(self, gallery: Gallery, picture: Picture) -> Odds:
        return self.identify(gallery, picture).odds

    def identify(self, gallery: Gallery, picture: Picture) -> Identification:
        """The picture may be cut out or a whole scene. Both are tried, and the better match counts."""
        vessel = largest_vessel(picture, self.detector)
        tried = [(one, self._odds(gallery, one)) for one in (vessel, picture) if one is not None]
        part, odds = max(tried, key=lambda one: one[1].best)
        if odds.best >= self.settings.match_probability:
            return Identification("matched", part, odds)
        # The detector may miss a vessel that fills the picture, so a likely candidate counts even without a detection.
        if odds.best >= 0.5 or odds.stranger < SURELY_KNOWN:
            return Identification("uncertain", part, odds)
        return Identification("no_vessel" if vessel is None else "no_match", tried[0][0], odds)

    def _odds(self, gallery: Gallery, picture: Picture) -> Odds:
        calibration = self.embedder.manifest.calibration_for(self.settings.completion)
        matcher = Matcher(calibration, self.settings.returning_share, Exclusions(gallery, self.settings).are_two)
        evidence = Evidence(fleet_size=len(gallery))
        query = self.embedder.embed([Crop.of_photograph(picture)])
        return matcher.odds(matcher.appearance(query, self.search.views(gallery, query, evidence)), evidence)
