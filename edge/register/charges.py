"""Counts each vessel's crossings, nights and hours in a period, and sets apart those that are not sure."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from edge.core.events import seconds_between, timestamp
from edge.core.local_time import Period
from edge.store.billing import BerthTime, Billing, BillingPeriod, Charge
from edge.store.watched import missing_from

# no_id: whose it is. doubtful_match: whether it is this vessel's. not_seen: whether the vessel was there.
Reason = Literal["no_id", "doubtful_match", "not_seen"]
Key = TypeVar("Key")

LONGEST_SURE_GAP_S = 3600  # a vessel that lay there before and after so short an outage has stayed


@dataclass
class Charges:
    sure: dict[Charge, float] = field(default_factory=lambda: defaultdict(int))
    unsure: dict[tuple[Charge, Reason], float] = field(default_factory=lambda: defaultdict(int))
    unsure_nights: dict[tuple[Charge, Reason], list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, charge: Charge, quantity: float, reason: Reason | None) -> None:
        if reason:
            self.unsure[charge, reason] += quantity
        else:
            self.sure[charge] += quantity


class Nights:
    def __init__(self, period: BillingPeriod) -> None:
        self._midnights = list(period.midnights.values())
        self._dates = list(period.midnights)

    def within(self, period: Period) -> list[str]:
        return self._dates[bisect_left(self._midnights, period.since) : bisect_right(self._midnights, period.until)]


def count_charges(billing: Billing, billing_period: BillingPeriod, vessel_id: str | None) -> Charges:
    period = billing_period.period
    charges = Charges()
    for charge, sure, count in billing.crossings(period, vessel_id):
        if sure:
            charges.add(charge, sure, None)
        if count > sure:
            charges.add(charge, count - sure, "doubtful_match" if charge.vessel_id else "no_id")
    nights = Nights(billing_period)
    by_vessel: dict[object, list[BerthTime]] = defaultdict(list)
    for number, stay in enumerate(billing.berth_times(period, vessel_id)):
        by_vessel[stay.vessel_id or number].append(stay)
    for stays in by_vessel.values():
        _count_stays(charges, stays, period, nights)
    charges.sure = _rounded(charges.sure.items())
    charges.unsure = _rounded(charges.unsure.items())
    return charges


def _count_stays(charges: Charges, stays: list[BerthTime], period: Period, nights: Nights) -> None:
    """Those of one vessel. Two berths or two cameras may show it at once, and that time counts once."""
    counted_nights: set[str] = set()

    def add_nights(stay: BerthTime, part: Period, reason: Reason | None) -> None:
        charge = Charge(stay.vessel_id, "nights", stay.camera, stay.berth)
        if dates := [one for one in nights.within(part) if one not in counted_nights]:
            counted_nights.update(dates)
            charges.add(charge, len(dates), reason)
            if reason:
                charges.unsure_nights[charge, reason] += dates

    counted_until = period.since
    for stay in stays:
        doubt: Reason | None = None if stay.is_sure else "doubtful_match" if stay.vessel_id else "no_id"
        gaps = [one for one in stay.unwatched if seconds_between(one.since, one.until) > LONGEST_SURE_GAP_S]
        hours = Charge(stay.vessel_id, "hours", stay.camera, stay.berth)
        for part in missing_from(gaps, stay.seen) if gaps else [stay.seen]:
            add_nights(stay, part, doubt)
            charges.add(hours, _hours(part, counted_until, period.until), doubt)
        for part in gaps:
            charges.add(hours, _hours(part, counted_until, period.until), "not_seen")
        counted_until = max(counted_until, stay.seen.until)
    now = timestamp()
    for stay in stays:
        add_nights(stay, Period(stay.possible.since, min(stay.possible.until, now)), "not_seen")


def _hours(part: Period, since: str, until: str) -> float:
    return seconds_between(max(part.since, since), min(part.until, until)) / 3600


def _rounded(quantities: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """Hours have two decimals, and what rounds to nothing is left out."""
    return {key: rounded for key, quantity in quantities if (rounded := round(quantity, 2))}
