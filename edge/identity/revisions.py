"""Looks again: joins the ids of one vessel, and splits an id that holds two. It never overrules a person."""

import json
from collections.abc import Sequence
from itertools import pairwise, product

from edge.core.assertions import INHERITED, Claim, standing
from edge.identity.claims import correction, founding
from edge.identity.derivation import Identities
from edge.identity.painted_names import PaintedNames
from edge.identity.recognition import Recogniser, Recognition
from edge.reid.known import Clues
from edge.reid.lettering import weigh_pair
from edge.reid.scorer import Join, Part
from edge.store.gallery import Gallery
from edge.store.packing import unpack_readings
from edge.store.tracks import READ_COUNTED, Track
from edge.store.vessels import Vessel


class Revisions:
    """Changes run in the caller's transaction."""

    def __init__(self, gallery: Gallery, recogniser: Recogniser) -> None:
        self._gallery = gallery
        self._recogniser = recogniser

    def look_again(self, found: Recognition) -> bool:
        """A passage may show that two ids are one vessel, or that one id holds two. Returns whether it has."""
        return any(map(self.apply, self._recogniser.scorer.revisions(found.appearance, found.clues, found.odds)))

    def part_by_paint(self, vessel: Vessel) -> None:
        """A text may become sure only after a match, and then show that a passage was a sister's."""
        lines = unpack_readings(vessel.readings)
        for track in self._gallery.tracks.read(vessel.id, vessel.vouched)[:READ_COUNTED]:
            is_vouched = track.confirmed or track.clock < vessel.vouched
            if is_vouched or track.verdict != "matched" or not self._gallery.passages.has_ended(track.track_id):
                continue
            readings = unpack_readings(track.readings)
            # The vessel's lines include this passage's own. Combining them without it is slow, so that comes second.
            if (
                any(weigh_pair(readings, [line]).is_conflict for line in lines)
                and weigh_pair(readings, PaintedNames(self._gallery).texts_of(vessel, track.track_id)).is_conflict
            ):
                self._say(self._parting(Part(vessel.id, [track.track_id]), by_paint=True))

    def match_again(self, track_id: str) -> None:
        """For a track that was enrolled before this node knew all the vessels that it may be."""
        gallery = self._gallery
        track = gallery.tracks.get(track_id)
        query = gallery.observations.get(track_id)
        if not (track and query and track.vessel_id and track.verdict == "new"):
            return
        clues = Clues(excluded=frozenset([track.vessel_id]))
        odds = self._recogniser.recognise(gallery, query, unpack_readings(track.readings), clues).odds
        if odds.best >= self._recogniser.settings.match_probability:
            self.apply(Join(track.vessel_id, odds.candidates[0].vessel_id))

    def apply(self, revision: Join | Part) -> bool:
        """Returns False if what is known rules it out."""
        return self._say(self._joining(revision) if isinstance(revision, Join) else self._parting(revision))

    def _say(self, claims: list[Claim]) -> bool:
        if claims:
            Identities(self._gallery).say(claims)
        return bool(claims)

    def _joining(self, join: Join) -> list[Claim]:
        vessels = filter(None, map(self._gallery.vessel, join))
        ids = sorted({one.id for one in vessels}, key=self._gallery.assertions.enrolment_order)
        if len(ids) < 2 or self._recogniser.known(self._gallery).are_two(*ids):
            return []
        kept, gone = ids
        return [Claim("same", None, kept, gone, source="models"), correction("merged", kept, gone, source="models")]

    def _parting(self, part: Part, by_paint: bool = False) -> list[Claim]:
        """The side with the oldest passage keeps the id. What a person has vouched for stays where it is."""
        if not (vessel := self._gallery.vessel(part.vessel_id)):
            return []
        tracks = self._gallery.tracks.of_vessel(vessel.id)[::-1]
        sides = [[one for one in tracks if (one.track_id in part.track_ids) == side] for side in (True, False)]
        if not all(sides):
            return []
        staying, leaving = sorted(sides, key=lambda side: side[0].clock)
        if any(one.confirmed or one.clock < vessel.vouched for one in leaving):
            return []
        if not by_paint and self._are_tied(leaving, staying):
            return []
        track_ids = [one.track_id for one in leaving]
        leaving_ids, staying_ids = (
            list(dict.fromkeys(one.enrolment_id for one in side)) for side in (leaving, staying)
        )
        if set(leaving_ids).isdisjoint([*staying_ids, vessel.id]):  # it was a wrong merge, so that id comes back
            ids = [one for one in self._gallery.vessels.all_ids(vessel.id) if one in leaving_ids]
            claims = _regrouping(ids, list(dict.fromkeys([vessel.id, *map(str, staying_ids)])))
        else:
            claims = founding(track_ids, "models")
        sides_ids = claims[0].vessel_id, vessel.id
        for pair in product(sides_ids, sorted(self._gallery.vessels.apart_from(vessel))):
            claims.append(Claim("different", None, *pair, value=INHERITED, source="models"))
        return [*claims, correction("split", claims[0].vessel_id, vessel.id, track_ids, source="models")]

    def _are_tied(self, leaving: list[Track], staying: list[Track]) -> bool:
        """Appearance does not part what an MMSI, painted text or a mooring has put together."""
        sides = leaving, staying
        sent, other_sent = ({json.loads(one.heard)["mmsi"] for one in side if one.heard} for side in sides)
        read = ([one.readings for one in side if one.readings][-READ_COUNTED:] for side in sides)
        texts, other_texts = ([line for packed in each for line in unpack_readings(packed)] for each in read)
        said = (each for one in leaving for each in standing(self._gallery.assertions.about_track(one.track_id)))
        was_expected = any(one.kind == "is" and one.value.get("expected") for one in said)
        return was_expected or bool(sent & other_sent) or weigh_pair(texts, other_texts).speaks_for_one


def _regrouping(leaving_ids: Sequence[str], staying_ids: Sequence[str]) -> list[Claim]:
    apart = [Claim("different", None, *pair, source="models") for pair in product(leaving_ids, staying_ids)]
    pairs = [pair for ids in (leaving_ids, staying_ids) for pair in pairwise(ids)]
    return apart + [Claim("same", None, *pair, source="models") for pair in pairs]
