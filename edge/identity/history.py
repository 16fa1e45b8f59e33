"""Tells people what has happened: the corrections, and each step by which a passage came to its vessel."""

import json
from dataclasses import replace
from itertools import groupby
from typing import Any

from edge.core.assertions import Assertion, standing
from edge.core.events import CorrectionData
from edge.identity.grouping import track_from, vessels_from
from edge.identity.undo import is_undoable, is_undone
from edge.store.database import LAST
from edge.store.gallery import Gallery
from edge.store.packing import unpack_readings
from edge.store.upgrade.released import act_id

Record = dict[str, Any]


class History:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def corrections(
        self, vessel_id: str | None = None, before: int = LAST, limit: int = -1, involving: bool = False
    ) -> list[Record]:
        """The latest first. `involving` adds other vessels' corrections that name this one, such as a split from it."""
        ids = self._gallery.vessels.all_ids(self._gallery.existing_vessel(vessel_id).id) if vessel_id else []
        return self._corrections(self._gallery.assertions.correction_numbers(ids, involving, before, limit))

    def corrections_of_passage(self, track_id: str, steps: list[Record]) -> list[Record]:
        """Those that name it, and those that have changed its vessel, the latest first."""
        assertions = self._gallery.assertions
        numbers = {assertions.correction_number(one.act) for one in assertions.about_track(track_id)}
        numbers.update(step["correction"] for step in steps)
        if vessel := self._gallery.vessel_of(track_id):  # an earlier release's corrections have no assertions
            ids = self._gallery.vessels.all_ids(vessel.id)
            listed = ((one, assertions.correction(one)) for one in assertions.correction_numbers(ids, involving=True))
            numbers.update(number for number, made in listed if made and track_id in made.value["track_ids"])
        return self._corrections(sorted(filter(None, numbers), reverse=True))

    def steps(self, track_id: str) -> list[Record]:
        """Each change of the passage's identity, the first first. It is derived again after each act in turn."""
        own = self._gallery.assertions.about_track(track_id)
        acts = groupby(sorted(own + self._about_family(own), key=lambda one: one.order), lambda one: one.act)
        first_clock = min((one.clock for one in own), default=0)
        known: list[Assertion] = []
        steps: list[Record] = []
        before: tuple = None, None, False
        for _, act in acts:
            known += act
            if known[-1].clock < first_clock:
                continue
            track = track_from(track_id, [one for one in known if one.track_id])
            if any(one.kind == "forgets" and one.vessel_id for one in known if one.vessel_id == track.enrolment_id):
                track = replace(track, enrolment_id=None, verdict="uncertain")  # as when an undo leads back to that id
            vessels = vessels_from(standing(one for one in known if not one.track_id))
            vessel_id = next((ids[0] for ids in vessels if track.enrolment_id in ids), track.enrolment_id)
            if (now := (vessel_id, track.verdict, track.confirmed)) != before:
                is_match = track.verdict == "matched" and not track.confirmed
                probability = (is_match and track.probability) or None
                outcome = {"verdict": track.verdict, "probability": probability, "confirmed": track.confirmed}
                steps.append(self._step(known[-1], track_id) | outcome | {"vessel": self.describe(vessel_id)})
                before = now
        return steps

    def describe(self, vessel_id: str | None) -> Record | None:
        """This very id: a merged one has only what operators entered under it."""
        if not vessel_id:
            return None
        vessel = self._gallery.vessels.exactly(vessel_id)
        said = () if vessel else self._gallery.assertions.about_vessels([vessel_id])
        return {
            "vessel_id": vessel_id,
            "name": vessel and vessel.known_as,
            "registration": vessel and vessel.registration,
            "is_gone": not vessel,  # an id also goes when its enrolment is undone
            "is_forgotten": any(one.kind == "forgets" for one in said),
        }

    def corrected_lines(self, track_id: str) -> set[int]:
        """The positions of the passage's painted lines whose text an operator has given."""
        if not (track := self._gallery.tracks.get(track_id)):
            return set()
        keys = json.loads(track.misread or "{}")
        return {position for position, line in enumerate(unpack_readings(track.readings)) if line.key in keys}

    def _about_family(self, own: list[Assertion]) -> list[Assertion]:
        """About every id that was ever said to be one vessel with an id that the track has had."""
        ids: set[str] = set()
        assertions: list[Assertion] = []
        while added := {
            each
            for one in own + assertions
            if one.kind in ("is", "same")
            for each in (one.vessel_id, one.other_id)
            if each
        }.difference(ids):
            ids |= added
            assertions = self._gallery.assertions.about_vessels(ids)
        return [one for one in assertions if one.kind != "correction"]

    def _step(self, cause: Assertion, track_id: str) -> Record:
        """`cause` is any assertion of the act. The act's `correction` may have been erased with a forgotten vessel."""
        act = self._gallery.assertions.of_act(cause.act)
        cause = next((one for one in act if one.kind == "correction"), cause)
        made: Record = cause.value if cause.kind == "correction" else {}
        by_person = any(one.by_person for one in act)
        # An earlier release kept the outcome, but not when or how it came about.
        is_upgraded = not made and cause.act in (act_id("is", track_id), act_id("same", cause.other_id))
        undos = self._undos(act)
        return {
            "at": None if is_upgraded else cause.at,
            "decided_by": "operator" if by_person else "models",
            "by": cause.by if by_person else None,
            "action": "undone" if undos else made.get("action"),
            "undone": made.get("undone"),
            "is_redo": _is_redo(undos),
            "is_undone": is_undone(self._gallery, cause),
            "with_vessel": all(one.track_id != track_id for one in act),
            "correction": self._gallery.assertions.correction_number(cause.act),
        }

    def _undos(self, act: list[Assertion]) -> int:
        """1 for an undo, 2 for the undo of an undo, and so on. An upgraded act may retract other copies of itself."""
        count = 0
        while retracted := next((one.value for one in act if one.kind == "retracts" and one.value != one.act), None):
            act = self._gallery.assertions.of_act(retracted)
            count += 1
        return count

    def _corrections(self, numbers: list[int]) -> list[Record]:
        return [
            self._record(number, made) for number in numbers if (made := self._gallery.assertions.correction(number))
        ]

    def _record(self, number: int, made: Assertion) -> Record:
        act = self._gallery.assertions.of_act(made.act)
        return {
            "number": number,
            "at": made.at,
            **CorrectionData.model_validate(made.value).model_dump(),
            "decided_by": "operator" if made.by_person else "models",
            "undoable": is_undoable(self._gallery, made),
            "is_undone": is_undone(self._gallery, made),
            "is_redo": _is_redo(self._undos(act)),
            "text": next((one.value["text"] for one in act if one.kind == "misread"), None),
            "vessel": _unless_forgotten(self.describe(made.vessel_id)),
            "other_vessel": _unless_forgotten(self.describe(made.other_id)),
        }


def _is_redo(undos: int) -> bool:
    return undos > 0 and undos % 2 == 0


def _unless_forgotten(vessel: Record | None) -> Record | None:
    return None if vessel and vessel["is_forgotten"] else vessel
