"""Checks a graph against PyTorch on inputs that it was not traced with. An export can succeed and still be wrong."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edge.core.errors import HullprintError
from edge.core.scaling import resized
from edge.inference.backends.onnx_runtime import Session

log = logging.getLogger(__name__)

TOLERANCE = 1e-3  # relative to each output's largest value
HALVED_TOLERANCE = 1e-2


def pictures(count: int, width: int, height: int, seed: int = 0) -> Tensor:
    """Random pictures with structure at several scales. Plain noise would all look the same to a network."""
    rng = np.random.default_rng(seed)
    layers = [
        [resized(rng.integers(256, size=(side, side, 3), dtype=np.uint8), width, height) for side in (3, 11, 47)]
        for _ in range(count)
    ]
    return torch.from_numpy(np.average(layers, 1, [3, 2, 1]).astype(np.uint8))


@torch.no_grad()
def check_parity(
    name: str, model: bytes, reference: Callable[..., Any], cases: Iterable[dict[str, Tensor]], tolerance: float
) -> None:
    graph = Session(model)
    errors = []
    for inputs in cases:
        expected = reference(*inputs.values())
        found = graph(**{key: value.numpy() for key, value in inputs.items()})
        for want, got in zip([expected] if isinstance(expected, Tensor) else expected, found, strict=True):
            scale = max(float(want.abs().max()), 1e-3)
            errors.append(np.abs(want.numpy() - got).max() / scale if want.shape == got.shape else np.inf)
    if not (worst := np.max(errors)) <= tolerance:  # so that NaN fails too
        cause = f"The {name} graph differs from PyTorch by {worst:.2g}, and {tolerance:g} is allowed"
        raise HullprintError(
            cause, "No bundle was written. Install the versions in constraints.txt, and leave out --compact."
        )
    log.info("The %s graph agrees with PyTorch to %.1e", name, worst)
