"""Types by example: the vessels whose type is known teach those of the rest.

Nothing that is fitted is stored, so the types follow every correction, and a new model. A vessel that has not been
seen for long keeps its guess until a type is added or goes, since a guess reads its embeddings.
"""

import json
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from edge.core.pictures import Floats
from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata, write_metadata
from edge.store.particulars import all_particulars
from edge.store.vessel_types import VesselType

FEWEST_EXAMPLES = 3  # of a type
MOST_EXAMPLES = 200  # the latest
MOST_GUESSED_AGAIN = 8000  # the latest vessels
MOST_DETECTED = 5000  # the latest passages
MOST_UNIDENTIFIED = 5000  # the latest passages without a vessel


def derive_types(gallery: Gallery, completely: bool = False) -> None:
    """It has a transaction of its own, which it begins only after the slow part."""
    vessels = all_particulars(gallery.vessels.present(), gallery.fleet)
    known = {vessel_id: one.ship_type for vessel_id, one in vessels.items() if one.ship_type}
    # A detector's class teaches too, but stays a guess, since it may be wrong.
    taught = known | {one: name for one, name in gallery.types.detected(MOST_DETECTED).items() if one not in known}
    examples = _examples(taught)
    names = json.dumps(sorted(taught[some[0]].casefold() for some in examples))
    stored = gallery.types.all()
    is_afresh = completely or names != read_metadata(gallery.sql, "type_names")
    earlier = [] if is_afresh else [stored[one] for one in list(vessels)[MOST_GUESSED_AGAIN:] if one in stored]
    kept = {one.id: one for one in earlier if one.id in known or one.probability is not None}
    needed = {one for some in examples for one in some}
    guesses = _guesses(gallery, [one for one in vessels if one in needed or one not in kept], taught)
    types = kept | {one.id: one for one in guesses if one.id in vessels}
    types |= {vessel_id: VesselType(vessel_id, name, None) for vessel_id, name in known.items()}
    changed = [one for one in types.values() if one != stored.get(one.id)]
    with gallery.transaction():
        gallery.types.change(changed, stored.keys() - types.keys())
        write_metadata(gallery.sql, type_names=names)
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
