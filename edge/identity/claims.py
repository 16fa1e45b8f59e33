"""The claims that the daemon and operators both make."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from edge.core.assertions import Claim, Source
from edge.core.events import Action, CorrectionData
from edge.reid.verdict import Verdict


def placing(
    track_id: str, vessel_id: str | None, verdict: Verdict = "matched", source: Source = "operator", **value: Any
) -> Claim:
    return Claim("is", track_id, vessel_id, value={"verdict": verdict, **value}, source=source)


def founding(track_ids: Sequence[str], source: Source = "operator") -> list[Claim]:
    """A new id for these tracks. The first claim holds it."""
    vessel_id = str(uuid4())
    first, *others = track_ids
    return [
        Claim("enrols", None, vessel_id, value=first, source=source),
        placing(first, vessel_id, "new", source),
        *(placing(one, vessel_id, "matched", source, probability=1, sure=True) for one in others),
    ]


def describing(ids: Sequence[str], field: str, value: str | float | None) -> Claim:
    """`ids` are the vessel's present id, and then its former ones."""
    return Claim("describes", None, ids[0], value={"field": field, "value": value, "over": list(ids[1:])})


def correction(
    action: Action,
    vessel_id: str | None,
    other_id: str | None = None,
    track_ids: Sequence[str] = (),
    source: Source = "operator",
    **fields: Any,
) -> Claim:
    """An act with this claim is listed among the corrections, and can be undone."""
    data = CorrectionData(
        action=action, vessel_id=vessel_id, other_vessel_id=other_id, track_ids=list(track_ids), **fields
    )
    return Claim("correction", None, vessel_id, other_id, data.model_dump(), source)
