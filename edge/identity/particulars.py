"""A vessel's name, notes and particulars, from what operators have entered and what its passages have sent by AIS."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from edge.core.assertions import INHERITED, Assertion
from edge.identity.grouping import enrolments, entered
from edge.store.vessels import Vessel

ENTERED = ("name", "notes", "given_registration", "given_type", "given_length_m", "given_mmsi")


def vessel_from(ids: Sequence[str], said: Sequence[Assertion], heard: Sequence[dict[str, Any]] = ()) -> Vessel:
    """Without its painted text. Where merged ids differ, the oldest counts. `heard` has the latest passage first."""
    members = set(ids)
    by_people = (one for one in said if one.by_person or one.value == INHERITED)
    own = [one for one in by_people if one.vessel_id in members or one.other_id in members]
    described = [one for one in own if one.kind == "describes"]
    entries = {field: list(entered(described, field, ids).values()) for field in ENTERED}
    given: dict[str, Any] = {field: each[0].value["value"] for field, each in entries.items() if each}
    described_ids = {one.vessel_id for one in described}
    names = [one for each in ids if each in described_ids for one in entered(described, "name", [each]).values()]
    mmsi = given.get("given_mmsi") or _usual_mmsi(heard)
    given["notes"] = _notes(entries["notes"], names, given.get("name"), described)
    sent = [one for one in heard if one["mmsi"] == mmsi]
    apart = {other for one in own if one.kind == "different" for other in (one.vessel_id, one.other_id)}
    aliases = [one.value["value"] for one in (*entries["name"][1:], *entries["given_mmsi"][1:])]
    if ids[1:]:
        aliases += [value for one in heard if one["sure"] for value in (one["mmsi"], one["name"]) if value]
    return Vessel(
        ids[0],
        enrolments(said)[ids[0]].at,
        **given,
        mmsi=mmsi,
        ais_name=next((one["name"] for one in sent if one["name"]), None),
        ship_type=next((one["ship_type"] for one in sent if one["ship_type"]), None),
        aliases=json.dumps(list(dict.fromkeys(aliases))),
        apart=json.dumps(sorted(map(str, apart.difference(ids)))),
        vouched=max((one.clock for one in own if one.kind in ("same", "describes")), default=0),
    )


def _usual_mmsi(heard: Sequence[dict[str, Any]]) -> int | None:
    """The first that was surely its own. A vessel that has sent another twice in a row has changed its MMSI."""
    repeated = (later["mmsi"] for later, earlier in pairwise(heard) if later["mmsi"] == earlier["mmsi"])
    return next(repeated, None) or next((one["mmsi"] for one in reversed(heard) if one["sure"]), None)


def _notes(notes: list[Assertion], names: list[Assertion], name: str | None, described: list[Assertion]) -> str:
    """A merge loses no note and no name, until an operator rewrites the notes."""
    rewritten = [one for one in described if one.value["field"] == "notes"]
    parts = [one.value["value"] for one in notes]
    for other in names:
        is_rewritten = any(other.vessel_id in one.value["over"] and one.clock > other.clock for one in rewritten)
        if name and other.value["value"] != name and not is_rewritten:
            parts.append(f"Also named {other.value['value']}")
    return "\n".join(dict.fromkeys(parts))
