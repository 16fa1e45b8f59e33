"""Loads a bundle's detector into the PyTorch network, so that training can go on from it."""

from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from edge.core.errors import HullprintError
from edge.inference.bundle import Bundle
from trainer.detector.network import NETWORKS, DetectorNetwork


@torch.no_grad()
def detector_of(bundle: Bundle) -> DetectorNetwork:
    """The export folded each batch norm into its convolution. Here the batch norm is left to add the bias."""
    if bundle.manifest.detector.family != "starter":
        raise HullprintError(
            f"{bundle.folder} holds an Ultralytics detector", "Train it with `python -m trainer yolo`."
        )
    graph = onnx.load_from_string(bundle.graph("detector")).graph
    stored = {one.name.removesuffix(".half"): onnx.numpy_helper.to_array(one) for one in graph.initializer}
    folded = [node.input[1:] for node in graph.node if node.op_type == "Conv"]

    network = _network_with(len(folded), bundle).eval()
    layers = _layers_in_running_order(network)
    for names in folded:
        weight, bias = (torch.from_numpy(stored[name].astype(np.float32)) for name in names)
        convolution = layers.pop(0)
        convolution.weight.copy_(weight)
        with_bias = convolution if convolution.bias is not None else layers.pop(0)
        with_bias.bias.copy_(bias)
        if with_bias is not convolution:
            with_bias.weight.fill_(1)
            with_bias.running_var.fill_(1 - with_bias.eps)
    return network


def _network_with(convolutions: int, bundle: Bundle) -> DetectorNetwork:
    """A bundle does not name its network, but each network has a different number of convolutions."""
    for build in NETWORKS.values():
        network = build()
        if sum(isinstance(layer, nn.Conv2d) for layer in network.modules()) == convolutions:
            return network
    raise HullprintError(f"{bundle.folder} holds a detector that this trainer does not know", "Upgrade Hullprint.")


def _layers_in_running_order(network: DetectorNetwork) -> list[Any]:
    """The convolutions and batch norms, in the order of the graph's nodes."""
    order: list[nn.Module] = []
    hooks = [
        layer.register_forward_pre_hook(lambda called, _: order.append(called))
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    network(torch.zeros(1, 32, 32, 3, dtype=torch.uint8))
    for hook in hooks:
        hook.remove()
    return order
