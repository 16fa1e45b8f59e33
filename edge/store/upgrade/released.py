"""Turns the vessels and sightings that earlier releases stored, on a node or in a shared gallery, into assertions.

The same rows give the same assertions everywhere. Where copies of a row differ, the one of the higher `Rank` counts:
all that is said about one subject has one act id, and a higher rank takes back what the lower ones say in that act.
"""

import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from edge.core.assertions import Assertion, Claim, Source

Row = Mapping[str, Any]
DESCRIBED = ("name", "notes", "given_registration", "given_type", "given_length_m")


class Rank(IntEnum):
    """In microseconds, which are added to a clock. Stored times have only milliseconds."""

    COPY = 0  # as a node holds it
    SERVER = 100  # it may have changed since a node last fetched it
    UNSENT = 200  # a node has changed it, and has not told the server yet


Ranking = Callable[[str, str], Rank]  # of an id, by the kind of change: `vessel`, `sighting`, `apart`, or a column


def act_id(*subject: object) -> str:
    return uuid5(NAMESPACE_OID, json.dumps(subject)).hex


def clock_of(at: str) -> int:
    return round(datetime.fromisoformat(at).timestamp() * 1000) * 1000


def asserted(claim: Claim, act: str, at: str, clock: int, by: str | None = None) -> Assertion:
    """Its position is a checksum, so that copies which differ do not take each other's place."""
    position = zlib.crc32(json.dumps([*vars(claim).values(), clock], sort_keys=True).encode()) >> 1
    return Assertion(**vars(claim), act=act, position=position, clock=clock, at=at, by=by)


def forgetting(track_id: str | None, vessel_id: str | None, at: str, with_tracks: bool = False) -> Assertion:
    """`with_tracks` asks the shared gallery to forget the id's passages too, which the node no longer knows."""
    claim = Claim("forgets", track_id, vessel_id, value="with_tracks" if with_tracks else None)
    return asserted(claim, act_id("forgets", track_id, vessel_id), at, clock_of(at))


def track_assertions(track: Row, rank: Rank = Rank.COPY, mmsi: int | None = None) -> Iterator[Assertion]:
    """`track` is a row of `sightings`, with `is_view`, `album` and `probability`. `mmsi` is its vessel's.

    A view without a passage needs only `track_id`, `vessel_id`, `first_at` and `is_view`.
    """
    track_id, at = track["track_id"], track["first_at"]
    value: dict[str, Any] = {"verdict": track.get("verdict") if "data" in track else "matched"}
    value["sure"] = bool(track.get("is_view"))
    value |= {name: track[name] for name in ("album", "probability") if track.get(name) is not None}
    source: Source = "operator" if track.get("confirmed") or "album" in value else "models"
    claims = []
    if track["vessel_id"] or value["verdict"] or source == "operator":
        claims.append(Claim("is", track_id, track["vessel_id"], value=value, source=source))
    act = act_id("is", track_id)
    # Of two copies that agree, the one that knows more counts.
    yield from _said(claims, act, at, clock_of(at), rank, 2 * value["sure"] + len(value), track_id=track_id)
    sent = _sent(track)
    seen = [Claim("sends", track_id, value=sent | {"sure": sent["mmsi"] == mmsi}, source="ais")] if sent else []
    if track.get("readings"):
        seen.append(Claim("reads", track_id, value=track["readings"], source="paint"))
    yield from _said(seen, act_id("shows", track_id), at, clock_of(at), rank, 1, track_id=track_id)


def vessel_assertions(ids: Sequence[Row], tracks: Sequence[Row], rank: Ranking) -> Iterator[Assertion]:
    """`ids` are rows of `vessels`: the present one, and then those merged into it. `tracks` has the oldest first.

    A track's `vessel_id` and a row's `merged_into` may be a former id. They then go with that id if it is unmerged.
    """
    vessel, *former = ids
    for track in tracks:
        yield from track_assertions(track, rank("sighting", track["track_id"]), vessel["mmsi"])
    yield from _of_expired_tracks(vessel, tracks, rank("mmsi", vessel["id"]))
    founders = {one["vessel_id"]: one["track_id"] for one in reversed(tracks)}
    confirmed_ids = {json.loads(one["data"])["vessel_id"] for one in tracks if one.get("confirmed")}
    for row in ids:
        own_id, at = row["id"], row["enrolled_at"]
        clock = max(clock_of(at), clock_of(vessel["enrolled_at"]) + (row is not vessel))  # the oldest id stays
        enrolment = Claim("enrols", None, own_id, value=founders.get(own_id), source="models")
        yield asserted(enrolment, act_id("enrols", own_id), at, clock)
        by_person = row.get("by_person") or own_id in confirmed_ids or row["name"] not in (None, vessel["name"])
        same = Claim("same", None, row["merged_into"], own_id, source="operator" if by_person else "models")
        merge = [] if row is vessel else [same]
        yield from _said(merge, act_id("same", own_id), at, clock_of(at), rank("vessel", own_id), 1, vessel_id=own_id)
        for field, claims in _details(row, former if row is vessel else [], tracks if row is vessel else None).items():
            ranked = rank(field.replace("given_mmsi", "mmsi"), own_id)
            yield from _said(claims, act_id(field, own_id), at, 0, ranked, 1 + (row is vessel), vessel_id=own_id)


def descriptions(vessel: Row, former: Sequence[Row]) -> dict[str, Claim]:
    """By field. They also speak for the former ids, whose details the merge has already worked in."""
    over = sorted(one["id"] for one in former)
    return {
        field: Claim("describes", None, vessel["id"], value={"field": field, "value": vessel.get(field), "over": over})
        for field in (*DESCRIBED, "given_mmsi")
        if vessel.get(field) or any(one.get(field) or (field == "notes" and one["name"]) for one in former)
    }


def _details(row: Row, former: Sequence[Row], tracks: Sequence[Row] | None) -> dict[str, list[Claim]]:
    """`tracks` is None for a former id. An MMSI is an operator's word only if AIS does not explain it."""
    details: dict[str, list[Claim]] = {field: [] for field in (*DESCRIBED, "given_mmsi", "apart")}
    if tracks is not None:
        sent = Counter(one["mmsi"] for one in tracks if one.get("mmsi"))
        is_heard = sent.pop(row["mmsi"], 0) or row["ais_name"] or row["ship_type"]
        if not is_heard or max(sent.values(), default=0) > 1:
            row = {**row, "given_mmsi": row["mmsi"]}
        others = sorted(set(json.loads(row["apart"])).difference([row["id"]], (one["id"] for one in former)))
        details["apart"] = [Claim("different", None, row["id"], one) for one in others]
    return details | {field: [claim] for field, claim in descriptions(row, former).items()}


def _of_expired_tracks(vessel: Row, tracks: Sequence[Row], rank: Rank) -> Iterator[Assertion]:
    """What the vessel has from passages that are gone hangs on one track, which stands for them all."""
    ais = {"mmsi": vessel["mmsi"], "name": vessel["ais_name"], "ship_type": vessel["ship_type"]}
    sent = [one for one in map(_sent, reversed(tracks)) if one and one["mmsi"] == ais["mmsi"]]
    is_explained = all(value == next((one[key] for one in sent if one[key]), None) for key, value in ais.items())
    is_heard = ais["mmsi"] and (ais["name"] or ais["ship_type"]) and not is_explained
    readings = None if any(one.get("readings") for one in tracks) else vessel.get("readings")
    if is_heard or readings or not any(one["vessel_id"] == vessel["id"] for one in tracks):
        track = {"track_id": str(uuid5(NAMESPACE_OID, vessel["id"])), "vessel_id": vessel["id"], "readings": readings}
        track |= {"first_at": max([vessel["enrolled_at"], *(one.get("last_at") or "" for one in tracks)])}
        yield from track_assertions(track | {"ais": ais if is_heard else None}, rank, vessel["mmsi"])


def _sent(track: Row) -> dict[str, Any] | None:
    ais = json.loads(track["data"]).get("ais") if track.get("mmsi") else track.get("ais")
    return {name: ais[name] for name in ("mmsi", "name", "ship_type")} if ais else None


def _said(
    claims: Sequence[Claim], act: str, at: str, clock: int, rank: Rank, step: int, **subject: Any
) -> Iterator[Assertion]:
    if rank:
        yield asserted(Claim("retracts", **subject, value=act, source="models"), act, at, clock + rank)
    for claim in claims:
        yield asserted(claim, act, at, clock + rank + step)
