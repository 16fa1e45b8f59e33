"""Gets the public archive at its pinned commit, and unpacks its snapshots and their types."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.support import ROOT

URL = "https://github.com/elsheikh21/venice-boats-classification"
COMMIT = "62dd46bcfe845b1197e4e84bf637561d28783ec9"
FOLDER = ROOT / "runs/canal-week"
# How the archive's classes begin. The others are water, parts of boats, several boats, and the fire brigade's few.
CLASSES = {
    "ambulance": ("Ambulanza",),
    "bus": ("Vaporetto",),
    "cargo": ("Motobarca", "Motopontone", "Mototopo"),
    "ferry": ("Alilaguna", "Motoscafo"),
    "police": ("Polizia",),
    "refuse": ("Raccolta",),
    "rowed": ("Caorlina", "Gondola", "Sandolo"),
    "small": ("Barchino", "Cacciapesca", "Patanella", "Sanpierota", "Topa"),
    "taxi": ("Lancia",),
}


class Week(NamedTuple):
    snapshots: Path
    types: dict[str, str]  # by a snapshot's name, if it shows one whole boat


def unpacked(archive=URL):
    """`archive` is a git URL, or the folder of a clone. It is read only the first time."""
    if not (done := FOLDER / "types.json").exists():
        shutil.rmtree(FOLDER / "snapshots", ignore_errors=True)
        (FOLDER / "snapshots").mkdir(parents=True)
        with TemporaryDirectory(dir=FOLDER) as scratch:
            repository = archive if Path(archive).is_dir() else _fetched(archive, scratch)
            _git(repository, "archive", "--output", tar := Path(scratch, "archive.tar"), COMMIT)
            (types := Path(scratch, "types.json")).write_text(json.dumps(_unpack(tar, FOLDER / "snapshots")))
            types.replace(done)
    return Week(FOLDER / "snapshots", json.loads(done.read_text()))


def _fetched(url, folder):
    _git(folder, "init", "--quiet", "--bare")
    _git(folder, "fetch", "--quiet", "--depth", "1", "--", url, COMMIT)
    return folder


def _git(folder, *arguments):
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}  # GitHub asks for a password if a repository has gone
    if subprocess.run(["git", "-C", folder, *arguments], env=environment).returncode:
        raise SystemExit(f"error: Commit {COMMIT} of the archive cannot be had. Give --archive a clone of {URL}.")


def _unpack(tar, snapshots):
    """The first five days have a folder for each class. The last has a list."""
    classes, listed = {}, {}
    with tarfile.open(tar) as members:
        for member in filter(tarfile.TarInfo.isfile, members):
            path = PurePosixPath(member.name)
            content = members.extractfile(member).read()
            if path.suffix == ".jpg":
                (snapshots / path.name).write_bytes(content)
                classes[path.name] = path.parent.name
            elif path.name == "ground_truth.txt":
                listed = dict(line.split(";") for line in content.decode().splitlines())
    classes |= listed
    return {file: name for file in sorted(classes) for name in CLASSES if classes[file].startswith(CLASSES[name])}
