"""A period's traffic: how many different vessels, how many of them new, which came most often, and of what types."""

from collections import Counter, defaultdict

from edge.store.database import LAST
from edge.store.gallery import Gallery
from edge.store.particulars import described
from edge.store.register import Record, Register
from edge.store.register_filter import Filter

MOST_FREQUENT = 20


def traffic(gallery: Gallery, wanted: Filter) -> Record:
    from scipy.cluster.hierarchy import DisjointSet  # it loads slowly

    register = Register(gallery)
    passages: Counter[str | None] = Counter()
    headings: Counter[str | None] = Counter()
    unsure = 0
    with gallery.reading():
        for vessel_id, heading, sure, count in register.count_by_vessel(wanted):
            passages[vessel_id] += count
            headings[heading] += count
            unsure += count - sure
        details = described(gallery.vessels, gallery.fleet, gallery.types, passages)
        ids = set(filter(None, passages))
        returning = register.known_before(ids, wanted.period.since)
        twins = possible_twins(gallery)
    groups = DisjointSet(ids)
    for vessel_id in ids:
        for other_id in ids.intersection(twins.get(vessel_id, ())):
            groups.merge(vessel_id, other_id)
    frequent = [(vessel_id, count) for vessel_id, count in passages.most_common(MOST_FREQUENT + 1) if vessel_id]
    return {
        "passages": passages.total(),
        "unidentified": passages[None],
        "vessels": len(ids),
        # Ids that may be one vessel are one, or each passage without a sure id is another.
        "fewest_vessels": max(groups.n_subsets, min(passages.total(), 1)),
        "most_vessels": min(len(ids) + unsure, passages.total()),
        "new": len(ids - returning),
        "returning": len(returning),
        "most_frequent": [details[one] | {"passages": count} for one, count in frequent[:MOST_FREQUENT]],
        "types": _by_type(passages, details),
        "headings": [{"heading": heading, "passages": count} for heading, count in headings.most_common()],
    }


def possible_twins(gallery: Gallery) -> dict[str | None, list[str]]:
    """For each id that was founded in doubt, the earlier vessels that it may be. The review asks about them."""
    twins = {}
    for doubt in gallery.comparisons.in_doubt(LAST, LAST):
        track = gallery.tracks.get(doubt.track_id)
        if track and track.verdict == "new":
            twins[track.vessel_id] = [one.vessel_id for one in doubt.candidates if one.vessel_id != track.vessel_id]
    return twins


def _by_type(passages: Counter[str | None], details: dict[str | None, Record]) -> list[Record]:
    types: dict[str, Record] = defaultdict(lambda: {"type": None, "vessels": 0, "guessed": 0, "passages": 0})
    for vessel_id, count in passages.items():
        name = details[vessel_id]["ship_type"] or details[vessel_id]["guessed_type"]
        row = types[(name or "").casefold()]
        row["type"] = row["type"] or name
        row["vessels"] += bool(vessel_id)
        row["guessed"] += bool(details[vessel_id]["guessed_type"])
        row["passages"] += count
    return sorted(types.values(), key=lambda one: (not one["type"], -one["passages"]))
