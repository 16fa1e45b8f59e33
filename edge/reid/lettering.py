"""Weighs the text that was read on a passage against the texts of known vessels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from edge.core.names import painted_key
from edge.text.alignment import align
from edge.text.layout import in_one_place, is_shipping_line, is_under_another, looks_like_a_name, possible_names
from edge.text.reading import Reading
from edge.text.scoring import LineRatio, have_one_form, line_ratio

Texts = Sequence[Reading]

# Any word may be an owner's or a port's, and so be on a stranger too. Short words are the likeliest to be.
# These limits are set by judgement, because the training data holds only about twenty legible words.
WORD_LIMITS = {3: 3.0, 4: 4.5, 5: 6.0}  # by the number of characters
LONG_WORD_LIMIT = 7.5
NAME_LIMIT = 9.0  # for a word that is known to be a name
HOME_PORT_LIMIT = 1.0
# A word amidships is nearly always the owner's. That is part of a livery, which appearance has counted already.
OWNER_LIMIT = 1.0
SHARED_FROM = 2.0  # a vessel has a word if its log ratio reaches this
FIRST_SHARER = 2.5  # what one other vessel with the word takes off. It may be a second id of the same vessel
NEXT_SHARER = 5.0

SISTER_APPEARANCE = 1.0  # the most that appearance tells between close sisters
FLEET_APPEARANCE = 5.0  # and between two vessels with one kind of registration
OVERRULING = 11.0  # a text with this log ratio would make the look of the hull irrelevant
LEAST_DOUBT = 1.0
REGULAR_VISITOR = 0.5  # a vessel whose text was read in n passages is n to this power as likely to come again
SECOND_ID = 0.06  # the odds that two ids are one vessel, before their numbers are compared
CONFLICT = -20.0
SERIES_NUMBER = re.compile(r"(\d{1,3}|\b[IVXl1]+)$")
NUMBERED_NAME = re.compile(r"(?P<name>\D{3,}?)[ -]?" + SERIES_NUMBER.pattern)


@dataclass(frozen=True)
class TextRatio:
    """What the text says about one vessel. It is not independent of appearance, and so it also bounds that."""

    log_ratio: float
    ceiling: float = math.inf  # on the sum, because a sister looks as alike as the vessel itself
    registration: Reading | None = None  # the vessel's, if that is what was compared

    @property
    def is_conflict(self) -> bool:
        """The paint says that it is another vessel."""
        return self.ceiling == CONFLICT

    @property
    def speaks_for_one(self) -> bool:
        """Both have a registration or a name that a stranger would hardly have."""
        return min(self.log_ratio, self.ceiling) >= SHARED_FROM

    def with_appearance(self, log_ratio: float) -> float:
        """From another side a vessel can look like a stranger, so appearance counts little against a strong text."""
        if self.log_ratio > LONG_WORD_LIMIT:
            log_ratio = max(log_ratio, -max(OVERRULING - self.log_ratio, LEAST_DOUBT))
        return min(log_ratio + self.log_ratio, self.ceiling + min(log_ratio, 0))


def weigh_texts(readings: Texts, vessels: Mapping[str, Texts]) -> dict[str, TextRatio]:
    """Vessels about which the text says nothing are left out. The more of `vessels` have a word, the less it counts."""
    words = [one for one in readings if not one.is_registration]
    matches = {vessel: [_best_word(word, texts) for word in words] for vessel, texts in vessels.items()}
    holders = [sum(each[n][0] >= SHARED_FROM for each in matches.values()) for n in range(len(words))]
    rare = [word for word, count in zip(words, holders, strict=True) if count <= 2]
    # Where other vessels have another word in the same place, that is where this fleet paints its names.
    is_name = [sum(_has_other_name(word, texts) for texts in vessels.values()) >= 2 for word in words]
    ratios = {}
    for vessel, texts in vessels.items():
        by_words = 0.0
        for word, (value, same), count, named in zip(words, matches[vessel], holders, is_name, strict=True):
            if not same:
                continue
            limit = _word_limit(word, same, named)
            if is_under_another(word, readings) or is_under_another(same, texts):
                limit = HOME_PORT_LIMIT
            others = max(count - (value >= SHARED_FROM), 0)
            shared = (FIRST_SHARER + NEXT_SHARER * (others - 1)) if others else 0
            by_words = max(by_words, min(value, limit - shared))
        if ratio := _weigh_vessel(readings, rare, texts, by_words):
            ratios[vessel] = ratio
    return _without_second_ids(ratios)


def weigh_pair(first: Texts, second: Texts) -> TextRatio:
    """For two hulls, with no others to show how common a word is."""
    return weigh_texts(first, {"": second}).get("", TextRatio(0))


def are_in_conflict(first: Texts, second: Texts, read_names: Iterable[str | None] = ()) -> bool:
    """Whether these are the texts of two vessels rather than of one.

    Words that are too small for a conflict may still be the `read_names` that two vessels are billed under.
    """
    ratio = weigh_pair(first, second)
    has_two_names = len(set(filter(None, read_names))) == 2
    return ratio.ceiling <= SISTER_APPEARANCE or ratio.log_ratio < 0 or (has_two_names and ratio.log_ratio == 0)


def _word_limit(word: Reading, same: Reading, is_where_names_are: bool) -> float:
    """The most that it tells if a passage has `word`, and a vessel the `same`."""
    if not same.count:  # an operator, AIS or a list gave it
        return NAME_LIMIT
    if is_shipping_line(word) or is_shipping_line(same):
        return OWNER_LIMIT
    if is_where_names_are:
        return NAME_LIMIT
    if looks_like_a_name(word) or looks_like_a_name(same):
        return WORD_LIMITS.get(len(word.key), LONG_WORD_LIMIT)
    return OWNER_LIMIT


def _without_second_ids(ratios: dict[str, TextRatio]) -> dict[str, TextRatio]:
    """A vessel whose number was misread at first has several ids, which would share its probability for ever.

    So an id counts only as far as its own number is not that of an id with more passages.
    """
    likely = {vessel: one.registration for vessel, one in ratios.items() if one.registration and one.log_ratio > 0}
    ranked = sorted(likely, key=lambda vessel: (-(likely[vessel].count or math.inf), -likely[vessel].score))
    for place, vessel in enumerate(ranked):
        odds = sum(SECOND_ID * math.exp(line_ratio(likely[one], likely[vessel]).value) for one in ranked[:place])
        ratio = ratios[vessel]
        shared = math.log1p(odds)
        ratios[vessel] = replace(ratio, log_ratio=ratio.log_ratio - shared, ceiling=ratio.ceiling - shared)
    return ratios


def _weigh_vessel(readings: Texts, rare_words: Texts, texts: Texts, by_words: float) -> TextRatio | None:
    pairs = [(one, other, line_ratio(one, other)) for one, other in product(readings, texts) if _compare(one, other)]
    if any(_differ(one, other, pairs) for one, other, _ in pairs):
        return TextRatio(0, CONFLICT)
    if pairs:
        _, other, best = max(pairs, key=lambda pair: pair[2].value)
        regular = REGULAR_VISITOR * math.log(max(other.count, 1)) * (best.value > 0)
        ceiling = min(best.against_sister + SISTER_APPEARANCE, best.value + FLEET_APPEARANCE) + regular
        value = best.value + regular
        return TextRatio(max(value, by_words) if value > 0 else value, ceiling, other)
    if _names_differ(readings, texts, rare_words) or any(_has_other_name(one, texts, readings) for one in rare_words):
        return TextRatio(0, CONFLICT)
    if _may_be_of_a_series(readings, texts):
        return TextRatio(0, SISTER_APPEARANCE)
    return TextRatio(by_words) if by_words > 0 else None


def _may_be_of_a_series(readings: Texts, texts: Texts) -> bool:
    """One name has two numbers, as in ARGO II and ARGO III. Even if one is misread, only a sister looks as alike."""
    own, other = (
        {
            (painted_key(found["name"]), one.key)
            for one in each
            if not one.is_registration and (found := NUMBERED_NAME.fullmatch(one.text))
        }
        for each in (readings, texts)
    )
    return not own & other and bool({name for name, _ in own} & {name for name, _ in other})


def _compare(first: Reading, second: Reading) -> bool:
    """Whether these may be two readings of one registration, or the registrations of two vessels."""
    if not (first.is_registration or second.is_registration):
        return False
    return have_one_form(first, second) or align(first, second).similarity >= 0.5


def _differ(one: Reading, other: Reading, pairs: list[tuple[Reading, Reading, LineRatio]]) -> bool:
    """Two sure registrations of one form differ, and no other pair of them is the same."""
    is_different = one.is_sure and other.is_sure and have_one_form(one, other) and one.key != other.key
    return is_different and not any(first.key == second.key for first, second, _ in pairs)


def _best_word(word: Reading, texts: Texts) -> tuple[float, Reading | None]:
    """The text that it is likeliest to be, with the log ratio. A given name is preferred to its own reading."""
    near = (one for one in texts if not one.is_registration and abs(len(one.key) - len(word.key)) <= 2)
    ratios = ((line_ratio(word, one).value, one) for one in near)
    return max(ratios, key=lambda ratio: ratio[0] + (not ratio[1].count), default=(0.0, None))


def _names_differ(readings: Texts, texts: Texts, rare_words: Texts) -> bool:
    """The largest clear word near an end of each hull is nowhere on the other."""
    own, other = (
        next((one for one in possible_names(each) if one.place and one.is_clear and looks_like_a_name(one)), None)
        for each in (readings, texts)
    )
    if not (own and other and own in rare_words):
        return False
    return not any(_may_be_one(own, one) for one in texts) and not any(_may_be_one(other, one) for one in readings)


def _has_other_name(word: Reading, texts: Texts, own: Texts = ()) -> bool:
    """Whether `texts` lack this clear word, and have another clear one, which `own` lack, in its place."""
    if not word.is_clear or any(_may_be_one(word, one) for one in texts):
        return False
    return any(
        one.is_clear and in_one_place(word, one) and not any(_may_be_one(one, other) for other in own)
        for one in texts
        if not one.is_registration
    )


def _may_be_one(first: Reading, second: Reading) -> bool:
    """One may be a part of the other, unless what it lacks numbers a series of sisters."""
    shorter, longer = sorted((first, second), key=lambda one: len(one.key))
    if shorter.key != longer.key and longer.key.startswith(shorter.key) and SERIES_NUMBER.search(longer.text):
        return len(longer.key) - len(shorter.key) > 3 or not (first.is_clear and second.is_clear)
    return shorter.key in longer.key or line_ratio(first, second).value >= SHARED_FROM
