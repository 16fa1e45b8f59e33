"""Types by example: the vessels whose type is known teach those of the rest.

Nothing that is fitted is stored, so the types follow every correction, and a new model.
"""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from edge.core.pictures import Floats
from edge.store.gallery import Gallery
from edge.store.particulars import all_particulars
from edge.store.vessel_types import VesselType

FEWEST_EXAMPLES = 3  # of a type
MOST_EXAMPLES = 200  # the latest
MOST_DETECTED = 5000  # the latest passages
MOST_UNIDENTIFIED = 5000  # the latest passages without a vessel


def derive_types(gallery: Gallery) -> None:
    """It has a transaction of its own, which it begins only after the slow part."""
    vessels = all_particulars(gallery.vessels.present(), gallery.fleet)
    known = {vessel_id: one.ship_type for vessel_id, one in vessels.items() if one.ship_type}
    # A detector's class teaches too, but stays a guess, since it may be wrong.
    taught = known | {one: name for one, name in gallery.types.detected(MOST_DETECTED).items() if one not in known}
    guesses = [one for one in _guesses(gallery, vessels, taught) if one.id not in known]
    types = [VesselType(vessel_id, name, None) for vessel_id, name in known.items()]
    with gallery.transaction():
        gallery.types.replace(types + [one for one in guesses if one.id in vessels])
        gallery.types.add_passages([one for one in guesses if one.id not in vessels], sorted(set(taught.values())))


def _guesses(gallery: Gallery, vessel_ids: Collection[str], known: dict[str, str]) -> list[VesselType]:
    if len(_examples(known)) < 2:
        return []
    from edge.register.classifier import guess_types  # SciPy's optimiser loads slowly

    looks: dict[str, Floats] = {
        one: token for one in vessel_ids if (token := gallery.types.looks(one, gallery.model_id)) is not None
    }
    examples = _examples({vessel_id: name for vessel_id, name in known.items() if vessel_id in looks})
    if len(examples) < 2:
        return []
    looks |= gallery.types.looks_without_vessel(gallery.model_id, MOST_UNIDENTIFIED)
    labels = {vessel_id: label for label, some in enumerate(examples) for vessel_id in some}
    guessed, probabilities = guess_types(
        np.array(list(looks.values())), np.array([labels.get(one, -1) for one in looks])
    )
    return [
        VesselType(one, known[examples[label][0]], round(float(probability), 3))
        for one, label, probability in zip(looks, guessed, probabilities, strict=True)
    ]


def _examples(known: dict[str, str]) -> list[list[str]]:
    """The vessels of each type that has enough of them."""
    by_type = defaultdict(list)
    for vessel_id, name in known.items():
        by_type[name.casefold()].append(vessel_id)
    return [some[:MOST_EXAMPLES] for some in by_type.values() if len(some) >= FEWEST_EXAMPLES]
