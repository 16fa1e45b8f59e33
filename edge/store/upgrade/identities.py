"""Says who is who in a released gallery, after `copy_tables`.

The corrections that have a record for their undo are first taken back, the latest first. What is left becomes
assertions, and each of those corrections becomes an act that makes it again. So it can still be undone.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from edge.core.assertions import Assertion, Claim
from edge.core.command_line import progress
from edge.core.events import CorrectionData, timestamp
from edge.store.assertions import COLUMNS
from edge.store.upgrade import released
from edge.store.upgrade.released import Rank, Row, act_id, asserted, clock_of

# The details of a vessel of format 1.
_BLANK: dict[str, Any] = dict.fromkeys(["name", "mmsi", "ais_name", "ship_type"]) | {"notes": "", "apart": "[]"}
_TRACKS = """
    SELECT placed.*, sightings.*, track_id IN (SELECT track_id FROM kept_views) AS is_view,
           (SELECT album FROM old_photographs WHERE track_id = placed.track_id) AS album,
           (SELECT probability FROM comparisons JOIN candidates ON comparison = number AND rank = 0
            WHERE comparisons.track_id = placed.track_id) AS probability
    FROM placed LEFT JOIN old.sightings USING (track_id) WHERE {} ORDER BY placed.first_at, sightings.rowid
"""


def say_all(sql: sqlite3.Connection) -> None:
    _Conversion(sql).run()
    sql.execute("UPDATE metadata SET value = (SELECT coalesce(max(clock), 0) FROM assertions) WHERE name = 'clock'")


class _Conversion:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self._vessels = {row["id"]: _BLANK | dict(row) for row in sql.execute("SELECT * FROM old.vessels")}
        self._former: dict[str, list[Row]] = defaultdict(list)
        self._missing: dict[str, str | None] = {}  # when each was forgotten. None if the shared gallery objected
        self._unsent: set[tuple[str, str]] = set()
        self._before_answers: dict[str, dict[str, Any]] = {}  # by track id
        self._answered_apart: set[frozenset[str | None]] = set()

    def run(self) -> None:
        for correction in self._sql.execute("SELECT * FROM old_corrections ORDER BY number DESC").fetchall():
            self._add_correction(*correction)
        self._add(released.forgetting(None, one, at) for one, at in self._missing.items() if at)
        self._add(self._unsent_changes())
        for one in self._vessels.values():
            self._former[one["merged_into"]].append(one)
        present = [one for one in self._vessels.values() if not one["merged_into"]]
        for vessel in progress(present, "Upgrading, step 2 of 3"):
            tracks = list(self._tracks("placed.vessel_id = ?", vessel["id"]))
            said = released.vessel_assertions([vessel, *self._former[vessel["id"]]], tracks, self._rank)
            self._add(filter(self._is_unanswered, said))
        for track in self._tracks("placed.vessel_id IS ?", None):
            said = released.track_assertions(track, self._rank("sighting", track["track_id"]))
            self._add(filter(self._is_unanswered, said))
        for track_id, track in self._before_answers.items():
            placements = (one for one in released.track_assertions(track) if one.kind == "is")
            self._add(replace(one, act=act_id("was", track_id)) for one in placements)

    def _add_correction(self, number: int, at: str, data: str, undo: str | None) -> None:
        made = CorrectionData.model_validate_json(data)
        record = json.loads(undo or "{}")
        merge, answer = (record.get(part) if "version" in record else None for part in ("merge", "answer"))
        act, claims = act_id("correction", number, at), []
        if not merge or self._is_merged(merge):
            if answer:
                is_last = answer["track_id"] not in self._before_answers
                claims = self._take_back_answer(answer, merge)
                act = act_id("is", answer["track_id"]) if is_last and answer["vessel_after"] and claims else act
            if merge:
                act, claims = act_id("same", merge["gone_id"]), claims + self._take_back_merge(merge)
        clock = clock_of(at) + Rank.UNSENT + 10
        told = Claim("correction", None, made.vessel_id, made.other_vessel_id, made.model_dump())
        self._add([asserted(told, act, at, clock, made.by)], number)
        self._add(asserted(one, act, at, clock, made.by) for one in claims)
        for one in (made.vessel_id, made.other_vessel_id):
            if one and one not in self._vessels:
                self._missing.setdefault(one, None if made.action == "conflict" else at)
        if made.action == "merged" and not claims and made.other_vessel_id in self._vessels:
            self._vessels[made.other_vessel_id]["by_person"] = True
        if made.action in ("merged", "named", "noted", "described") and not claims and made.vessel_id in self._vessels:
            # The daemon must not split what a person has merged or described.
            vouching = Claim("same", None, made.vessel_id, made.vessel_id)
            self._add([asserted(vouching, act_id("vouches", number, at), at, clock, made.by)])

    def _take_back_answer(self, answer: Row, merge: Row | None) -> list[Claim]:
        """Nothing, if the passage has been corrected since in a way that could not be undone."""
        track_id, after = answer["track_id"], answer["vessel_after"]
        track = self._before_answers.get(track_id) or next(self._tracks("placed.track_id = ?", track_id), None)
        if (
            not track
            or self._present(track["vessel_id"]) != self._present(after)
            or track.get("confirmed") != bool(after)
        ):
            return []
        self._reopen_question(track_id, answer["place"])
        if not after:
            return [Claim("is_not", track_id, answer["candidate"]["id"])]
        before = {"vessel_id": answer["vessel_before"], "verdict": answer["verdict"], "is_view": answer["had_view"]}
        self._before_answers[track_id] = {**track, **before, "confirmed": answer.get("was_confirmed", False)}
        self._answered_apart.update(frozenset([after, one]) for one in answer["held_apart"])
        vessel_id = answer["vessel_before"] if merge else track["vessel_id"]
        placement = Claim("is", track_id, vessel_id, value={"verdict": track.get("verdict")})
        return [placement, *(Claim("different", None, after, one) for one in answer["held_apart"])]

    def _is_merged(self, merge: Row) -> bool:
        gone = self._vessels.get(merge["gone_id"])
        return bool(gone and gone["merged_into"] and gone["merged_into"] == self._present(merge["kept"]["id"]))

    def _take_back_merge(self, merge: Row) -> list[Claim]:
        """A detail that has been edited since stays with the kept vessel."""
        gone = self._vessels[merge["gone_id"]]
        vessel = self._vessels[gone["merged_into"]]
        former = [self._vessels[one] for one in merge["gone_former_ids"] if self._present(one) == vessel["id"]]
        all_former = [{"id": one, "name": None} for one in merge["former_ids"]]
        given_mmsi = {"given_mmsi": vessel["mmsi"] if gone["mmsi"] not in (None, vessel["mmsi"]) else None}
        claims = [Claim("same", None, merge["kept"]["id"], gone["id"])]
        for field, claim in released.descriptions(vessel | given_mmsi, [gone, *all_former]).items():
            if (gone | given_mmsi).get(field) or (field == "notes" and gone["name"]):
                claims.append(claim)
        vessel |= {name: value for name, value in merge["kept"].items() if vessel.get(name) == merge["merged"][name]}
        self._return_tracks(merge, vessel["id"])
        for one in former:
            one["merged_into"] = gone["id"]
        gone["merged_into"] = None
        for track_id, rank in merge["doubts"].items():
            self._reopen_question(track_id, rank)
        # A watch follows its id into a merge now, and out of it again.
        query = """UPDATE watchlist SET key = ?1 WHERE number =
                   (SELECT added_entry FROM old_merged_watches WHERE gone_id = ?1 AND gone_note NOT NULL)"""
        self._sql.execute(query, (gone["id"],))
        return claims

    def _return_tracks(self, merge: Row, vessel_id: str) -> None:
        """Those that the gone id had, and the later ones that were matched to one of its views."""
        track_ids = set(merge["gone_tracks"])
        for track_id, alike in self._sql.execute(
            """SELECT placed.track_id, candidates.track_id FROM placed CROSS JOIN old_evidence USING (track_id)
               JOIN candidates ON comparison = number AND candidates.vessel_id = ?1
               WHERE placed.vessel_id = ?1 AND at > ?2 ORDER BY number""",
            (vessel_id, merge["at"]),
        ).fetchall():
            if alike in track_ids:
                track_ids.add(track_id)
        for track_id in track_ids:
            for table in ("placed", "assertions"):  # the latter holds the answers that were given after the merge
                query = f"UPDATE {table} SET vessel_id = ? WHERE +vessel_id = ? AND track_id = ?"
                self._sql.execute(query, (merge["gone_id"], vessel_id, track_id))
            if (track := self._before_answers.get(track_id)) and self._present(track["vessel_id"]) == vessel_id:
                track["vessel_id"] = merge["gone_id"]

    def _reopen_question(self, track_id: str, rank: int | None) -> None:
        """The correction's assertions settle it, for as long as they stand."""
        self._sql.execute(
            """UPDATE candidates SET is_doubtful = 1 WHERE (rank = ?1 OR rank > ?1 AND probability >= 0.02)
               AND comparison = (SELECT number FROM comparisons WHERE track_id = ?2)""",
            (rank, track_id),
        )

    def _unsent_changes(self) -> Iterator[Assertion]:
        """Notes what must overrule the shared gallery. Yields what has been forgotten here, and not yet there."""
        for _, kind, key in self._sql.execute("SELECT * FROM old_unshared").fetchall():
            if kind in ("merge", "unmerge"):
                operation = json.loads(key)
                self._unsent.update(("vessel", one) for one in (operation["gone"], *operation.get("former_ids", ())))
            elif kind == "forget" or (kind == "vessel" and key not in self._vessels):
                erased = json.loads(key) if kind == "forget" else {"ids": [key], "track_ids": []}
                yield from (released.forgetting(None, one, timestamp(), with_tracks=True) for one in erased["ids"])
                gone = (one for one in erased["track_ids"] if not any(self._tracks("placed.track_id = ?", one)))
                yield from (released.forgetting(one, None, timestamp()) for one in gone)
            else:
                self._unsent.add(("mmsi" if kind in ("ais_name", "ship_type") else kind, key))

    def _rank(self, kind: str, key: str) -> Rank:
        return Rank.UNSENT if (kind, key) in self._unsent else Rank.COPY

    def _is_unanswered(self, one: Assertion) -> bool:
        """Otherwise the act of a correction says it."""
        if one.kind == "different":
            return frozenset([one.vessel_id, one.other_id]) not in self._answered_apart
        return one.kind != "is" or one.track_id not in self._before_answers

    def _present(self, vessel_id: str | None) -> str | None:
        return self._vessels.get(vessel_id, {}).get("merged_into") or vessel_id

    def _tracks(self, condition: str, value: str | None) -> Iterator[dict[str, Any]]:
        for row in self._sql.execute(_TRACKS.format(condition), (value,)):
            yield {name: row[name] for name in row.keys() if row[name] is not None or name == "vessel_id"}  # noqa: SIM118

    def _add(self, assertions: Iterable[Assertion], number: int | None = None) -> None:
        query = f"""INSERT INTO assertions (number, is_own, {", ".join(COLUMNS)})
                    VALUES (:number, 1, :{", :".join(COLUMNS)}) ON CONFLICT DO NOTHING"""
        for one in assertions:
            value = json.dumps(one.value, separators=(",", ":"))
            self._sql.execute(query, vars(one) | {"value": value, "number": number})
