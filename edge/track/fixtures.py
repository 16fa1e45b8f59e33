"""Learns which things in a camera's view are fixtures, such as a landing stage, that only now and then get a box.

One picture cannot tell them from a moored boat. Many can: the detector finds a boat in most of the pictures that show
it, and a fixture in few of them. And a fixture was there long ago.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from edge.core.boxes import Detections, inside, overlap
from edge.core.pictures import Floats, Picture
from edge.core.scaling import no_wider_than
from edge.track.confirmation import DUPLICATE_SHARE
from edge.track.cutouts import Cutout

PRESENT = 0.5  # the correlation from which a picture shows the thing
REACH = 0.3  # of its size, since a pontoon rises with the tide and a camera sways
SAME_THING = 0.4  # intersection over union
LEAST_LOOKS = 10  # pictures that show it
FIXTURE_SHARE = 1 / 3  # of those, in which it was detected
MOST_CHANCE = 0.02  # of so few detections, for a boat that is found in every other picture
VESSEL_SHARE = 2 / 3
# Pictures in a row that do not show a thing, after which it has left. Traffic may hide a fixture for a long time.
LONGEST_ABSENCE = 24
LONGEST_VESSEL_ABSENCE = 6
MOST_VIEWS = 4  # of one thing, in different light
MOST_THINGS = 100
VIEW_WIDTH_PX = 448
EARLIER_WIDTH_PX = 1280
LONGEST_STRIDE = 256  # pictures, between two earlier ones that are kept


@dataclass(eq=False)
class Thing:
    views: list[Cutout]
    is_vessel: bool = False  # the detector has been sure of it, or has found it steadily
    looks: int = 0
    detections: int = 0
    absences: int = 0

    @property
    def is_fixture(self) -> bool:
        is_rare = self.looks >= LEAST_LOOKS and self.detections < FIXTURE_SHARE * self.looks
        return is_rare and not self.is_vessel and bdtr(self.detections, self.looks, 0.5) < MOST_CHANCE

    @property
    def has_left(self) -> bool:
        return self.absences >= (LONGEST_VESSEL_ABSENCE if self.is_vessel else LONGEST_ABSENCE)


class FixtureWatch:
    def __init__(self, least_score: float, sure_score: float, earlier_pictures: int) -> None:
        """The `earlier_pictures` show whether a thing has arrived. A video's tracks know that themselves."""
        self._least_score = least_score
        self._sure_score = sure_score
        self._things: list[Thing] = []
        self._most_earlier = earlier_pictures
        self._earlier: list[tuple[Cutout, Detections]] = []
        self._pictures = 0
        self._stride = 1

    def update(self, picture: Picture, found: Detections | None, doubted: Sequence[Floats]) -> list[Thing]:
        """Watch the `doubted` boxes from now on. Returns the things that are now known to be fixtures.

        Without `found`, the picture does not count: it was chosen for its detections, and is no fair sample.
        """
        scene = Cutout.of_frame(picture)
        found = None if found is None else found[found.scores >= self._least_score]
        each = (
            (one, _place_of(one, scene) if found is None else self._look(one, scene, found)) for one in self._things
        )
        places = {one: place for one, place in each if place is not None}
        for box in doubted:
            view = scene.part(box)
            view = Cutout(no_wider_than(view.pixels, VIEW_WIDTH_PX).copy(), view.box)
            known = [one for one, place in places.items() if overlap(box[None], place[None])[0, 0] >= SAME_THING]
            if known:
                known[0].views = [known[0].views[0], *known[0].views[1:][-(MOST_VIEWS - 2) :], view]
            elif len(self._things) < MOST_THINGS and (thing := self._unless_arrived(view)):
                self._things.append(thing)
        if self._most_earlier and found is not None:
            self._remember(picture, found)
        fixtures = [one for one in self._things if one.is_fixture]
        self._things = [one for one in self._things if not (one.is_fixture or one.has_left)]
        return fixtures

    def _unless_arrived(self, view: Cutout) -> Thing | None:
        """A new thing, if one of the older half of the earlier pictures shows it."""
        thing = Thing([view], looks=1, detections=1)
        half = (len(self._earlier) + 1) // 2
        places = [self._look(thing, *earlier) for earlier in self._earlier[:half]]
        if places and all(one is None for one in places):
            return None
        for earlier in self._earlier[half:]:
            self._look(thing, *earlier)
        thing.absences = 0
        return thing

    def _remember(self, picture: Picture, found: Detections) -> None:
        """The earlier pictures are spread evenly over all that there have been, or over the last few thousand."""
        if self._pictures % self._stride == 0:
            self._earlier.append((Cutout.of_frame(no_wider_than(picture, EARLIER_WIDTH_PX)), found))
        self._pictures += 1
        if len(self._earlier) <= self._most_earlier:
            return
        if self._stride < LONGEST_STRIDE:
            self._earlier = self._earlier[::2]
            self._stride *= 2
        else:
            del self._earlier[0]

    def _look(self, thing: Thing, scene: Cutout, found: Detections) -> Floats | None:
        """Count this picture, if it shows the thing. Returns where."""
        if (place := _place_of(thing, scene)) is None:
            thing.absences += 1
            return None
        thing.absences = 0
        score = found.scores[overlap(place[None], found.boxes)[0] >= SAME_THING].max(initial=0)
        # Within a larger box it would not be found by itself, whatever it is.
        if score or not np.any(inside(place[None], found.boxes) > DUPLICATE_SHARE):
            thing.looks += 1
            thing.detections += bool(score)
        is_steady = thing.looks >= LEAST_LOOKS and thing.detections >= VESSEL_SHARE * thing.looks
        thing.is_vessel |= is_steady or score >= self._sure_score
        return place


def _place_of(thing: Thing, scene: Cutout) -> Floats | None:
    each = (view.find_in_place(scene, REACH) for view in reversed(thing.views))
    return next((one.box.clip(0, 1) for one in each if one.correlation >= PRESENT), None)


def shows(crop: Cutout, view: Cutout) -> bool:
    """Whether the crop shows the thing in this view or a part of it, and little else."""
    if overlap(crop.box[None], view.box[None])[0, 0] >= SAME_THING:
        return max(crop.find_in_place(view, REACH).correlation, view.find_in_place(crop, REACH).correlation) >= PRESENT
    is_part = inside(crop.box[None], view.box[None])[0, 0] > DUPLICATE_SHARE
    return bool(is_part) and crop.find_in_place(view, REACH).correlation >= PRESENT
