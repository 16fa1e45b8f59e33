"""Reads a vessel's length as people write it."""

import re
import unicodedata

from edge.core.errors import HullprintError

SHORTEST_M = 1
LONGEST_M = 500
METRES_IN = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres", "metri", "metros", "mètres"), 1.0),
    **dict.fromkeys(("ft", "feet", "foot", "'", "’", "′"), 0.3048),
    "cm": 0.01,
    "mm": 0.001,
}


def read_length_m(text: str, usual_unit: str = "m") -> float:
    """Such as `12.5`, `12,5 m`, `41 ft` or `41' 6"`."""
    found = re.fullmatch(
        r"""([0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]{1,2})?) *([^\W\d]+|['’′])?\.?(?: *([0-9]{1,2}) *(?:"|”|′′|''|in))?""",
        unicodedata.normalize("NFKC", text).strip().lower(),
    )
    scale = found and METRES_IN.get(found[2] or usual_unit)
    if not (found and scale) or (found[3] and scale != METRES_IN["ft"]):
        raise HullprintError(f"{text[:40]!r} is not a length", "Write it as 12.5, 12.5 m or 41 ft.")
    length_m = (float(found[1].replace(",", ".")) + int(found[3] or 0) / 12) * scale
    if not SHORTEST_M <= length_m <= LONGEST_M:
        raise HullprintError(
            f"{text[:40]!r} is not a vessel's length",
            f"Give {SHORTEST_M} to {LONGEST_M} m, or add its unit, such as ft.",
        )
    return round(length_m, 2)


def unit_in(heading: str) -> str:
    """The unit that a column's heading names, as in `Length (ft)`. Without one, it is metres."""
    return next((word for word in re.findall(r"[^\W_]+", heading.lower()) if word in METRES_IN), "m")
