"""The settings, other than cameras, that were made through the API. Those of the settings file come first."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from edge.core.errors import HullprintError
from edge.core.settings import MANUAL, ONE_NODE_FORGETS, NotifySettings, Site, VesselDays
from edge.core.settings_file import Strict, validated
from edge.store.private_files import read_private, write_private

FILE_NAME = "settings.json"
FORMAT_VERSION = 1
FILE_PARAMETER = re.compile(r"[?&;]\s*(template|keyfile|subfile|pgp(key|pub|prv))\s*=", re.IGNORECASE)  # of apprise

AddedSettings = dict[str, Any]  # as they were sent. `notify` has the destinations by their names


class _Added(Strict):
    time_zone: ZoneInfo | None = None
    vessel_days: VesselDays | None = None
    notify: dict[str, dict[str, Any]] = {}


def read_added_settings(state: Path) -> AddedSettings:
    return read_private(state / FILE_NAME, FORMAT_VERSION, "settings", "Delete it, and make its settings again.")


def write_added_settings(state: Path, settings: AddedSettings) -> None:
    write_private(state / FILE_NAME, FORMAT_VERSION, "settings", settings)


def with_added_settings(site: Site, settings: AddedSettings) -> Site:
    added = validated(_Added, settings, "The console's settings", MANUAL)
    if added.vessel_days and site.gallery:
        raise HullprintError(ONE_NODE_FORGETS, f"Drop the gallery, or remove it from {site.state / FILE_NAME}.")
    zone = site.time_zone or added.time_zone
    names = {one.name for one in site.notify}
    changes = {
        "time_zone": zone,
        "cameras": [camera.of_site(site.state, zone) for camera in site.cameras],
        "limits": site.limits.model_copy(update={"vessel_days": site.limits.vessel_days or added.vessel_days}),
        "notify": site.notify + [_destination(name, one) for name, one in added.notify.items() if name not in names],
    }
    return site.model_copy(update=changes)


def _destination(name: str, settings: dict[str, Any]) -> NotifySettings:
    """The API must not reach this machine's files or environment variables."""
    url = str(settings.get("url"))
    if url.startswith("${") or FILE_PARAMETER.search(unquote(url).replace("+", " ")):
        cause = "A notification that is added through the API cannot use environment variables, templates or key files"
        raise HullprintError(cause, "Put it into the settings file.")
    return validated(NotifySettings, settings | {"name": name}, f"Notification {name!r}", MANUAL)
