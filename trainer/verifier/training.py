"""Fits the verifier, and measures it on the pictures that were held out."""

import json
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from edge.core.pictures import Floats
from edge.inference.verifier import FILE_NAME, Content, Verifier
from edge.reid.verification import is_one_vessel
from trainer.verifier.recipe import VerifierRecipe
from trainer.verifier.sample_set import Sources, collect
from trainer.verifier.tokens import TokenCache

LABEL_SMOOTHING = 0.02  # some vessels lack a label, and are given as scenery

Figures = dict[str, dict[str, float]]


def train_verifier(sources: Sources, token_of: TokenCache, recipe: VerifierRecipe, out: Path) -> Figures:
    """Writes the verifier and its figures to `out`. The last fit uses the held-out pictures too."""
    samples = collect(sources, token_of, recipe)
    aside = samples.is_held_out
    trial = fit(samples.tokens[~aside], samples.contents[~aside], token_of.of_probe(), recipe)
    figures = accepted_shares(trial, samples.tokens[aside], samples.contents[aside]) if aside.any() else {}
    (out / FILE_NAME).write_bytes(fit(samples.tokens, samples.contents, token_of.of_probe(), recipe).stored())
    (out / "metrics.json").write_text(json.dumps(figures, indent=1) + "\n")
    return figures


def fit(tokens: Floats, contents: NDArray[np.int64], probe_token: Floats, recipe: VerifierRecipe) -> Verifier:
    torch.manual_seed(recipe.seed)
    scale = 1 / float(tokens.std())
    inputs = torch.from_numpy(tokens).float() * scale
    hidden = nn.Linear(tokens.shape[1], recipe.hidden)
    output = nn.Linear(recipe.hidden, len(Content))
    network = nn.Sequential(nn.Dropout(recipe.dropout), hidden, nn.ReLU(), nn.Dropout(recipe.dropout), output)
    optimiser = torch.optim.AdamW(network.parameters(), recipe.rate, weight_decay=recipe.weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, recipe.steps)
    for _ in range(recipe.steps):
        optimiser.zero_grad()
        functional.cross_entropy(
            network(inputs), torch.from_numpy(contents), label_smoothing=LABEL_SMOOTHING
        ).backward()
        optimiser.step()
        schedule.step()
    return Verifier(
        hidden_weights=hidden.weight.detach().numpy().T * scale,
        hidden_bias=hidden.bias.detach().numpy(),
        output_weights=output.weight.detach().numpy().T,
        output_bias=output.bias.detach().numpy(),
        probe_token=probe_token,
    )


def accepted_shares(verifier: Verifier, tokens: Floats, contents: NDArray[np.int64]) -> Figures:
    """For each content: the share of its crops that the daemon would accept, inside the frame and at its edge."""
    probabilities = verifier(tokens)
    return {
        content.name.lower(): {
            "crops": int(rows.sum()),
            "accepted": round(float(is_one_vessel(probabilities[rows], False).mean()), 3),
            "accepted_at_edge": round(float(is_one_vessel(probabilities[rows], True).mean()), 3),
        }
        for content in Content
        if (rows := contents == content).any()
    }
