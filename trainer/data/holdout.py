"""Which vessels are set aside from training, for calibration and tuning."""

import hashlib
from collections.abc import Iterable

HELD_OUT_SHARE = 0.2


def held_out(vessels: Iterable[str], share: float) -> set[str]:
    """Choose this share of the vessels by a hash of their names, so that every run sets aside the same ones."""
    ranked = sorted(set(vessels), key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    return set(ranked[: round(share * len(ranked))])
