import numpy as np
import torch
from torch.nn import functional

from edge.app.models import Models
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.reid.look_alikes import KNOWN_FLEET
from edge.window.crop import Crop
from export.bundle import write_bundle
from tests.edge.painted import BLUE, CALIBRATION, GREEN, RED, description
from tests.trainer.tiny import hull, recipe, write_fleet
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import read_catalogue
from trainer.identity import workflow
from trainer.identity.sisters import have_sisters
from trainer.identity.trained import TrainedIdentity
from trainer.identity.warm_start import identifier_of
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


def test_the_fleets_that_training_finds_reach_the_daemon_and_outlast_further_training(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "have_sisters", lambda members, _: np.arange(len(members)) < 4)
    monkeypatch.setattr("trainer.networks.known_fleets.LEAST_CONTRAST", -1)
    passages = read_catalogue(write_fleet(tmp_path / "data", range(12))).train
    workflow.train_identity(passages, Backdrops(), recipe(known_fleets=True), tmp_path)
    trained = TrainedIdentity.load(tmp_path)
    write_bundle(tmp_path / "bundle", trained)
    embedder = Models(Site(models=tmp_path / "bundle", backend="cpu")).embedder
    embedded = embedder.embed([Crop.of_photograph(hull(0)[..., :3])])
    expected = trained.identifier.fleets(torch.from_numpy(embedded.mcformer))
    assert expected.any()
    np.testing.assert_allclose(embedded.fleet, expected, rtol=0.01, atol=0.01)

    bundle = Bundle.open(tmp_path / "bundle")
    monkeypatch.setattr(Bundle, "open", lambda: bundle)
    monkeypatch.setattr(workflow, "have_sisters", lambda members, _: np.arange(len(members)) >= 4)
    workflow.train_identity(passages, Backdrops(), recipe(warm_start=True), tmp_path / "further")
    for later in (TrainedIdentity.load(tmp_path / "further").identifier, identifier_of(bundle, brighten=False)):
        torch.testing.assert_close(later.fleets.state_dict(), trained.identifier.fleets.state_dict())
