import numpy as np
import torch
from torch.nn import functional

from edge.reid.look_alikes import KNOWN_FLEET
from tests.edge.painted import BLUE, CALIBRATION, GREEN, RED, description
from trainer.identity.sisters import have_sisters
from trainer.networks.known_fleets import KnownFleets

WIDTH = 64


def vessels(count, around=0):
    return functional.normalize(torch.randn(count, WIDTH) + around, dim=1)


def fitted(sisters, others):
    fleets = KnownFleets(WIDTH)
    fleets.fit(torch.cat([sisters, others]), torch.arange(len(sisters) + len(others)) < len(sisters))
    return fleets


def test_a_new_sister_is_marked_and_an_ordinary_vessel_is_not():
    design = 2 * torch.randn(WIDTH)
    fleets = fitted(vessels(6, design), vessels(50))
    assert fleets(vessels(20, design)).min() > KNOWN_FLEET > fleets(vessels(20)).max()


def test_nothing_is_marked_with_few_sisters_or_where_all_vessels_look_alike():
    design = 2 * torch.randn(WIDTH)
    for fleets in (fitted(vessels(3, design), vessels(50)), fitted(vessels(6, design), vessels(50, design))):
        assert not fleets(vessels(20, design)).any()


def test_three_alike_are_a_fleet_and_two_are_not():
    found = have_sisters(description(RED, RED, RED, GREEN, GREEN, BLUE), CALIBRATION)
    np.testing.assert_array_equal(found, [True, True, True, False, False, False])
