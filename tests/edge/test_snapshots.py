"""Snapshots as a source, with the painted models."""

import io
import os
import threading
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import ExifTags, Image

from edge.app.camera_worker import CameraWorker
from edge.cli.evaluate.folders import evaluate_folder
from edge.core.boxes import Detections
from edge.core.errors import HullprintError
from edge.core.pictures import read_picture
from edge.core.settings import CameraSettings, Site
from edge.register.reports import Reports
from edge.store.register_filter import Filter
from edge.video.capture_time import capture_time
from edge.video.feeds import Feeds
from edge.video.picture_listing import list_pictures
from edge.video.snapshots import SnapshotFolder
from edge.video.source import Source
from edge.video.status import StatusChange
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedDetector, PaintedModels, painting
from tests.support import Node, wait_for

MIDDLE = (0.3, 0.4, 0.6, 0.6)
BEHIND = (0.3, 0.1, 0.6, 0.3)
FILE_DATE = datetime(2026, 10, 25, 0, 31, tzinfo=UTC)


def jpeg(*vessels, **options):
    content = io.BytesIO()
    Image.fromarray(painting(*vessels)).save(content, "JPEG", quality=95, **options)
    return content.getvalue()


def upload(folder, name, *vessels):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg(*vessels))
    return path


def camera(folder, name="east", **settings):
    return {"name": name, "source": str(folder), "snapshots": True, "time_zone": "UTC"} | settings


def decide(harbour, detector=None):
    """Process every snapshot in the harbour's folders that is not decided yet."""
    feeds = Feeds([Source.of(one) for one in harbour.site.cameras])
    camera_workers = {
        one.name: CameraWorker(one, harbour.site, detector or PaintedDetector()) for one in harbour.site.cameras
    }
    for item in feeds.read(camera_workers, threading.Event(), harbour.pipeline.decided):
        if not isinstance(item, StatusChange):
            harbour.pipeline.process(item)
    for name in camera_workers:
        harbour.pipeline.end_tracks(name)
    return harbour


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "uploads").mkdir()
    return tmp_path / "uploads"


@pytest.mark.parametrize(
    ("name", "utc"),
    [
        ("20260304_055619_05519", "2026-03-04 04:56:19"),
        ("192.168.1.64_01_20260704143000123_MOTION_DETECTION", "2026-07-04 12:30:00.123"),
        ("Quay 2_00_20260304143000", "2026-03-04 13:30:00"),
        ("cam_2019_2026-03-04_14-30-00", "2026-03-04 13:30:00"),
        ("Image 2026-03-04 at 14.30.00", "2026-03-04 13:30:00"),
        ("Screenshot 2026-03-04 at 2.30.00\u202fPM", "2026-03-04 13:30:00"),
        ("2026-03-04 12.05.00 AM", "2026-03-03 23:05:00"),
        ("20260304T143000Z", "2026-03-04 14:30:00"),
        ("20260304_143000_UTC", "2026-03-04 14:30:00"),
        ("2026-03-04T14:30:00.5-05:00", "2026-03-04 19:30:00.5"),
        ("20260304_143000-0100", "2026-03-04 13:30:00"),  # a counter
        ("20261025_023000", "2026-10-25 00:30:00"),  # the first 02:30 of that night, by the file's date
        ("04-03-2026_14-30-00", "2026-10-25 00:31:00"),  # March or April, so the file's date is taken
        ("20261399_143000", "2026-10-25 00:31:00"),
        ("quay/2026-03-04_14-30-00-250000", "2026-03-04 13:30:00.25"),  # MediaMTX
        ("2026-03-04/14/quay/30.00", "2026-03-04 14:30:00"),  # Frigate, in UTC
        ("clips/quay-1772634600.5-ab12cd", "2026-03-04 14:30:00.5"),
        ("1772634600250", "2026-03-04 14:30:00.25"),
        ("2026-03-04/001/dav/14/14.30.00-14.31.10[M][0@0][0]", "2026-03-04 13:30:00"),  # Dahua
        ("2026-03-04/001/jpg/14/30/05[M][0@0][0]", "2026-03-04 13:30:05"),
        ("2026-03-04/001/jpg/14/30.05[M][0@0][0]", "2026-03-04 13:30:05"),
        ("Camera1/2026-03-04/14-30-00", "2026-03-04 13:30:00"),  # motionEye
        ("quay--2026-03-04--14h30", "2026-03-04 13:30:00"),
        ("2026-03-04/134703/00012-capture", "2026-10-25 00:31:00"),  # ZoneMinder's event id
        ("20260304_0012", "2026-10-25 00:31:00"),  # a counter
        ("serial1234567890", "2026-10-25 00:31:00"),
        ("IMG_0042", "2026-10-25 00:31:00"),
    ],
)
def test_a_time_is_read_from_the_name(tmp_path, name, utc):
    taken = capture_time(tmp_path / f"{name}.jpg", FILE_DATE.timestamp(), ZoneInfo("Europe/Rome"))
    assert taken == datetime.fromisoformat(utc + "Z")


@pytest.mark.parametrize(
    ("name", "tags", "utc"),
    [
        ("a", {"DateTimeOriginal": "2026:03:04 14:30:00"}, "2026-03-04 13:30:00"),
        ("a", {"DateTimeOriginal": "2026:03:04 14:30:00", "OffsetTimeOriginal": "-03:00"}, "2026-03-04 17:30:00"),
        ("a", {"DateTimeOriginal": "0000:00:00 00:00:00"}, "2026-10-25 00:31:00"),
        ("20260101_120000", {"DateTimeOriginal": "2026:03:04 14:30:00"}, "2026-01-01 11:00:00"),
    ],
)
def test_exif_comes_after_the_name_and_before_the_files_date(tmp_path, name, tags, utc):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[tag]: value for tag, value in tags.items()})
    path = tmp_path / f"{name}.jpg"
    path.write_bytes(jpeg(exif=exif))
    assert capture_time(path, FILE_DATE.timestamp(), ZoneInfo("Europe/Rome")) == datetime.fromisoformat(utc + "Z")


def test_each_picture_is_a_passage_at_its_own_time(database, folder):
    upload(folder, "b/z_20260304_100000.jpg", (RED, MIDDLE))
    upload(folder, "a_20260305_090000.JPG", (RED, MIDDLE))
    upload(folder, "m_20260304_110000.jpg")
    upload(folder, "@eaDir/20260304_120000.jpg", (BLUE, MIDDLE))
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    first = ("b/z_20260304_100000.jpg", "2026-03-04T10:00:00.000Z", 0)
    second = ("a_20260305_090000.JPG", "2026-03-05T09:00:00.000Z", 23 * 3600)
    kinds = ["track.started", "identity.new", "track.ended", "track.started", "identity.matched", "track.ended"]
    assert [event["type"].removeprefix("hullprint.") for event in harbour.events] == kinds
    assert [(one["file"], one["seen_at"], one["stream_s"]) for one in harbour.of_kind("")] == [first] * 3 + [second] * 3
    assert harbour.of_kind("identity.matched")[0]["previous"]["time"] == first[1]
    assert [(one["first_at"], one["last_at"]) for one in Reports(harbour.gallery, None).passages(Filter())] == [
        (first[1],) * 2,
        (second[1],) * 2,
    ]


def test_look_alikes_in_one_picture_are_two_vessels_and_are_never_merged(database, folder):
    upload(folder, "20260304_100000.jpg", (RED, BEHIND), (RED, MIDDLE))
    upload(folder, "20260304_110000.jpg", (RED, MIDDLE))
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    assert harbour.verdicts() == [("new", 0), ("new", 1), ("uncertain", None)]


def test_other_pictures_are_not_in_view_together_even_in_one_second_or_out_of_order(database, folder):
    upload(folder, "20260304_100000_1.jpg", (RED, MIDDLE))
    upload(folder, "20260304_100000_2.jpg", (RED, BEHIND))
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    upload(folder, "20260304_090000.jpg", (RED, MIDDLE))
    assert decide(harbour).verdicts() == [("new", 0), ("matched", 0), ("matched", 0)]
    assert harbour.of_kind("identity.matched")[-1]["previous"] is None


@pytest.mark.parametrize(
    ("boxes", "decided"),
    [
        ([(0, 0.4, 0.5, 0.6)], 1),
        ([(0.6, 0.4, 0.995, 0.6)], 1),
        ([(0, 0.4, 1, 0.6)], 1),
        ([(0.2, 0.3, 0.6, 0.6), (0.45, 0.4, 0.9, 0.7)], 2),
        ([(0.2, 0.3, 0.8, 0.6), (0.25, 0.3, 0.45, 0.55)], 1),  # the second is a part of the first
    ],
)
def test_a_new_vessel_gets_an_id_though_it_scores_low_or_is_cut_off_or_overlapped(database, folder, boxes, decided):
    upload(folder, "20260304_100000.jpg", *zip((RED, GREEN), boxes, strict=False))
    harbour = Harbour(database, cameras=[camera(folder)])
    found = Detections(np.array(boxes), np.full(len(boxes), harbour.site.identity.still_score - 0.01))

    class FixedDetector(PaintedDetector):
        def __call__(self, _picture, least_score):
            return found[found.scores >= least_score]

    decide(harbour, FixedDetector())
    assert harbour.verdicts() == [("new", number) for number in range(decided)]


def test_travel_times_hold_between_folders(database, folder):
    upload(folder, "east/20260304_100000.jpg", (RED, MIDDLE))
    upload(folder, "east/20260304_110000.jpg", (GREEN, MIDDLE))
    upload(folder, "west/20260304_103000.jpg", (RED, MIDDLE))
    upload(folder, "west/20260304_110100.jpg", (GREEN, MIDDLE))
    cameras = [camera(folder / name, name) for name in ("east", "west")]
    identity = {"least_travel": [{"between": ["east", "west"], "seconds": 300}]}
    harbour = decide(Harbour(database, cameras=cameras, identity=identity))
    assert harbour.verdicts() == [("new", 0), ("matched", 0), ("new", 1), ("new", 2)]


def test_a_picture_is_stored_whole_or_not_at_all_and_a_restart_goes_on_from_it(database, folder):
    upload(folder, "20260304_100000.jpg", (RED, MIDDLE))
    upload(folder, "20260304_110000.jpg", (GREEN, BEHIND), (BLUE, MIDDLE))
    database.execute("""CREATE TRIGGER full BEFORE INSERT ON snapshots WHEN new.file LIKE '%110000%'
                        BEGIN SELECT raise(ABORT, 'full'); END""")
    with pytest.raises(Exception, match="full"):
        decide(Harbour(database, cameras=[camera(folder)]))
    database.execute("DROP TRIGGER full")
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    assert [one["file"] for one in harbour.of_kind("")] == ["20260304_100000.jpg"] + ["20260304_110000.jpg"] * 6
    assert len(harbour.gallery.vessels) == 3


def test_a_name_that_is_used_again_is_a_new_passage_and_a_touched_file_is_not(database, folder):
    path = upload(folder, "latest.jpg", (RED, MIDDLE))
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    os.utime(path, (1e9, 1e9))
    assert decide(harbour).verdicts() == [("new", 0)]
    upload(folder, "latest.jpg", (GREEN, MIDDLE))
    assert decide(harbour).verdicts() == [("new", 0), ("new", 1)]


def test_a_file_that_is_moved_is_not_decided_again_and_one_of_the_same_size_and_date_is(database, folder):
    names = "20261226_143000.jpg", "gate.jpg", "20261226_160000.jpg"
    for name in names:
        os.utime(upload(folder, name, (RED, MIDDLE)), (FILE_DATE.timestamp(),) * 2)
    harbour = decide(Harbour(database, cameras=[camera(folder)]))
    (folder / "archive").mkdir()
    for name, moved in zip(names, ("east-20261226_143000.jpg", "gate.jpg", "20261226_170000.jpg"), strict=True):
        (folder / name).rename(folder / "archive" / moved)
    files = [one["file"] for one in decide(harbour).of_kind("track.started")]
    assert files[3:] == ["archive/20261226_170000.jpg"]


@pytest.mark.parametrize("filler", [b"", b"\0"], ids=["cut short", "preallocated"])
def test_a_half_written_file_waits_and_does_not_delay_the_others(folder, monkeypatch, caplog, filler):
    monkeypatch.setattr("edge.video.snapshots.SCAN_EVERY_S", 0.01)
    whole = jpeg((RED, MIDDLE))
    (folder / "20260304_100000.jpg").write_bytes(whole[:-400] + filler * 400)
    upload(folder, "20260304_110000.jpg", (GREEN, MIDDLE))
    source = Source.of(CameraSettings(**camera(folder, follow=True)))
    with closing(Feeds([source]).feed(source, threading.Event(), lambda *_: {})) as feed:
        assert next(feed).status == "online"
        assert next(feed).file == "20260304_110000.jpg"
        assert "20260304_100000.jpg" in caplog.text
        (folder / "20260304_100000.jpg").write_bytes(whole)
        assert next(feed).file == "20260304_100000.jpg"
        folder.rename(folder.with_name("unmounted"))
        assert next(feed).status == "offline"


def test_a_followed_folder_may_be_missing_at_the_start_and_an_old_file_may_be_overwritten(folder, monkeypatch):
    monkeypatch.setattr("edge.video.snapshots.SCAN_EVERY_S", 0.01)
    monkeypatch.setattr("edge.video.picture_listing.OLD_FILES_PER_SCAN", 1)
    source = Source.of(CameraSettings(**camera(folder / "mount", follow=True)))
    with closing(Feeds([source]).feed(source, threading.Event(), lambda *_: {})) as feed:
        assert next(feed).status == "offline"
        for name in "abc":
            os.utime(upload(folder, f"mount/{name}.jpg", (RED, MIDDLE)), (1e9, 1e9))
        assert next(feed).status == "online"
        assert [next(feed).file for _ in range(3)] == ["a.jpg", "b.jpg", "c.jpg"]
        upload(folder, "mount/b.jpg", (GREEN, MIDDLE))
        assert next(feed).file == "b.jpg"


def test_a_picture_that_the_disk_fails_to_give_is_tried_again(folder, monkeypatch, caplog):
    monkeypatch.setattr("edge.video.snapshots.SCAN_EVERY_S", 0.01)
    for name in "ab":
        os.utime(upload(folder, f"{name}.jpg", (RED, MIDDLE)), (1e9, 1e9))
    source = Source.of(CameraSettings(**camera(folder, follow=True)))
    with closing(Feeds([source]).feed(source, threading.Event(), lambda *_: {})) as feed:
        assert (next(feed).status, next(feed).file) == ("online", "a.jpg")
        away = folder.rename(folder.with_name("unmounted"))
        assert next(feed).status == "offline"
        upload(away, "c.jpg", (GREEN, MIDDLE))
        away.rename(folder)
        assert (next(feed).status, next(feed).file, next(feed).file) == ("online", "b.jpg", "c.jpg")
    assert caplog.text.count("b.jpg") == 1


def test_a_link_to_the_newest_picture_or_a_copy_of_it_is_not_another(folder, tmp_path):
    newest = upload(folder, "2026-03-04/14-30-00.jpg", (RED, MIDDLE))
    (folder / "now.jpg").symlink_to(newest)
    (folder / "lastsnap.jpg").hardlink_to(newest)
    upload(folder, "latest.jpg", (RED, MIDDLE))
    (folder / "stored elsewhere.jpg").symlink_to(upload(tmp_path, "other.jpg", (GREEN, MIDDLE)))
    assert set(list_pictures(folder)) == {newest, folder / "stored elsewhere.jpg"}


def test_copied_pictures_without_a_time_are_refused_unless_a_start_is_given(folder):
    for number in range(10):
        os.utime(upload(folder, f"{number}.jpg"), (1e9, 1e9))
    with pytest.raises(HullprintError, match=r"10 pictures.*dates are those of a copy"):
        SnapshotFolder(Source.of(CameraSettings(**camera(folder))))
    snapshots = SnapshotFolder(Source.of(CameraSettings(**camera(folder, start="2026-03-04T10:00:00"))))
    assert snapshots.check() == "10 snapshots, from 2026-03-04T10:00:00.000Z to 2026-03-04T10:09:00.000Z"


def test_a_followed_folder_survives_a_kill(tmp_path, folder):
    upload(folder, "20260304_100000.jpg", (RED, MIDDLE))
    with Node(tmp_path / "node") as node:
        node.start("--snapshots", "--follow", f"quay={folder}")
        wait_for(lambda: node.of_kind("track.ended"))
        for minute in range(10, 30):
            upload(folder, f"20260304_10{minute}00.jpg", (RED, MIDDLE))
        wait_for(lambda: len(node.of_kind("track.ended")) > 3)
        node.kill()
        upload(folder, "20260304_090000.jpg", (RED, MIDDLE))
        node.start("--snapshots", f"quay={folder}").finish()
        # An event may be written twice after a kill, with the same id.
        decided = {one["id"]: one["data"]["file"] for one in node.events() if ".identity." in one["type"]}
    assert sorted(decided.values()) == sorted(path.name for path in folder.iterdir())


LABELS = """file,vessel,left,top,right,bottom
20260304_100000.jpg,anna,0.3,0.4,0.6,0.6
20260304_110000.jpg,berta,0.3,0.4,0.6,0.6
20260304_120000.jpg,anna,0.3,0.4,0.6,0.6
20260304_130000.jpg,clara,0.3,0.4,0.6,0.6
20260304_140000.jpg,berta,0.3,0.4,0.6,0.6
"""
HEADER, *ROWS = LABELS.splitlines()


@pytest.fixture
def labelled(folder, monkeypatch):
    """Anna is recognised, Clara is taken for Berta, and Berta's return is not found."""
    monkeypatch.setattr("edge.cli.evaluate.snapshots.Models", PaintedModels)
    for hour, colour in zip(range(10, 14), (RED, GREEN, RED, GREEN), strict=True):
        upload(folder, f"20260304_{hour}0000.jpg", (BLUE, BEHIND), (colour, MIDDLE))
    upload(folder, "20260304_140000.jpg")
    return folder


@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        "\ufeffCanal, March\r\n" + LABELS.upper().replace(",", ";").replace("0.", "0,").replace("0,JPG", "0.JPG"),
        "\n".join([HEADER, *reversed(ROWS), "", ROWS[0]]),
    ],
    ids=["clean", "spreadsheet", "unsorted"],
)
def test_labelled_snapshots_are_scored(labelled, text):
    labelled.with_suffix(".csv").write_text(text, "utf-8")
    figures = evaluate_folder(labelled, Site())
    returns = {"passes": 5, "found": 0.8, "returns": 2, "wrong_matches": 1, "precision": 0.5, "recall": 0.5}
    assert figures.items() >= (returns | {"ids_per_vessel": 0.667, "queries": 4}).items()
    assert 0.5 < figures["map"] < 1  # Anna's two crops find each other first, and Berta's cannot


@pytest.mark.parametrize(
    ("row", "message"),
    [("other.jpg,anna,0.3,0.4,0.6,0.6", "no pictures named"), ("20260304_100000.jpg,anna,96,72,192,108", "in shares")],
)
def test_a_bad_label_is_named_by_its_line(labelled, row, message):
    labelled.with_name("labels.csv").write_text(LABELS + row)
    with pytest.raises(HullprintError, match=f"line 7.*{message}"):
        evaluate_folder(labelled, Site(), labelled.with_name("labels.csv"))


def test_what_is_no_folder_of_pictures_is_refused(folder):
    with pytest.raises(HullprintError, match="holds no pictures"):
        Feeds([Source.of(CameraSettings(**camera(folder)))])
    with pytest.raises(HullprintError, match="is not a folder of snapshots"):
        Source.of(CameraSettings(**camera(upload(folder, "one.jpg"))))


@pytest.mark.parametrize("size", [(64, 48), (65, 49), (70, 50)])
def test_a_jpeg_without_its_end_marker_is_read_and_one_that_is_cut_short_is_not(tmp_path, size):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)).save(path)
    whole, expected = path.read_bytes(), read_picture(path)
    path.write_bytes(whole[:-2])
    assert np.array_equal(read_picture(path), expected)
    assert np.array_equal(read_picture(io.BytesIO(whole[:-2])), expected)
    for length in range(700, len(whole) - 600, 37):
        with pytest.raises(HullprintError, match="truncated"):
            read_picture(io.BytesIO(whole[:length]))
