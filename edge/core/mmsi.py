"""Reads MMSIs as people and spreadsheets write them."""

import re
import unicodedata

from edge.core.errors import HullprintError

_PREFIX = r"(?i)^[\s'=\"]*(mmsi[\s:#.-]*(n[or]\b[\s:.]*)?)?"
_SEPARATORS = r"[\s.,'’\"_/‐-―-]"


def find_mmsi(text: str) -> int | None:
    """None unless it has nine digits. A shorter number is a typing error or an IMO number."""
    number = re.sub(_PREFIX, "", unicodedata.normalize("NFKC", text)).strip()
    number = re.sub(r"(?i)^(\d)[.,](\d{8})e\+?0?8$", r"\1\2", number)  # 2.44123456E+08, with all nine digits
    digits = re.sub(rf"(?<=\d){_SEPARATORS}+", "", re.sub(r"[.,]00?$", "", number))
    return int(digits) or None if re.fullmatch(r"[0-9]{9}", digits) else None


def read_mmsi(text: str) -> int:
    if not (mmsi := find_mmsi(text)):
        raise HullprintError(f"{text!r} is not an MMSI", "Write its nine digits, in a column formatted as text.")
    return mmsi


def is_long_number(text: str) -> bool:
    """Whether a name is really an MMSI or a similar number. Short numbers are not: a vessel may be named 007."""
    plain = re.sub(_SEPARATORS + "|[:#=]", "", unicodedata.normalize("NFKC", text)).lower()
    return bool(find_mmsi(text) or re.fullmatch(r"(mmsi|imo)\d{4,}|\d{7,}|\d+e\+\d+", plain))
