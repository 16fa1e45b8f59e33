"""Each module against a small case worked out by hand, or by plain loops."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from trainer.networks.mcformer import global_correlation
from trainer.networks.mcformer.encoder import HEADS, OverTrunk, ReadingLayer, ThroughTrunk, strips
from trainer.networks.mcformer.fusion import Addition, ChannelAttention, Concatenation
from trainer.networks.mcformer.global_correlation import GlobalCorrelation, reciprocal_attention
from trainer.networks.mcformer.local_correlation import LocalCorrelation, PartBank
from trainer.networks.neck import Neck
from trainer.networks.trunks import Transformer
from trainer.recipes.identity import TrunkSettings


def test_eq1_parts_are_strips_along_the_hull():
    assert strips((2, 3), 3).int().tolist() == [[1] * 6, [1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]]


def test_eq1_to_3_the_class_token_is_the_vits_own_and_a_part_token_reads_its_strip():
    options = {"embed_dim": 16, "depth": 2, "num_heads": 2, "img_size": (32, 96)}
    trunk = Transformer(TrunkSettings(name="vit-base", pretrained=False, options=options), (96, 32))
    encoder = ThroughTrunk(trunk, 3).eval()
    vit = trunk.backbone
    crop = torch.randint(256, (1, 32, 96, 3), dtype=torch.uint8)
    pixels = crop.permute(0, 3, 1, 2) / 127.5 - 1
    tokens, _ = encoder(crop)
    assert_close(tokens[:, 0], vit.forward_features(pixels)[:, 0], atol=1e-4, rtol=0)

    plain = vit._pos_embed(vit.patch_embed(pixels))
    part = plain[:, :1] + encoder.part_tokens[:, 1]
    middle = [3, 4, 9, 10]
    for block in vit.blocks:
        part = block(torch.cat([part, plain[:, middle]], 1))[:, :1]
        plain = block(plain)
    assert_close(tokens[:, 2], vit.norm(part)[:, 0], atol=1e-4, rtol=0)


def test_eq2_3_the_reading_layer_is_multi_head_attention():
    layer = ReadingLayer(8)
    reference = torch.nn.MultiheadAttention(8, HEADS, batch_first=True)
    reference.in_proj_weight.data = torch.cat([layer.query.weight, layer.key.flatten(0, 1), layer.value.flatten(0, 1)])
    reference.in_proj_bias.data = torch.cat([layer.query.bias, torch.zeros(16)])
    reference.out_proj = layer.out
    tokens = torch.randn(1, 2, 8)
    patches = torch.randn(1, 5, 8)
    bias = torch.randn(1, 2, 5)
    assert_close(layer.attend(tokens, patches, bias)[0], reference(tokens, patches, patches, attn_mask=bias[0])[0])


def test_eq3_over_a_frozen_trunk_a_change_reaches_only_its_own_part():
    encoder = OverTrunk(Neck(5, 8, 0), (2, 6), 3, 2).eval()
    patches = torch.randn(1, 2, 6, 5)
    changed = patches.clone()
    changed[:, :, 4:] += 1
    assert (encoder(patches)[0] != encoder(changed)[0]).any(-1).tolist() == [[True, False, False, True]]


def test_eq8_only_reciprocal_neighbours_get_attention():
    angles = torch.tensor([0.0, 0.2, 1.0])  # the third's neighbour is the second, but not the other way round
    points = torch.stack([angles.cos(), angles.sin()], 1)
    columns, weights = reciprocal_attention(points, points, 2)
    own = math.e / (math.e + math.exp(math.cos(0.2)))
    expected = torch.tensor([[own, 1 - own, 0], [1 - own, own, 0], [0, 0, 1]])
    assert_close(torch.zeros(3, 3).scatter_add(1, columns, weights), expected)


@torch.no_grad()
def test_eq4_to_8_in_chunks_equals_the_dense_form(monkeypatch):
    monkeypatch.setattr(global_correlation, "CHUNK_ENTRIES", 100)
    module = GlobalCorrelation(6, 4, 5).eval()
    features = normalize(torch.randn(30, 6))
    for weight in module.parameters():
        weight.add_(0.2 * torch.randn_like(weight))
    x = features.numpy()
    landmarks = module.landmarks.numpy()
    wq, wk, wv = (layer.weight.numpy().T for layer in (module.query, module.key, module.value))

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    affinity = unit(x @ wq @ (landmarks @ wk).T) @ unit(x @ wk @ (landmarks @ wq).T).T * math.exp(module.log_sharpness)
    mask = (affinity >= np.sort(affinity, 1)[:, -5, None]) & (affinity >= np.sort(affinity, 0)[-5])
    weights = np.exp(affinity) * (mask | np.eye(30, dtype=bool))
    share = float(module.mix.sigmoid())
    expected = unit((1 - share) * x + share * weights / weights.sum(1, keepdims=True) @ x @ wv)
    assert module(features).numpy() == pytest.approx(expected, abs=1e-5)


def test_eq9_the_bank_moves_by_its_momentum():
    bank = PartBank(torch.tensor([[[1.0, 0]], [[1.0, 0]]]), 1, 0.25, 1)
    bank.update(torch.tensor([1]), torch.tensor([[[0.0, 1]]]))
    assert_close(bank.entries[:, 0], torch.tensor([[1, 0], [3 / 10**0.5, 1 / 10**0.5]]))


def test_eq10_the_clustering_loss_leaves_out_the_sample_itself():
    bank = PartBank(torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1], [-1, 0]])[:, None], 1, 0.1, 0.5)
    expected = -math.log(math.exp(1.2) / (math.exp(1.2) + 1 + math.exp(-2)))
    assert bank.clustering_loss(torch.tensor([0]), torch.tensor([[[1.0, 0]]])).item() == pytest.approx(expected)


def test_the_local_feature_is_a_projection_of_the_joined_parts():
    module = LocalCorrelation(4, 3)
    parts = normalize(torch.randn(2, 3, 4), dim=-1)
    module.reduce.data = torch.randn(3, 4, 4)
    assert_close(module(parts).mean(1), normalize(parts.flatten(1) @ torch.cat(list(module.reduce), 1).T))


@torch.no_grad()
def test_eq11_12_one_sigmoid_follows_the_sum_of_both_scales():
    module = ChannelAttention(4)
    for name, weight in module.named_parameters():
        weight.fill_(0.5 if name.endswith("weight") else 0)  # each branch gives a quarter of its input's sum
    whole = torch.tensor([[1.0, 0, 0, 0]])
    parts = torch.tensor([[[0.0, 1, 0, 0], [0, 0, 3, 0]]])
    first, second = (1 / (1 + math.exp(-(local + 3) / 4)) for local in (2, 4))
    assert module(whole, parts)[0].tolist() == pytest.approx(
        [(first + second) / 2, (1 - first) / 2, 1.5 * (1 - second), 0]
    )
    assert Addition()(whole, parts).tolist() == [[1, 0.5, 1.5, 0]]
    assert Concatenation()(whole, parts).tolist() == [[1, 0, 0, 0, 0, 0.5, 1.5, 0]]
