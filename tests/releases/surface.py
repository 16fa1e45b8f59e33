"""Lists a release's public surface as plain data. It imports no product code, so it runs on any release."""

import json

from typer.main import get_command


def commands(app, name):
    """The options and arguments of each command of a Typer application."""
    return _commands(get_command(app), name)


def _commands(command, name):
    listed = {}
    for child_name, child in getattr(command, "commands", {}).items():
        listed |= _commands(child, f"{name} {child_name}")
    if listed:
        return listed
    parameters = {}
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for position, argument in enumerate(arguments, 1):
        parameters[f"argument {position}"] = {"required": argument.required, "repeats": argument.nargs == -1}
    for option in (one for one in command.params if one.param_type_name == "option"):
        for flag in option.opts + option.secondary_opts:
            parameters[flag] = {"required": option.required, "repeats": option.multiple, "switch": option.is_flag}
    return {name: parameters}


def routes(openapi):
    """The query parameters and body fields of each route of an OpenAPI document."""
    listed = {}
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            query = [one for one in route.get("parameters", []) if one["in"] == "query"]
            parameters = {f"query {one['name']}": {"required": one["required"]} for one in query}
            body = route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            if "$ref" in body:
                body = openapi["components"]["schemas"][body["$ref"].rpartition("/")[2]]
            for field in body.get("properties", {}):
                parameters[f"body {field}"] = {"required": field in body.get("required", [])}
            listed[f"{method.upper()} {path}"] = parameters
    return listed


def fields(schema, definitions=None, path=""):
    """A line for each field of a JSON Schema with each of its types, and with each of its fixed values."""
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    if "$ref" in schema:
        return fields(definitions[schema["$ref"].rpartition("/")[2]], definitions, path)
    lines = {f"{path}: {schema['type']}"} if path and "type" in schema else set()
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    lines |= {f"{path} = {value}" for value in values}
    parts = [(one, path) for one in schema.get("anyOf", [])]
    parts += [(one, f"{path}.{name}".lstrip(".")) for name, one in schema.get("properties", {}).items()]
    if isinstance(schema.get("items"), dict):
        parts.append((schema["items"], f"{path}[]"))
    for part, part_path in parts:
        lines.update(fields(part, definitions, part_path))
    return sorted(lines)


def settings(site):
    """The values that a settings file has given, secrets included."""

    def plain(value):
        return value.get_secret_value() if hasattr(value, "get_secret_value") else str(value)

    return json.loads(json.dumps(site.model_dump(exclude_unset=True), default=plain))
