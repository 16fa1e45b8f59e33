"""Loads a bundle's detector into the PyTorch network, so that training can go on from it."""

from copy import deepcopy
from itertools import pairwise
from typing import Any, get_args

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from edge.core.errors import HullprintError
from edge.inference.bundle import Bundle
from trainer.detector.network import NetworkName, StarterDetector
from trainer.engine.blending import blend_back

FILTER_LENGTH = 1.5  # about that of the pretrained trunk's filters


@torch.no_grad()
def detector_of(bundle: Bundle) -> StarterDetector:
    """The export folded each batch norm into its convolution. Here the batch norm is left to add the bias."""
    if bundle.manifest.detector.family != "starter":
        raise HullprintError(
            f"{bundle.folder} holds an Ultralytics detector", "Train it with `python -m trainer yolo`."
        )
    graph = onnx.load_from_string(bundle.graph("detector")).graph
    stored = {one.name.removesuffix(".half"): onnx.numpy_helper.to_array(one) for one in graph.initializer}
    for node in graph.node:  # the export stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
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


def warm_started(bundle: Bundle, name: NetworkName, pictures: Tensor) -> StarterDetector:
    """The bundle's detector, ready to train, with the further layers of the network `name` if it lacks them.

    `pictures` are a sample of what it will be trained on.
    """
    network = StarterDetector(name)
    base = detector_of(bundle)
    _unfold_batch_norms(base, pictures)
    base_is_larger = network.load_state_dict(base.state_dict(), strict=False).unexpected_keys
    return base if base_is_larger else network.eval()


@torch.no_grad()
def blended(network: StarterDetector, bundle: Bundle, kept_share: float) -> StarterDetector:
    """The mean of a tuned network and the bundle's that it started from, which often beats both on other cameras."""
    tuned = deepcopy(network).cpu().eval()
    for one, norm in pairwise(_layers_in_running_order(tuned)):  # as the export has done with the base
        if isinstance(norm, nn.BatchNorm2d):
            folded = fuse_conv_bn_eval(one, norm)
            norm.reset_parameters()
            norm.get_buffer("running_var").fill_(1 - norm.eps)
            one.weight.copy_(folded.weight)
            norm.bias.copy_(folded.bias)
    blend_back(tuned, detector_of(bundle), kept_share)
    return tuned


@torch.no_grad()
def _unfold_batch_norms(network: StarterDetector, pictures: Tensor) -> None:
    """Give each batch norm the statistics of its input again, without changing what the network computes.

    With folded batch norms, training is only stable at very low learning rates.
    """
    statistics = {}

    def measure(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        statistics[layer] = torch.var_mean(inputs[0], (0, 2, 3))

    pairs = pairwise(_layers_in_running_order(network))
    trained = [(one, norm) for one, norm in pairs if isinstance(norm, nn.BatchNorm2d) and norm.weight.requires_grad]
    hooks = [norm.register_forward_pre_hook(measure) for _, norm in trained]
    network(pictures)
    for hook in hooks:
        hook.remove()
    for convolution, norm in trained:
        variance, mean = statistics[norm]
        # Adam's steps have a fixed size, so filters of one length all learn equally fast.
        scale = FILTER_LENGTH / convolution.weight.flatten(1).norm(dim=1).clamp(min=1e-4)
        convolution.weight.mul_(scale.view(-1, 1, 1, 1))
        norm.get_buffer("running_mean").copy_(mean * scale)
        norm.get_buffer("running_var").copy_(variance * scale**2)
        norm.weight.copy_((variance + norm.eps / scale**2).sqrt())
        norm.bias.add_(mean)


def _network_with(convolutions: int, bundle: Bundle) -> StarterDetector:
    """A bundle does not name its network, but each network has a different number of convolutions."""
    for name in get_args(NetworkName):
        network = StarterDetector(name)
        if sum(isinstance(layer, nn.Conv2d) for layer in network.modules()) == convolutions:
            return network
    raise HullprintError(f"{bundle.folder} holds a detector that this trainer does not know", "Upgrade Hullprint.")


def _layers_in_running_order(network: StarterDetector) -> list[Any]:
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
