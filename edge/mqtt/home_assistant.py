"""Home Assistant's MQTT discovery, with one device for each node.

No user-given name is put into a template, where Home Assistant would run it as code.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from edge import __version__
from edge.core.events import CHANNELS, TYPE_PREFIX, topic

_LAST_VESSEL = "{{ value_json.data.name or (value_json.data.vessel_id or 'uncertain')[:36] }}"
_ALERT = (
    f"{{{{ dict(event_type=value_json.type | replace('{TYPE_PREFIX}alert.', ''), reason=value_json.data.reason,"
    " camera=value_json.data.camera, name=value_json.data.name, vessel_id=value_json.data.vessel_id) | tojson }}"
)


def discovery(node: str, cameras: list[str], removed: Sequence[str] = ()) -> tuple[str, str]:
    """The topic and the payload to retain."""
    device = f"hullprint_{_key(node)}"
    stats = topic(node, "stats")
    alerts = topic(node, "alerts")
    entities: dict[str, dict[str, Any]] = {
        "problem": {
            "platform": "binary_sensor",
            "name": "Problem",
            "device_class": "problem",
            "state_topic": stats,
            "value_template": "{{ 'OFF' if value_json.healthy else 'ON' }}",
        },
        "vessels": {
            "platform": "sensor",
            "name": "Known vessels",
            "state_class": "measurement",
            "state_topic": stats,
            "value_template": "{{ value_json.vessels }}",
        },
        "alert": {
            "platform": "event",
            "name": "Alert",
            "event_types": list(CHANNELS["alert"].kinds),
            "state_topic": alerts,
            "value_template": _ALERT,
        },
    }
    for camera in cameras:
        entities |= _camera_entities(node, camera)
    components = {key: entity | {"unique_id": f"{device}_{key}"} for key, entity in entities.items()}
    for (
        camera
    ) in removed:  # Home Assistant keeps an entity that is left out, and removes one that has only its platform
        components |= {key: {"platform": one["platform"]} for key, one in _camera_entities(node, camera).items()}
    configuration = {
        "device": {"identifiers": [device], "name": f"Hullprint {node}", "sw_version": __version__},
        "origin": {"name": "Hullprint"},
        "availability_topic": topic(node, "available"),
        "availability_template": "{{ 'online' if value == 'online' else 'offline' }}",
        "components": components,
    }
    return f"homeassistant/device/{device}/config", json.dumps(configuration)


def _camera_entities(node: str, camera: str) -> dict[str, dict[str, Any]]:
    return {
        f"status_{_key(camera)}": {
            "platform": "binary_sensor",
            "name": camera,
            "device_class": "connectivity",
            "state_topic": topic(node, camera, "status"),
            "value_template": "{{ 'ON' if value == 'online' else 'OFF' }}",
        },
        f"vessel_{_key(camera)}": {
            "platform": "sensor",
            "name": f"{camera} last vessel",
            "state_topic": topic(node, camera, "identity"),
            "value_template": _LAST_VESSEL,
            "json_attributes_topic": topic(node, camera, "identity"),
            "json_attributes_template": "{{ value_json.data | tojson }}",
        },
    }


def _key(name: str) -> str:
    """A hash, because Home Assistant's ids allow fewer kinds of character than node and camera names do."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]
