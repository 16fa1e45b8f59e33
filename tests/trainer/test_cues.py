import pytest
import torch

from trainer.networks.cohort import MAX_RARITY, Cohort
from trainer.networks.texture import Texture


def test_texture_ignores_where_a_patch_lies_and_all_that_is_not_hull():
    torch.manual_seed(0)
    patches = torch.randn(6, 4, 8, 16)
    hull = (torch.rand(6, 4, 8) > 0.4).float()
    texture = Texture(16, 8)
    texture.fit(patches, hull, patches[..., :8])
    other_water = torch.where(hull[..., None] > 0, patches, torch.randn_like(patches))
    likeness = texture(patches, hull) @ texture(other_water.flip(1, 2), hull.flip(1, 2)).T
    assert likeness.diagonal().tolist() == pytest.approx([1] * 6, abs=1e-4)
    assert (likeness - torch.eye(6)).max() < 0.7


def test_a_hull_with_many_look_alikes_is_common_and_an_unknown_kind_has_capped_rarity():
    ferry, dredger, kayak, *others = torch.eye(12)
    cohort = Cohort(12)
    cohort.fit(torch.stack([*[ferry] * 10, dredger, *others]))
    assert cohort(torch.stack([ferry, dredger, kayak])).tolist() == pytest.approx([-0.5, MAX_RARITY, MAX_RARITY])
