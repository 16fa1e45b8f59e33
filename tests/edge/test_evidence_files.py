"""The full frame and the clip of each passage."""

import hashlib
import io
import json
import threading
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import av
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edge.app.maintenance import Maintenance
from edge.cli.main import app
from edge.core.pictures import read_picture
from edge.core.settings import Limits
from edge.identity.corrections import Corrections
from edge.store import media as media_module
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.retention import Retention
from edge.video.clips import as_mp4, shown_span
from edge.video.packet_buffer import PacketBuffer
from edge.video.reader import read_frames
from edge.video.recordings import RecordingFolder
from tests.edge.painted import GREEN, RED, Harbour, painting, procession, watch
from tests.edge.test_recordings import START, lock, record, shades, source
from tests.edge.test_video import encoded
from tests.edge.test_web import client
from tests.support import of_kind

H265 = {"x265-params": "log-level=none:keyint=4:pools=none:frame-threads=1"}


def decoded(video):
    with av.open(video) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def buffered(frames, keep_s=60):
    buffer = PacketBuffer(keep_s)
    for frame in frames:
        buffer.add(frame, frame.stream_s)
    return buffer


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{suffix}", "libx264", {"bf": "2", "g": "4"}) for suffix in ("mp4", "ts", "avi", "h264")),
        ("a.mkv", "libx265", H265),
        ("a.avi", "mjpeg", {}),
    ],
)
def test_a_clip_has_exactly_the_cameras_frames(tmp_path, name, codec, options):
    frames = list(read_frames(source(encoded(tmp_path / name, codec, **options))))
    packets = buffered(frames).around(0.7, 0.15, 0.25)
    clip = decoded(io.BytesIO(as_mp4(packets)))
    first_s, last_s = shown_span(packets)
    assert 0 < first_s <= 0.6 < 0.85 <= last_s
    assert len(clip) >= 4
    for time_s, picture in clip:
        assert np.array_equal(picture, frames[round(10 * (first_s + time_s))].picture)


def test_a_clip_goes_on_across_overlapping_files(tmp_path):
    record(tmp_path, 0, shades(0, 20), g="10")
    record(tmp_path, 3, shades(15, 20), g="10")
    clip = decoded(io.BytesIO(as_mp4(buffered(RecordingFolder(source(tmp_path)).frames(None)).around(4, 2, 2))))
    shown = {round(time_s + 2, 1): round(picture.mean() / 20, 1) for time_s, picture in clip}
    assert list(shown) == pytest.approx(np.arange(10, 31) / 5)
    assert list(shown.values()) == pytest.approx(list(shown), abs=0.21)


def test_packets_are_released_up_to_the_key_frame_that_a_later_clip_needs(tmp_path):
    buffer = buffered(read_frames(source(record(tmp_path, 0, shades(0, 50), g="5"))))
    buffer.release_before(4.5)
    assert shown_span(buffer.around(9, 60, 60)) == (4, 9.8)


def test_only_recent_packets_are_kept(tmp_path):
    buffer = buffered(read_frames(source(record(tmp_path, 0, shades(0, 50), g="5"))), keep_s=3)
    assert buffer.around(2, 1, 1) == []
    assert shown_span(buffer.around(9, 60, 60)) == (6, 9.8)


@pytest.fixture
def passages(tmp_path):
    """A run in which two vessels cross a line. Returns their last events."""
    record(tmp_path / "lock", 0, procession(RED, GREEN), g="5")
    camera = lock(tmp_path / "lock")[0] | {"lines": {"gate": [[0.7, 1], [0.7, 0]]}}
    return of_kind(watch(tmp_path, [camera], evidence={"clip_s": 2}), "track.ended")


@contextmanager
def opened(state):
    with open_state(state) as database:
        yield Gallery(database)


def stored_files(state):
    return sorted(path.name for path in state.glob("evidence/*/*"))


def test_each_passage_has_the_frame_and_the_clip_of_its_crossing(tmp_path, passages):
    with opened(tmp_path / "state") as gallery:
        files = [gallery.media.of(one["track_id"]) for one in passages]
    for (frame, clip), colour, crossed_s in zip(files, (RED, GREEN), (3.3, 9.3), strict=True):
        at_s, first_s, last_s = (
            (datetime.fromisoformat(at) - START).total_seconds() for at in (frame.first_at, clip.first_at, clip.last_at)
        )
        assert first_s < crossed_s <= at_s < last_s < first_s + 3
        picture = read_picture(frame.path).astype(int)
        assert np.abs(picture - painting((colour, frame.details["box"]))).mean() < 3
        assert np.abs(picture - decoded(clip.path)[round(5 * (at_s - first_s))][1]).mean() < 2
    assert len(stored_files(tmp_path / "state")) == 4


def test_a_snapshot_keeps_its_frame(tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(painting((RED, (0.3, 0.4, 0.6, 0.6)))).save(tmp_path / "in/20261226_143000.png")
    watch(tmp_path, [{"name": "quay", "source": str(tmp_path / "in"), "snapshots": True}])
    assert [name[-4:] for name in stored_files(tmp_path / "state")] == [".jpg"]


def test_forget_and_retention_delete_the_files(tmp_path, passages):
    state = tmp_path / "state"
    with opened(state) as gallery:
        Corrections(gallery).forget(passages[0]["vessel_id"])
        gallery.media.add(passages[0]["track_id"], "frame", b"late", *[passages[0]["seen_at"]] * 2, {})
        assert [name[:36] for name in stored_files(state)] == [passages[1]["track_id"]] * 2
        assert not Retention(gallery.sql, Limits()).prune()
        frame, clip = gallery.media.of(passages[1]["track_id"])
        Retention(gallery.sql, Limits(pictures_mb=(frame.bytes + clip.bytes - 1) / 1e6)).prune()
        gallery.media.delete_unwanted()
        assert len(stored_files(state)) < 2


def test_the_daemon_deletes_old_files_beside_the_writer(tmp_path, passages, monkeypatch):
    threads = []
    unlink = Path.unlink

    def noting(path, missing_ok=False):
        threads.extend([threading.current_thread().name] if path.suffix in (".jpg", ".mp4") else [])
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", noting)
    with opened(tmp_path / "state") as gallery:
        Maintenance(Harbour(gallery.sql, limits={"pictures_mb": 1e-6}).pipeline).tick()
    assert stored_files(tmp_path / "state") == []
    assert threads
    assert not any(name.startswith("writer") for name in threads)


def test_a_file_that_a_kill_left_unrecorded_is_deleted_at_the_next_start(tmp_path, passages, monkeypatch):
    def killed(path, content):
        path.write_bytes(content)
        gallery.sql.close()

    with opened(tmp_path / "state") as gallery, pytest.raises(Exception, match="closed database"):
        monkeypatch.setattr(media_module, "write_file", killed)
        gallery.media.add(passages[0]["track_id"], "frame", b"half", *[passages[0]["seen_at"]] * 2, {})
    assert len(stored_files(tmp_path / "state")) == 5
    watch(tmp_path, lock(tmp_path / "lock"))
    assert len(stored_files(tmp_path / "state")) == 4


@pytest.mark.parametrize("with_media", [True, False])
def test_a_backup_can_hold_the_files(tmp_path, passages, with_media):
    copy_gallery(tmp_path / "state", tmp_path / "backup", with_media)
    restore_gallery(tmp_path / "backup", tmp_path / "new")
    with opened(tmp_path / "new") as gallery:
        files = [file for one in passages for file in gallery.media.of(one["track_id"])]
    assert len(files) == 4 * with_media
    assert all(hashlib.sha256(file.path.read_bytes()).hexdigest() == file.sha256 for file in files)


def test_an_export_has_times_and_checksums_and_reveals_a_changed_file(tmp_path, passages):
    def export(*options):
        line = ["gallery", "evidence", str(tmp_path / "out.zip"), "--state", str(tmp_path / "state"), *options]
        result = CliRunner().invoke(app, line)
        with ZipFile(tmp_path / "out.zip") as archive:
            sums = [one.split("  ") for one in archive.read("SHA256SUMS").decode().splitlines()]
            holds = [hashlib.sha256(archive.read(name)).hexdigest() == checksum for checksum, name in sums]
            return result.exit_code, holds, json.loads(archive.read("manifest.json"))["passages"]

    status, holds, (passage,) = export("--since", "2026-12-26T14:30:07Z")
    assert (status, holds, passage["track_id"]) == (0, [True] * 3, passages[1]["track_id"])
    assert passage["first_at"] < passage["files"][0]["first_at"] < passage["last_at"]
    next(tmp_path.glob(f"state/evidence/*/{passages[0]['track_id']}*.jpg")).write_bytes(b"edited")
    status, holds, (passage,) = export("--vessel", passages[0]["vessel_id"])
    assert (status, holds, passage["files"][0]["intact"]) == (1, [False, True, True], False)


def test_the_api_serves_the_files(tmp_path, passages):
    with open_state(tmp_path / "state") as database:
        api = client(Harbour(database))
        route = f"/api/passages/{passages[0]['track_id']}"
        frame, clip = api.get(f"{route}/evidence").json()
        assert hashlib.sha256(api.get(f"{route}/frame.jpg").content).hexdigest() == frame["sha256"]
        part = api.get(f"{route}/clip.mp4", headers={"Range": "bytes=4-7"})
        assert (part.status_code, part.content, clip["codec"]) == (206, b"ftyp", "h264")
        assert len(ZipFile(io.BytesIO(api.get(f"{route}/evidence.zip").content)).namelist()) == 4
        assert api.get("/api/passages/none/clip.mp4").status_code == 404
