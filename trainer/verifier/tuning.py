"""Teaches a verifier the things that a site's operators have marked as not vessels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from edge.core.command_line import progress
from edge.core.pictures import Floats, Picture
from edge.inference.verifier import Content, Verifier
from trainer.verifier.samples import variation_of
from trainer.verifier.tokens import TokenCache

MOST_MARKS = 100
MOST_VESSELS = 400
VARIATIONS = 5  # of each mark, in other light and with other boxes
STEPS = 300
RATE = 0.01
VESSEL_WEIGHT = 4  # a vessel that gets no id is noticed less than a pier that gets one
STIFFNESS = 0.01  # the penalty on the squared change of the weights, so that the site's few crops undo nothing else


def tuned_for_site(
    verifier: Verifier, marked: Sequence[Picture], vessels: Sequence[Picture], token_of: TokenCache, seed: int
) -> Verifier:
    rng = np.random.default_rng(seed)
    marked = marked[:MOST_MARKS]
    scenery = [*marked, *(variation_of(one, rng) for one in marked for _ in range(VARIATIONS))]
    pictures = [*scenery, *vessels]
    tokens = np.array([token_of(one) for one in progress(pictures, "Running the trunk for the verifier")])
    return tuned(verifier, tokens[: len(scenery)], tokens[len(scenery) :])


def tuned(verifier: Verifier, scenery: Floats, vessels: Floats) -> Verifier:
    """Change only the scenery score. The vessels' tokens are trained to keep the probability that they have."""
    hidden = verifier.hidden(np.vstack([scenery, vessels]))
    before = torch.from_numpy(verifier(np.vstack([scenery, vessels]))[:, Content.SCENERY]).float()
    wanted = torch.cat([torch.ones(len(scenery)), before[len(scenery) :]])
    change = torch.zeros(hidden.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([change], RATE)
    for _ in range(STEPS):
        logits = before.logit(1e-6) + torch.from_numpy(hidden).float() @ change
        losses = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        optimiser.zero_grad()
        (
            losses[: len(scenery)].mean()
            + VESSEL_WEIGHT * losses[len(scenery) :].mean()
            + STIFFNESS * change.square().sum()
        ).backward()
        optimiser.step()
    output_weights = verifier.output_weights.copy()
    output_weights[:, Content.SCENERY] += change.detach().numpy()
    return replace(verifier, output_weights=output_weights)
