"""Labels that say which look-alikes are surely two vessels, without saying which vessels they are."""

from collections.abc import Iterable

from trainer.data.catalogue import RecordedPassage

Look = tuple[int, str]  # the data set, and FAMILY.N


def looks_of(passages: Iterable[RecordedPassage]) -> set[Look]:
    return {(one.source, one.look) for one in passages if one.look}


def surely_two(first: set[Look], second: set[Look]) -> bool:
    """Whether they are of one family, and differ within it."""
    families = [{(source, look.partition(".")[0]) for source, look in looks} for looks in (first, second)]
    return bool(families[0] & families[1]) and not first & second
