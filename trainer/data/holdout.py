"""Which vessels are set aside from training, for calibration and tuning."""

import hashlib
from collections.abc import Iterable, Sequence

HELD_OUT_SHARE = 0.2


def held_out(vessels: Iterable[str], share: float) -> set[str]:
    """Choose this share of the vessels by a hash of their names, so that every run sets aside the same ones."""
    return folds([[name] for name in set(vessels)], share)[0]


def folds(families: Iterable[Sequence[str]], share: float) -> list[set[str]]:
    """Deal whole families into folds of about this share of the vessels each. The last takes what is left.

    A vessel whose sister was trained on is easier than a stranger, so both belong into one fold.
    """
    ranked = sorted(families, key=lambda family: hashlib.sha256(min(family).encode(errors="replace")).digest())
    dealt: list[set[str]] = [set() for _ in range(max(round(1 / max(share, 0.1)), 2))]
    size = round(share * sum(map(len, ranked)))
    for family in ranked:
        next((fold for fold in dealt if len(fold) < size), dealt[-1]).update(family)
    return dealt
