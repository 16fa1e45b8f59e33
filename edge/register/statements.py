"""A period's statement: what to bill each vessel, what is unsure, and when the cameras did not watch.

A statement is derived from the register whenever it is asked for. Closing its period stores what it has billed, and
whatever the register later gives beyond that is an adjustment.
"""

import gc
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from zoneinfo import ZoneInfo

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.events import seconds_between, timestamp
from edge.core.local_time import END_OF_TIME, Period
from edge.register.charges import count_charges
from edge.register.periods import billing_period
from edge.store.billing import Billing, BillingPeriod, Charge, ClosedPeriod
from edge.store.connection import LOCK_RETRY_S
from edge.store.gallery import Gallery
from edge.store.particulars import described
from edge.store.register import Record
from edge.store.watched import VIEWS, View, missing_from

Line = tuple[str, Charge, float, Record]  # its section, what it counts, how much, and its further fields

ITEMS = ("crossings", "nights", "hours")
SAVING_LAG_S = 30  # a camera that is watched now is stored as watched until a little earlier


class Statements:
    def __init__(self, gallery: Gallery, zone: ZoneInfo | None) -> None:
        self._gallery = gallery
        self._billing = Billing(gallery.sql)
        self._zone = zone

    def statement(self, asked: Period, vessel_id: str | None = None) -> Record:
        with self._gallery.reading(), _without_garbage_collection():
            billing = self._billing_period(asked)
            period = billing.period
            overlapping = self._closed_within(period)
            closed = next((one for one in overlapping if one.period == period), None)
            vessels = self._vessels(list(self._lines(billing, closed, vessel_id)))
            lacks_vessels = not closed and period.since < self._billing.forgotten_until
            return {
                "since": period.since,
                "until": period.until,
                "closed_at": closed and closed.closed_at,
                "closed_by": closed and closed.closed_by,
                "already_billed": [vars(one.period) for one in overlapping if not closed],
                "has_expired": self._has_expired(period) or lacks_vessels,
                "totals": {item: round(sum(one[item] for one in vessels), 2) for item in ITEMS},
                "vessels": vessels,
                "unwatched": sorted(self._unwatched(period), key=lambda one: (one["camera"], one["since"])),
            }

    def close(self, asked: Period) -> None:
        """Its statement stays as it is now, with the adjustments that it carries for earlier periods."""
        self._settle_earlier(self._billing_period(asked).period)
        with self._gallery.transaction():
            billing = self._billing_period(asked)
            period = billing.period
            if period.until > timestamp():
                raise HullprintError("That period has not ended yet", "Close it afterwards.")
            if overlapping := self._closed_within(period):
                cause = f"The period {_words(overlapping[0])} is closed already"
                raise ConflictError(cause, "Choose one that does not overlap it, or reopen that.")
            number = self._billing.close(billing, self._gallery.user)
            for one in self._changed_before(period):
                self._billing.bill(number, one.number, self._due(one, None).items())
            self._billing.bill(number, number, count_charges(self._billing, billing, None).sure.items())

    def reopen(self, asked: Period) -> None:
        """Only the period that was closed last, since a later statement may have billed adjustments for another."""
        with self._gallery.transaction():
            period = self._billing_period(asked).period
            closed = self._billing.closed_periods()
            if all(one.period != period for one in closed):
                raise NotFoundError("That period is not closed", "Give the very dates that it was closed with.")
            if closed[-1].period != period:
                raise ConflictError(f"The period {_words(closed[-1])} was closed later", "Reopen that first.")
            self._billing.reopen(closed[-1].number)

    def _settle_earlier(self, period: Period) -> None:
        """Note those for which nothing is due. A merge changes many, and the cameras must not wait for all at once."""
        for one in self._changed_before(period):
            with self._gallery.transaction():
                if one in self._billing.closed_periods() and not self._due(one, None):
                    self._billing.note_settled(one.number)
            time.sleep(LOCK_RETRY_S)

    def _billing_period(self, asked: Period) -> BillingPeriod:
        _check_ends(asked)
        billing = billing_period(asked, self._zone, self._billing.closed_periods())
        _check_ends(billing.period)
        return billing

    def _closed_within(self, period: Period) -> list[ClosedPeriod]:
        return [one for one in self._billing.closed_periods() if one.since < period.until and period.since < one.until]

    def _lines(self, billing: BillingPeriod, closed: ClosedPeriod | None, vessel_id: str | None) -> Iterator[Line]:
        period = billing.period
        charges = count_charges(self._billing, billing, vessel_id)
        for (charge, reason), quantity in charges.unsure.items():
            dates = sorted(set(charges.unsure_nights.get((charge, reason), ())))
            yield "unsure", charge, quantity, {"reason": reason, "dates": dates}
        if not closed:
            yield from (("billed", charge, quantity, {}) for charge, quantity in charges.sure.items())
            for one in self._changed_before(period):
                yield from _adjustments(self._due(one, vessel_id), one, is_later=False)
            return
        billed = self._billed(vessel_id, statement=closed.number)
        for charge, quantity in billed[closed.number].items():
            yield "billed", charge, quantity, {} if charge.vessel_id else {"reason": "forgotten"}
        for one in self._billing.closed_periods():
            if one != closed:
                yield from _adjustments(billed[one.number], one, is_later=False)
        if not self._has_expired(period):
            yield from _adjustments(_difference(charges.sure, billed[closed.number]), closed, is_later=True)

    def _vessels(self, lines: list[Line]) -> list[Record]:
        """By name, then those without one, and last what has no vessel."""
        gallery = self._gallery
        vessels = described(
            gallery.vessels, gallery.fleet, gallery.types, dict.fromkeys(one[1].vessel_id for one in lines)
        )
        twins = gallery.comparisons.possible_twins(vessels)
        for vessel_id, vessel in vessels.items():
            vessel.update(crossings=0, nights=0, hours=0, billed=[], adjustments=[], unsure=[])
            vessel["may_be"] = twins.get(vessel_id, ())
        for section, (vessel_id, item, camera, area, direction), quantity, more in lines:
            vessel = vessels[vessel_id]
            vessel[section].append(
                {
                    "item": item,
                    "camera": camera,
                    "area": area,
                    "direction": direction or None,
                    "quantity": quantity,
                    **more,
                }
            )
            if section == "billed":
                vessel[item] = round(vessel[item] + quantity, 2)
        return sorted(vessels.values(), key=_order)

    def _changed_before(self, period: Period) -> list[ClosedPeriod]:
        earlier = (one for one in self._billing.closed_periods() if one.until <= period.since)
        return [one for one in earlier if one.is_changed and not self._has_expired(one.period)]

    def _due(self, closed: ClosedPeriod, vessel_id: str | None) -> dict[Charge, float]:
        """What the register gives for a closed period, less what all statements have billed for it."""
        now = count_charges(self._billing, closed.billing, vessel_id).sure
        return _difference(now, self._billed(vessel_id, period=closed.number)[closed.number])

    def _billed(self, vessel_id: str | None, **which: int) -> dict[int, dict[Charge, float]]:
        """By period. Two ids that have been merged since are added up."""
        billed: dict[int, dict[Charge, float]] = defaultdict(dict)
        for number, charge, quantity in self._billing.billed(vessel_id, **which):
            billed[number][charge] = round(billed[number].get(charge, 0) + quantity, 2)
        return billed

    def _has_expired(self, period: Period) -> bool:
        return period.since <= self._billing.expired_until

    def _unwatched(self, period: Period) -> Iterator[Record]:
        watched = self._gallery.watched
        now = timestamp()
        for camera, life in watched.cameras().items():
            until = min(period.until, now if watched.goes_on(camera) else life.until)
            if until <= period.since or life.since >= period.until:
                continue
            parts = missing_from(watched.times(camera, ["clear"], period), Period(period.since, until))
            for view in (*VIEWS[1:], "unrecorded"):
                times = watched.times(camera, [view], period)
                rests = [missing_from(times, part) for part in parts]
                for part, rest in zip(parts, rests, strict=True):
                    yield from _unwatched_records(camera, missing_from(rest, part), view)
                parts = [one for rest in rests for one in rest]
            outages = [one for one in parts if one.until != now or seconds_between(one.since, now) > SAVING_LAG_S]
            yield from _unwatched_records(camera, outages, "outage")


def _order(vessel: Record) -> tuple[bool, bool, str, str | None]:
    return not vessel["vessel_id"], not vessel["name"], (vessel["name"] or "").casefold(), vessel["vessel_id"]


def _words(closed: ClosedPeriod) -> str:
    """These times find it in any zone."""
    return f"from {closed.billing.since_local} to {closed.billing.until_local}"


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A large statement makes 100,000 lists and dictionaries. Searching them for cycles takes a third of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _check_ends(period: Period) -> None:
    if not period.since or period.until in (END_OF_TIME, period.since):
        raise HullprintError("A statement needs a period", "Give a `month`, or both `since` and `until`.")


def _difference(now: dict[Charge, float], billed: dict[Charge, float]) -> dict[Charge, float]:
    """What was billed to a vessel that has been forgotten is not taken back."""
    changes = {one: round(now.get(one, 0) - billed.get(one, 0), 2) for one in now | billed if one.vessel_id}
    return {charge: change for charge, change in changes.items() if abs(change) > 0.011}  # more than a rounding


def _adjustments(quantities: dict[Charge, float], closed: ClosedPeriod, is_later: bool) -> Iterator[Line]:
    more = {"since": closed.since, "until": closed.until, "is_later": is_later}
    return (("adjustments", charge, quantity, more) for charge, quantity in quantities.items() if quantity)


def _unwatched_records(camera: str, parts: list[Period], reason: View | str) -> Iterator[Record]:
    for one in parts:
        if (duration_s := seconds_between(one.since, one.until)) >= 1:
            yield {"camera": camera, "since": one.since, "until": one.until, "duration_s": duration_s, "reason": reason}
