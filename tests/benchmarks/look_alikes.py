"""Judges a bundle among look-alikes, without the measuring sets: `python -m tests.benchmarks.look_alikes [BUNDLE]`.

The held-out work boats of `canal/train` are too few to look like each other, so almost any bundle tells them apart.
Here the boats that it was trained on are in the gallery too, and some are their sisters. Only the passages of
held-out boats are counted.
"""

import sys
from collections import Counter

from edge.app.models import Models
from edge.core.settings import Site
from tests.benchmarks.footage import DATA
from tests.benchmarks.review import CachingEmbedder, held_out_passages
from tests.benchmarks.threshold import outcomes_by_order


def main():
    models = Models(Site(backend="cpu", threads=1, models=sys.argv[1] if sys.argv[1:] else None))
    embedder = CachingEmbedder(models.embedder)
    passages = sorted((DATA / "canal/train").glob("boat*/*"), key=lambda one: one.name)
    counted = set(held_out_passages()).intersection(passages)
    for name, each in (("passing", passages), ("counted", counted)):
        print(f"{name}: {len(each)} passages of {len({one.parent for one in each})} boats")
    total = Counter()
    print("\n| order | returns | right | wrong |\n| --- | --- | --- | --- |")
    for seed, outcomes in enumerate(outcomes_by_order(models.detector, embedder, passages, counted)):
        order = f"shuffle {seed}" if seed else "by time"
        print(f"| {order} | {outcomes['returns']} | {outcomes['right']} | {outcomes['wrong']} |", flush=True)
        total += outcomes
    precision = total["right"] / (total["right"] + total["wrong"])
    print(f"\nprecision {precision:.3f}, recall {total['right'] / total['returns']:.3f}")


if __name__ == "__main__":
    main()
