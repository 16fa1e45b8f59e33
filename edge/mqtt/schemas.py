"""JSON Schemas of the events, and the AsyncAPI document, both made from the event models."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from edge import __version__
from edge.core.events import CHANNELS, TYPE_PREFIX, Event, topic

DRAFT = "http://json-schema.org/draft-07/schema#"
SHARED_CHANNELS = {"line": "area", "zone": "area"}  # the families of events that share a topic
RETAINED: dict[str, tuple[str, dict[str, Any]]] = {
    "available": ("available", {"type": "string", "enum": ["online", "stopped", "offline"]}),
    "status": ("{camera}/status", {"type": "string", "enum": ["online", "offline", "ended"]}),
    "stats": ("stats", {"type": "object", "description": "The answer of GET /health."}),
}


def event_schema(family: str) -> dict[str, Any]:
    channel = CHANNELS[family]
    types: Any = Literal[tuple(f"{TYPE_PREFIX}{family}.{kind}" for kind in channel.kinds)]
    model = create_model(f"{family.title()}Event", __base__=Event, type=(types, ...), data=(channel.data, ...))
    schema = model.model_json_schema()
    when = " ".join(f"{family}.{kind}: {when}" for kind, when in channel.kinds.items())
    return {"$schema": DRAFT, "description": when} | _as_draft_7(schema, schema.pop("$defs"))


def asyncapi() -> dict[str, Any]:
    payloads = {family: (channel.topic, {"$ref": f"{family}.json"}) for family, channel in CHANNELS.items()}
    channels: dict[str, Any] = {}
    for name, (subtopic, payload) in (payloads | RETAINED).items():
        address = topic("{node}", subtopic)
        parameters: dict[str, Any] = {one: {} for one in ("node", "camera") if f"{{{one}}}" in address}
        channel = channels.setdefault(
            SHARED_CHANNELS.get(name, name), {"address": address, "parameters": parameters, "messages": {}}
        )
        channel["messages"][name] = {"payload": payload} | ({"contentType": "text/plain"} if "enum" in payload else {})
    operations = {
        name: {
            "action": "send",
            "channel": {"$ref": f"#/channels/{name}"},
            "bindings": {"mqtt": {"qos": 1, "retain": name in RETAINED}},
        }
        for name in channels
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Hullprint", "version": __version__, "description": "Events are CloudEvents 1.0."},
        "defaultContentType": "application/json",
        "servers": {"embedded": {"host": "localhost:1883", "protocol": "mqtt"}},
        "channels": channels,
        "operations": operations,
    }


def write_schemas(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in ({family: event_schema(family) for family in CHANNELS} | {"asyncapi": asyncapi()}).items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")


def _as_draft_7(schema: Any, definitions: dict[str, Any]) -> Any:
    """Convert a schema to draft 7, which AsyncAPI needs, and inline its references."""
    if isinstance(schema, list):
        return [_as_draft_7(one, definitions) for one in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _as_draft_7(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {
        key.replace("prefixItems", "items"): _as_draft_7(one, definitions)
        for key, one in schema.items()
        if key != "title"
    }
