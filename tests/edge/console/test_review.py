from playwright.sync_api import expect

from edge.alerts.watchlist import Watchlist
from edge.identity.corrections import Corrections
from tests.browser import PHONE, button, confirm, fits, open_tab, press
from tests.edge.doubts import WHITE, passages, set_doubts
from tests.edge.painted import BLUE, GREEN, RED


def key(page, letter, name):
    expect(button(page, name)).to_be_enabled()
    page.keyboard.press(letter)


def test_a_grid_is_joined_and_set_apart_in_three_presses_and_undone_after_a_reload(serve):
    harbour = serve(RED, GREEN, BLUE, WHITE)
    red, green, blue, white = harbour.ids()
    set_doubts(harbour, {1: {0: 0.8}, 2: {0: 0.7}, 3: {1: 0.6}})
    with harbour.gallery.transaction():
        query = "UPDATE passages SET data = json_set(data, '$.heading', 'right_to_left') WHERE track_id = ?"
        harbour.gallery.sql.execute(query, passages(harbour)[1:2])
    page = harbour.open("review")
    tiles = page.locator(".look-alikes img")
    expect(tiles).to_have_count(3)
    assert [one.evaluate("(one) => getComputedStyle(one).scale") for one in tiles.all()] == ["-1 1", "none", "none"]
    key(page, "2", "All are it")
    page.keyboard.press("2")
    key(page, "y", "The rest are it")
    expect(page.locator(".empty")).to_contain_text("Done for today")
    gallery = harbour.gallery
    assert [gallery.vessel(one).id for one in (green, blue, white)] == [red, blue, red]
    assert gallery.vessels.apart_from(gallery.vessel(red)) == {blue}

    open_tab(page, "Vessels")
    page.reload()
    open_tab(page, "Review")
    expect(page.locator(".history")).to_contain_text("2 the same · 1 set apart")
    key(page, "u", "Undo")
    expect(tiles).to_have_count(3)
    assert len(gallery.vessels) == 4
    key(page, "s", "Can't tell")
    expect(page.locator("#to-review")).to_be_empty()
    assert len(gallery.vessels) == 4


def test_it_shows_numbers_asks_before_it_merges_them_and_forgets_a_forgotten_name(serve, monkeypatch):
    monkeypatch.setattr("edge.identity.questions.DAILY_QUESTIONS", 1)
    harbour = serve().start_reading()
    for colour, *texts in ((RED, "VE 8784"), (GREEN, "VE 8978"), (BLUE,), ((255, 0, 255),)):
        harbour.pass_by(colour, *texts)
    red, green, blue, _ = harbour.ids()
    Corrections(harbour.gallery).edit(red, "Anna")
    Corrections(harbour.gallery).edit(green, "Berta")
    set_doubts(harbour, {1: {0: 0.8}, 3: {2: 0.7}})
    page = harbour.open("review")
    expect(page.locator(".question .bar")).to_contain_text("VE 8784")
    expect(page.locator(".look-alikes")).to_contain_text("VE 8978")
    key(page, "y", "Same vessel")
    expect(page.get_by_role("dialog")).to_contain_text("The name Anna stays. The name Berta moves")
    expect(page.get_by_role("dialog")).to_contain_text("Their registrations differ: VE 8784 and VE 8978")
    page.keyboard.press("n")  # it must not reach the page behind the dialog
    confirm(page, "Merge")
    expect(page.locator(".history")).to_contain_text("Anna")
    press(page, "Go on anyway")
    expect(page.locator(".question")).to_contain_text(blue[:8])

    for vessel_id in (red, blue):
        Corrections(harbour.gallery).forget(vessel_id)
    expect(page.locator(".history")).to_contain_text("A forgotten vessel")
    expect(page.locator(".empty")).to_contain_text("Done for today")
    assert "Anna" not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")


def test_on_a_phone_with_large_text_the_buttons_and_the_banner_are_whole(serve):
    harbour = serve(RED, GREEN, BLUE)
    page = harbour.open("review", PHONE)
    expect(page.locator(".empty")).to_contain_text("Nothing to review")
    Watchlist(harbour.gallery).add("vessel", harbour.ids()[0], "Has not paid its dues since the regatta in May")
    harbour.pass_again(RED)
    set_doubts(harbour, {1: {0: 0.8}, 2: {0: 0.7}})
    expect(page.locator("#to-review")).to_have_text("1")
    expect(button(page, "All are it")).to_be_enabled()
    press(page, "Other: 2")
    expect(page.locator("#alert")).to_contain_text("regatta")
    for size in ("15px", "30px"):
        page.evaluate("(size) => (document.documentElement.style.fontSize = size)", size)
        assert fits(page)
    press(page, "The rest are it")
    expect(page.locator(".empty")).to_contain_text("Done for today")
