"""Which tracks are one vessel, and which are two, by everything but their appearance.

The models' own matches are never labels: judged by those, any model is right.
"""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from itertools import combinations
from typing import Self

from scipy.cluster.hierarchy import DisjointSet

from edge.core.assertions import standing
from edge.core.names import folded, painted_key
from edge.identity.grouping import enrolments
from edge.identity.known import TOGETHER_S
from edge.identity.painted_names import PaintedNames
from edge.reid.lettering import weigh_pair
from edge.store.gallery import Gallery
from edge.store.labelled_tracks import latest_tracks
from edge.store.packing import unpack_readings
from edge.text.reading import Reading

LATEST_TRACKS = 10_000

Mark = tuple[str, str]  # a kind, of which a vessel has only one, and its value


class SiteLabels:
    """A subject is a track, or a vessel's id, which stands for the track that founded it."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self.tracks = latest_tracks(gallery.sql, LATEST_TRACKS)
        self.together: dict[str, list[str]] = defaultdict(list)  # for a track, those that were in view with it
        for first, second in gallery.passages.pairs_in_view([one.track_id for one in self.tracks], TOGETHER_S):
            self.together[first].append(second)
            self.together[second].append(first)
        enrolled = {one.enrolment_id for one in self.tracks if one.enrolment_id}
        self._said = standing(gallery.assertions.about_vessels(enrolled))
        self._bearers, self._readings = self._read_marks()
        self._label(by_people=True)

    def without_people(self) -> Self:
        """People answer where the models were in doubt, so only labels without them are a fair sample of traffic."""
        labels = copy(self)
        labels._label(by_people=False)
        return labels

    def vessel(self, subject: str) -> str:
        """The same for all subjects that are known to be one vessel."""
        return str(self._joined[subject]) if subject in self._joined else subject

    def is_labelled(self, subject: str) -> bool:
        """A person, AIS or its paint has said something about it."""
        return self.vessel(subject) in self._labelled

    def is_same(self, first: str, second: str) -> bool | None:
        """None if the labels do not say."""
        first, second = self.vessel(first), self.vessel(second)
        if first == second:
            return True
        own, other = (list(self._names.get(one, {}).values()) for one in (first, second))
        are_two = self._cannot_be_one({first, second}) or (own and other and weigh_pair(own, other).is_conflict)
        return False if are_two else None

    def _label(self, by_people: bool) -> None:
        self._joined = DisjointSet(one.track_id for one in self.tracks)
        self._marks: dict[str, set[Mark]] = defaultdict(set)  # these three are by root
        self._names: dict[str, dict[str, Reading]] = defaultdict(dict)
        self._apart: dict[str, set[str]] = defaultdict(set, {one: set(each) for one, each in self.together.items()})
        self._labelled: set[str] = set()
        self._take_assertions(by_people)
        self._take_marks()
        self._labelled = set(map(self.vessel, self._labelled))

    def _take_assertions(self, by_people: bool) -> None:
        founders = {vessel_id: one.value for vessel_id, one in enrolments(self._said).items()}
        for track in self.tracks:
            is_confirmed = by_people and track.confirmed
            if track.enrolment_id and (is_confirmed or founders.get(track.enrolment_id) == track.track_id):
                self._join([track.track_id, track.enrolment_id])
                if by_people and track.name:
                    self._marks[self.vessel(track.track_id)].add(("called", folded(track.name)))
            if is_confirmed:
                self._labelled.add(track.track_id)
        for one in self._said if by_people else ():
            if one.by_person and one.kind in ("same", "different"):
                pair = str(one.vessel_id), str(one.other_id)
                first, second = map(self._gallery.vessel, pair)
                if first and second and (first.id == second.id) == (one.kind == "same"):  # or it has been overruled
                    self._labelled.update(pair)
                    self._join(pair) if one.kind == "same" else self._set_apart(*pair)

    def _read_marks(self) -> tuple[dict[Mark, list[str]], dict[str, Reading]]:
        """The tracks that bear each mark, and a reading of each name."""
        bearers: dict[Mark, list[str]] = defaultdict(list)
        names: dict[str, Reading] = {}
        painted = PaintedNames(self._gallery)
        for track in self.tracks:
            if track.mmsi:
                bearers["mmsi", str(track.mmsi)].append(track.track_id)
            sure = [one for one in unpack_readings(track.readings) if one.is_sure]
            for one in (one for one in sure if one.is_registration):
                bearers[one.form, one.key].append(track.track_id)
            clear = [one for one in sure if one.is_clear and not one.is_registration]
            name = painted_key(painted.identify(clear, track.vessel_id).name or "") if clear else ""
            for one in (one for one in clear if one.key == name):
                names[name] = one
                bearers["name", name].append(track.track_id)
        return bearers, names

    def _take_marks(self) -> None:
        """A mark that two different hulls bear is an owner's name or a borrowed transponder, and labels nothing."""
        for mark in sorted(self._bearers, key=lambda mark: mark[0] == "name"):
            track_ids = self._bearers[mark]
            if not self._cannot_be_one(set(map(self.vessel, track_ids))):
                self._join(track_ids)
                self._labelled.add(root := self.vessel(track_ids[0]))
                if mark[0] == "name":  # a hull may bear two words, so two names need not be two vessels
                    self._names[root][mark[1]] = self._readings[mark[1]]
                else:
                    self._marks[root].add(mark)

    def _cannot_be_one(self, roots: set[str]) -> bool:
        values: dict[str, set[frozenset[str]]] = defaultdict(set)
        for root in roots:
            if any(one != root and one in roots for one in map(self.vessel, self._apart.get(root, ()))):
                return True
            marks = self._marks.get(root, ())
            for kind in {kind for kind, _ in marks}:
                values[kind].add(frozenset(value for own, value in marks if own == kind))
        return any(one.isdisjoint(other) for each in values.values() for one, other in combinations(each, 2))

    def _join(self, subjects: Iterable[str]) -> None:
        roots = list(dict.fromkeys(map(self.vessel, subjects)))
        for one in roots:
            self._joined.add(one)
            self._joined.merge(roots[0], one)
        root = self.vessel(roots[0])
        for one in (one for one in roots if one != root):
            self._marks[root] |= self._marks.pop(one, set())
            self._names[root] |= self._names.pop(one, {})
            self._apart[root] |= self._apart.pop(one, set())

    def _set_apart(self, first: str, second: str) -> None:
        self._apart[self.vessel(first)].add(second)
        self._apart[self.vessel(second)].add(first)
