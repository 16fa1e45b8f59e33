"""Looks again: joins the ids of one vessel, and splits an id that holds two. It never overrules a person."""

import json
from collections.abc import Sequence
from itertools import pairwise, product

from edge.core.assertions import INHERITED, Claim, standing
from edge.identity.claims import correction, founding
from edge.identity.derivation import Identities
from edge.identity.recognition import Recogniser
from edge.reid.lettering import speak_for_one
from edge.reid.scorer import Clues, Join, Part
from edge.store.gallery import Gallery
from edge.store.packing import unpack_readings
from edge.store.tracks import READ_COUNTED, Track

LEAST_REVISED = 0.1  # the probability from which a candidate is looked at again


class Revisions:
    """Changes run in the caller's transaction."""

    def __init__(self, gallery: Gallery, recogniser: Recogniser) -> None:
        self._gallery = gallery
        self._recogniser = recogniser

    def after_passage(self, track_id: str) -> bool:
        """A passage may show something about its vessel, and the others that it was like. Returns whether it has."""
        gallery = self._gallery
        if not (comparison := gallery.comparisons.get(track_id)):
            return False
        likely = [one.track_id for one in comparison.candidates if one.probability >= LEAST_REVISED]
        vessels = map(gallery.vessel_of, [track_id, *likely])
        vessel_ids = list(dict.fromkeys(one.id for one in vessels if one))
        revisions = self._recogniser.scorer.revisions(vessel_ids, self._recogniser.known(gallery)) if vessel_ids else []
        return sum(map(self.apply, revisions)) > 0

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
            self.apply(Join(track.vessel_id, odds.candidates[0].vessel_id, odds.best))

    def apply(self, revision: Join | Part) -> bool:
        """Returns False if what is known rules it out."""
        claims = self._joining(revision) if isinstance(revision, Join) else self._parting(revision)
        if claims:
            Identities(self._gallery).say(claims)
        return bool(claims)

    def _joining(self, join: Join) -> list[Claim]:
        vessels = filter(None, map(self._gallery.vessel, (join.first_id, join.second_id)))
        ids = sorted({one.id for one in vessels}, key=self._gallery.assertions.enrolment_order)
        if len(ids) < 2 or self._recogniser.known(self._gallery).are_two(*ids):
            return []
        kept, gone = ids
        return [Claim("same", None, kept, gone, source="models"), correction("merged", kept, gone, source="models")]

    def _parting(self, part: Part) -> list[Claim]:
        """The side with the oldest passage keeps the id. What a person has vouched for stays where it is."""
        if not (vessel := self._gallery.vessel(part.vessel_id)):
            return []
        tracks = self._gallery.tracks.of_vessel(vessel.id)[::-1]
        sides = [[one for one in tracks if (one.track_id in part.track_ids) == side] for side in (True, False)]
        if not all(sides):
            return []
        staying, leaving = sorted(sides, key=lambda side: side[0].clock)
        if any(one.confirmed or one.clock < vessel.vouched for one in leaving) or self._are_tied(leaving, staying):
            return []
        track_ids = [one.track_id for one in leaving]
        leaving_ids, staying_ids = (
            list(dict.fromkeys(one.enrolment_id for one in side)) for side in (leaving, staying)
        )
        if set(leaving_ids).isdisjoint([*staying_ids, vessel.id]):  # it was a wrong merge, so that id comes back
            ids = [one for one in self._gallery.vessels.all_ids(vessel.id) if one in leaving_ids]
            claims = _regrouping(ids, list(dict.fromkeys([vessel.id, *map(str, staying_ids)])))
        else:
            claims = founding(track_ids, "models", round(part.probability, 4))
        sides_ids = claims[0].vessel_id, vessel.id
        for pair in product(sides_ids, sorted(self._gallery.vessels.apart_from(vessel))):
            claims.append(Claim("different", None, *pair, value=INHERITED, source="models"))
        return [*claims, correction("split", claims[0].vessel_id, vessel.id, track_ids, source="models")]

    def _are_tied(self, leaving: list[Track], staying: list[Track]) -> bool:
        """Appearance alone does not part what an MMSI, painted text or a mooring has put together."""
        sides = leaving, staying
        sent, other_sent = ({json.loads(one.heard)["mmsi"] for one in side if one.heard} for side in sides)
        read = ([one.readings for one in side if one.readings][-READ_COUNTED:] for side in sides)
        texts, other_texts = ([line for packed in each for line in unpack_readings(packed)] for each in read)
        said = (each for one in leaving for each in standing(self._gallery.assertions.about_track(one.track_id)))
        was_expected = any(one.kind == "is" and one.value.get("expected") for one in said)
        return was_expected or bool(sent & other_sent) or speak_for_one(texts, other_texts)


def _regrouping(leaving_ids: Sequence[str], staying_ids: Sequence[str]) -> list[Claim]:
    apart = [Claim("different", None, *pair, source="models") for pair in product(leaving_ids, staying_ids)]
    pairs = [pair for ids in (leaving_ids, staying_ids) for pair in pairwise(ids)]
    return apart + [Claim("same", None, *pair, source="models") for pair in pairs]
