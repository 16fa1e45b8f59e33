"""What a camera's `source` refers to, and how to name it without its secrets."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal, Self
from urllib.parse import SplitResult, quote, urlsplit

from edge.core.errors import HullprintError
from edge.core.pictures import is_picture
from edge.core.settings import CameraSettings

SCHEMES = ("rtsp", "rtsps", "http", "https")
RECORDING_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".webm")
VIDEO_SUFFIXES = frozenset(
    {*RECORDING_SUFFIXES, ".m4v", ".ts", ".mts", ".m2ts", ".flv", ".asf", ".wmv", ".mpg", ".dav"}
    | {".h264", ".h265", ".264", ".265", ".hevc", ".mjpeg"}
)
HIDDEN = (".", "@", "#recycle", "$RECYCLE", "lost+found")  # systems keep thumbnails and deleted files in these
PICTURES_PER_VIDEO = 2  # a recorder may keep a preview or two beside each video
URL_REMEDY = "Check the address, the user and the password."
DEVICE_FORMAT = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")


def parse_argument(argument: str) -> dict[str, str]:
    """The settings of a `[NAME=]SOURCE` on the command line."""
    named = re.fullmatch(r"([^=:]+)=(.+)", argument, re.DOTALL)
    if named and ("://" in argument or not Path(argument).exists()):
        return {"name": named[1], "source": named[2]}
    if "://" in argument:
        return {"name": split_url(argument, SCHEMES, "A camera's").hostname or "", "source": argument}
    path = Path(argument)
    return {"name": path.resolve().name if path.is_dir() else path.stem, "source": argument}


def split_url(url: str, schemes: tuple[str, ...], whose: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        # An unescaped / # or ? in a password moves the rest of it out of the host part.
        is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0
        if is_valid and (parts.password is not None or "@" not in parts.path + parts.fragment):
            return parts
    except ValueError:
        pass
    raise HullprintError(
        f"{whose} URL is not of the form {schemes[0]}://HOST[:PORT] (or {', '.join(schemes[1:])})",
        "If its password holds @ : / # ? or %, give `user` and `password` as settings of their own.",
    )


def video_files(folder: Path) -> list[Path]:
    """The videos in the folder and its subfolders."""
    found = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(HIDDEN)]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return [path for path in found if path.suffix.lower() in VIDEO_SUFFIXES and is_own_file(path, folder)]


def is_own_file(path: Path, folder: Path) -> bool:
    """A link to another file of the folder, such as to the newest, is not one."""
    return path.is_file() and not (path.is_symlink() and path.resolve().is_relative_to(folder.resolve()))


def holds_recordings(folder: Path) -> bool:
    videos = len(video_files(folder))
    return videos > 0 and sum(map(is_picture, folder.iterdir())) <= PICTURES_PER_VIDEO * videos


@dataclass(frozen=True)
class Source:
    camera: CameraSettings
    kind: Literal["recording", "recordings", "folder", "stream", "device", "loop", "snapshots"]
    address: str = field(repr=False)
    shown: str  # the address without secrets, for messages

    @property
    def live(self) -> bool:
        return self.kind in ("stream", "device", "loop") or self.camera.follow

    @property
    def scheme(self) -> str:
        """Empty if the source is not a URL."""
        return self.address.partition("://")[0] if "://" in self.shown else ""

    @property
    def may_be_polled(self) -> bool:
        return self.kind == "stream" and self.scheme.startswith("http")

    @property
    def needs_pacing(self) -> bool:
        """Its frames come in bursts, as in HLS, and must be slowed to real time."""
        return self.kind == "loop" or self.address.partition("?")[0].lower().endswith(".m3u8")

    def for_detection(self) -> "Source | None":
        """The camera's smaller stream. None if it does not go with this source, as when that is a recording."""
        if not self.camera.detect_source or self.kind not in ("stream", "recording") or self.camera.snapshots:
            return None
        small = Source.of(self.camera.model_copy(update={"source": self.camera.detect_source}))
        return small if small.kind == self.kind else None

    @classmethod
    def of(cls, camera: CameraSettings, looped: bool = False) -> Self:
        """With `looped`, a video file is repeated as if it were a live camera."""
        given = camera.source.get_secret_value()
        if "://" in given:
            return cls._of_url(camera, split_url(given, SCHEMES, f"Camera {camera.name}'s"))
        path = Path(given).expanduser()
        is_device = given.startswith(("device:", "/dev/video")) or path.is_char_device()
        if is_device and not camera.snapshots:
            return cls(camera, "device", given.removeprefix("device:"), given)
        if not (path.exists() or camera.follow):  # a followed folder may be mounted later
            shown = given.rpartition("@")[2]  # it may be a URL with a password, typed without its scheme
            raise HullprintError(f"{shown} does not exist", "Give a video file, a folder of frames, a device or a URL.")
        if camera.snapshots:
            if path.exists() and not path.is_dir():
                raise HullprintError(
                    f"{given} is not a folder of snapshots", "Give the folder that holds the pictures."
                )
            return cls(camera, "snapshots", str(path.absolute()), given)
        if path.is_dir():
            return cls(camera, "recordings" if holds_recordings(path) else "folder", str(path.absolute()), given)
        # Absolute, so that FFmpeg cannot take the start of a name such as `12:30.mp4` for a protocol.
        return cls(camera, "loop" if looped else "recording", str(path.absolute()), given)

    @classmethod
    def _of_url(cls, camera: CameraSettings, url: SplitResult) -> Self:
        host = url.netloc.rpartition("@")[2]
        if camera.user or camera.password:
            user = quote(camera.user.get_secret_value(), safe="") if camera.user else url.username or ""
            password = quote(camera.password.get_secret_value(), safe="") if camera.password else url.password or ""
            url = url._replace(netloc=f"{user}:{password}@{host}")
        is_file = url.scheme.startswith("http") and PurePosixPath(url.path).suffix.lower() in RECORDING_SUFFIXES
        is_file = is_file and not url.query  # restreamers serve live video as `stream.mp4?src=NAME`
        if camera.snapshots and (is_file or not url.scheme.startswith("http")):
            cause = f"Camera {camera.name} is video, and is set to give snapshots"
            raise HullprintError(cause, "Give a folder or the HTTP URL of a picture, or do not set `snapshots`.")
        # Some cameras take their password in the path or the query, so neither is ever shown.
        return cls(camera, "recording" if is_file else "stream", url.geturl(), f"{url.scheme}://{host}")


class FrozenError(HullprintError):
    """A polled camera answers, but always with the picture that has this digest."""

    def __init__(self, source: Source, digest: str) -> None:
        remedy = "Restart it. If it takes a picture only now and then, set its `snapshots` or raise its `poll_s`."
        super().__init__(f"{source.shown} keeps sending the same picture", remedy)
        self.digest = digest
