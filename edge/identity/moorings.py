"""Expects a moored vessel to be where it was, when its track has ended at a restart or a camera's outage."""

import math
from datetime import datetime
from weakref import WeakSet

import numpy as np

from edge.core.boxes import overlap
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import Passage
from edge.reid.odds import Odds
from edge.reid.scorer import Appearance, Clues
from edge.store.gallery import Gallery
from edge.store.movements import Mooring

SAME_BOX = 0.65  # intersection over union
SAME_PLACE = 0.3
SAME_BOX_RATIO = 20  # how much likelier the same vessel is to fill the same box than one that has taken its place
MOST_LOG_ODDS = 7  # so that a hull that looks clearly different is still another vessel


class MooringClues(ClueSource, PassageListener):
    """A vessel that has lain there for a long time is unlikely to have been replaced in a short one."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._stored: WeakSet[Passage] = WeakSet()

    def before_search(self, passage: Passage) -> Clues:
        return Clues(suggested=tuple(self._log_odds(passage)))

    def after_search(self, passage: Passage, appearance: Appearance, odds: Odds) -> Clues:
        log_odds = self._log_odds(passage)
        return Clues(priors={vessel: one for vessel, one in log_odds.items() if one > appearance.usual_prior})

    def on_seen(self, passage: Passage) -> None:
        is_moored = passage.track.moored and bool(passage.vessel_id)
        if is_moored == (passage in self._stored):
            return
        with self._gallery.transaction():
            if is_moored:
                for replaced in self._ended_at(passage, SAME_PLACE):
                    self._gallery.moorings.remove(replaced.track_id)
                self._gallery.moorings.add(passage.track_id, passage.camera)
                self._stored.add(passage)
            else:
                self._gallery.moorings.remove(passage.track_id)
                self._stored.remove(passage)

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
