"""Patch matching: the daemon's comparison, and the head that is trained with it."""

import numpy as np
import pytest
import torch

from edge.reid.cues.patches import COLUMN_COST, LEAST_WEIGHT, PatchGrids, match_patches
from tests.trainer.tiny import recipe
from trainer.identity.patch_objective import sampled_match
from trainer.networks.patch_head import PatchHead

ROWS = 2
COLUMNS = 8
PATCHES = ROWS * COLUMNS
PATCH_CUES = ("patches", "patches_anywhere", "alignment", "detail")
HULL, CARGO = np.eye(2 * PATCHES, dtype=np.float32).reshape(2, ROWS, COLUMNS, -1)  # no two patches are alike


def cues(first, second):
    """The weights are so large that LEAST_WEIGHT has no effect."""
    grids = [PatchGrids(one[None], np.linalg.norm(one, axis=-1)[None] * 1000) for one in (first, second)]
    found = match_patches(*grids, np.zeros((1, 2), int))
    return {name: found[name].item() for name in PATCH_CUES}


def scores(first, second):
    found = cues(first, second)
    return [found["patches"], found["patches_anywhere"]]


def test_a_hull_matches_itself_in_either_direction():
    assert scores(HULL, HULL) == scores(HULL, HULL[:, ::-1]) == pytest.approx([1, 1], abs=1e-3)


def test_other_cargo_costs_only_its_own_patches():
    loaded = np.concatenate([HULL[:, :3], CARGO[:, 3:5], HULL[:, 5:]], 1)
    assert scores(HULL, loaded) == pytest.approx([0.75, 0.75], abs=1e-3)


def test_a_match_far_from_its_place_counts_fully_only_as_a_match_anywhere():
    in_place, anywhere = scores(HULL, np.roll(HULL, 4, 1))
    # Reversed, the columns lie 3, 1, 1 and 3 places off. That costs less than 4 places each, so it is chosen.
    assert (in_place, anywhere) == pytest.approx([1 - 5 * COLUMN_COST, 1], abs=0.01)


def test_a_part_that_only_one_window_shows_does_not_lower_the_score():
    bow = HULL * (np.arange(COLUMNS) < 3)[:, None]
    assert scores(HULL, bow) == scores(bow[:, ::-1], HULL) == pytest.approx([1, 1], abs=1e-3)
    assert scores(bow, HULL - bow)[0] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("step", [1, -1])
def test_a_shifted_box_keeps_the_alignment_and_swapped_parts_lose_it(step):
    shifted = cues(HULL[:, :6], HULL[:, 1:7][:, ::step])
    swapped = cues(HULL[:, :6], HULL[:, [1, 0, 3, 2, 5, 4]][:, ::step])
    assert swapped["patches"] > shifted["patches"]
    assert shifted["alignment"] > 0.8 > 0.6 > swapped["alignment"]
    assert shifted["detail"] > 0.5 > swapped["detail"]


def test_a_plain_hull_has_no_detail():
    plain = np.repeat(HULL[:, :1], COLUMNS, 1)
    assert cues(plain, plain) == pytest.approx(dict.fromkeys(PATCH_CUES, 1) | {"detail": 0}, abs=1e-3)


def test_the_pattern_is_what_remains_without_the_livery():
    livery = 3 * CARGO[0, 0]
    own, sister = ((one + livery) / np.sqrt(10) for one in (HULL, np.roll(HULL, PATCHES, -1)))
    grids = PatchGrids(np.stack([own, sister]), np.full((2, ROWS, COLUMNS), 1000))
    found = match_patches(grids, grids, np.array([[0, 0], [0, 1]]))
    assert found["patches"][1] > 0.8
    assert found["pattern"] == pytest.approx([1, 0], abs=0.15)


def test_windows_with_nothing_in_common_get_nothing_from_any_cue():
    assert cues(HULL, HULL * 0) == dict.fromkeys(PATCH_CUES, 0)


def test_training_scores_a_pair_as_the_daemon_does():
    torch.manual_seed(0)
    features = torch.nn.functional.normalize(
        torch.randn(1, ROWS, COLUMNS, 5) + torch.randn(2, ROWS, COLUMNS, 5) / 2, dim=-1
    )
    grids = PatchGrids(features, torch.rand(2, ROWS, COLUMNS))
    halves = sampled_match(grids, torch.tensor([[1], [0]]), torch.zeros(2, 1, dtype=bool), torch.arange(PATCHES))
    totals = grids.weights.sum((1, 2))
    expected = [float(totals @ one[:, 0] / (totals.sum() + LEAST_WEIGHT)) for one in halves]
    arrays = PatchGrids(*(one.numpy() for one in grids))
    found = match_patches(arrays, arrays, np.array([[0, 1]]))
    assert [found[name].item() for name in PATCH_CUES[:2]] == pytest.approx(expected, abs=2e-3)


def test_crops_are_laid_where_they_lie_on_the_hull():
    head = PatchHead(recipe().patches, 4, (ROWS, COLUMNS))
    crop = torch.cat([torch.from_numpy(HULL), torch.ones(ROWS, COLUMNS, 1)], -1).expand(1, 4, -1, -1, -1)
    whole, stern = (head(crop, torch.tensor(span).expand(1, 4, 2)) for span in ([0.0, 1], [0.5, 1]))
    np.testing.assert_allclose(whole.features[0], HULL, atol=1e-5)
    assert not stern.weights[..., :3].any()
    assert stern.weights[..., 4:].min() == pytest.approx(1)
