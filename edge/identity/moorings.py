"""Expects a moored vessel to be where it was, when its track has ended at a restart or a camera's outage.

If it is found there, that is no further passage.
"""

import math
from datetime import datetime
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from edge.core.boxes import overlap
from edge.core.events import seconds_between
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import Passage
from edge.reid.known import Clues
from edge.reid.scorer import Appearance
from edge.store.gallery import Gallery
from edge.store.movements import Mooring

SAME_BOX = 0.65  # intersection over union
SAME_PLACE = 0.3
SAME_BOX_RATIO = 20  # how much likelier the same vessel is to fill the same box than one that has taken its place
MOST_LOG_ODDS = 7  # so that a hull that looks clearly different is still another vessel
LONGEST_BREAK_S = 900  # across which the place alone says that a passage repeats another


class _State(NamedTuple):
    is_moored: bool
    has_id: bool
    has_moved: bool


class MooringClues(ClueSource, PassageListener):
    """A vessel that has lain there for a long time is unlikely to have been replaced in a short one."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._noted: WeakKeyDictionary[Passage, _State] = WeakKeyDictionary()
        self._stored: WeakSet[Passage] = WeakSet()  # those that something has been stored about

    def before_search(self, passage: Passage) -> Clues:
        return Clues(suggested=tuple(self._log_odds(passage)))

    def after_search(self, passage: Passage, appearance: Appearance) -> Clues:
        log_odds = self._log_odds(passage)
        return Clues(priors={vessel: one for vessel, one in log_odds.items() if one > appearance.usual_prior})

    def on_seen(self, passage: Passage) -> None:
        state = _State(passage.track.moored and passage.is_counted, bool(passage.vessel_id), passage.track.has_moved)
        if state == self._noted.get(passage):
            return
        self._noted[passage] = state
        repeated = None if state.has_moved else self._repeated(passage)
        if not (repeated or state.is_moored or passage in self._stored):
            return
        self._stored.add(passage)
        with self._gallery.transaction():
            if repeated or state.has_moved:
                self._gallery.passages.set_repeats(passage.track_id, repeated)
            if not state.is_moored:
                self._gallery.moorings.remove(passage.track_id)
                return
            for replaced in self._ended_at(passage, SAME_PLACE):
                if state.has_id or not replaced.vessel_id:  # or it would lose the clue to its own id
                    self._gallery.moorings.remove(replaced.track_id)
            self._gallery.moorings.add(passage.track_id, passage.camera)

    def _repeated(self, passage: Passage) -> str | None:
        """The passage that was last seen lying in its place."""
        latest = max(self._ended_at(passage, SAME_BOX), key=lambda one: one.last_at, default=None)
        if not latest:
            return None
        break_s = seconds_between(latest.last_at, passage.seen_at) - (passage.last_s - passage.first_s)
        return latest.track_id if (latest.vessel_id and passage.vessel_id) or break_s <= LONGEST_BREAK_S else None

    def _log_odds(self, passage: Passage) -> dict[str, float]:
        """By vessel id. A vessel that was seen to arrive gets none."""
        if passage.track.has_moved:
            return {}
        log_odds = {}
        for mooring in self._ended_at(passage, SAME_BOX):
            since_s = (
                datetime.fromisoformat(passage.seen_at) - datetime.fromisoformat(mooring.last_at)
            ).total_seconds()
            unwatched_s = max(abs(since_s - (passage.last_s - passage.first_s)), 1)
            if mooring.vessel_id and mooring.watched_s > 0:
                odds = SAME_BOX_RATIO * mooring.watched_s / unwatched_s
                log_odds[mooring.vessel_id] = min(math.log(odds), MOST_LOG_ODDS)
        return log_odds

    def _ended_at(self, passage: Passage, least_overlap: float) -> list[Mooring]:
        moorings = self._gallery.moorings.ended(passage.camera)
        overlaps = overlap(passage.track.box[None], np.reshape([one.box for one in moorings], (-1, 4)))[0]
        return [one for one, shared in zip(moorings, overlaps, strict=True) if shared >= least_overlap]
