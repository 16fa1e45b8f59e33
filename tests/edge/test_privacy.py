"""Privacy areas, and forgetting the vessels that stay away."""

import io
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pydantic import ValidationError

from edge.alerts.watchlist import Watchlist
from edge.app.maintenance import Maintenance
from edge.core.events import timestamp
from edge.core.pictures import read_picture
from edge.core.settings import Site
from edge.identity.corrections import Corrections
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.listing import Listing
from edge.video.clips import as_mp4, without_areas
from edge.video.reader import read_frames
from tests.edge.painted import BLUE, GREEN, RED, Harbour, procession, watch
from tests.edge.test_evidence_files import H265, buffered, decoded
from tests.edge.test_recordings import source
from tests.support import of_kind, write_video

WINDOW = (0, 0, 150)  # too dark to be detected
ACROSS = [[0, 0], [1, 0], [1, 0.47], [0, 0.47]]
EVERYWHERE = [[0, 0], [0, 1], [1, 1], [1, 0]]


def shows_window(picture):
    return bool((picture[..., 2].astype(int) - picture[..., 0] > 60).any())


@pytest.mark.parametrize("has_two_streams", [False, True])
def test_a_privacy_area_is_in_no_frame_clip_crop_alert_or_annotated_video(tmp_path, has_two_streams):
    pictures = procession(RED)
    for picture in pictures:
        picture[10:40, 100:200] = picture[76:80] = WINDOW  # in a house, and along the vessel's deck
    video = str(write_video(tmp_path / "quay.mp4", pictures, g="5"))
    camera = {"name": "quay", "source": video, "privacy": [ACROSS, ACROSS], "zones": {"all": EVERYWHERE}}
    with open_state(tmp_path / "state") as database:
        Watchlist(Gallery(database)).add("zone", "quay/all", "")
    camera |= {"detect_source": video} if has_two_streams else {}
    (alert,) = of_kind(watch(tmp_path, [camera], options={"annotate": tmp_path / "out.mp4"}), "alert")
    with open_state(tmp_path / "state") as database:
        gallery = Gallery(database)
        files = {one.kind: one.path for one in gallery.media.of(alert["track_id"])}
        jpegs = [files["frame"].read_bytes(), Listing(gallery).picture(alert["track_id"]), b64decode(alert["picture"])]
    clip = [picture for _, picture in decoded(str(files["clip"]))]
    assert shows_window(pictures[0]) and len(clip) > 10
    shown = [*clip, *(read_picture(io.BytesIO(one)) for one in jpegs)]
    assert not any(map(shows_window, shown))
    assert all(one[..., 0].max() > 200 for one in (clip[len(clip) // 2], *shown[-3:]))  # the hull is still there
    annotated = decoded(str(tmp_path / "out.mp4"))[-1][1]
    height, width = annotated.shape[:2]
    assert not shows_window(annotated[height // 8 : height // 5, width // 3 : width // 2])


def test_a_blacked_out_clip_keeps_its_times_and_has_no_lead_in(tmp_path):
    shades = [np.full((90, 160, 3), 10 * number, np.uint8) for number in range(20)]
    video = write_video(tmp_path / "a.mkv", shades, codec="libx265", **H265)
    clip = as_mp4(buffered(read_frames(source(video))).around(2, 0.7, 0.7))
    original, hidden = decoded(io.BytesIO(clip)), decoded(io.BytesIO(without_areas(clip, [ACROSS], 16 / 9)))
    assert [at for at, _ in hidden] == pytest.approx([at for at, _ in original])
    assert [one[60:].mean() for _, one in hidden] == pytest.approx([one.mean() for _, one in original], abs=3)
    assert max(one[:36].max() for _, one in hidden) < 10


def test_a_vessel_that_stays_away_is_forgotten_unless_it_is_watched_or_kept(database):
    harbour = Harbour(database, start=datetime.now(UTC) - timedelta(days=40), limits={"vessel_days": 30})
    for colour in (RED, GREEN, BLUE, (255, 255, 255)):
        harbour.sail(colour)
    gallery = harbour.gallery
    away, watched, kept, returning = harbour.ids()
    Corrections(gallery).edit(away, "Anna")
    Watchlist(gallery).add("vessel", watched, "")
    gallery.media.keep(gallery.tracks.shown(kept)[0], "Berta")
    harbour.start = None
    harbour.sail((255, 255, 255))
    Maintenance(harbour.pipeline).tick()
    assert len(gallery.vessels) == 4  # old recordings have only just been read
    with gallery.transaction():
        gallery.sql.execute("UPDATE vessels SET enrolled_at = ?", [timestamp(datetime.now(UTC) - timedelta(days=40))])
    Maintenance(harbour.pipeline).tick()
    assert {one.id for one in gallery.vessels.present()} == {watched, kept, returning}
    assert harbour.of_kind("correction")[-1]["reason"] == "not seen for a long time"
    assert {line.split('"')[1] for line in database.iterdump() if "Anna" in line} == {"outbox"}  # it has no broker


def test_one_of_several_nodes_cannot_forget_by_age():
    with pytest.raises(ValidationError, match="shared `gallery`"):
        Site(gallery="postgresql://127.0.0.1/a", limits={"vessel_days": 30})
