"""A passage's full frame and clip."""

from playwright.sync_api import expect

from edge.core.pictures import as_jpeg
from tests.edge.painted import RED, painting, procession
from tests.support import write_video


def test_a_clip_plays_and_one_that_the_browser_cannot_play_is_offered_for_download(serve, tmp_path):
    harbour = serve(RED)
    (ended,) = harbour.of_kind("track.ended")

    def keep(kind, content, **details):
        times = [ended["seen_at"]] * 2
        harbour.pipeline.writer.call(harbour.gallery.media.add, ended["track_id"], kind, content, *times, details)

    keep("frame", as_jpeg(painting((RED, (0.3, 0.4, 0.6, 0.6)))), width=320, height=180, box=(0.3, 0.4, 0.6, 0.6))
    keep("clip", write_video(tmp_path / "a.mp4", procession(RED)).read_bytes(), codec="h264")
    page = harbour.open(f"passage/{ended['track_id']}")
    expect(page.locator(".footage img")).to_have_js_property("naturalWidth", 320)
    expect(page.locator(".footage video")).to_have_js_property("videoWidth", 320)
    keep("clip", write_video(tmp_path / "b.mp4", procession(RED), codec="mpeg2video").read_bytes(), codec="mpeg2video")
    page.reload()
    expect(page.get_by_role("link", name="Download the clip")).to_be_visible()
