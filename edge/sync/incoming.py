"""Writes shared vessels into a node's own gallery. Changes that the node has not yet sent are never overwritten."""

from collections.abc import Mapping, Sequence

from edge.identity.corrections import Corrections
from edge.store.gallery import Gallery
from edge.store.passages import Assignment
from edge.store.shared.records import SharedChanges, SharedVessel
from edge.store.sync_queue import PASSAGE
from edge.store.vessel import DETAILS


def add_fetched(gallery: Gallery, fetched: Sequence[SharedVessel]) -> None:
    """Add those of the vessels that the node does not know yet."""
    with gallery.transaction():
        for shared in fetched:
            if not shared.vessel or gallery.vessel(shared.requested_id):
                continue
            if not gallery.vessel(shared.vessel.id):
                with gallery.sync_queue.suppressed() as last_own_sequence:
                    _IncomingBatch(gallery, last_own_sequence).add(shared)
            # The node ignores changes of vessels that it does not hold, so it may have missed one since the fetch.
            gallery.sync_queue.add_refetch(shared.vessel.id)


def apply_changes(gallery: Gallery, fetched: Sequence[SharedVessel], changes: SharedChanges) -> bool:
    """Returns False and changes nothing while an operation such as a merge is unsent, because this would reverse it."""
    with gallery.transaction(), gallery.sync_queue.suppressed() as last_own_sequence:
        if gallery.sync_queue.has_operation():
            return False
        _IncomingBatch(gallery, last_own_sequence).update(fetched, changes)
    return True


def undone_merges(gallery: Gallery, fetched: Sequence[SharedVessel]) -> dict[str, str]:
    """The ids that are merged on this node but no longer in the shared gallery, each with its vessel's id here."""
    shared_ids = {one: shared.vessel and shared.vessel.id for shared in fetched for one in shared.ids}
    return {
        one: local.id
        for one, shared_id in shared_ids.items()
        if (local := gallery.vessel(one)) and shared_ids.get(local.id, shared_id) != shared_id
    }


class _IncomingBatch:
    """Queue entries up to `last_own_sequence` are the node's unsent changes. Later ones come from this batch itself."""

    def __init__(self, gallery: Gallery, last_own_sequence: int) -> None:
        self._gallery = gallery
        self._corrections = Corrections(gallery)
        self._last_own_sequence = last_own_sequence

    def add(self, shared: SharedVessel) -> None:
        assert shared.vessel
        if not self._is_unsent("vessel", shared.vessel.id):  # if it is unsent, this node has just forgotten it
            self._gallery.enrol(shared.vessel.id, shared.vessel.enrolled_at)
            self._apply_details(shared)
            self._apply_views_and_passages(shared)

    def update(self, fetched: Sequence[SharedVessel], changes: SharedChanges) -> None:
        """Passages and views are moved first, so that none is deleted with a vessel that it no longer belongs to."""
        existing = list({shared.vessel.id: shared for shared in fetched if shared.vessel}.values())
        for vessel_id in undone_merges(self._gallery, fetched):
            self._gallery.unmerge(vessel_id, [])
        for shared in existing:
            self._apply_merges(shared)
            self._apply_details(shared)
        self._apply_assignments(changes.assignments)
        for shared in existing:
            self._claim_views(shared)
        for forgotten_id in (shared.requested_id for shared in fetched if not shared.vessel):
            if (vessel := self._gallery.vessel(forgotten_id)) and vessel.id == forgotten_id:
                self._gallery.forget(vessel.id)
                self._corrections.record("forgotten", vessel.id)
        for track_id in changes.forgotten_tracks:
            if not self._is_unsent(PASSAGE, track_id):
                self._gallery.forget_passage(track_id)
        for shared in existing:
            self._apply_views_and_passages(shared)

    def _is_unsent(self, kind: str, key: str) -> bool:
        return self._gallery.sync_queue.has_change(kind, key, self._last_own_sequence)

    def _apply_merges(self, shared: SharedVessel) -> None:
        assert shared.vessel
        if not self._gallery.vessel(shared.vessel.id):
            self._gallery.enrol(shared.vessel.id, shared.vessel.enrolled_at)
        for former_id in shared.former_ids:
            if self._gallery.vessel(former_id):  # the node that merged them has already chosen which views stay
                self._gallery.merge(shared.vessel.id, former_id, prune_views=False)

    def _apply_details(self, shared: SharedVessel) -> None:
        assert shared.vessel
        vessel_id = shared.vessel.id
        # To forget the vessel later, the node has to name all of its ids.
        self._gallery.add_former_ids(vessel_id, shared.former_ids)
        if details := {name: getattr(shared.vessel, name) for name in DETAILS if not self._is_unsent(name, vessel_id)}:
            self._gallery.edit(vessel_id, **details)

    def _apply_assignments(self, assignments: Mapping[str, Assignment]) -> None:
        for track_id, shared in assignments.items():
            local = self._gallery.passages.assignment(track_id)
            if not local or self._is_unsent(PASSAGE, track_id):
                continue
            vessel = self._gallery.vessel(shared.vessel_id)
            verdict = shared.verdict or ("matched" if vessel else "uncertain")
            vessel_id = vessel.id if vessel else None
            if vessel_id != local.vessel_id:
                self._corrections.assign(track_id, vessel_id, verdict, shared.confirmed)
            elif shared.confirmed != local.confirmed:
                self._gallery.passages.set_verdict(track_id, verdict, shared.confirmed)

    def _claim_views(self, shared: SharedVessel) -> None:
        """Most views move with their passages. This also moves those without one, such as photographs."""
        if shared.vessel and (vessel := self._gallery.vessel(shared.vessel.id)):
            track_ids = [one for one in shared.view_tracks if not self._is_unsent("view", one)]
            self._gallery.views.claim(track_ids, vessel.id)

    def _apply_views_and_passages(self, shared: SharedVessel) -> None:
        if not (shared.vessel and (vessel := self._gallery.vessel(shared.vessel.id))):
            return
        for track_id in self._gallery.views.stamps(vessel.id).keys() - shared.view_tracks:
            if not self._is_unsent("view", track_id):
                self._gallery.views.withdraw(track_id)
        for track_id, view in shared.views.items():
            if not self._is_unsent("view", track_id):
                self._gallery.views.put(vessel.id, track_id, view.embedding, view.crops, view.stamp)
        self._gallery.passages.add_shared(vessel.id, shared.passages)
