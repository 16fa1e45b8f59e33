"""Finds the known vessels that a photograph may show. It decides and stores nothing."""

from dataclasses import dataclass

from edge.core.pictures import Picture
from edge.core.settings import IdentitySettings
from edge.detect.detector import Detector
from edge.register.enrolment import largest_vessel
from edge.register.exclusions import Exclusions
from edge.register.search import Search
from edge.reid.embedder import Embedder
from edge.reid.matcher import Evidence, Matcher
from edge.reid.odds import Odds
from edge.store.gallery import Gallery
from edge.window.crop import Crop


@dataclass(frozen=True)
class PhotographSearch:
    """Any thread may call it, with a gallery on its own connection."""

    detector: Detector
    embedder: Embedder
    search: Search
    settings: IdentitySettings

    def __call__(self, gallery: Gallery, picture: Picture) -> Odds:
        """The picture may be cut out or a whole scene. Both are tried, and the better match counts."""
        calibration = self.embedder.manifest.calibration_for(self.settings.completion)
        matcher = Matcher(calibration, self.settings.returning_share, Exclusions(gallery, self.settings).are_two)
        evidence = Evidence(fleet_size=len(gallery))
        results = []
        for one in (picture, largest_vessel(picture, self.detector)):
            if one is not None:
                query = self.embedder.embed([Crop.of_photograph(one)])
                appearance = matcher.appearance(query, self.search.views(gallery, query, evidence))
                results.append(matcher.odds(appearance, evidence))
        return max(results, key=lambda odds: odds.best)
