"""The rule that turns odds into a verdict. A wrong match costs more than a missed one."""

from typing import Literal

from edge.core.settings import IdentitySettings
from edge.reid.odds import Odds

Verdict = Literal["matched", "new", "uncertain"]

SURELY_KNOWN = 0.05  # a track that is less likely than this to be a stranger is one of the known vessels


def judge(
    odds: Odds, settings: IdentitySettings, complete: bool, ending: bool, matched_to: str | None
) -> Verdict | None:
    """None means wait: too little of the hull has been seen to say that it is not known."""
    if odds.candidates:
        best = odds.candidates[0]
        # Every attempt is a chance to be wrong, so one that could wait for more of the hull has to be surer.
        needed = settings.match_probability if complete or ending else settings.sure_probability
        # A match stands until it is less likely than not, or it would flicker about the threshold.
        if best.probability >= (0.5 if best.vessel_id == matched_to else needed):
            return "matched"
    if not (complete or ending):
        return None
    if not ending:
        return "new" if odds.stranger >= settings.new_probability else "uncertain"
    # No more evidence will come. A vessel that is enrolled twice can be merged, but a stranger that is not
    # enrolled would be taken for its look-alike on every passage. Only a doubt between known vessels stays open.
    runner_up = odds.candidates[1].probability if odds.candidates[1:] else 0
    return "new" if odds.stranger >= (min(runner_up, SURELY_KNOWN) if complete else 0.5) else "uncertain"
