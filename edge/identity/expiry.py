"""Forgets the vessels that have not been seen for a long time."""

from edge.identity.corrections import Corrections
from edge.store.billing import Billing
from edge.store.gallery import Gallery

BATCH_SIZE = 5  # the cameras' decisions wait meanwhile
REASON = "not seen for a long time"


def forget_unseen(gallery: Gallery, since: str) -> bool:
    """Forget some of those not seen `since` that timestamp. Returns whether there may be more.

    A vessel stays while it is on the watchlist by its id, lies at a berth, or has a passage that an operator keeps.
    """
    unseen = gallery.vessels.unseen(since, BATCH_SIZE)
    if unseen:
        Billing(gallery.sql).note_forgotten(since)
    for vessel_id in unseen:
        if gallery.vessel(vessel_id):
            Corrections(gallery).forget(vessel_id, reason=REASON)
    return len(unseen) == BATCH_SIZE
