"""Which cameras a daemon has: those of its settings, and those that were added through the API."""

from typing import Any

from edge.core.errors import HullprintError
from edge.core.settings import MANUAL, MOST_CAMERAS, CameraSettings, Site
from edge.core.settings_file import validated
from edge.store.added_cameras import AddedCameras, read_added_cameras
from edge.store.camera_views import VIEW, read_views, view_of
from edge.video.source import SCHEMES, Source, split_url


def cameras_at_start(site: Site) -> tuple[Site, AddedCameras]:
    """A run of recordings leaves out the added cameras, or it would never end."""
    is_live = not site.cameras or any(Source.of(camera).live for camera in site.cameras)
    added = read_added_cameras(site.state)
    cameras = all_cameras(site, added) if is_live else [_with_live_view(site, one, added) for one in site.cameras]
    if not (cameras or site.web.enabled):
        raise HullprintError("There is no camera to watch, and no console to serve", "Give a SOURCE, or drop --no-web.")
    return site.model_copy(update={"cameras": cameras}), added


def all_cameras(site: Site, added: AddedCameras) -> list[CameraSettings]:
    """Of two cameras with one name, that of the settings counts."""
    names = {camera.name for camera in site.cameras}
    cameras = site.cameras + [_added_camera(site, name, one) for name, one in added.items() if name not in names]
    if len(cameras) > MOST_CAMERAS:
        raise HullprintError(f"That would be over {MOST_CAMERAS} cameras", "Remove one first, or use another node.")
    return cameras


def changed_camera(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """None removes a setting. A password is not shown again, so nobody may have it sent to a host of their choice."""
    changed = {name: value for name, value in (stored | changes).items() if value is not None}
    if changed.get("password") and "password" not in changes and not _hosts(changed) <= _hosts(stored):
        raise HullprintError("That is another host than the password was given for", "Give the password again.")
    return changed


def _hosts(settings: dict[str, Any]) -> set[str | None]:
    urls = [str(settings.get(key)) for key in ("source", "detect_source")]
    return {split_url(url, SCHEMES, "A camera's").hostname for url in urls if "://" in url}


def _with_live_view(site: Site, camera: CameraSettings, added: AddedCameras) -> CameraSettings:
    """Recordings have their live camera's areas and time zone, also in a run without the daemon's settings file.

    Otherwise an outage would count as watched with no crossing, and its privacy areas would be stored.
    """
    name = camera.name
    view = view_of(_added_camera(site, name, added[name])) if name in added else read_views(site.state).get(name)
    if not view or VIEW & camera.model_fields_set:
        return camera
    live = validated(CameraSettings, view | {"name": name, "source": "live"}, f"Camera {name!r}", MANUAL)
    settings = {key: getattr(live, key) for key in VIEW}
    return camera.model_copy(update=settings | {"time_zone": camera.time_zone or live.time_zone})


def _added_camera(site: Site, name: str, settings: dict[str, Any]) -> CameraSettings:
    """The API must not reach this machine's files, devices or environment variables. Its routes check a folder."""
    remedy = "Put such a camera into the settings file."
    if any(isinstance(value, str) and value.startswith("${") for value in settings.values()):
        raise HullprintError("A camera that is added through the API cannot use environment variables", remedy)
    urls = ("detect_source",) if settings.get("follow") else ("source", "detect_source")
    addresses = [settings[key] for key in urls if settings.get(key) is not None]
    if settings.get("ca_file") or not all("://" in str(address) for address in addresses):
        raise HullprintError("A camera that is added through the API can use only URLs and followed folders", remedy)
    camera = validated(CameraSettings, settings | {"name": name}, f"Camera {name!r}", MANUAL)
    return camera.of_site(site.state, site.time_zone)
