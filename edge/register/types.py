"""Types by example: the vessels whose type is known teach those of the rest.

Nothing that is fitted is stored, so the types follow every correction, and a new model.
"""

import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.particulars import all_particulars
from edge.store.vessel_types import VesselType

FEWEST_EXAMPLES = 3  # of a type
MOST_EXAMPLES = 200  # the latest
LEAST_PAUSE_S = 30
PAUSE_RATIO = 50  # to the time that it has taken


def derive_types(gallery: Gallery) -> None:
    """It has a transaction of its own, which it begins only after the slow part."""
    vessels = all_particulars(gallery.vessels.present(), gallery.fleet)
    known = {vessel_id: one.ship_type for vessel_id, one in vessels.items() if one.ship_type}
    types = [VesselType(vessel_id, name, None) for vessel_id, name in known.items()]
    if len({name.casefold() for name in known.values()}) > 1:
        types += _guesses(gallery, list(vessels), known)
    with gallery.transaction():
        gallery.types.replace(types)


def _guesses(gallery: Gallery, vessel_ids: list[str], known: dict[str, str]) -> list[VesselType]:
    from edge.register.classifier import guess_types  # SciPy's optimiser loads slowly

    looks = {one: key for one in vessel_ids if (key := gallery.types.looks(one, gallery.model_id)) is not None}
    by_type = defaultdict(list)
    for vessel_id in filter(looks.__contains__, known):
        by_type[known[vessel_id].casefold()].append(vessel_id)
    examples = [some[:MOST_EXAMPLES] for some in by_type.values() if len(some) >= FEWEST_EXAMPLES]
    if len(examples) < 2:
        return []
    labels = {vessel_id: label for label, some in enumerate(examples) for vessel_id in some}
    guessed, probabilities = guess_types(
        np.array(list(looks.values())), np.array([labels.get(one, -1) for one in looks])
    )
    return [
        VesselType(vessel_id, known[examples[label][0]], round(float(probability), 3))
        for vessel_id, label, probability in zip(looks, guessed, probabilities, strict=True)
        if vessel_id not in known
    ]


class TypeUpdater:
    """Keeps the types up to date, on a thread and a connection of its own."""

    def __init__(self, state: Path, live: bool) -> None:
        """Unless it is `live`, it also takes in the run's last vessels."""
        self._state = state
        self._live = live
        self._closed = threading.Event()
        self._fingerprint: tuple[int, ...] = ()

    def serve(self) -> None:
        pause_s: float = LEAST_PAUSE_S
        while not self._closed.wait(pause_s):
            began_s = time.monotonic()
            self._update()
            pause_s = max(LEAST_PAUSE_S, PAUSE_RATIO * (time.monotonic() - began_s))
        if not self._live:
            self._update()

    def close(self) -> None:
        self._closed.set()

    def _update(self) -> None:
        with closing(connect(self._state)) as connection:
            gallery = Gallery(connection)
            if (fingerprint := gallery.types.fingerprint()) != self._fingerprint:
                self._fingerprint = fingerprint
                derive_types(gallery)
