"""Finds the gallery's likeliest vessels for a window."""

from collections import defaultdict

import numpy as np

from edge.fuse.description import Descriptions
from edge.fuse.fusion import Calibration, compare
from edge.gallery.gallery import Gallery
from edge.models.describer import Describer

FINALISTS = 8


def log_ratios(
    query: Descriptions, gallery: Gallery, describer: Describer, calibration: Calibration, excluded: set[str]
) -> dict[str, list[float]]:
    """For each finalist, the evidence of each of its views.

    A vector search gives a shortlist, and global correlation ranks it a second time. The best of either
    ranking are compared part by part. Correlation picks finalists but gives no evidence: its score for a
    pair changes with the rest of the list, and so cannot be calibrated.
    """
    shortlist = gallery.nearest_views(query, describer.manifest.shortlist, excluded)
    if len(shortlist) == describer.manifest.shortlist:
        correlated = describer.correlate(query, Descriptions.joined([view.description for view in shortlist]))
        shortlist = shortlist[:FINALISTS] + [shortlist[place] for place in np.argsort(-correlated)[:FINALISTS]]
    views = [
        view for vessel in dict.fromkeys(view.vessel_id for view in shortlist) for view in gallery.views_of(vessel)
    ]
    ratios = defaultdict(list)
    if views:
        comparison = compare(query, Descriptions.joined([view.description for view in views]))
        for view, ratio in zip(views, calibration.log_ratio(comparison)[0], strict=True):
            ratios[view.vessel_id].append(float(ratio))
    return dict(ratios)
