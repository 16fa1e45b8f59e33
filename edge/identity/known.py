"""The gallery as the scorer sees it, and which vessels cannot be one, however alike they look."""

from collections import Counter
from itertools import permutations

from edge.core.names import folded
from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.identity.painted_names import PaintedNames
from edge.reid.known import LATEST_OF_A_VESSEL, NEAREST_OF_A_VESSEL, Observed
from edge.reid.lettering import are_in_conflict
from edge.store.gallery import Gallery
from edge.store.vector_index import ObservationIndex

TOGETHER_S = 1.0  # tracks that overlap by less may be one vessel, handed from one to the other
SEARCHED_PER_RESULT = (4, 32, 256)  # the search widens until it has enough


def journeys(settings: IdentitySettings) -> list[tuple[str, str, float]]:
    """From one camera to another, with the least time that this takes."""
    return [(here, there, one.seconds) for one in settings.least_travel for here, there in permutations(one.between)]


class KnownVessels:
    """For one decision: it remembers what it has read, and so does not follow changes."""

    def __init__(self, gallery: Gallery, index: ObservationIndex, settings: IdentitySettings) -> None:
        self._gallery = gallery
        self._index = index
        self._journeys = journeys(settings)
        self._observed: dict[str, Observed | None] = {}

    def nearest(self, key: Floats, count: int) -> list[Observed]:
        for searched in (count * factor for factor in SEARCHED_PER_RESULT):
            found = self._index.nearest(self._gallery.sql, key, searched)
            taken: Counter[str] = Counter()
            track_ids = []
            for track_id, vessel_id in found:
                taken[vessel_id or track_id] += 1
                track_ids += [track_id] * (taken[vessel_id or track_id] <= NEAREST_OF_A_VESSEL)
            if len(track_ids) >= count or len(found) < searched:
                break
        return self._read(track_ids[:count])

    def passage_count(self) -> int:
        return len(self._index)

    def of_vessel(self, vessel_id: str) -> list[Observed]:
        return self._read(self._gallery.observations.of_vessel(vessel_id, LATEST_OF_A_VESSEL))

    def are_two(self, first_id: str, second_id: str) -> bool:
        """They were in one view together, or in two too soon after each other, or people, AIS or paint say so."""
        gallery = self._gallery
        first, second = map(gallery.vessel, (first_id, second_id))
        if not (first and second):
            return False
        both = first, second
        own_texts = PaintedNames(gallery).own_texts
        return (
            len({one.mmsi for one in both if one.mmsi}) == 2
            or len({folded(one.name) for one in both if one.name}) == 2
            or second.id in gallery.vessels.apart_from(first)
            or are_in_conflict(own_texts(first), own_texts(second), [one.read_name for one in both])
            or gallery.passages.seen_together(first.id, second.id, TOGETHER_S)
            or any(gallery.passages.seen_within(first.id, a, second.id, b, seconds) for a, b, seconds in self._journeys)
        )

    def _read(self, track_ids: list[str]) -> list[Observed]:
        for track_id in set(track_ids).difference(self._observed):
            self._observed[track_id] = self._gallery.observations.get(track_id)
        return list(filter(None, map(self._observed.get, track_ids)))
