"""Turns what a user types into a query for the full-text index of vessels."""

import re
import sqlite3

from edge.core.names import spellings, words_of

MAX_SEARCH_WORDS = 8
ID_WORD_LENGTH = 8  # the index holds this much of an id, which is also what the console shows

# The console shows "Vessel 8269e000" and "MMSI 211000001", and people copy that.
_LABEL = re.compile(r"(?i)\bvessel\W+(?=[0-9a-f]{4,8}\b)|\bmmsi\W*(?=\d)")
_REST_OF_ID = re.compile(r"(?i)(?<=\b[0-9a-f]{8})-[0-9a-f-]*(?!\w)")
_ID_PREFIX = re.compile(r"(?i)[0-9a-f]{4,8}")


def full_text_query(connection: sqlite3.Connection, typed: str) -> str:
    """Each word must start a word of the vessel's, in any spelling. Or all of them, joined, must start one."""
    words = words_of(_REST_OF_ID.sub("", _LABEL.sub("", typed)))[:MAX_SEARCH_WORDS]
    if not words:
        return '""'
    each = " AND ".join(_any_of([word, *spellings(word), *_present_ids(connection, word)]) for word in words)
    return f"({each}) OR {_any_of(list(spellings(''.join(words))))}" if words[1:] else each


def _present_ids(connection: sqlite3.Connection, word: str) -> list[str]:
    """The ids of the vessels that have a former id which starts with this word."""
    if not _ID_PREFIX.fullmatch(word):
        return []
    query = "SELECT merged_into FROM vessels WHERE id BETWEEN ?1 AND ?1 || '~' AND +merged_into NOT NULL"
    return [one[:ID_WORD_LENGTH] for (one,) in connection.execute(query, (word.lower(),))]


def _any_of(prefixes: list[str]) -> str:
    return "(" + (" OR ".join(f'"{one}"*' for one in dict.fromkeys(prefixes) if one) or '""') + ")"
