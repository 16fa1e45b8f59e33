"""Stores the text that was read on a passage, weighs it as evidence, and names the passage's vessel from it."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from edge.core.pictures import as_jpeg
from edge.register.interfaces import EvidenceSource, PassageListener
from edge.register.passage import Passage
from edge.register.read_names import SOUGHT_KEYS, ReadNames
from edge.register.recorder import PassageRecorder
from edge.reid.lettering import weigh_texts
from edge.reid.matcher import Appearance, Evidence
from edge.reid.odds import Odds
from edge.store.gallery import Gallery
from edge.text.reader import TextLine
from edge.text.reading import likely_keys

MOST_SUGGESTED = 12


@dataclass
class _TextState:
    lines: tuple[TextLine, ...] = ()  # those that are stored
    matched_with: frozenset[tuple[str, bool]] = frozenset()  # their keys and sureness at the last match
    announced: tuple[str | None, str | None] = (None, None)  # the vessel's read name and registration


class TextEvidence(EvidenceSource, PassageListener):
    """It runs without the text models too, since corrections and other nodes also change what vessels are called."""

    def __init__(self, gallery: Gallery, live: bool = True) -> None:
        """Live cameras must not wait for a long backlog of stale vessels, so ticks work it off bit by bit.

        Recordings must give the same result on every run, whenever the ticks come. There, each decision clears it.
        """
        self._gallery = gallery
        self._live = live
        self._names = ReadNames(gallery)
        self._states: WeakKeyDictionary[Passage, _TextState] = WeakKeyDictionary()

    def before_search(self, passage: Passage) -> Evidence:
        state = self._store(passage)
        state.matched_with = _summary(state.lines)
        self._names.refresh(completely=not self._live)
        return Evidence(suggested=tuple(self._vessels_with_text(state)))

    def after_search(self, passage: Passage, appearance: Appearance, odds: Odds, usual_prior: float) -> Evidence:
        """Vessels that were excluded from the search still count for how common a word is."""
        state = self._states[passage]
        if not state.lines:
            return Evidence()
        texts = {}
        for vessel_id in dict.fromkeys([*appearance.log_ratios, *self._vessels_with_text(state)]):
            is_own = vessel_id == passage.vessel_id  # which has this passage's text already
            if (vessel := self._gallery.vessel(vessel_id)) and not (is_own and passage.verdict == "new"):
                texts[vessel_id] = self._names.texts_of(vessel, passage.track_id if is_own else None)
        return Evidence(texts=weigh_texts([one.reading for one in state.lines], texts))

    def on_seen(self, passage: Passage) -> None:
        if not (passage.lines or passage in self._states):
            return
        state = self._store(passage)
        if _summary(state.lines) != state.matched_with:
            state.matched_with = _summary(state.lines)
            passage.reopen()

    def on_verdict(self, passage: Passage) -> None:
        state = self._states[passage]
        if not state.lines:
            return
        PassageRecorder(self._gallery).save(passage)
        self._names.refresh(completely=not self._live)
        vessel = self._gallery.vessel(passage.vessel_id)
        if vessel and state.announced != (vessel.read_name, vessel.read_registration):
            state.announced = vessel.read_name, vessel.read_registration
            passage.announced = (None, None, None)  # its name is worth an event

    def on_end(self, passage: Passage) -> None:
        self._store(passage)
        self._names.refresh(completely=not self._live)

    def on_tick(self) -> None:
        if self._live and self._gallery.texts.next_stale():
            with self._gallery.transaction():
                self._names.refresh()

    def _store(self, passage: Passage) -> _TextState:
        state = self._states.setdefault(passage, _TextState())
        if (lines := passage.lines) != state.lines:
            state.lines = lines
            readings = [one.reading for one in lines]
            with self._gallery.transaction():
                passage.readings = readings
                passage.read_name, passage.read_registration = self._names.identify(readings, passage.vessel_id)
                self._gallery.texts.keep(passage.track_id, readings, [as_jpeg(one.patch) for one in lines])
                self._gallery.passages.set_data(passage.data())
        return state

    def _vessels_with_text(self, state: _TextState) -> list[str]:
        readings = sorted((one.reading for one in state.lines), key=lambda one: not one.is_registration)
        return self._gallery.texts.vessels_with(likely_keys(readings, SOUGHT_KEYS))[:MOST_SUGGESTED]


def _summary(lines: tuple[TextLine, ...]) -> frozenset[tuple[str, bool]]:
    return frozenset((one.reading.key, one.reading.is_sure) for one in lines)
