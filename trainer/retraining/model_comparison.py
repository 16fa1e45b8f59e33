"""Compares the new bundle with the present one on the held-out vessels, and advises whether to switch."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import binomtest

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.manifest import IdentityManifest
from edge.reid.scorer import usual_prior
from trainer.retraining.calibration import TrackPairs

# Margins are measured against these two quantiles of the strangers' scores. Higher quantiles are not used: they hold
# unlabelled returns, which a better model scores higher.
STRANGER_QUANTILES = 0.9, 0.98
FEWEST_RETURNING = 10
SIGNIFICANCE = 0.05

Advice = Literal["switch", "switch with care", "keep", "too few"]
ADVICE_TEXTS = {
    "switch": "Switch: the new bundle is better. Start the daemon with it as --models.",
    "switch with care": "Switch with care: the new bundle is better, but matches fewer. Try a lower match_probability.",
    "keep": "Keep the present bundle: the new one is not clearly better.",
    "too few": f"Keep the present bundle: it takes {FEWEST_RETURNING} such vessels to tell. Review more pairs.",
}


@dataclass(frozen=True)
class BundleScores:
    """How one bundle does on the held-out pairs."""

    # How far each true pair scores above the upper quantile, in units of the distance between the two quantiles.
    margins: Floats
    true_matches: int  # at the daemon's default threshold, if no look-alike were known
    false_matches: int  # among the pairs that are known to be different vessels

    @classmethod
    def of(cls, pairs: TrackPairs, manifest: IdentityManifest) -> Self:
        settings = IdentitySettings().with_defaults(manifest.defaults)
        calibration = manifest.calibration
        ratios = calibration.log_ratio(pairs.comparison)
        matched = ratios + usual_prior(settings) >= logit(settings.match_probability)
        scores = pairs.scores(calibration)
        low, high = np.quantile(scores[~pairs.same], STRANGER_QUANTILES) if (~pairs.same).any() else (0, 0)
        margins = (scores[pairs.same] - high) / max(high - low, 1e-6)
        return cls(margins, int(matched[pairs.same].sum()), int(matched[pairs.apart].sum()))

    def figures(self) -> dict[str, float]:
        margin = round(float(np.median(self.margins)), 2) if len(self.margins) else 0
        return {"margin": margin, "true_matches": self.true_matches, "false_matches": self.false_matches}


@dataclass(frozen=True)
class ModelComparison:
    present: BundleScores
    new: BundleScores
    vessel: NDArray[np.int64]  # the vessel of each true pair

    def __str__(self) -> str:
        lines = [f"Set aside: {len(self.vessel)} pairs of passages, of {len(self._gains)} vessels that came back."]
        lines += ["bundle    margin  true matches  false matches"]
        for name, one in (("present", self.present), ("new", self.new)):
            lines += [f"{name:8}{one.figures()['margin']:8.2f}{one.true_matches:14}{one.false_matches:15}"]
        lines += [f"The margin is wider for {self._improved} of the vessels.", ADVICE_TEXTS[self.advice]]
        return "\n".join(lines)

    @property
    def advice(self) -> Advice:
        """Decided by a sign test over vessels, because the pairs of one vessel are not independent."""
        if len(self._gains) < FEWEST_RETURNING:
            return "too few"
        is_better = binomtest(self._improved, len(self._gains), alternative="greater").pvalue < SIGNIFICANCE
        if not is_better or self.new.false_matches > self.present.false_matches:
            return "keep"
        return "switch" if self.new.true_matches >= self.present.true_matches else "switch with care"

    def figures(self) -> dict[str, object]:
        counts = {"returning_vessels": len(self._gains), "wider": self._improved}
        return {"advice": self.advice} | counts | {"present": self.present.figures(), "new": self.new.figures()}

    @property
    def _gains(self) -> Floats:
        gains = self.new.margins - self.present.margins
        return np.array([gains[self.vessel == one].sum() for one in np.unique(self.vessel)])

    @property
    def _improved(self) -> int:
        return int((self._gains > 0).sum())
