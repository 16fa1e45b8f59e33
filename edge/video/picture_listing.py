"""Lists the pictures of a folder, quickly enough to do so every second."""

import filecmp
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge.core.pictures import PICTURE_SUFFIXES
from edge.video.source import HIDDEN, is_own_file

SUFFIXES = tuple(PICTURE_SUFFIXES)
RECENT_NS = 86_400 * 10**9
OLD_FILES_PER_SCAN = 5000
NEWEST = re.compile("latest|last|newest|current", re.IGNORECASE)  # in the name of a copy of the newest picture


class FileVersion(NamedTuple):
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileVersion":
        return cls(status.st_size, status.st_mtime_ns)

    def __str__(self) -> str:
        return f"{self.size} {self.modified_ns}"


Listing = dict[Path, FileVersion]


def list_pictures(folder: Path) -> Listing:
    """The pictures in the folder and its subfolders. Many cameras make a subfolder for each day."""
    watch = FolderWatch(folder)
    return watch.settled(watch.changes())


class FolderWatch:
    """Paths are plain strings here, because making 100,000 `Path` objects takes a second."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, FileVersion] = {}
        self._scans = 0

    def changes(self) -> dict[str, FileVersion]:
        """The files that are new or have changed. Old files are looked at in turn, a part of them in each scan."""
        self._scans += 1
        parts = len(self._known) // OLD_FILES_PER_SCAN + 1
        recent_ns = time.time_ns() - RECENT_NS
        listed = {}
        changed = {}
        for entry in _entries(str(self._folder)):
            version = self._known.get(entry.path)
            if not version or version.modified_ns > recent_ns or (hash(entry.path) + self._scans) % parts == 0:
                try:
                    found = FileVersion.of(entry.stat())
                except FileNotFoundError:  # it was renamed or deleted meanwhile
                    continue
                if found != version:
                    changed[entry.path] = found
                version = found
            listed[entry.path] = version
        self._known = listed
        return changed

    def settled(self, changes: dict[str, FileVersion]) -> Listing:
        """Those that have not changed again, without links and copies that only stand for another picture."""
        settled = {}
        for name, version in changes.items():
            path = Path(name)
            del self._known[name]  # the next scan finds it again, unless it has settled
            with suppress(OSError):
                if FileVersion.of(path.stat()) == version:
                    if is_own_file(path, self._folder) and not self._is_copy(path, version):
                        settled[path] = version
                    self._known[name] = version
        return settled

    def find_again(self, paths: Iterable[Path]) -> None:
        """The next scan takes these for new."""
        for path in paths:
            del self._known[str(path)]

    def _is_copy(self, path: Path, version: FileVersion) -> bool:
        if not NEWEST.match(path.name) or any(map(str.isdigit, path.stem)):
            return False
        alike = (Path(other) for other, known in self._known.items() if known.size == version.size)
        return any(not NEWEST.match(other.name) and filecmp.cmp(path, other, shallow=False) for other in alike)


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not entry.name.startswith(HIDDEN):
                    with suppress(FileNotFoundError):
                        yield from _entries(entry.path)
            elif entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith("."):
                yield entry
