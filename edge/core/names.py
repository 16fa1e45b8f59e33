"""Vessels' names: what may be stored, and when two are the same."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

from edge.core.errors import HullprintError

LONGEST_NAME = 200
MOST_SEARCH_WORDS = 12  # of one name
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


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text))


def search_words(*names: str | None) -> str:
    """What a text search should find these names by, beside their own words.

    That is each word's spellings, alone and joined to the words after it: `seastar` finds "MV Sea-Star".
    """
    found: dict[str, None] = {}
    for name in filter(None, names):
        words = words_of(name.lower())[:MOST_SEARCH_WORDS]
        for index, word in enumerate(words):
            found |= {one: None for one in spellings(word) + spellings("".join(words[index:])) if one not in words}
    return " ".join(found)
