"""A period's traffic: how many different vessels, how many of them new, which came most often, and of what types."""

from collections import Counter

from edge.store.gallery import Gallery
from edge.store.particulars import described
from edge.store.register import Record, Register
from edge.store.register_filter import Filter

MOST_FREQUENT = 20


def traffic(gallery: Gallery, wanted: Filter) -> Record:
    register = Register(gallery)
    passages: Counter[str | None] = Counter()
    headings: Counter[str | None] = Counter()
    unidentified: Counter[str | None] = Counter()  # by their guessed type
    unsure = 0
    with gallery.reading():
        for vessel_id, heading, guessed_type, sure, count in register.count_by_vessel(wanted):
            passages[vessel_id] += count
            headings[heading] += count
            unsure += count - sure
            if not vessel_id:
                unidentified[guessed_type] += count
        details = described(gallery.vessels, gallery.fleet, gallery.types, passages)
        ids = set(filter(None, passages))
        returning = register.known_before(ids, wanted.period.since)
        twins = gallery.comparisons.possible_twins(ids)
    # An id that may be an earlier one is taken for that. It is only one of them, so it does not join them.
    distinct = {next(iter(twins.get(one, ())), one) for one in ids if ids.isdisjoint(twins.get(one, ()))}
    frequent = [(vessel_id, count) for vessel_id, count in passages.most_common(MOST_FREQUENT + 1) if vessel_id]
    return {
        "passages": passages.total(),
        "unidentified": passages[None],
        "vessels": len(ids),
        "fewest_vessels": max(len(distinct), min(passages.total(), 1)),
        "most_vessels": min(len(ids) + unsure, passages.total()),  # each passage without a sure id is another
        "new": len(ids - returning),
        "returning": len(returning),
        "most_frequent": [details[one] | {"passages": count} for one, count in frequent[:MOST_FREQUENT]],
        "types": _by_type(passages, details, unidentified),
        "headings": [{"heading": heading, "passages": count} for heading, count in headings.most_common()],
    }


def _by_type(
    passages: Counter[str | None], details: dict[str | None, Record], unidentified: Counter[str | None]
) -> list[Record]:
    types: dict[str, Record] = {}

    def add(name: str | None, **counts: int) -> None:
        row = types.setdefault((name or "").casefold(), {"type": name, "vessels": 0, "guessed": 0, "passages": 0})
        row.update({key: row[key] + count for key, count in counts.items()})

    for vessel_id in filter(None, passages):
        guess = details[vessel_id]["guessed_type"]
        add(details[vessel_id]["ship_type"] or guess, vessels=1, guessed=bool(guess), passages=passages[vessel_id])
    for name, count in unidentified.items():
        add(name, passages=count)
    return sorted(types.values(), key=lambda one: (not one["type"], -one["passages"]))
