"""Strict settings read from YAML: site configurations and training recipes."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from edge.errors import HullprintError, explain

LARGEST_FILE = 1 << 20


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


Settings = TypeVar("Settings", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HullprintError(f"{path} does not exist", "Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise HullprintError(f"{path} is larger than 1 MiB", "Give a YAML file of settings.")
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, and put values that hold : # @ or * in quotes."
        raise HullprintError(f"{path} is not valid YAML at line {line}", remedy) from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise HullprintError(f"{path} is not valid YAML", "Save it as UTF-8 text.") from None
    if not isinstance(settings, dict | None):
        raise HullprintError(f"{path} holds no settings", "Write one `name: value` on each line.")
    return settings or {}


def validated(kind: type[Settings], settings: dict[str, Any], origin: object, manual: str) -> Settings:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise HullprintError(f"{origin}: {explain(error)}", f"See {manual} for the settings.") from None
