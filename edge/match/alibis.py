"""Tells two ids of one vessel from two vessels that look alike."""

from itertools import permutations
from math import inf

from edge.config import IdentitySettings
from edge.gallery.gallery import Gallery
from edge.gallery.names import folded
from edge.match.visit import Visit

TOGETHER_S = 1.0  # tracks that overlap by less may be one vessel, handed from one to the other


class Alibis:
    def __init__(self, gallery: Gallery, settings: IdentitySettings) -> None:
        self._gallery, self._sightings = gallery, gallery.sightings
        self._journeys = [
            (here, there, one.seconds) for one in settings.least_travel for here, there in permutations(one.between)
        ]

    def elsewhere(self, visit: Visit) -> set[str]:
        """The vessels that this visit cannot be."""
        if visit.snapshot:
            excluded = self._sightings.vessels_in_snapshot(visit.track_id)
        else:
            excluded = self._sightings.vessels_between(visit.camera, visit.first_s + TOGETHER_S, inf, visit.track_id)
        for here, there, seconds in self._journeys:
            if here == visit.camera:
                # A snapshot may arrive late, after pictures that were taken long after it.
                until_s = visit.last_s + seconds if visit.snapshot else inf
                excluded |= self._sightings.vessels_between(there, visit.first_s - seconds, until_s, visit.track_id)
        return excluded

    def are_two(self, first: str, second: str) -> bool:
        """They were in one view together, or in two too soon after each other, or people or AIS say so."""
        both = list(filter(None, map(self._gallery.vessel, (first, second))))
        return (
            len({one.mmsi for one in both if one.mmsi}) == 2
            or len({folded(one.name) for one in both if one.name}) == 2
            or second in self._gallery.apart_from(first)
            or first in self._gallery.apart_from(second)
            or self._sightings.seen_together(first, second, TOGETHER_S)
            or any(self._sightings.seen_within(first, here, second, there, s) for here, there, s in self._journeys)
        )
