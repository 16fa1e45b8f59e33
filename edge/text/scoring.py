"""How much likelier two readings are if they come from one vessel than if they come from two.

What limits this is seldom chance, but the sister whose number or name differs in just the character that is unclear.
So the other vessel is taken to be either any vessel, or such a sister.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from edge.text.alignment import align
from edge.text.reading import Reading

# Of two vessels of one fleet, the share whose numbers first differ in the last digit, the one before, and so on.
# `python -m tests.benchmarks.text calibrate` counts them. Further digits get the last value.
SISTER_NUMBERS = (0.033, 0.042, 0.26, 0.1)
ANY_NUMBER = 0.67
CLOSE_DIGITS = 2  # vessels whose numbers differ only in these last digits look the same
DIGITS = 10
LETTERS = 12  # in effect, since they are not equally common
DROPPED_CHARACTER = 0.3  # the likelihood ratio of a character that only one reading of a registration has
WRONG_LINE = 1e-3  # the chance that a reading is of something else altogether

# The odds of a sister whose name differs in one character, or has one more, against those of a misreading.
OTHER_LETTER = 2e-4
OTHER_ENDING = 4e-3  # a digit or the last letter, as in PILOT 3 and PILOT 5
ONE_MORE_INSIDE = 2e-3
ONE_MORE_AT_THE_END = 0.3  # as in ANNA II and ANNA III
DROPPED_LETTER = 0.1

LISTED_ODDS = 0.06  # that a vessel is one given entry of a short list, against its not being listed
SHORT_LIST = 50
LISTED_PROBABILITY = 0.95
TYPE_WORDS = ("MV", "MS", "MY", "SY", "MT", "FV", "SV", "RV", "TMS", "GMS", "TUG", "DREDGE")  # painted before a name


class LineRatio(NamedTuple):
    """Logarithms of likelihood ratios."""

    value: float
    against_sister: float  # against only those sisters that appearance cannot tell from the vessel


def line_ratio(first: Reading, second: Reading) -> LineRatio:
    if first.is_registration or second.is_registration:
        return _registration_ratio(*((first, second) if first.is_registration else (second, first)))
    return _name_ratio(first, second)


def have_one_form(first: Reading, second: Reading) -> bool:
    """A vessel may have several registrations, but not two with their letters and digits in the same places."""
    return first.is_registration and second.is_registration and first.form == second.form


def listed_key(reading: Reading, keys: Iterable[str], list_length: int) -> str | None:
    """The key that the whole line surely is. `keys` are those of a list that it may be."""
    prior = LISTED_ODDS * SHORT_LIST / max(list_length, SHORT_LIST)
    odds = {}
    for key in keys:
        odds[key] = prior * max(math.exp(line_ratio(one, Reading.given(key)).value) for one in name_forms(reading))
    best = max(odds, key=odds.__getitem__, default=None)
    return best if best and odds[best] / (1 + sum(odds.values())) >= LISTED_PROBABILITY else None


def name_forms(reading: Reading) -> list[Reading]:
    """The line, and the line without a type of vessel before the name."""
    starts = reading.word_starts()[1:-1]
    rests = [reading.part(start, len(reading.slots)) for start in starts if reading.key[:start] in TYPE_WORDS]
    return [reading, *rests]


def _registration_ratio(registration: Reading, other: Reading) -> LineRatio:
    """The letters before the first digit name a district, which most vessels at a site share."""
    alignment = align(registration, other)
    agreements = {i: value for (i, _), value in zip(alignment.pairs, alignment.agreements, strict=True)}
    first_digit = next((i for i, one in enumerate(registration.key) if one.isdigit()), 0)
    district = math.prod(min(2 * value, 1) for i, value in agreements.items() if i < first_digit)
    ratio = 1.0  # against any number
    sisters = []
    for index in range(first_digit, len(registration.slots)):
        same = min(agreements.get(index, 1 / DIGITS), 1 - WRONG_LINE)
        share = SISTER_NUMBERS[min(len(registration.slots) - 1 - index, len(SISTER_NUMBERS) - 1)]
        sisters.append(share * ratio * (1 - same) / (1 - 1 / DIGITS) if index > first_digit else 0)
        ratio *= same * DIGITS
    ratio *= district * DROPPED_CHARACTER**alignment.gaps
    close = district * sum(sisters[-CLOSE_DIGITS:])
    return LineRatio(_log(ratio / (ANY_NUMBER + district * sum(sisters))), _log(ratio / (close + 1e-9)))


def _name_ratio(first: Reading, second: Reading) -> LineRatio:
    alignment = align(first, second)
    if not alignment.pairs:
        return LineRatio(_log(0), math.inf)
    ratio = DROPPED_LETTER**alignment.gaps
    sisters = 0.0  # the odds of a sister's name against this one
    for (index, other), same in zip(alignment.pairs, alignment.agreements, strict=True):
        character = first.key[index]
        ratio *= same * (DIGITS if character.isdigit() else LETTERS**3 if character > "\u3000" else LETTERS)
        is_ending = (character + second.key[other]).isdigit() or index == len(first.slots) - 1
        sisters += (OTHER_ENDING if is_ending else OTHER_LETTER) * max(1 - same, WRONG_LINE) / same
    if alignment.gaps:
        shorter, longer = sorted((first.key, second.key), key=len)
        ends_differ = longer.startswith(shorter) or alignment.pairs[-1] != (len(first.key) - 1, len(second.key) - 1)
        sisters += ONE_MORE_AT_THE_END if ends_differ else ONE_MORE_INSIDE * alignment.gaps**3
    return LineRatio(_log(ratio / (1 + ratio * sisters)), math.inf)


def _log(ratio: float) -> float:
    return math.log(ratio + WRONG_LINE)
