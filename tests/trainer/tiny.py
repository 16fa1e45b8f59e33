"""Networks and vessels small enough to train in a test."""

import numpy as np
import yaml
from PIL import Image

from edge.core.scaling import resized
from trainer.recipe_file import merged, read_recipe
from trainer.recipes.identity import IdentityRecipe

_VIT = {"pretrained": False, "options": {"embed_dim": 32, "depth": 2, "num_heads": 2, "init_values": 1.0}}
_STAGE = {"epochs": 4, "least_steps": 0, "vessels": 4, "windows": 3}
_SIZES = {"hidden": 32, "width": 16, "schedule": _STAGE}
_TRUNK = {"taps": [1, 2], "passes": {"whole": 3, "passing": 1, "sliding": 2}, "tuning_schedule": _STAGE}
_TRUNK |= {"adapter_rank": 8}
_HEADS = {
    "loop": {"precision": "no", "workers": 0},
    "mcformer": _SIZES | {"correlation_schedule": _STAGE, "fusion_schedule": _STAGE},
    "completion": _SIZES | {"memory": 4},
}
TINY = {
    "edge": merged(_HEADS, {"mcformer": {"joint_schedule": _STAGE}})
    | {"patches": {"width": 8, "folds": False, "schedule": _STAGE}, "warm_start": False}
    | {"crop": [112, 56], "frozen_trunk": _VIT | _TRUNK},
    "paper": merged(
        _HEADS,
        {
            "crop": [96, 32],
            "mcformer": {"trunk": _VIT},
            "completion": {"trunk": {"pretrained": False, "options": {"layers": [1] * 4, "channels": [8] * 4}}},
        },
    ),
}


def recipe(profile="edge", **changes):
    return read_recipe(IdentityRecipe, profile, merged(TINY[profile], changes))


def write_recipe(folder, profile="edge", **changes):
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"extends": profile} | merged(TINY[profile], changes)))
    return folder / "recipe.yaml"


def hull(vessel):
    """An RGBA cut-out: a few panels whose colours vary around a colour that the vessel's number decides."""
    rng = np.random.default_rng(vessel)
    panels = (rng.integers(256, size=3) + rng.normal(0, 40, (2, 5, 3))).clip(0, 255).astype(np.uint8)
    outline = np.full((40, 160), 255, np.uint8)
    outline[:16, 50:] = 0
    return np.dstack([resized(panels, 160, 40), outline])


def write_fleet(folder, vessels):
    for vessel in vessels:
        (folder / f"vessel {vessel}").mkdir(parents=True)
        for name, direction in (("port", 1), ("starboard", -1)):
            Image.fromarray(hull(vessel)[:, ::direction]).save(folder / f"vessel {vessel}" / f"{name}.png")
    return folder
