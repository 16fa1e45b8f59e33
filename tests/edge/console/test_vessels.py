"""The pages of a vessel and of a passage."""

import re

from playwright.sync_api import expect

from edge.identity.corrections import Corrections
from tests.browser import PHONE, choose, confirm, press, undo
from tests.edge.painted import BLUE, GREEN, RED

MARKUP = '<img src=x onerror="alert(1)"> & Söhne'


def test_names_and_notes_stay_text_and_a_colleagues_edit_is_not_lost(serve):
    harbour = serve(RED)
    (red,) = harbour.ids()
    page = harbour.open(f"vessel/{red}")
    page.get_by_label("Name").fill(MARKUP)
    page.request.patch(f"/api/vessels/{red}", data={"notes": "A colleague's"})
    press(page, "Save")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_role("textbox", name="Notes")).to_have_value("A colleague's")
    page.get_by_role("textbox", name="Notes").fill("Pays late")
    page.request.patch(f"/api/vessels/{red}", data={"notes": "</textarea><b>Another's"})
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("<b>Another's")
    press(page, "Keep both")
    expect(page.get_by_role("textbox", name="Notes")).to_have_value("</textarea><b>Another's\nPays late")
    expect(page.locator("img[src=x], main b")).to_have_count(0)


def test_a_vessel_is_split_merged_and_set_back_and_each_correction_names_the_other_vessel(serve):
    harbour = serve(RED, RED)
    (red,) = harbour.ids()
    Corrections(harbour.gallery).edit(red, "Anna")
    page = harbour.open(f"vessel/{red}")
    page.get_by_label("This passage is of another vessel").first.check()
    press(page, "Split off ticked")
    press(page, "The rest")
    expect(page.locator("main")).to_contain_text("Split 1 passage off Anna, as this vessel")
    split_off = page.locator("h1").inner_text()
    press(page, "Merge with…")
    choose(page, "Anna")
    expect(page.get_by_role("dialog")).to_contain_text("The name Anna stays")
    expect(page.get_by_role("dialog").get_by_role("img")).to_have_count(2)
    confirm(page, "Merge")
    expect(page.locator("main")).to_contain_text(f"Merged {split_off} into this vesselby a local user")
    expect(page.locator(".facts")).to_contain_text("2 passages")
    undo(page, "Merged")
    expect(page.locator(".facts")).to_contain_text("1 passage ")
    assert [one["action"] for one in harbour.of_kind("correction")] == ["named", "split", "merged", "undone"]


def test_a_corrected_passage_gives_the_true_reason(serve):
    harbour = serve(RED, GREEN, RED)
    for vessel_id, name in zip(harbour.ids(), ("Anna", "Berta"), strict=True):
        Corrections(harbour.gallery).edit(vessel_id, name)
    page = harbour.open(f"passage/{harbour.of_kind('identity.matched')[0]['track_id']}")
    expect(page.get_by_role("heading", name="Why it was matched")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text(re.compile(r"\d to \d.* \(\d+ s\)|M to \d.* \(\d+ s\)"))
    press(page, "Assign to…")
    choose(page, "Berta")
    confirm(page, "Assign")
    expect(page.locator("h1")).to_have_text("Passage of Berta Confirmed")
    expect(page.locator("h2").first).to_have_text("An operator decided this")
    expect(page.locator(".pair figcaption strong")).to_have_text(["This passage", "Berta"])
    expect(page.locator("main")).to_contain_text("Assigned this passage to Berta, from Anna")
    press(page, "Undo")
    expect(page.locator("h1")).to_have_text("Passage of Anna Recognised")
    expect(page.locator(".pair figcaption strong")).to_have_text(["This passage", "Anna"])


def test_an_uncertain_passage_is_enrolled_or_deleted(serve):
    harbour = serve()
    harbour.sail(RED, RED)
    harbour.pass_again(RED, RED)
    first, second = dict.fromkeys(one["track_id"] for one in harbour.of_kind("identity.uncertain"))
    page = harbour.open(f"passage/{first}")
    press(page, "New vessel")
    confirm(page, "Enrol")
    expect(page.locator("h1")).to_contain_text("Passage of Vessel")
    page.goto(f"/#/passage/{second}")
    expect(page.locator("h1")).to_contain_text("unidentified")
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.locator("#notice")).to_have_text("Deleted.")
    assert (len(harbour.gallery.vessels), harbour.gallery.passages.has_ended(second)) == (3, None)


def test_every_page_fits_a_phone(serve):
    harbour = serve(RED, BLUE, (255, 0, 255))
    red = harbour.ids()[0]
    page = harbour.open("vessels", PHONE)
    page.request.patch(f"/api/vessels/{red}", data={"name": "W" * 200})
    page.request.post("/api/watchlist", data={"kind": "vessel", "value": red})
    harbour.pass_again(RED)
    passage = harbour.of_kind("alert")[0]["track_id"]
    tabs = page.locator("header [data-pages]").evaluate_all("(links) => links.map((link) => link.hash)")
    tabs.remove("#/settings")  # it needs a whole daemon, as in the guide's tests
    for place in (*tabs, "#/camera/east", f"#/vessel/{red}", f"#/passage/{passage}", "#/activity", "#/non-vessels"):
        page.evaluate("(hash) => { document.querySelector('main').replaceChildren(); location.hash = hash; }", place)
        expect(page.locator("main h1")).to_be_attached()
        expect(page.locator("#alert a")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"], place
    brand, menu = (page.locator(one).bounding_box() for one in (".brand", "nav"))
    assert brand["y"] + brand["height"] <= menu["y"]


def test_empty_pages_say_what_to_do_next(serve):
    page = serve().open()
    advice = {"": "Let one pass", "vessels": "gallery enrol", "review": "as vessels pass", "watchlist": "import a list"}
    for place, words in (advice | {"vessel/nobody": "Go to the cameras"}).items():
        page.goto(f"/#/{place}")
        expect(page.locator("main")).to_contain_text(words)


def test_read_text_stays_text_and_is_shown_with_its_patch(serve):
    harbour = serve().start_reading()
    harbour.pass_by(RED, "<b>ANNA</b>")
    for place in (f"vessel/{harbour.ids()[0]}", f"passage/{harbour.last()['track_id']}"):
        page = harbour.open(place)
        expect(page.locator(".painted strong")).to_have_text("<b>ANNA</b>")
        expect(page.locator(".painted img")).to_have_js_property("naturalHeight", 48)
