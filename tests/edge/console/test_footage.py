"""A passage's full frame and clip."""

import re

from playwright.sync_api import expect

from edge.core.pictures import as_jpeg
from tests.browser import open_tab, press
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

    page.route("**/clip.mp4*", lambda route: route.abort())
    keep("clip", (tmp_path / "a.mp4").read_bytes(), codec="h264")
    expect(page.locator(".footage")).to_contain_text("The clip could not be loaded")
    page.unroute("**/clip.mp4*")
    press(page, "Try again")
    expect(page.locator(".footage video")).to_have_js_property("videoWidth", 320)

    press(page, "Keep")
    expect(page.locator("main")).to_contain_text("It does not expire")
    assert harbour.gallery.media.kept(ended["track_id"])
    harbour.health["evidence"] = {"frame_days": 90.0, "clip_days": 9.2, "used_mb": 4900, "limit_mb": 5000}
    open_tab(page, "Live")
    expect(page.locator(".figures")).to_contain_text(re.compile("Frames: 90 days.*clips: 9 days, 4.9 of 5.0 GB"))


def test_a_photograph_that_is_too_large_is_refused(serve):
    page = serve().open("vessels")
    page.get_by_label("Find by photograph").evaluate(
        """(input) => {
            const chosen = new DataTransfer();
            chosen.items.add(new File([new Uint8Array(17 << 20)], "large.jpg"));
            input.files = chosen.files;
            input.dispatchEvent(new Event("change"));
        }"""
    )
    expect(page.locator("main")).to_contain_text("That file is too large")
