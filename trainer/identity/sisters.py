"""Finds the training vessels that the finished models cannot tell from others."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge.inference.calibration import Calibration
from edge.reid.comparison import compare, nearest_pairs
from edge.reid.embeddings import Embeddings
from edge.reid.look_alikes import COUNTED, ORDINARY

COMPARED = 7  # nearest vessels, with the vessel itself


def have_sisters(vessels: Embeddings, calibration: Calibration) -> NDArray[np.bool_]:
    """For one window of each vessel: whether several others are as alike as the daemon takes sisters to be."""
    wanted = nearest_pairs(vessels, vessels, COMPARED) & ~np.eye(len(vessels), dtype=bool)
    comparison = compare(vessels, vessels, wanted)
    ratios = calibration.log_ratio(replace(comparison, rarity=np.zeros_like(comparison.rarity)))
    return np.asarray((wanted & (ratios > ORDINARY)).sum(1) >= COUNTED)
