"""Vessels' names: what may be stored, and when two are the same."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

from edge.core.errors import HullprintError

LONGEST_NAME = 200
# AIS has only ASCII, and crews write each of these letters in one of two ways.
SPELLED_AS = {
    "ä": ("ae", "a"),
    "æ": ("ae", "a"),
    "å": ("aa", "a"),
    "ö": ("oe", "o"),
    "ø": ("oe", "o"),
    "ü": ("ue", "u"),
}


def clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise HullprintError("That name cannot be used", f"Give up to {LONGEST_NAME} printable characters.")
    return name


@lru_cache(maxsize=4096)
def spellings(name: str) -> tuple[str, ...]:
    """The ways that AIS could send a name, in lower case and without spaces or punctuation, the longest first.

    Two names count as the same if they share a spelling.
    """
    forms = [unicodedata.normalize("NFC", name).lower()]
    for letter, choices in SPELLED_AS.items():
        if letter in forms[0]:
            forms = [form.replace(letter, choice) for form in forms for choice in choices]
    return tuple(re.sub(r"[\W_]", "", anyascii(form).lower()) for form in forms)


def folded(name: str) -> str:
    """The name's first spelling, for use as a key."""
    return spellings(name)[0]
