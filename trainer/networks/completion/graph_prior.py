"""Eq. 12 and 15 to 18: a prior for every hull component, inferred from the visible ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from trainer.networks.completion.variational import Gaussian

HEADS = 4


def edge_weights(count: int, scale: float = 0.5, symmetry: float = 0.5) -> Tensor:
    """Eq. 12, [C, C]. Components are symmetric when they lie equally far from midships, on opposite sides."""
    place = (torch.arange(count) + 0.5) / count
    symmetric = functional.relu(1 - count * (place[:, None] + place - 1).abs())
    return (-((place[:, None] - place) / scale).square()).exp() * (1 + symmetry * symmetric)


class ComponentAttention(MessagePassing):
    """Eq. 15 to 17. Nodes are [graphs, C, width]. A node's message is weighted by `visible` [graphs, C].

    As printed, the learned term does not depend on the neighbour, and so cancels in the softmax. Here it depends on
    both nodes: `listen` scores the target node, and `speak` scores the source node.
    """

    prior: Tensor

    def __init__(self, width: int, count: int) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.transform = nn.Linear(width, width, bias=False)
        self.listen = nn.Linear(width, HEADS)
        self.speak = nn.Linear(width, HEADS, bias=False)
        self.balance = nn.Parameter(torch.tensor(1.0))
        self.register_buffer("prior", edge_weights(count), persistent=False)

    def forward(self, nodes: Tensor, visible: Tensor) -> Tensor:
        graphs, count = visible.shape
        graph, target, source = torch.ones(graphs, count, count, device=nodes.device).nonzero().T
        flat = nodes.flatten(0, 1)
        bias = self.balance * self.prior[target, source] + (visible[graph, source] + 1e-4).log()
        messages = self.propagate(
            torch.stack([graph * count + source, graph * count + target]),
            value=self.transform(flat).unflatten(-1, (HEADS, -1)),
            score_as_target=self.listen(flat),
            score_as_source=self.speak(flat),
            bias=bias,
        )
        return functional.elu(messages).view_as(nodes)

    def message(
        self, value_j: Tensor, score_as_target_i: Tensor, score_as_source_j: Tensor, bias: Tensor, index: Tensor
    ) -> Tensor:
        return (
            softmax(functional.leaky_relu(score_as_target_i + score_as_source_j, 0.2) + bias[:, None], index)[..., None]
            * value_j
        )

    def dense(self, nodes: Tensor, visible: Tensor) -> Tensor:
        """The same as `forward`, without scatter operations. This version is exported."""
        scores = functional.leaky_relu(self.listen(nodes)[:, :, None] + self.speak(nodes)[:, None], 0.2)
        bias = self.balance * self.prior + (visible[:, None] + 1e-4).log()
        attention = (scores + bias[..., None]).softmax(2).permute(0, 3, 1, 2)
        values = self.transform(nodes).unflatten(-1, (HEADS, -1)).transpose(1, 2)
        return functional.elu((attention @ values).transpose(1, 2).flatten(2))


class GraphPrior(nn.Module):
    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.attention = ComponentAttention(width, count)
        self.heads = nn.Sequential(nn.Linear(2 * width + 1, width // 2), nn.ReLU(), nn.Linear(width // 2, 2 * width))

    def enhance(self, joint: Tensor, visible: Tensor) -> Tensor:
        """H' [n, K, C, width]: one graph for each crop."""
        attend = self.attention if self.training else self.attention.dense
        return attend(joint.flatten(0, 1), visible.flatten(0, 1)).reshape(joint.shape)

    def forward(self, enhanced: Tensor) -> Gaussian:
        """Eq. 18, [n, C, width].

        The heads get each node and its position as well as H_g. Otherwise all components would have the same prior.
        """
        nodes = enhanced.mean(1)
        outward = torch.linspace(-1, 1, nodes.shape[1], device=nodes.device).abs()[:, None].expand_as(nodes[..., :1])
        return Gaussian.of(self.heads(torch.cat([nodes.mean(1, keepdim=True).expand_as(nodes), nodes, outward], -1)))
