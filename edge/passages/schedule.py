"""When a passage is matched again. The pause doubles each time, so a vessel moored for days costs almost nothing."""

from dataclasses import dataclass
from typing import NamedTuple

from edge.reid.verification import Refusal
from edge.window.buffer import WindowBuffer
from edge.window.crop import Crop

FIRST_PAUSE_S = 1.5
LONGEST_PAUSE_S = 600
LONGEST_REFUSED_PAUSE_S = 6  # for a track that moves, since it may soon show a whole vessel


class Attempt(NamedTuple):
    crops: tuple[Crop, ...]
    complete: bool  # waiting would not show more of the vessel
    ending: bool  # this is the passage's last attempt


@dataclass
class MatchSchedule:
    settled: bool = False  # no further attempt could change the verdict
    attempts: int = 0
    has_low_score: bool = False
    refusal: Refusal | None = None  # why the last window was not matched
    is_withdrawn: bool = False  # it had a verdict, and has since been found to be scenery
    _refusals: int = 0
    _last: Attempt | None = None
    _next_s: float = 0

    def next_attempt(self, window: WindowBuffer, now_s: float, ending: bool, has_id: bool) -> Attempt | None:
        last = self._last
        if self.settled or self.is_withdrawn or not window.crops or (last and last.ending):
            return None
        has_changed = not last or tuple(window.crops) != last.crops
        if ending:
            is_due = has_changed or not has_id
        else:
            has_completed = window.complete and not (last and last.complete)
            is_due = window.ready and (has_completed or (has_changed and now_s >= self._next_s))
        if not is_due:
            return None
        self._last = Attempt(tuple(window.crops), window.complete, ending)
        self._next_s = now_s + _pause_s(self.attempts)
        self.attempts += 1
        return self._last

    def note_screening(self, refusal: Refusal | None, now_s: float) -> None:
        """A window that was refused does not count as an attempt to match."""
        self.refusal = refusal
        if refusal:
            self.attempts -= 1
            self._next_s = now_s + _pause_s(self._refusals)
            self._refusals += 1

    def note_withdrawal(self, reason: Refusal) -> None:
        self.refusal = reason
        self.is_withdrawn = True

    def end_withdrawal(self) -> None:
        if self.is_withdrawn:
            self.refusal = None
            self.is_withdrawn = False
            self.reopen()

    def note_movement(self, now_s: float) -> None:
        if self.refusal:
            self._next_s = min(self._next_s, now_s + LONGEST_REFUSED_PAUSE_S)

    def reopen(self) -> None:
        """Match again soon, because there is a new clue that does not come from the hull's appearance."""
        self.settled = False
        self._last = None
        self._next_s = 0


def _pause_s(earlier_attempts: int) -> float:
    return float(min(FIRST_PAUSE_S * 2 ** min(earlier_attempts, 16), LONGEST_PAUSE_S))
