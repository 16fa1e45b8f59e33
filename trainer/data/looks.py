"""Labels that say which look-alikes are surely two vessels, without saying which vessels they are."""

from collections.abc import Iterable, Mapping

from scipy.cluster.hierarchy import DisjointSet

from trainer.data.catalogue import RecordedPassage

Look = tuple[int, str]  # the data set, and FAMILY.N


def looks_of(passages: Iterable[RecordedPassage]) -> set[Look]:
    return {(one.source, one.look) for one in passages if one.look}


def families_of(looks: set[Look]) -> set[Look]:
    return {(source, look.partition(".")[0]) for source, look in looks}


def surely_two(first: set[Look], second: set[Look]) -> bool:
    """Whether they are of one family, and differ within it."""
    return bool(families_of(first) & families_of(second)) and not first & second


def related(looks: Mapping[str, set[Look]]) -> list[list[str]]:
    """The vessels in groups, such that no family is in two of them."""
    groups = DisjointSet(looks)
    first_member: dict[Look, str] = {}
    for vessel, own in looks.items():
        for family in families_of(own):
            groups.merge(vessel, first_member.setdefault(family, vessel))
    return [sorted(one) for one in groups.subsets()]
