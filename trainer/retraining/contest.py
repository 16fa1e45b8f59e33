"""The new bundle against the present one, on the vessels that were set aside."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from edge.config import IdentitySettings
from edge.fuse.fusion import Calibration
from edge.match.odds import usual_prior
from trainer.retraining.calibration import Pairs

FALSE_SHARE = 0.003  # of the pairs of two vessels. Much less, and the returns that no one noticed would set the bar
FEWEST_RETURNING = 10
SIGNIFICANCE = 0.1

Advice = Literal["switch", "keep", "too few"]
WORDS = {
    "switch": "Switch: the new bundle is better. Start the daemon with it as --models.",
    "keep": "Keep the present bundle: the new one is not clearly better.",
    "too few": f"Keep the present bundle: it takes {FEWEST_RETURNING} such vessels to tell. Review more pairs.",
}


@dataclass(frozen=True)
class Showing:
    found: NDArray[np.bool_]  # for each true pair, at the same share of false ones
    false_matches: int  # of the pairs known to be two, at the daemon's own bar
    true_matches: int

    @classmethod
    def of(cls, pairs: Pairs, calibration: Calibration, fleet: int) -> Self:
        ratios, settings = calibration.log_ratio(pairs.comparison), IdentitySettings()
        bar = np.quantile(ratios[~pairs.same], 1 - FALSE_SHARE) if (~pairs.same).any() else np.inf
        sure = settings.match_probability
        matched = ratios + usual_prior(fleet, settings.returning_share) >= np.log(sure / (1 - sure))
        return cls(ratios[pairs.same] > bar, int(matched[pairs.apart].sum()), int(matched[pairs.same].sum()))


@dataclass(frozen=True)
class Contest:
    present: Showing
    new: Showing
    vessel: NDArray[np.int64]  # of each true pair

    @property
    def advice(self) -> Advice:
        """A sign test by vessel, since the pairs of one vessel stand or fall together."""
        if len(set(self.vessel)) < FEWEST_RETURNING:
            return "too few"
        gains = np.bincount(self.vessel, self.new.found.astype(int) - self.present.found)
        better, changed = int((gains > 0).sum()), int((gains != 0).sum())
        is_better = changed and binomtest(better, changed, alternative="greater").pvalue < SIGNIFICANCE
        return "switch" if is_better and self.new.false_matches <= self.present.false_matches else "keep"

    def __str__(self) -> str:
        rows = [
            f"{name:9}{one.found.sum():>7}{one.true_matches:>14}{one.false_matches:>15}"
            for name, one in (("present", self.present), ("new", self.new))
        ]
        basis = f"Set aside: {len(self.vessel)} pairs of passages, of {len(set(self.vessel))} vessels that came back."
        return "\n".join([basis, "bundle     found  true matches  false matches", *rows, WORDS[self.advice]])

    def figures(self) -> dict[str, object]:
        return {"advice": self.advice, "returning_vessels": len(set(self.vessel)), "true_pairs": len(self.vessel)} | {
            name: {"found": int(one.found.sum()), "true_matches": one.true_matches, "false_matches": one.false_matches}
            for name, one in (("present", self.present), ("new", self.new))
        }
