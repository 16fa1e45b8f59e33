import torch

from edge.inference.bundle import Bundle
from tests.trainer.tiny import recipe, write_fleet
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import read_catalogue
from trainer.identity.trained import TrainedIdentity
from trainer.identity.trunk_tuning import LOOK_ALIKES, LookAlikeSampler
from trainer.identity.warm_start import warm_start
from trainer.identity.workflow import train_identity
from trainer.networks.adapters import ADAPTER_WEIGHTS, AdaptedLinear
from trainer.networks.identifier import Identifier


def backbone(identifier):
    return identifier.trunk.transformer.backbone.state_dict()


def test_an_adapter_changes_nothing_at_first_and_later_gives_the_same_in_training_and_in_use():
    plain = torch.nn.Linear(12, 20)
    adapted = AdaptedLinear(plain, 3)
    inputs = torch.randn(2, 5, 12)
    torch.testing.assert_close(adapted(inputs), plain(inputs))
    adapted.up.data.normal_()
    torch.testing.assert_close(adapted.train()(inputs), adapted.eval()(inputs))
    assert not torch.allclose(adapted(inputs), plain(inputs), atol=0.1)


def test_tuning_changes_every_adapter_and_no_other_weight_of_the_trunk(tiny_run):
    torch.manual_seed(recipe().seed)
    before = backbone(Identifier(recipe()))
    after = backbone(TrainedIdentity.load(tiny_run).identifier)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed
    assert changed == {name for name in before if name.endswith(ADAPTER_WEIGHTS)}


def test_a_warm_start_takes_the_adapters(tiny_run):
    later = Identifier(recipe(frozen_trunk={"tuning_schedule": None}))
    assert warm_start(Bundle.open(tiny_run / "bundle"), later)
    tuned = backbone(TrainedIdentity.load(tiny_run).identifier)
    for name in (one for one in tuned if one.endswith(ADAPTER_WEIGHTS)):
        torch.testing.assert_close(backbone(later)[name], tuned[name])


def test_vessels_with_one_photograph_each_leave_the_trunk_as_it_is(tmp_path, caplog):
    passages = read_catalogue(write_fleet(tmp_path / "data", range(8))).train[::2]
    trained = train_identity(passages, Backdrops(), recipe(), tmp_path)
    assert not any(weight.any() for name, weight in backbone(trained.identifier).items() if name.endswith(".up"))
    assert "The trunk is not tuned" in caplog.text


def test_half_of_a_batch_looks_like_the_other_half_and_no_vessel_comes_twice():
    vessels = list(range(100))
    nearest = {one: sorted(vessels, key=lambda other, one=one: abs(other - one)) for one in vessels}
    sampler = LookAlikeSampler([vessels], [200], 8, 1, 0, nearest)
    for number in range(30):
        batch = sampler(number, 0)
        assert len(set(batch)) == 8
        for vessel, partner in zip(batch[:4], batch[4:], strict=True):
            assert abs(vessel - partner) < LOOK_ALIKES + 8
