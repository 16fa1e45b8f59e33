"""Passages' frames and clips as a ZIP file, with their times and checksums."""

import hashlib
import json
from collections.abc import Iterable
from typing import IO, Any
from zipfile import ZipFile

from edge.core.events import timestamp
from edge.store.gallery import Gallery
from edge.store.listing import Listing

FORMAT_VERSION = 1
PASSAGE_FIELDS = ("track_id", "vessel_id", "name", "camera", "first_at", "last_at", "verdict", "confirmed", "crossings")


def write_archive(gallery: Gallery, track_ids: Iterable[str], out: IO[bytes]) -> list[str]:
    """Returns the names of the files that are missing, or have changed since they were stored.

    `SHA256SUMS` has the checksums from when they were stored, so `sha256sum --check` finds those files too.
    """
    passages = []
    checksums = {}
    changed = []
    with ZipFile(out, "w") as archive:
        for track_id in track_ids:
            passage = Listing(gallery).passage(track_id)
            files: list[dict[str, Any]] = []
            for file in gallery.media.recorded(track_id):
                name = f"{passage['first_at'][:19].replace(':', '')}Z_{track_id}/{file.kind}{file.path.suffix}"
                try:
                    content = file.path.read_bytes()
                except FileNotFoundError:
                    if file not in gallery.media.recorded(track_id):  # retention has just deleted it
                        continue
                    is_intact = False
                else:
                    archive.writestr(name, content)
                    is_intact = hashlib.sha256(content).hexdigest() == file.sha256
                checksums[name] = file.sha256
                changed += [] if is_intact else [name]
                files.append({"path": name} | file.described() | {"intact": is_intact})
            passages.append({field: passage[field] for field in PASSAGE_FIELDS} | {"files": files})
        header = {"format_version": FORMAT_VERSION, "node": gallery.node, "exported_at": timestamp()}
        manifest = json.dumps(header | {"passages": passages}, indent=2, ensure_ascii=False).encode()
        archive.writestr("manifest.json", manifest)
        checksums["manifest.json"] = hashlib.sha256(manifest).hexdigest()
        archive.writestr("SHA256SUMS", "".join(f"{checksum}  {name}\n" for name, checksum in checksums.items()))
    return changed
