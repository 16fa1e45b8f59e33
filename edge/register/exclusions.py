"""Which vessels a passage cannot be, and which two ids cannot be one vessel, however alike they look."""

from itertools import permutations
from math import inf

from edge.core.names import folded
from edge.core.settings import IdentitySettings
from edge.register.interfaces import EvidenceSource
from edge.register.passage import Passage
from edge.reid.lettering import are_in_conflict
from edge.reid.matcher import Evidence
from edge.store.gallery import Gallery
from edge.store.texts import unpack_readings

TOGETHER_S = 1.0  # tracks that overlap by less may be one vessel, handed from one to the other


class Exclusions(EvidenceSource):
    def __init__(self, gallery: Gallery, settings: IdentitySettings) -> None:
        self._gallery = gallery
        self._passages = gallery.passages
        self._journeys = [
            (here, there, one.seconds) for one in settings.least_travel for here, there in permutations(one.between)
        ]

    def before_search(self, passage: Passage) -> Evidence:
        """Exclude the vessels that were beside this passage, or too far away to have come here in time."""
        if passage.snapshot:
            excluded = self._passages.vessels_in_snapshot(passage.track_id)
        else:
            excluded = self._passages.vessels_between(
                passage.camera, passage.first_s + TOGETHER_S, inf, passage.track_id
            )
        for here, there, seconds in self._journeys:
            if here == passage.camera:
                # A snapshot may arrive late, after pictures that were taken long after it.
                until_s = passage.last_s + seconds if passage.snapshot else inf
                excluded |= self._passages.vessels_between(there, passage.first_s - seconds, until_s, passage.track_id)
        return Evidence(excluded=frozenset(excluded))

    def are_two(self, first: str, second: str) -> bool:
        """They were in one view together, or in two too soon after each other, or people, AIS or paint say so."""
        both = list(filter(None, map(self._gallery.vessel, (first, second))))
        return (
            len({one.mmsi for one in both if one.mmsi}) == 2
            or len({folded(one.name) for one in both if one.name}) == 2
            or (len(both) == 2 and are_in_conflict(*(unpack_readings(one.readings) for one in both)))
            or second in self._gallery.apart_from(first)
            or first in self._gallery.apart_from(second)
            or self._passages.seen_together(first, second, TOGETHER_S)
            or any(self._passages.seen_within(first, here, second, there, s) for here, there, s in self._journeys)
        )
