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
    # At the end no more evidence will come, and a stranger that is not enrolled cannot be recognised next time.
    return "new" if odds.stranger >= (0.5 if ending else settings.new_probability) else "uncertain"
