import re

from playwright.sync_api import expect

from edge.identity.corrections import Corrections
from tests.browser import button, confirm, open_tab
from tests.edge.painted import BLUE, GREEN, RED

LIKE_RED, LIKE_GREEN, PURPLE = (255, 0, 230), (0, 255, 255), (255, 0, 255)


def key(page, letter, name):
    expect(button(page, name)).to_be_enabled()
    page.keyboard.press(letter)


def test_the_page_says_what_yes_does_and_asks_before_it_merges_a_named_vessel(serve):
    harbour = serve(RED, RED, LIKE_RED)
    red, like_red = harbour.ids()
    Corrections(harbour.gallery).edit(red, "Anna")
    Corrections(harbour.gallery).edit(like_red, "Berta")
    page = harbour.open("review")
    outcome = "Berta (1 passage) and Anna (2 passages) become one vessel. The name Anna stays. The name Berta moves"
    expect(page.locator(".consequences")).to_contain_text(outcome)
    key(page, "y", "Same vessel")
    expect(page.get_by_role("dialog")).to_contain_text(outcome)
    page.wait_for_function("() => [...document.querySelectorAll('dialog img')].filter((one) => one.naturalWidth)[1]")
    page.keyboard.press("n")  # it must not reach the page behind the dialog
    confirm(page, "Merge")
    expect(page.locator(".empty")).to_contain_text("Nothing to review")
    assert (len(harbour.gallery.vessels), harbour.gallery.vessel(like_red).name) == (1, "Anna")
    assert [one["action"] for one in harbour.of_kind("correction")][2:] == ["confirmed"]


def test_several_candidates_face_one_way_and_are_answered_and_undone_at_once(serve):
    harbour = serve(RED, BLUE, PURPLE)
    with harbour.gallery.transaction():  # painted boxes have no bow
        harbour.gallery.sql.execute("UPDATE candidates SET faces_other_way = rank")
    page = harbour.open("review")
    pictures = page.locator(".question img")
    expect(pictures).to_have_count(3)
    assert [one.evaluate("(one) => getComputedStyle(one).scale") for one in pictures.all()] == ["none", "none", "-1 1"]
    assert all(one.bounding_box()["width"] > 550 for one in pictures.all())
    expect(button(page, "Same as ticked")).to_be_disabled()
    for digit in "12":
        page.keyboard.press(digit)
    key(page, "y", "Same as ticked")
    expect(page.locator(".empty")).to_contain_text("Nothing to review")
    assert len(harbour.gallery.vessels) == 1

    open_tab(page, "Vessels")
    page.reload()
    open_tab(page, "Review")
    key(page, "u", "Undo")
    expect(pictures).to_have_count(3)
    key(page, "n", "None of these")
    expect(page.locator("#to-review")).to_be_empty()
    red, blue, purple = harbour.ids()[:3]
    vessels = harbour.gallery.vessels
    assert (len(vessels), vessels.apart_from(vessels.get(purple))) == (3, {red, blue})


def test_undoing_an_answer_about_a_forgotten_vessel_says_so_and_leaves_the_answer_before_it(serve):
    harbour = serve(RED, GREEN, LIKE_RED, LIKE_GREEN)
    red, green, like_red, _ = harbour.ids()
    page = harbour.open("review")
    expect(page.locator("#to-review")).to_have_text("2")
    expect(page.locator(".question")).to_contain_text(red[:8])  # the likelier pair, although it is the older
    for answered in (1, 2):
        key(page, "y", "Same vessel")
        expect(page.locator(".history .row")).to_have_count(answered)
    Corrections(harbour.gallery).forget(green)
    key(page, "u", "Undo")
    expect(page.locator("#notice")).to_contain_text("its vessel has been forgotten")
    expect(page.locator(".history .row")).to_have_count(1)
    assert harbour.gallery.vessel(like_red).id == red
    key(page, "u", "Undo")
    expect(page.locator(".question")).to_contain_text(like_red[:8])


def test_an_empty_page_and_the_badge_follow_what_happens_elsewhere(serve):
    harbour = serve(RED)
    page = harbour.open("review")
    expect(page.locator(".empty")).to_contain_text("Nothing to review")
    harbour.sail(LIKE_RED)
    expect(page.locator(".question")).to_contain_text(re.compile("enrolled as Vessel"))
    expect(page.locator("#to-review")).to_have_text("1")
    Corrections(harbour.gallery).merge(*harbour.ids())
    expect(page.locator("#to-review")).to_be_empty()
    expect(page.locator(".empty")).to_contain_text("Nothing to review")
