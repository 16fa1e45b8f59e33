"""Records assertions, derives the identities that they touch, and publishes what has changed.

Every change of identity goes through here, whoever makes it: the daemon, an operator, an undo or another node.
The work is that of one family of ids, however large the gallery is.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

from edge.core.assertions import Assertion, Claim, standing
from edge.core.command_line import progress
from edge.identity.announcements import Change, announce, announce_correction
from edge.identity.grouping import enrolments, entered, track_from, vessels_from
from edge.identity.painted_names import PaintedNames
from edge.identity.particulars import ENTERED, vessel_from
from edge.store.assertions import outlasts_forgetting
from edge.store.gallery import Gallery

STALE_AT_ONCE = 20  # vessels


class Identities:
    """Changes run in the caller's transaction."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._painted = PaintedNames(gallery)

    def say(self, claims: Sequence[Claim], decided_track: str | None = None) -> str:
        """Record one act, and return its id. The caller publishes the identity event of the `decided_track` itself."""
        assertions = self._gallery.assertions.stamped(claims, self._gallery.user)
        self._take(assertions, True, decided_track)
        return assertions[0].act

    def receive(self, assertions: Iterable[Assertion]) -> None:
        """Take in other nodes' assertions, in any order, and any number of times."""
        self._take(assertions, False, None)

    def derive_all(self, publish: bool = True) -> None:
        """Derive every identity again. This changes nothing, unless the derived tables were missing or wrong."""
        track_ids, vessel_ids = self._gallery.assertions.subjects()
        change = Change()
        for track_id in progress(track_ids, "Deriving the passages' ids"):
            self._derive_track(track_id, change)
        for vessel_id in progress(vessel_ids, "Deriving the vessels"):
            if vessel_id not in change.ids_before:
                self._derive_family({vessel_id}, change)
        self.refresh(completely=True, publish=publish)
        if publish:
            announce(self._gallery, change)

    def refresh(self, completely: bool = False, publish: bool = True) -> None:
        """Derive some of the vessels again, or all, whose painted names a list or another vessel has put in doubt."""
        for _ in count() if completely else range(STALE_AT_ONCE):
            if not (vessel_id := self._gallery.vessels.take_stale()):
                return
            self._derive_family({vessel_id}, change := Change())
            if publish:
                announce(self._gallery, change)

    def _take(self, assertions: Iterable[Assertion], is_own: bool, decided_track: str | None) -> None:
        gallery = self._gallery
        added = [one for one in assertions if gallery.assertions.add(one, is_own)]
        track_ids = [one.track_id for one in added if one.track_id]
        ids = [each for one in added if not one.track_id for each in (one.vessel_id, one.other_id) if each]
        for one in added:
            if one.kind == "forgets":
                ids += self._erase(one)
            if one.kind in ("forgets", "enrols") and one.vessel_id:  # tracks may have been given that id already
                track_ids += gallery.tracks.enrolled_as(one.vessel_id)
        change = Change()
        for track_id in dict.fromkeys(track_ids):
            ids += self._derive_track(track_id, change)
        self._derive_family(set(ids), change)
        announce(gallery, change, decided_track)
        if any(one.kind == "forgets" and one.vessel_id for one in added):
            gallery.vessels.erase_deleted_words()
        for one in added:
            # Subscribers of this node have to delete what any node has forgotten.
            if one.kind == "correction" and one.by_person and (is_own or outlasts_forgetting(one)):
                announce_correction(gallery, one, change)

    def _erase(self, forgetting: Assertion) -> list[str]:
        """Returns the ids that the erased assertions named."""
        if forgetting.track_id:
            self._gallery.erase_track(forgetting.track_id)
        else:
            self._gallery.watchlist.remove_vessel(str(forgetting.vessel_id))
        erased = self._gallery.assertions.erase(forgetting)
        return [each for one in erased for each in (one.vessel_id, one.other_id) if each]

    def _derive_track(self, track_id: str, change: Change) -> list[str]:
        """Returns the ids whose vessels this may change."""
        gallery = self._gallery
        assertions = gallery.assertions.about_track(track_id)
        before = gallery.tracks.get(track_id)
        track = track_from(track_id, assertions)
        if track.enrolment_id and not gallery.assertions.enrolment_order(track.enrolment_id):  # it has been forgotten
            track = replace(track, verdict="uncertain")
        elif vessel := gallery.vessel(track.enrolment_id):
            track = replace(track, vessel_id=vessel.id)
        gallery.tracks.save(track)
        if any(one.kind == "forgets" for one in assertions):
            gallery.tracks.delete(track_id)
        else:
            change.tracks[track_id] = before, max(assertions, key=lambda one: one.order).by_person
        return list(filter(None, [before.enrolment_id if before else None, *(one.vessel_id for one in assertions)]))

    def _derive_family(self, touched: set[str], change: Change) -> None:
        gallery = self._gallery
        ids = set(touched)
        while True:
            assertions = self._about_family(ids)
            said = standing(assertions)
            vessels = self._vessels(said)
            now = {one: own_ids[0] for own_ids, left_ids in vessels for one in (*own_ids, *left_ids)}
            before = {one: vessel.id if (vessel := gallery.vessel(one)) else None for one in sorted(ids)}
            # A ferry may have thousands of former ids. They matter only if their vessel is taken apart or merged.
            regrouped = {was for one, was in before.items() if was and was != now.get(one)}
            if not (former_ids := {one for was in regrouped for one in gallery.vessels.former_ids(was)} - ids):
                break
            ids |= former_ids
        for one, was in before.items():
            if change.ids_before.setdefault(one, was) == one:
                change.vessels_before.setdefault(one, gallery.vessel(one))
        regroupings = [one for one in assertions if one.kind in ("same", "different", "retracts")]
        change.by_person = bool(regroupings) and max(regroupings, key=lambda one: one.order).by_person

        for one, present_id in now.items():
            if present_id != before[one]:
                gallery.tracks.regroup(one, present_id)
            if present_id != one and (present_id != before[one] or one in touched):
                gallery.vessels.save(vessel_from([one], said), merged_into=present_id)
        for own_ids, _ in vessels:
            heard = list(gallery.tracks.heard(own_ids[0]).values())
            vessel = self._painted.with_paint(vessel_from(own_ids, said, heard))
            gallery.vessels.save(vessel, text_keys=self._painted.index_keys(vessel))
        for one in ids.difference(now):
            gallery.vessels.delete(one)
            if heir := now.get(before[one] or ""):
                gallery.watchlist.move_vessel(one, heir)

    def _about_family(self, ids: set[str]) -> list[Assertion]:
        """Adds to `ids` every id that was said to be one vessel with them. Returns the assertions about them all."""
        gallery = self._gallery
        assertions = {}
        added = set(ids)
        while added:
            relatives = {vessel.id for vessel in map(gallery.vessel, added) if vessel}
            for one in gallery.assertions.about_vessels(added):
                assertions[one.order] = one
                if one.kind == "same":
                    relatives.update([str(one.vessel_id), str(one.other_id)])
                elif one.kind == "enrols" and not gallery.tracks.enrolled_as(str(one.vessel_id), 1):
                    relatives.update(filter(None, [self._id_given_to(one.value)]))
            added = relatives - ids
            ids |= added
        return list(assertions.values())

    def _vessels(self, said: Sequence[Assertion]) -> list[tuple[list[str], list[str]]]:
        """For each vessel, its own ids, the oldest first, and the ids that were left empty and now stand for it.

        An id that has no track left, and that nobody has described, follows the track that it was made for.
        """
        groups = vessels_from(said)
        vessels: list[tuple[list[str], list[str]]] = [(ids, []) for ids in groups if self._is_in_use(ids, said)]
        left_ids = {one: left for ids, left in vessels for one in ids}
        founders = {one: enrolment.value for one, enrolment in enrolments(said).items()}
        for ids in (ids for ids in groups if ids[0] not in left_ids):
            followed = (self._id_given_to(founders[one]) for one in ids)
            next((left_ids[one] for one in followed if one in left_ids), []).extend(ids)
        return vessels

    def _is_in_use(self, ids: Collection[str], said: Sequence[Assertion]) -> bool:
        has_tracks = any(self._gallery.tracks.enrolled_as(one, 1) for one in ids)
        return has_tracks or any(entered(said, field, ids) for field in ENTERED)

    def _id_given_to(self, track_id: str | None) -> str | None:
        track = self._gallery.tracks.get(track_id) if track_id else None
        return track.enrolment_id if track else None
