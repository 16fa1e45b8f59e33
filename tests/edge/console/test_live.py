import re
from dataclasses import asdict

import pytest
from playwright.sync_api import expect

from edge.identity.corrections import Corrections
from edge.reid.tally import Checked, Tally
from tests.browser import is_inside, open_tab
from tests.edge.painted import GREEN, RED

MARKUP = '<img src=x onerror="alert(1)"> & Söhne'


def test_a_box_says_in_words_that_it_is_recognised_and_its_label_stays_in_the_picture(serve):
    harbour = serve(RED)
    Corrections(harbour.gallery).edit(*harbour.ids(), MARKUP)
    for left in range(40, 80, 3):
        harbour.show((RED, (left / 100, 0.01, left / 100 + 0.2, 0.2)))
    page = harbour.open()
    label = page.locator(".box-name")
    expect(label).to_have_text(f"recognised · {MARKUP}")
    view = page.locator(".scene").first
    assert is_inside(label, view)
    assert page.locator(".box").bounding_box()["width"] / view.bounding_box()["width"] == pytest.approx(0.2, abs=0.02)
    # The camera counts as online, but gives no more frames.
    expect(view).to_contain_text(re.compile(r"Not live: this picture is \d+ s old"))
    expect(label).to_be_hidden()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_the_sites_own_estimate_shows_wrong_matches_even_before_any_vessel_has_returned(serve):
    harbour = serve()

    def measure(passages, adapted=False):
        harbour.health["appearance"] = asdict(Tally.of(passages)) | {"adapted": adapted}

    measure([])
    page = harbour.open()
    card = page.locator(".figures .card", has_text="By appearance alone")
    expect(page.locator(".figures dt")).to_have_text(["Cameras", "Broker", "Load"])
    measure(wrong := [Checked("sister", False, "wrong")])
    expect(card.locator("dd > *")).to_have_text(["No returns yet", "Wrong matches: 1."])
    measure(wrong + [Checked(str(n), True, "recognised" if n < 96 else "unmatched") for n in range(120)], adapted=True)
    expect(card.locator("strong")).to_have_text("72 to 86% recognised")
    expect(card).to_contain_text("Of 120 returns that a name or AIS confirmed, it had recognised 96.")
    expect(card).to_contain_text("Adapted to this site.")


def test_lists_follow_what_happens_elsewhere(serve):
    harbour = serve(RED)
    (red,) = harbour.ids()
    vessels = harbour.open("vessels")
    others = {place: vessels.context.new_page() for place in ("watchlist", f"vessel/{red}")}
    for place, page in others.items():
        page.goto(f"/#/{place}")
        expect(page.locator("h1")).to_be_visible()
    watchlist, vessel = others.values()
    vessel.get_by_role("textbox", name="Notes").fill("Being typed")
    harbour.pass_again(GREEN, RED)
    vessels.request.patch(f"/api/vessels/{red}", data={"name": "Anna"})
    vessels.request.post("/api/watchlist", data={"kind": "name", "value": "Anna"})
    expect(vessels.locator(".tile strong")).to_have_text(["Anna", re.compile("Vessel")])
    expect(watchlist.locator(".row")).to_contain_text("Anna")
    expect(vessel.locator(".facts")).to_contain_text("Watched listed as “Anna” · 2 passages")
    expect(vessel.get_by_label("Name")).to_have_value("Anna")
    expect(vessel.get_by_role("textbox", name="Notes")).to_have_value("Being typed")
    expect(vessel.locator("a.row")).to_have_count(2)


def test_cards_follow_the_cameras_and_a_page_opened_without_the_daemon_recovers(serve):
    harbour = serve()
    west = harbour.health["cameras"].pop("west")
    page = harbour.open("vessels")
    expect(page.locator("h1")).to_have_text("Vessels")
    harbour.stop_server()
    open_tab(page, "Live")
    expect(page.locator("main")).to_contain_text("Waiting for the daemon")
    harbour.start_server()
    expect(page.locator(".camera h2")).to_have_text(["east"])
    harbour.health["cameras"] = {"west": west}
    expect(page.locator(".camera h2")).to_have_text(["west"])
    expect(page.locator("#problems")).to_be_empty()
