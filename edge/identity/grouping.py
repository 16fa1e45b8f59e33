"""Which track has which id, and which ids are one vessel. Plain code: the same assertions give the same answer."""

import json
from collections.abc import Collection, Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from edge.core.assertions import Assertion, standing
from edge.core.names import folded
from edge.store.tracks import Track


def track_from(track_id: str, assertions: Sequence[Assertion]) -> Track:
    """From all assertions about it. Its `vessel_id` is left to the grouping of ids."""
    said = standing(assertions)
    clock = min((one.clock for one in assertions), default=0)
    if any(one.kind == "forgets" for one in said):
        return Track(track_id, clock, confirmed=True)
    strongest = {one.kind: one for one in reversed(said)}
    placement = strongest.get("is")
    placed = placement.value if placement else {}
    sends = strongest.get("sends")
    confirmed = bool(placement and placement.by_person)
    denied = sorted({str(one.vessel_id) for one in said if one.kind == "is_not"})
    misread = {one.value["key"]: one.value["text"] for one in reversed(said) if one.kind == "misread"}
    return Track(
        track_id,
        clock,
        enrolment_id=placement.vessel_id if placement else None,
        verdict=placed.get("verdict"),
        probability=placed.get("probability", 0),
        confirmed=confirmed,
        is_view=confirmed or placed.get("verdict") == "new" or placed.get("sure", False),
        album=next((one.value["album"] for one in said if one.kind == "is" and "album" in one.value), None),
        denied=json.dumps(denied) if denied else None,
        heard=json.dumps(sends.value, sort_keys=True) if sends and sends.value else None,
        is_untied=bool(sends and sends.by_person),
        readings=strongest["reads"].value if "reads" in strongest else None,
        misread=json.dumps(misread, sort_keys=True) if misread else None,
    )


def enrolments(said: Iterable[Assertion]) -> dict[str, Assertion]:
    """The ids that exist, the oldest first. A forgotten id's enrolment has been erased."""
    enrolled: dict[str, Assertion] = {}
    for one in sorted((one for one in said if one.kind == "enrols"), key=lambda one: one.order):
        enrolled.setdefault(str(one.vessel_id), one)
    return enrolled


def vessels_from(said: Sequence[Assertion]) -> list[list[str]]:
    """The ids of each vessel, the oldest first. `said` are standing assertions, the strongest first.

    Each `same` joins two vessels, unless a stronger `different` is between them.
    """
    ids = list(enrolments(said))
    joined = DisjointSet(ids)
    entries = [one for one in said if one.kind == "describes"]
    apart = []
    for one in said:
        pair = one.vessel_id, one.other_id
        if one.kind not in ("same", "different") or not all(each in joined for each in pair):
            continue
        if one.kind == "different":
            apart.append(pair)
            continue
        roots = {joined[each] for each in pair}
        is_denied = any({joined[first], joined[second]} == roots for first, second in apart)
        if not is_denied and (one.by_person or not entries or not _names_differ(entries, *map(joined.subset, pair))):
            joined.merge(*pair)
    vessels: dict[str, list[str]] = {}
    for vessel_id in ids:
        vessels.setdefault(joined[vessel_id], []).append(vessel_id)
    return list(vessels.values())


def entered(said: Sequence[Assertion], field: str, ids: Collection[str]) -> dict[str, Assertion]:
    """By id, what operators last entered for this field. Several ids have an entry if they had one before a merge.

    What is entered for the merged vessel replaces all of those, for as long as they are merged.
    """
    entries: dict[str, Assertion] = {}
    replaced: set[str] = set()
    for one in said:
        if one.kind == "describes" and one.value["field"] == field and one.vessel_id in ids:
            if one.vessel_id not in replaced:
                entries[str(one.vessel_id)] = one
            replaced.update([str(one.vessel_id), *one.value["over"]])
    return {one: entries[one] for one in ids if one in entries and entries[one].value["value"]}


def _names_differ(said: Sequence[Assertion], first: set[str], second: set[str]) -> bool:
    """The models may have joined two ids on a node that had not heard yet what a person calls them."""
    of_first, of_second, of_both = (
        {folded(one.value["value"]) for one in entered(said, "name", ids).values()}
        for ids in (first, second, first | second)
    )
    return not (of_both <= of_first or of_both <= of_second)
