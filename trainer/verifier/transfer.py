"""Carries a verifier over to a trunk that was tuned or fitted anew, without the labelled frames that trained it."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch

from edge.core.command_line import progress
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.inference.parity import probes
from edge.inference.verifier import FEATURE, Verifier
from edge.reid.embedder import Embedder
from edge.window.crop import Crop
from trainer.data.catalogue import RecordedPassage
from trainer.data.synthesis import PassageSynthesiser
from trainer.networks.identifier import Identifier

PICTURES = 250  # each of whole vessels, parts and backgrounds
RIDGE = 0.01


class SamplePictures(NamedTuple):
    whole: list[Picture]
    parts: list[Picture]
    backgrounds: list[Picture]

    @classmethod
    def of(cls, passages: list[RecordedPassage], synthesiser: PassageSynthesiser) -> Self:
        rng = np.random.default_rng(0)
        chosen = [passages[number] for number in rng.integers(len(passages), size=PICTURES)]
        return cls(
            [synthesiser.make(one, "whole", rng)[0].picture for one in chosen],
            [synthesiser.make(one, "sliding", rng)[0].picture for one in chosen],
            [synthesiser.backdrops.draw(*synthesiser.size, rng) for _ in chosen],
        )


@torch.no_grad()
def transferred(verifier: Verifier, earlier: Embedder, identifier: Identifier, pictures: list[Picture]) -> Verifier:
    """`verifier` reads the class token of `earlier`. The result says the same from that of `identifier`."""
    size = identifier.recipe.crop

    def token_of(picture: Picture) -> Floats:
        crop = torch.from_numpy(resized(picture, *size)[None].copy()).to(next(identifier.parameters()).device)
        return np.asarray(verifier.tokens(identifier.read_crops(crop)[FEATURE].float().cpu().numpy())[0])

    tokens = [
        (verifier.tokens(earlier.summaries([Crop.of_photograph(one)]))[0], token_of(one))
        for one in progress(pictures, "Carrying the verifier over")
    ]
    old, new = map(np.array, zip(*tokens, strict=True))
    return replace(reading_other_tokens(verifier, old, new), probe_token=token_of(probes("crop", *size)[0]))


def reading_other_tokens(verifier: Verifier, old: Floats, new: Floats) -> Verifier:
    """Fit the hidden layer by ridge regression, so that `new` tokens give it the inputs that the `old` ones gave."""
    wanted = old @ verifier.hidden_weights + verifier.hidden_bias
    centred = new - new.mean(0)
    weights = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(new.shape[1]), centred.T @ wanted)
    return replace(verifier, hidden_weights=weights, hidden_bias=wanted.mean(0) - new.mean(0) @ weights)
