"""Chooses a bundle's default `match_probability`: `python -m tests.benchmarks.threshold [BUNDLE]`.

The work boats of `canal/train` that were held out of the starter's training pass an empty gallery, in several orders.
They are too few to show how often look-alikes are confused, but enough to measure recall. A wrong match costs more
than a missed one, so the choice is the strictest threshold that still recognises enough of the returns.
"""

import sys
from collections import Counter

import numpy as np

from edge.app.models import Models
from edge.core.settings import Site
from tests.benchmarks.review import CachingEmbedder, empty_canal, held_out_passages

THRESHOLDS = (0.92, 0.95, 0.96, 0.97, 0.98)
ORDERS = 4
LEAST_RECALL = 0.78  # the target of 0.75, and about one standard error


def outcomes_by_order(detector, embedder, passages, counted, **settings):
    """The outcomes of the `counted` passages: first in the order given, then in each shuffled one."""
    for seed in range(ORDERS):
        outcomes = Counter()
        with empty_canal(detector, embedder, **settings) as canal:
            for path in np.random.default_rng(seed).permutation(passages) if seed else passages:
                before = canal.outcomes.copy()
                canal.show(path)
                if path in counted:
                    outcomes += canal.outcomes - before
        yield outcomes


def main():
    models = Models(Site(backend="cpu", threads=1, models=sys.argv[1] if sys.argv[1:] else None))
    embedder = CachingEmbedder(models.embedder)
    passages = [one for one in held_out_passages() if one.parent.name.startswith("boat")]
    print(f"{len(passages)} passages of {len({one.parent for one in passages})} boats, in {ORDERS} orders\n")
    print("| `match_probability` | `precision` | `recall` |\n| --- | --- | --- |")
    enough = []
    for threshold in THRESHOLDS:
        identity = {"match_probability": threshold}
        total = sum(outcomes_by_order(models.detector, embedder, passages, passages, identity=identity), Counter())
        recall = total["right"] / total["returns"]
        print(f"| {threshold} | {total['right'] / (total['right'] + total['wrong']):.3f} | {recall:.3f} |", flush=True)
        if recall >= LEAST_RECALL:
            enough.append(threshold)
    print(f"\nThe choice: {max(enough, default=None)}")


if __name__ == "__main__":
    main()
