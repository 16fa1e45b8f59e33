"""Where a statement's period begins and ends, and which nights it has.

A closed period keeps its ends and its nights when the site's time zone changes, and its neighbours meet it exactly.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.local_time import MOST_STEPS, Period, local_text, midnight
from edge.store.billing import BillingPeriod, ClosedPeriod


def billing_period(asked: Period, zone: ZoneInfo | None, closed: Sequence[ClosedPeriod]) -> BillingPeriod:
    """A night is a midnight, and has the date of its evening. So it lies in exactly one of consecutive periods."""
    clocks = {one.since: one.billing.since_local for one in closed}
    clocks |= {one.until: one.billing.until_local for one in closed}
    moved = {clock: at for at, clock in clocks.items() if clock != local_text(at, zone)}

    def end(at: str) -> tuple[str, str]:
        clock = clocks.get(at) or str(local_text(at, zone))
        return at if at in clocks else moved.get(clock, at), clock

    (since, since_local), (until, until_local) = end(asked.since), end(asked.until)
    until = max(since, until)
    if same := next((one for one in closed if one.period == Period(since, until)), None):
        return same.billing
    first, last = date.fromisoformat(since_local[:10]), date.fromisoformat(until_local[:10])
    if (last - first).days > MOST_STEPS:
        raise HullprintError(f"That period has over {MOST_STEPS:,} days", "Give a later `since` or an earlier `until`.")
    evenings = (first + timedelta(days) for days in range((last - first).days))
    # Beside an end that was set in another zone, this zone's midnight may lie just outside.
    midnights = {str(one): min(max(timestamp(midnight(one + timedelta(1), zone)), since), until) for one in evenings}
    return BillingPeriod(since, until, since_local, until_local, midnights)
