import re

import numpy as np
from playwright.sync_api import expect

from edge.core.pictures import as_jpeg
from edge.identity.claims import describing, founding
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from tests.browser import confirm, press
from tests.edge.painted import BLUE, GREEN, RED, painting

SEA_GREEN = (0, 255, 205)


def search_for(page, *colours):
    boats = painting(*[(colour, (0.2, 0.3, 0.6, 0.5)) for colour in colours])
    photograph = as_jpeg(boats | np.uint8([0, 0, 16]))  # on dark blue water
    page.locator("input[type=file]").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photograph})


def test_a_photograph_is_shown_with_a_verdict_and_back_returns_to_it(serve):
    harbour = serve(RED, GREEN)
    Corrections(harbour.gallery).edit(harbour.ids()[1], "Möwe")
    page = harbour.open("vessels")
    for colours, verdict, tiles in (
        ([BLUE], "No match", 0),
        ([], "No match: no vessel was found in this photograph", 0),
        ([SEA_GREEN], "No sure match", 1),
        ([GREEN], "Match: Möwe", 1),
    ):
        search_for(page, *colours)
        expect(page.locator(".verdict h2")).to_have_text(verdict)
        expect(page.locator(".tile:visible")).to_have_count(tiles)
    page.locator(".tile").first.click()
    expect(page.locator("h1")).to_have_text("Möwe")
    page.go_back()
    expect(page.locator(".verdict")).to_contain_text("over 99.9% likely")
    page.wait_for_function("() => document.querySelector('[alt=\"Your photograph\"]').naturalWidth")
    page.locator(".tile").first.click()
    press(page, "Forget")
    confirm(page, "Forget")
    expect(page.locator("h1")).to_have_text("Vessels")
    page.evaluate("history.go(-2)")
    expect(page.locator(".verdict h2")).to_have_text("No match")


def test_words_find_what_the_console_shows_and_back_keeps_the_place_in_the_list(serve):
    harbour = serve(RED, GREEN)
    red, green = harbour.ids()
    Corrections(harbour.gallery).merge(red, green)
    with harbour.gallery.transaction():
        for number, name in enumerate(("Möwe", "Søren", "MV Sea-Star", *[None] * 60)):
            claims = founding([f"track {number}"])
            Identities(harbour.gallery).say([*claims, describing([claims[0].vessel_id], "name", name)])
    page = harbour.open("vessels")
    shown = f"Vessel {red[:8]}"
    for words, found in (
        (shown, shown),
        ("MOEWE", "Möwe"),
        (f"Vessel {green[:8]}", shown),
        ("Soren", "Søren"),
        ("seastar", "MV Sea-Star"),
    ):
        page.get_by_label("Search").fill(words)
        expect(page.locator(".tile strong")).to_have_text([found])
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="Show more").click()
    tile = page.locator(".tile").nth(40)
    tile.scroll_into_view_if_needed()
    place = tile.bounding_box()
    tile.click()
    expect(page).to_have_url(re.compile("#/vessel/"))
    expect(page.get_by_role("textbox", name="Notes")).to_be_visible()
    page.go_back()
    expect(page.locator(".tile")).to_have_count(48)
    assert tile.bounding_box() == place


def test_a_registration_is_found_however_it_is_spaced_and_a_second_vessel_with_it_is_warned_of(serve):
    harbour = serve(RED, GREEN, BLUE)
    red, green, blue = harbour.ids()
    Corrections(harbour.gallery).edit(red, registration="VE 7969")
    Corrections(harbour.gallery).edit(green, registration="VE9334")
    page = harbour.open("vessels")
    for words, found in (("VE7969", "VE 7969"), ("9334", "VE9334"), ("7969", "VE 7969"), ("ve 9334", "VE9334")):
        page.get_by_label("Search").fill(words)
        expect(page.locator(".tile strong")).to_have_text([found])
    page.goto(f"/#/vessel/{blue}")
    page.get_by_label("Registration").fill("ve-7969")
    press(page, "Save")
    expect(page.get_by_role("dialog").locator(".tile strong")).to_have_text(["VE 7969"])
    confirm(page, "Save anyway")
    expect(page.locator("main")).to_contain_text(f"This registration is also that of Vessel {red[:8]}")
