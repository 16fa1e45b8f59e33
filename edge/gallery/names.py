"""Vessels' names: what may be stored, and when two are the same."""

import re
import unicodedata

from anyascii import anyascii

from edge.errors import HullprintError

LONGEST_NAME = 200


def clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise HullprintError("That name cannot be used", f"Give up to {LONGEST_NAME} printable characters.")
    return name


def folded(name: str) -> str:
    """AIS has only capitals of ASCII, in which Ö is O or OE and Å is A or AA. People disagree about hyphens."""
    return re.sub(r"[\W_]", "", re.sub(r"(?<=[aou])e|(?<=a)a", "", anyascii(name).lower()))
