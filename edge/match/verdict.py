"""The rule that turns odds into a verdict. A wrong match costs more than a missed one."""

from edge.config import IdentitySettings
from edge.match.odds import Odds
from edge.match.visit import Verdict


def judge(
    odds: Odds, settings: IdentitySettings, complete: bool, ending: bool, matched_to: str | None
) -> Verdict | None:
    """None means wait: too little of the hull has been seen to say that it is not known."""
    if odds.candidates:
        best = odds.candidates[0]
        # A match stands until it is less likely than not, or it would flicker about the threshold.
        if best.probability >= (0.5 if best.vessel_id == matched_to else settings.match_probability):
            return "matched"
    if not (complete or ending):
        return None
    if not ending:
        return "new" if odds.stranger >= settings.new_probability else "uncertain"
    # No more evidence will come. A vessel that is enrolled twice can be merged, but a stranger that is not
    # enrolled would be taken for its look-alike on every visit. Only a doubt between known vessels stays open.
    runner_up = odds.candidates[1].probability if odds.candidates[1:] else 0
    return "new" if odds.stranger >= (runner_up if complete else 0.5) else "uncertain"
