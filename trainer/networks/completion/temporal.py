"""Eq. 6 to 11: models each component over time, and estimates its visibility. Features are [n, K, C, width]."""

import torch
from torch import Tensor, nn


class ComponentLSTM(nn.Module):
    """Eq. 6 to 9: a BiLSTM over each component's K crops. Eq. 9 is the backward pass, though printed as forward.

    The states are added to the input, so that training starts from the trunk's features.
    """

    def __init__(self, width: int, memory: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, memory, batch_first=True, bidirectional=True)
        self.out = nn.Linear(2 * memory, width)

    def forward(self, features: Tensor) -> Tensor:
        states, _ = self.lstm(features.transpose(1, 2).flatten(0, 1))
        # Use `reshape` below. With `unflatten`, the exported graph would have a fixed batch size.
        _, crops, components, width = features.shape
        return features + self.out(states).reshape(-1, components, crops, width).transpose(1, 2)


class Visibility(nn.Module):
    """Eq. 10 and 11 -> logits [n, K, C].

    Each stream is pooled along its channels, as printed. That leaves little information, so the head also gets the
    share of the component that lies within the crop, and the share of that which is hull.
    """

    POOLED = 4

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv1d(2 * self.POOLED + 2, 16, 3, padding=1), nn.ReLU(), nn.Conv1d(16, 16, 1), nn.ReLU()
        )
        self.decide = nn.Linear(16, 1)
        self.direct = nn.Parameter(torch.tensor([5.0, 5.0, -4.5]))

    def forward(self, appearance: Tensor, structure: Tensor, within: Tensor, hull: Tensor) -> Tensor:
        pooled = [stream.unflatten(-1, (self.POOLED, -1)).mean(-1) for stream in (appearance, structure)]
        fused = torch.cat([*pooled, within[..., None], hull[..., None]], -1).flatten(0, 1)
        encoded = self.encode(fused.transpose(1, 2)).transpose(1, 2).unflatten(0, (-1, within.shape[1]))
        return self.decide(encoded)[..., 0] + self.direct[0] * within + self.direct[1] * hull + self.direct[2]
