"""Eq. 1 to 5, 13 and 14: separates features into an appearance and a structure stream, and joins them again."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional


class Streams(nn.Module):
    """Eq. 1. [..., hidden] -> appearance and structure, [..., width] each."""

    def __init__(self, hidden: int, width: int, separate: bool) -> None:
        super().__init__()
        self.appearance = nn.Linear(hidden, width)
        self.structure = nn.Linear(hidden, width) if separate else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        appearance = standardised(self.appearance(features))
        return appearance, standardised(self.structure(features)) if self.structure else appearance


class StreamGate(nn.Module):
    """Eq. 13 and 14."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(2 * width, 1, bias=False)

    def forward(self, appearance: Tensor, structure: Tensor) -> Tensor:
        share = self.weigh(torch.cat([appearance, structure], -1)).sigmoid()
        return share * appearance + (1 - share) * structure


class Discriminators(nn.Module):
    """Eq. 2 to 5. Features are [n, width]; `weight` [n] sums to 1. Used in training only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.appearance = nn.Sequential(nn.Linear(width, 64), nn.LeakyReLU(), nn.Linear(64, 1))
        self.structure = nn.Sequential(nn.Linear(width, 64), nn.LeakyReLU(), nn.Linear(64, 1))

    def own_loss(self, appearance: Tensor, structure: Tensor, weight: Tensor) -> Tensor:
        """The negative sum of Eq. 2 and 3, which the discriminators maximise. No gradient reaches the encoder."""
        first = appearance.detach()
        second = structure.detach()
        logits = (self.appearance(first), -self.appearance(second), self.structure(second), -self.structure(first))
        return -weight @ functional.logsigmoid(torch.cat(logits, -1)).sum(-1)

    def encoder_loss(self, appearance: Tensor, structure: Tensor, weight: Tensor) -> Tensor:
        """Eq. 4. No gradient reaches the discriminators.

        As printed, minimising log(1 - D(own stream)) would help the discriminators. The paper's text says that the
        encoder should confuse them, so the sign is reversed.
        """
        logits = [
            functional_call(
                discriminator, {name: value.detach() for name, value in discriminator.named_parameters()}, features
            )
            for discriminator, features in ((self.appearance, appearance), (self.structure, structure))
        ]
        return -weight @ functional.logsigmoid(-torch.cat(logits, -1)).sum(-1)


def decorrelation_loss(appearance: Tensor, structure: Tensor, weight: Tensor) -> Tensor:
    """The alternative to Eq. 2 to 5: the mean squared correlation between channels of the two streams."""
    scaled = []
    for features in (appearance, structure):
        centred = features - weight @ features
        scaled.append(centred / (weight @ centred.square() + 1e-5).sqrt())
    return ((scaled[0] * weight[:, None]).T @ scaled[1]).square().mean()


def standardised(features: Tensor) -> Tensor:
    return functional.layer_norm(features, [int(features.shape[-1])])
