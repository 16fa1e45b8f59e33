"""What a line's place on the hull, and its wording, say about it."""

import re
from collections.abc import Sequence

from edge.text.reading import Reading

NAME_WITHIN = 0.33  # of the hull's length from one of its ends. Amidships it is usually the owner
# An owner's name is on all its ships, and also near their ends. CAROLINE is a vessel, and StenaLine is not.
SHIPPING_LINE = re.compile(r"(\s|[a-z])L(ine|INE)\b|(?i:(lines|liners|ferries|shipping|cruises)\b)")


def possible_names(readings: Sequence[Reading]) -> list[Reading]:
    """The largest first."""
    words = [one for one in readings if not one.is_registration and not is_under_another(one, readings)]
    return sorted(words, key=lambda one: -(one.place.size if one.place else 0))


def is_shipping_line(word: Reading) -> bool:
    """A few boats have such names too, as BOTTOM LINE, so a list or an operator overrules this."""
    return bool(SHIPPING_LINE.search(word.text))


def looks_like_a_name(word: Reading) -> bool:
    return (not word.place or word.place.along <= NAME_WITHIN) and not is_shipping_line(word)


def is_under_another(word: Reading, readings: Sequence[Reading]) -> bool:
    """A home port is painted under the name, and no larger. Many ports are also the names of vessels."""
    if not (place := word.place):
        return False
    return any(
        abs(other.along - place.along) < 0.1
        and 0.5 * place.size < place.down - other.down < 4 * other.size
        and other.size >= 0.9 * place.size
        for one in readings
        if not one.is_registration and (other := one.place)
    )


def in_one_place(first: Reading, second: Reading) -> bool:
    """On two hulls, or on one hull in two passages."""
    if not (first.place and second.place):
        return False
    return (
        abs(first.place.along - second.place.along) < 0.08
        and abs(first.place.down - second.place.down) < max(0.1, first.place.size)
        and 0.65 < first.place.size / max(second.place.size, 1e-3) < 1.55
    )
