"""Strict settings read from YAML: site configurations and training recipes."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from edge.core.errors import HullprintError, explain

LARGEST_FILE = 1 << 20
TAG = "tag:yaml.org,2002:"


class Unquoted(str):
    """A value as it was typed, for which YAML 1.1 has another reading: `040`, `12:34`, `1.10` or `no`.

    Only the setting's type decides whether it is text, so it stays text until pydantic validates it.
    """

    yaml_value: Any = None


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _text_or_yaml_value(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """YAML's reading is used only where pydantic cannot parse the text, as with `0x10` or `1.0e+6`."""
        try:
            return validate(value)
        except ValidationError as error:
            unparsed = any(one["type"].endswith(("_parsing", "literal_error")) for one in error.errors())
            if not (unparsed and isinstance(value, Unquoted)) or value.yaml_value is None or value.yaml_value is True:
                raise
            # To YAML, 5:30 is 330. That is right for a duration, and wrong for an angle.
            is_duration = (info.field_name or "").endswith(("_s", "seconds"))
            if ":" in value and isinstance(value.yaml_value, int | float) and not is_duration:
                raise
            return validate(value.yaml_value)


class _RepeatedKeyError(yaml.YAMLError):
    pass


class _Loader(yaml.SafeLoader):
    """Unlike PyYAML's own loader, it keeps values as they were typed, and refuses what it would have to drop."""

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if anchor and not node.value:  # text that starts with &, which would be read as no value
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != TAG + "merge":
                first_key, first_value = seen.setdefault(key.value, (key, value))
                if first_value.value != value.value:
                    lines = f"{first_key.start_mark.line + 1} and {key.start_mark.line + 1}"
                    raise _RepeatedKeyError(f"'{key.value}' twice, at lines {lines}")
        return node

    def construct_as_typed(self, node: yaml.Node) -> Any:
        text = Unquoted(self.construct_scalar(node))  # type: ignore[arg-type]
        if re.fullmatch(r"[-+]?0[0-9_]+", text):  # a leading zero does not mean octal
            return text
        with suppress(ValueError, KeyError):  # raised for a date that does not exist, and for `=` and `<<`
            text.yaml_value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        is_same_number = type(text.yaml_value) in (int, float) and str(text.yaml_value) == text
        return text.yaml_value if is_same_number else text


for _kind in ("bool", "float", "int", "merge", "timestamp", "value"):
    _Loader.add_constructor(TAG + _kind, _Loader.construct_as_typed)
yaml.SafeDumper.add_representer(Unquoted, lambda dumper, text: dumper.represent_str(str(text)))


Settings = TypeVar("Settings", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HullprintError(f"{path} does not exist", "Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise HullprintError(f"{path} is larger than 1 MiB", "Give a YAML file of settings.")
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except _RepeatedKeyError as error:
        remedy = "Keep one, or join the two. In a list, such as the cameras, start each entry with '- '."
        raise HullprintError(f"{path} sets {error}", remedy) from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, and put values that hold : # @ & ! or * in quotes."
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
