"""What an operator, AIS, painted text or the models have said about a track or an id.

Assertions are only ever appended. Identities are derived from them, whatever the order in which they arrived.
The field names and the values are a stored format, which nodes also exchange.

| kind       | about               | value                                                                          |
| is         | track_id, vessel_id | `verdict`, `probability`, `sure`; `expected` by AIS or its mooring; an `album` |
| is_not     | track_id, vessel_id |                                                                                |
| sends      | track_id            | `mmsi`, `name`, `ship_type`, `sure`; or None                                   |
| reads      | track_id            | the lines on its hull, as `pack_readings` writes them; or None                 |
| misread    | track_id            | the `key` that was read, and the right `text`, which is empty if there is none |
| enrols     | vessel_id           | the track that the id was made for. It is never taken back                     |
| same       | vessel_id, other_id |                                                                                |
| different  | vessel_id, other_id | `INHERITED`, if a person has said so of the vessel that this one was part of   |
| describes  | vessel_id           | a `field`, its `value`, and the former ids that it also speaks for, `over`     |
| forgets    | either              | all else about it is erased, now and when it arrives                           |
| retracts   | as the other        | the act that is taken back. There is one for each subject of that act          |
| correction | vessel_id, other_id | the act in words for people: a `CorrectionData`                                |
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Source = Literal["operator", "ais", "paint", "models"]
Kind = Literal[
    "is",
    "is_not",
    "sends",
    "reads",
    "misread",
    "enrols",
    "same",
    "different",
    "describes",
    "forgets",
    "retracts",
    "correction",
]
INHERITED = "inherited"


@dataclass(frozen=True)
class Claim:
    """An assertion that has not been recorded yet."""

    kind: Kind
    track_id: str | None = None
    vessel_id: str | None = None
    other_id: str | None = None
    value: Any = None
    source: Source = "operator"


@dataclass(frozen=True, kw_only=True)
class Assertion(Claim):
    act: str  # the id of all that was said at once, and is undone together
    position: int  # in its act
    clock: int  # microseconds, but above that of every assertion which its node knew. So a reply follows its cause
    at: str
    by: str | None = None  # the operator

    @property
    def order(self) -> tuple[int, str, int]:
        return self.clock, self.act, self.position

    @property
    def by_person(self) -> bool:
        return self.source == "operator"


def standing(assertions: Iterable[Assertion]) -> list[Assertion]:
    """Those that have not been taken back, the strongest first: a person's before all others, and then the latest."""
    retracted = set()
    kept = []
    for one in sorted(assertions, key=lambda one: one.order, reverse=True):
        if one.act in retracted and one.kind != "enrols":
            continue
        if one.kind == "retracts":
            retracted.add(one.value)
        else:
            kept.append(one)
    return sorted(kept, key=lambda one: not one.by_person)
