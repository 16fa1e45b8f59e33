"""Says what a line is: a registration, other text, or something that never identifies a vessel."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from edge.core.events import TextKind
from edge.core.names import painted_key
from edge.core.registrations import is_eni_number, is_imo_number
from edge.text.reading import UNLISTED, Reading, Slot, likeliest, normalised

DIGIT = "#"
LETTER = "@"
EITHER = "?"
LEAST_FIT = 0.02  # the probability that a line's characters are of the classes that a pattern asks for
LEAST_TEXT_LEGIBILITY = 0.75  # below this, most lines are cargo and passengers
SHORTEST_TEXT = 3
SHORTEST_CHINESE_TEXT = 2

# Without a site's patterns, a registration is a few letters and this many digits. Engines are named with three
# digits, and telephone numbers have seven or more.
USUAL_DIGITS = range(4, 7)
USUAL_LETTERS = range(1, 5)

DIGIT_LIKE = dict(zip("ODQUCILJTZSGBRA", "000001137256884", strict=True))
LETTER_LIKE = dict(zip("0125684", "OIZSGBA", strict=True))
LOOK_ALIKE_SHARE = 0.3  # of a character's probability, which goes to its look-alike of the class that is expected

TIME_OR_ADDRESS = re.compile(r"(?i)\d:\d\d|\d{1,4}([-./])\d\d?\1\d\d|www|\.(com|net|org)\b|@|©")
# Warnings, duties, makers of outboard engines, and the home ports of the largest registers.
EVERYWHERE = (
    *("NO SMOKING", "SAFETY FIRST", "PROTECT THE ENVIRONMENT", "KEEP CLEAR", "DANGER", "WARNING", "FOR SALE", "TUG"),
    *("PILOT", "PILOTS", "POLICE", "POLIZEI", "POLIZIA", "POLITIE", "COAST GUARD", "RESCUE", "RESCUE ZONE", "TAXI"),
    *("YAMAHA", "MERCURY", "SUZUKI", "HONDA", "EVINRUDE", "TOHATSU"),
    *("PANAMA", "MONROVIA", "MAJURO", "VALLETTA", "NASSAU", "LIMASSOL", "GEORGE TOWN", "HONG KONG", "SINGAPORE"),
)


class Classifier:
    """In a pattern, # is a digit, @ is a letter and ? is either. Other letters and digits stand for themselves."""

    def __init__(self, patterns: Sequence[str] = (), ignored: Sequence[str] = ()) -> None:
        self._patterns = [[one if one in "#@?" else painted_key(one) for one in pattern] for pattern in patterns]
        self._ignored = set(map(painted_key, (*EVERYWHERE, *ignored)))

    def __call__(self, reading: Reading) -> Reading:
        """Set its kind. A registration's characters are limited to those that it can have."""
        if TIME_OR_ADDRESS.search(reading.text):
            return reading
        for prefix in ("IMO", "IMONO"):
            if found := _checked(_fitted(reading, [*prefix, *DIGIT * 7]), 7, is_imo_number, "imo"):
                return found
        # Barges show their number alone. It then begins with 0 on the Rhine, which tells it from a telephone number.
        for pattern in ("ENI" + DIGIT * 8, "0" + DIGIT * 7):
            is_whole = len(reading.slots) == len(pattern)
            if is_whole and (found := _checked(_fitted(reading, list(pattern)), 8, is_eni_number, "eni")):
                return found
        fits = (_fitted(reading, list(filter(None, pattern))) for pattern in self._patterns)
        found = next(filter(None, fits), None) if self._patterns else _usual_registration(reading)
        return replace(found, kind="registration") if found else reading

    def may_identify(self, reading: Reading) -> bool:
        """False for scraps, clocks, web addresses, and the texts that are on vessels everywhere."""
        least_legibility = 0 if reading.is_registration else LEAST_TEXT_LEGIBILITY
        is_chinese = all("\u3040" <= one <= "\u9fff" for one in reading.key)
        return (
            len(set(reading.key)) > 1  # rows of windows and railings are read as 0000 or IIII
            and len(reading.key) >= (SHORTEST_CHINESE_TEXT if is_chinese else SHORTEST_TEXT)
            and reading.legibility >= least_legibility
            and not TIME_OR_ADDRESS.search(reading.text)
            and not any(key in self._ignored for p, key in reading.alternatives(8) if p > 0.05 * reading.score)
        )


def _usual_registration(reading: Reading) -> Reading | None:
    """A doubtful letter that stands among digits is taken for a digit."""
    slots = list(reading.slots)
    starts = reading.word_starts()
    for index, slot in enumerate(slots):
        after = reading.key[index + 1 : index + 4]
        follows_digit_or_space = index > 0 and (index in starts or reading.key[index - 1].isdigit())
        is_among_digits = follows_digit_or_space and sum(map(str.isdigit, after)) >= min(len(after), 2)
        if is_among_digits and (likeliest(slot).isdigit() or max(slot.values()) < 0.9):
            slots[index] = normalised(_allowed(slot, DIGIT)) or slot
    digits = sum(likeliest(slot).isdigit() for slot in slots)
    return reading.with_slots(slots) if digits in USUAL_DIGITS and len(slots) - digits in USUAL_LETTERS else None


def _fitted(reading: Reading, pattern: Sequence[str]) -> Reading | None:
    """The words of the line that fit the pattern, if there are any."""
    starts = reading.word_starts()
    for start in starts:
        if start + len(pattern) in starts:
            part = reading.part(start, start + len(pattern))
            allowed = list(map(_allowed, part.slots, pattern))
            fit = 1.0
            for weights in allowed:
                fit *= sum(weights.values())
            if fit >= LEAST_FIT:
                return part.with_slots(map(normalised, allowed))
    return None


def _allowed(slot: Slot, symbol: str) -> dict[str, float]:
    """The probabilities of those characters that a pattern's symbol allows."""
    weights = dict(slot)
    for character, p in slot.items():
        other = DIGIT_LIKE.get(character) or LETTER_LIKE.get(character)
        if other and not _allows(symbol, character):
            weights[other] = weights.get(other, 0) + LOOK_ALIKE_SHARE * p
    return {character: p for character, p in weights.items() if _allows(symbol, character) and p > UNLISTED}


def _allows(symbol: str, character: str) -> bool:
    return {DIGIT: character.isdigit(), LETTER: character.isalpha(), EITHER: True}.get(symbol, character == symbol)


def _checked(reading: Reading | None, digits: int, is_valid: Callable[[str], bool], kind: TextKind) -> Reading | None:
    """The last digits of the reading, limited to valid numbers. So a check digit mends one doubtful character."""
    if not reading:
        return None
    number = reading.part(len(reading.slots) - digits, len(reading.slots))
    valid = [(p, key) for p, key in number.alternatives(64) if is_valid(key)]
    if sum(p for p, _ in valid) < LEAST_FIT:
        return None
    slots = [
        normalised({one: sum(p for p, key in valid if key[n] == one) for one in "0123456789"}) for n in range(digits)
    ]
    return replace(number, text=number.key, kind=kind).with_slots(slots)
