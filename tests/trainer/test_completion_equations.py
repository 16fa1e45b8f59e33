"""Each module against a small case worked out by hand, by plain loops, or by an independent library."""

import math

import pytest
import torch
from pytorch_metric_learning import losses, miners, reducers
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import elu, leaky_relu, normalize
from torch.testing import assert_close

from trainer.identity.losses import IdentityCriterion, batch_hard_triplet, contrastive
from trainer.networks.completion.graph_prior import HEADS, ComponentAttention, GraphPrior, edge_weights
from trainer.networks.completion.locator import pool_components
from trainer.networks.completion.streams import Discriminators, StreamGate, Streams, decorrelation_loss
from trainer.networks.completion.temporal import ComponentLSTM, Visibility
from trainer.networks.completion.variational import Gaussian, Posterior
from trainer.recipes.identity import IdentityLoss


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


@torch.no_grad()
def filled_with(module, value):
    for name, weight in module.named_parameters():
        weight.fill_(0 if "bias" in name else value)
    return module


def test_eq1_each_stream_is_a_projection_of_its_own():
    streams = filled_with(Streams(2, 2, separate=True), 0)
    streams.appearance.weight.data = torch.eye(2)
    streams.structure.weight.data = -torch.eye(2)
    assert_close(torch.stack(streams(torch.tensor([5.0, 1]))), torch.tensor([[1.0, -1], [-1, 1]]))


def test_eq2_to_5_each_side_learns_from_its_own_loss_only():
    discriminators = filled_with(Discriminators(1), 1 / 8)  # each discriminator returns x for a positive x
    appearance, structure = (torch.tensor([[value]], requires_grad=True) for value in (1.0, 2.0))
    own, encoders = (
        loss(appearance, structure, torch.ones(1)) for loss in (discriminators.own_loss, discriminators.encoder_loss)
    )
    assert own.item() == pytest.approx(-math.log(sigmoid(1) * (1 - sigmoid(2)) * sigmoid(2) * (1 - sigmoid(1))))
    assert encoders.item() == pytest.approx(-math.log((1 - sigmoid(1)) * (1 - sigmoid(2))))
    for loss, reached in ((own, [False, True]), (encoders, [True, False])):
        gradients = torch.autograd.grad(loss, [appearance, discriminators.appearance[0].weight], allow_unused=True)
        assert [one is not None for one in gradients] == reached


def test_the_alternative_to_eq2_to_5_is_the_squared_correlation():
    first, second = torch.randn(2, 20, 3)
    expected = torch.corrcoef(torch.cat([first, second], 1).T)[:3, 3:].square().mean()
    assert_close(decorrelation_loss(first, second, torch.full([20], 0.05)), expected, atol=1e-4, rtol=0)


def test_eq6_to_9_each_component_is_a_sequence_read_both_ways():
    module = ComponentLSTM(3, 2)
    features = torch.randn(1, 4, 2, 3)

    def states(sequence, suffix):
        weights = [
            getattr(module.lstm, f"{name}_l0{suffix}") for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        ]
        state = torch.zeros(2)
        cell = torch.zeros(2)
        for one in sequence:
            enter, forget, candidate, leave = (weights[0] @ one + weights[1] @ state + weights[2] + weights[3]).chunk(4)
            cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
            state = leave.sigmoid() * cell.tanh()
            yield state

    sequence = features[0, :, 1]
    forward = torch.stack([*states(sequence, "")])
    backward = torch.stack([*states(sequence.flip(0), "_reverse")])
    assert_close(module(features)[0, :, 1], sequence + module.out(torch.cat([forward, backward.flip(0)], 1)))


def test_eq10_11_visibility_convolves_the_pooled_streams_along_the_hull():
    module = filled_with(Visibility(), 0.25)  # four times the sum of the inputs of a component and its neighbours
    streams = torch.tensor([1.0, 0, 2]).view(1, 1, 3, 1).expand(1, 1, 3, 8)
    within = torch.tensor([[[1.0, 0, 0]]])
    hull = torch.zeros(1, 1, 3)
    assert module(streams, streams, within, hull).tolist() == [[[4 * 9 + 0.5, 4 * 25 + 0.25, 4 * 16 + 0.25]]]


def test_eq12_edges_weigh_proximity_and_symmetry():
    weights = edge_weights(4, scale=0.5, symmetry=0.5)
    assert weights[0].tolist() == pytest.approx([1, math.exp(-0.25), math.exp(-1), 1.5 * math.exp(-2.25)])
    assert weights[1, 2].item() == pytest.approx(1.5 * math.exp(-0.25))


def test_eq13_14_the_gate_blends_the_streams():
    blended = filled_with(StreamGate(2), 0.5)(torch.tensor([2.0, 0]), torch.tensor([0.0, 1]))
    assert blended.tolist() == pytest.approx([2 * sigmoid(1.5), 1 - sigmoid(1.5)])


@pytest.mark.parametrize("form", ["forward", "dense"])
def test_eq15_to_17_graph_attention_and_its_dense_version(form):
    module = ComponentAttention(HEADS, 3)
    nodes = torch.randn(2, 3, HEADS)
    visible = torch.rand(2, 3)
    expected = torch.zeros_like(nodes)
    for graph in range(2):
        for i in range(3):
            scores = [
                (
                    leaky_relu(module.listen(nodes[graph, i]) + module.speak(nodes[graph, j]), 0.2) + module.prior[i, j]
                ).exp()
                * (visible[graph, j] + 1e-4)
                for j in range(3)
            ]
            expected[graph, i] = elu(sum(scores[j] * module.transform(nodes[graph, j]) for j in range(3)) / sum(scores))
    assert_close(getattr(module, form)(nodes, visible), expected)


def test_eq18_the_prior_reads_the_whole_graph_and_the_node():
    enhanced = torch.tensor([[1.0, 2, 3], [3, 2, 1]]).view(1, 2, 3, 1).expand(1, 2, 3, 4)
    prior = filled_with(GraphPrior(4, 3), 0.1)(enhanced)
    heads = [0.02 * (8 + 8 + outward) for outward in (1, 0, 1)]
    assert prior.mean[0, :, 0].tolist() == pytest.approx(heads)
    assert prior.log_variance[0, :, 0].tolist() == pytest.approx([4 * math.tanh(one / 4) for one in heads])


def test_eq19_the_terms_of_the_elbo():
    posterior = Gaussian(*torch.randn(2, 3, 4))
    prior = Gaussian(*torch.randn(2, 3, 4))
    target = torch.randn(3, 4)
    q, p = (Normal(one.mean, (one.log_variance / 2).exp()) for one in (posterior, prior))
    assert_close(posterior.kl_divergence(prior), kl_divergence(q, p).mean(-1))
    assert_close(posterior.negative_log_likelihood(target), -q.log_prob(target).mean(-1) - math.log(2 * math.pi) / 2)


def test_the_posterior_starts_from_what_was_seen_and_else_from_the_prior():
    observed = torch.ones(1, 2, 4)
    prior = Gaussian(torch.full([1, 2, 4], 7.0), torch.zeros(1, 2, 4))
    posterior = filled_with(Posterior(4, 2), 0)(torch.randn(1, 3, 2, 4), observed, torch.tensor([[1.0, 0]]), prior)
    assert posterior.mean[0, :, 0].tolist() == [1, 7]


def test_a_crop_of_half_the_hull_fills_half_of_the_components():
    columns = torch.ones(1, 1, 8, 1)
    spans = torch.tensor([[[0.5, 1.0]]])
    assert pool_components(columns, columns[..., 0], spans, 4)[1].tolist() == [[[0, 0, 1, 1]]]


def test_the_metric_losses_agree_with_an_independent_library():
    points = normalize(torch.randn(12, 5))
    vessel = torch.arange(12) // 3
    triplet = losses.TripletMarginLoss(0.3, reducer=reducers.MeanReducer())
    assert_close(
        batch_hard_triplet(points @ points.T, vessel, 0.3),
        triplet(points, vessel, miners.BatchHardMiner()(points, vessel)),
    )
    assert_close(contrastive(points @ points.T, vessel, 0.1), losses.NTXentLoss(0.1)(points, vessel))


@pytest.mark.parametrize(("step", "share"), [(0, 1), (50, 0.5), (99, 0.1)])
def test_eq20_21_cross_entropy_is_replaced_by_the_triplet_loss(step, share):
    criterion = IdentityCriterion(
        IdentityLoss(metric="triplet", temperature=1, margin=2, start=1, floor=0.1), 2, 2, 100
    )
    criterion.centres.data = torch.eye(2)
    criterion.begin_step(step)
    vessel = torch.tensor([0, 0, 1, 1])
    expected = share * -math.log(sigmoid(1)) + (1 - share) * (2 - 2**0.5)
    assert criterion(torch.eye(2)[vessel], vessel).item() == pytest.approx(expected, abs=2e-3)
