"""The console in Chromium, against a running daemon with a live camera."""

import re

import pytest
from playwright.sync_api import expect

from edge.core.pictures import as_jpeg
from edge.store.database import open_state
from tests.browser import PHONE, press, tab
from tests.cameras import Camera
from tests.edge.painted import GREEN, RED, Harbour, painting
from tests.support import Node, free_port, wait_for

LIKE_RED, MOORED = (255, 0, 230), (0, 170, 255)
MARKUP = '<img src=x onerror="alert(1)"> & Söhne'


@pytest.fixture
def open_console(browser, stack, mediamtx, tmp_path):
    """The gallery knows red, which has passed twice, green, and one that may be red."""

    def start(passed=(RED, GREEN, RED, LIKE_RED), screen=(), **settings):
        node = stack.enter_context(Node(tmp_path / "lock", cameras=[mediamtx.camera("quay")], **settings))
        with open_state(node.state) as database:
            harbour = Harbour(database, node="lock")
            for colour in passed:
                harbour.sail(colour)
            ids = harbour.ids()
        node.start()
        wait_for(lambda: node.get("/"))
        return stack.enter_context(tab(browser, node.url, *screen)), node, ids

    return start


@pytest.fixture
def moor(stack, mediamtx):
    return lambda colour: stack.enter_context(Camera(mediamtx, "quay", [painting((colour, (0.3, 0.4, 0.7, 0.6)))]))


def corrections(node, count):
    return wait_for(lambda: len(found := [one["action"] for one in node.of_kind("correction")]) >= count and found)


def test_a_vessel_in_view_is_boxed_with_its_name_which_is_only_ever_text(open_console, moor):
    page, node, (red, *_) = open_console()
    page.goto(f"/#/vessel/{red}")
    page.get_by_label("Name").fill(MARKUP)
    page.request.patch(f"/api/vessels/{red}", data={"notes": "A colleague's"})
    press(page, "Save")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_label("Notes")).to_have_value("A colleague's")
    page.get_by_label("Notes").fill("Pays late")
    page.request.patch(f"/api/vessels/{red}", data={"notes": "</textarea><b>Another's"})
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("<b>Another's")
    press(page, "Keep both")
    assert corrections(node, 4) == ["noted", "named", "noted", "noted"]
    page.get_by_role("link", name="Live").click()
    expect(page.locator("#problems")).to_contain_text("Camera quay is offline")
    moor(RED)
    expect(page.locator(".box.matched")).to_have_text(MARKUP)
    expect(page.locator(".figures")).to_contain_text("1 of 1 online")
    box, view = (page.locator(one).bounding_box() for one in (".box", ".scene img"))
    assert ((box["x"] - view["x"]) / view["width"], box["width"] / view["width"]) == pytest.approx((0.3, 0.4), abs=0.02)
    page.locator("a.row", has_text="quay").click()
    expect(page.get_by_role("heading", name="Why it was matched")).to_be_visible()
    expect(page.get_by_role("img", name="6 of 6 parts seen")).to_have_count(4)
    page.wait_for_function("() => [...document.querySelectorAll('.pair img')].filter((one) => one.naturalWidth)[1]")
    page.locator("h1 a").click()
    expect(page.get_by_label("Notes")).to_have_value("</textarea><b>Another's\nPays late")
    expect(page.locator("img[src=x], main b")).to_have_count(0)


def test_vessels_are_found_by_words_and_by_a_photograph_and_come_in_pages(open_console):
    page, node, (_, green, _) = open_console()
    page.request.patch(f"/api/vessels/{green}", data={"name": "Möwe", "notes": "a green tug"})
    page.goto("/#/vessels")
    expect(page.locator(".tile")).to_have_count(3)
    page.get_by_label("Search").fill("mowe gre")
    expect(page.locator(".tile strong")).to_have_text(["Möwe"])
    page.get_by_label("Search").fill("nobody")
    expect(page.locator(".empty")).to_contain_text("Try fewer words")
    photograph = as_jpeg(painting((GREEN, (0.2, 0.3, 0.6, 0.5))))
    page.get_by_label("Find by photograph").set_input_files(
        {"name": "seen.jpg", "mimeType": "image/jpeg", "buffer": photograph}
    )
    expect(page.locator(".tile").first).to_contain_text(re.compile("Möwe.*over 99.9% likely"))
    with node.gallery() as gallery, gallery.transaction():
        for _ in range(27):
            gallery.enrol()
    page.goto("/#/vessels/")
    expect(page.locator(".tile")).to_have_count(24)
    press(page, "Show more")
    expect(page.locator(".tile")).to_have_count(30)


def test_a_vessel_is_split_merged_set_back_and_forgotten(open_console):
    page, node, (red, *_) = open_console()
    page.goto(f"/#/vessel/{red}")
    page.get_by_label("This passage is of another vessel").first.check()
    press(page, "Split off ticked")
    press(page, "The rest")
    expect(page).not_to_have_url(re.compile(red))
    expect(page.locator("h1")).not_to_contain_text(red[:8])
    press(page, "Merge with…")
    page.get_by_role("dialog").get_by_role("button", name=f"Vessel {red[:8]}").click()
    press(page, "Merge")
    expect(page.locator(".facts")).to_contain_text("2 passages")
    expect(page).to_have_url(re.compile(red))
    press(page, "Undo")
    expect(page.locator(".facts")).to_contain_text("1 passage")
    press(page, "Forget")
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(page.locator("a.tile")).to_have_count(3)
    assert corrections(node, 4) == ["split", "merged", "undone", "forgotten"]


def test_a_pair_is_decided_by_one_key_and_undone_by_another(open_console):
    page, node, _ = open_console()
    page.goto("/#/review")
    for key, vessels in (("y", 2), ("n", 3)):
        expect(page.locator("#to-review")).to_have_text("1")
        expect(page.get_by_role("button", name="Same vessel")).to_be_enabled()
        page.keyboard.press(key)
        expect(page.locator(".empty")).to_contain_text("Nothing to review")
        assert len(node.get("/api/vessels").json()) == vessels
        expect(page.get_by_role("button", name="Undo")).to_be_enabled()
        page.keyboard.press("u")
        expect(page.locator(".pair img")).to_have_count(2)
    assert corrections(node, 4) == ["confirmed", "undone", "rejected", "undone"]


def test_a_zone_drawn_by_keyboard_and_an_imported_list_raise_alerts(open_console, moor):
    page, node, _ = open_console()
    page.goto("/#/camera/quay")
    page.get_by_role("application").focus()
    for key in ("Enter", *["ArrowDown"] * 6, *["ArrowLeft"] * 6, "Enter", *["ArrowRight"] * 12, "Enter"):
        page.keyboard.press(key)
    page.get_by_label("Name").fill("basin")
    page.keyboard.press("Enter")
    expect(page.locator(".scene .area-name")).to_have_text("basin")
    page.get_by_role("link", name="Watchlist").click()
    press(page, "Watch zone")
    sheet = "Name;Reason;Owner\r\nMöwe;Unpaid dues;Meier\r\n".encode("cp1252")
    page.get_by_label("Import CSV").set_input_files({"name": "list.csv", "mimeType": "text/csv", "buffer": sheet})
    expect(page.locator("div.row strong")).to_have_text(["Möwe", "quay/basin"])
    expect(page.locator("main")).to_contain_text("The column 'Owner' was ignored")
    page.get_by_role("link", name="Alerts").click()
    moor(MOORED)
    expect(page.locator("a.row")).to_contain_text("An unknown vessel is in basin")
    (alert,) = wait_for(lambda: node.of_kind("alert"))
    page.request.patch(f"/api/vessels/{alert['vessel_id']}", data={"name": "MOWE"})
    expect(page.locator("a.row").first).to_contain_text("Unpaid dues")


def test_another_sites_page_cannot_drive_it(open_console, browser, stack):
    _, node, (red, green, _) = open_console()
    other, address = stack.enter_context(browser.new_page()), f"http://localhost:{free_port()}/"
    other.route(address, lambda route: route.fulfill(body="<p>Another site", content_type="text/html"))
    other.goto(address)
    attempt = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    for route, body in (
        ("watchlist/import", "name\nAnna"),
        (f"vessels/{red}/merge", f'{{"other_vessel_id": "{green}"}}'),
    ):
        other.evaluate(attempt, [f"{node.url}/api/{route}", body])
    assert (node.get("/api/watchlist").json(), len(node.get("/api/vessels").json())) == ([], 3)


def test_every_page_fits_a_phone(open_console):
    page, node, (red, *_) = open_console(screen=[PHONE])
    page.request.patch(f"/api/vessels/{red}", data={"name": "W" * 200})
    passage = node.get(f"/api/passages?vessel_id={red}").json()[0]["track_id"]
    for place in ("", "camera/quay", "vessels", f"vessel/{red}", f"passage/{passage}", "review", "watchlist"):
        page.goto(f"/?{place}#/{place}")
        expect(page.locator("main h1")).to_be_attached()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"], place
    brand, menu = (page.locator(one).bounding_box() for one in (".brand", "nav"))
    assert brand["y"] + brand["height"] <= menu["y"]


def test_empty_pages_say_what_to_do_next(open_console):
    page, _, _ = open_console(passed=())
    advice = {"": "Let one pass", "vessels": "gallery enrol", "review": "trainer retrain", "watchlist": "import a list"}
    for place, words in (advice | {"vessel/nobody": "Go to the cameras"}).items():
        page.goto(f"/#/{place}")
        expect(page.locator("main")).to_contain_text(words)
