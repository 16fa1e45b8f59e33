"""The verifier: a small classifier that says what a crop shows, from the trunk's class token.

It is an optional file of a bundle, and no part of the model id.
"""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from edge.core.errors import HullprintError
from edge.core.pictures import Floats

FILE_NAME = "verifier.safetensors"
FORMAT_VERSION = 1
FEATURE = "summary"  # the crop graph's output that ends with the class token


class Content(IntEnum):
    """What a crop shows. These are the columns of the verifier's output."""

    WHOLE = 0  # one whole vessel
    PART = 1  # a part of one
    SEVERAL = 2  # several vessels
    SCENERY = 3  # land, water or sky, with a small vessel at most


@dataclass(frozen=True, eq=False)
class Verifier:
    """One hidden layer. The field names are the stored format."""

    hidden_weights: Floats  # [inputs, hidden]
    hidden_bias: Floats
    output_weights: Floats  # [hidden, contents]
    output_bias: Floats
    probe_token: Floats  # the trunk's class token for the first parity probe. A trunk that gives another does not fit

    def tokens(self, summaries: Floats) -> Floats:
        """[n, inputs]: the class tokens in the crop graph's summaries."""
        return summaries[:, -len(self.hidden_weights) :]

    def hidden(self, summaries: Floats) -> Floats:
        return np.maximum(self.tokens(summaries) @ self.hidden_weights + self.hidden_bias, 0)

    def __call__(self, summaries: Floats) -> Floats:
        """[n, contents]: probabilities."""
        return np.asarray(softmax(self.hidden(summaries) @ self.output_weights + self.output_bias, axis=1))

    def stored(self) -> bytes:
        tensors = {one.name: np.ascontiguousarray(getattr(self, one.name), np.float32) for one in fields(self)}
        return safetensors.numpy.save(tensors | {"format_version": np.array([FORMAT_VERSION])})

    @classmethod
    def from_stored(cls, stored: bytes) -> Self:
        tensors = safetensors.numpy.load(stored)
        if tensors.pop("format_version")[0] > FORMAT_VERSION:
            raise HullprintError("The bundle's verifier was written by a later Hullprint", "Upgrade Hullprint.")
        return cls(**tensors)
