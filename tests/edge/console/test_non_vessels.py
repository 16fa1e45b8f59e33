from playwright.sync_api import expect

from tests.browser import confirm, press
from tests.edge.painted import RED


def test_an_id_is_marked_as_not_a_vessel_and_the_mark_is_removed(serve):
    harbour = serve(RED)
    page = harbour.open(f"vessel/{harbour.ids()[0]}")
    press(page, "Not a vessel")
    confirm(page, "Not a vessel")
    expect(page.get_by_role("link", name="Not vessels")).to_be_visible()
    harbour.pass_again(RED)
    page.goto(f"/#/passage/{harbour.of_kind('track.ended')[-1]['track_id']}")
    expect(page.locator("main")).to_contain_text("An operator marked this thing as not a vessel")

    page.goto("/#/non-vessels")
    expect(page.locator(".row")).to_contain_text("east")
    press(page, "Remove")
    confirm(page, "Remove")
    expect(page.locator("main")).to_contain_text("Nothing is marked")
    harbour.pass_again(RED)
    assert len(harbour.ids()) == 2
