"""Reads a recipe: a built-in one by name, or a YAML file that may extend another recipe."""

from pathlib import Path
from typing import Any

from edge.core.errors import HullprintError
from edge.core.settings_file import Settings, read_yaml, validated

BUILT_IN = Path(__file__).parent / "recipes"


def read_recipe(kind: type[Settings], name: str, changes: dict[str, Any] | None = None) -> Settings:
    return validated(
        kind, merged(_settings(name, Path(), ()), changes or {}), f"recipe {name}", "trainer/recipes/README.md"
    )


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Apply `changes` to `base`, merging nested dictionaries."""
    both = {key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: merged(base[key], changes[key]) for key in both}


def _settings(name: str, beside: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    known = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    path = known.get(name, beside / name).resolve()
    if not path.is_file():
        raise HullprintError(
            f"There is no recipe '{name}'", f"Give a YAML file, or one of: {', '.join(sorted(known))}."
        )
    if path in extended_by:
        raise HullprintError(f"{path} extends itself", "Change its `extends` line.")
    settings = read_yaml(path)
    if base := settings.pop("extends", None):
        return merged(_settings(str(base), path.parent, (*extended_by, path)), settings)
    return settings
