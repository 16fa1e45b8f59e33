"""Vessels' names: what may be stored, and when two are the same."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

from edge.core.errors import HullprintError

LONGEST_NAME = 200
MOST_SEARCH_WORDS = 12  # of one name
NAME_HEADINGS = (  # of a CSV column. Earlier ones win: next to "vessel name", a plain "name" is the owner's
    *("vessel name", "ship name", "boat name", "schiffsname", "bootsname", "scheepsnaam", "nom du navire"),
    *("nombre del buque", "name", "vessel", "ship", "boat", "schiff", "navire", "buque", "naam", "nom"),
)
# AIS has only ASCII, and crews write each of these letters in one of two ways.
SPELLED_AS = {
    "ä": ("ae", "a"),
    "æ": ("ae", "a"),
    "å": ("aa", "a"),
    "ö": ("oe", "o"),
    "ø": ("oe", "o"),
    "ü": ("ue", "u"),
}
# Cyrillic and Greek capitals that look like those of another alphabet, and letters whose stroke is not an accent.
SAME_SHAPE = str.maketrans(
    "АВЕКМНОРСТУХІЗГПФЛДΑΒΕΖΗΙΚΜΝΟΡΤΥΧØŁĐ",
    "ABEKMHOPCTYXI3ΓΠΦΛΔABEZHIKMNOPTYXOLD",
)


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

    That is each word's spellings, alone and joined to the words after it: `seastar` finds "MV Sea-Star". Letters
    and digits that touch are two words: `9334` finds "VE9334".
    """
    found: dict[str, None] = {}
    for name in filter(None, names):
        own = words_of(name.lower())
        words = [part for word in own for part in re.findall(r"\d+|\D+", word)][:MOST_SEARCH_WORDS]
        found |= {one: None for word in own[:MOST_SEARCH_WORDS] for one in spellings(word) if one not in own}
        for index, word in enumerate(words):
            found |= {one: None for one in spellings(word) + spellings("".join(words[index:])) if one not in own}
    return " ".join(found)


def painted_key(text: str) -> str:
    """A text as paint shows it from afar: capitals and digits, without accents, spaces or punctuation."""
    plain = unicodedata.normalize("NFKD", text).upper().translate(SAME_SHAPE)
    return "".join(filter(str.isalnum, plain))


def painted_keys(name: str) -> list[str]:
    """The ways that a name may be painted: in its own letters, or in Latin ones."""
    keys = [painted_key(name), *(one.upper() for one in spellings(name))]
    return list(dict.fromkeys(filter(None, keys)))


def registration_key(registration: str) -> str:
    """An IMO or ENI number is the same number with and without those letters."""
    return re.sub(r"^(?:IMO(?:NO|NR)?(?=\d{7}$)|ENI(?:NO|NR)?(?=\d{8}$))", "", painted_key(registration))
