"""Compares hulls component by component. It takes NumPy arrays or torch tensors: training learns through it."""

from typing import Any, NamedTuple


class Hulls(NamedTuple):
    components: Any  # [n, C, d], each of unit length
    doubt: Any  # [n, C]
    seen: Any  # [n, C]


def compare_hulls(first: Hulls, second: Hulls) -> tuple[Any, Any]:
    """[n, m] each: the similarity, and the share of the hull that both sides have seen.

    A pair of components counts as much as both sides are certain of it. A vessel going left is the
    vessel going right, so both directions are tried.
    """
    backwards = list(reversed(range(second.doubt.shape[1])))
    straight, straight_overlap = _aligned(first, second)
    mirrored, mirrored_overlap = _aligned(first, Hulls(*(part[:, backwards] for part in second)))
    keep = straight >= mirrored
    return straight * keep + mirrored * ~keep, straight_overlap * keep + mirrored_overlap * ~keep


def _aligned(first: Hulls, second: Hulls) -> tuple[Any, Any]:
    cosine = first.components.swapaxes(0, 1) @ second.components.swapaxes(0, 1).swapaxes(1, 2)  # [C, n, m]
    weight = 1 / (first.doubt.T[:, :, None] + second.doubt.T[:, None, :])
    return (cosine * weight).sum(0) / weight.sum(0), first.seen @ second.seen.T / first.seen.shape[1]
