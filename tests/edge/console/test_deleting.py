import re

from playwright.sync_api import expect

from edge.alerts.watchlist import Watchlist
from edge.identity.corrections import Corrections
from edge.store.database import LAST
from tests.browser import button, confirm, press
from tests.edge.painted import RED


def watched(harbour):
    return sorted(one.label for one in Watchlist(harbour.gallery).entries(LAST, 999))


def test_a_double_click_removes_one_row_which_can_be_brought_back_and_the_list_stays_open(serve):
    harbour = serve()
    rows = "".join(f"Boat {number},2110000{number:02},Dues,Meier\r\n" for number in range(40))
    sheet = f"Name,MMSI,Reason,Owner\r\nMöwe,211000099,Stolen,\r\n{rows}".encode("cp1252")
    page = harbour.open("watchlist")
    page.get_by_label("Import CSV").set_input_files({"name": "list.csv", "mimeType": "text/csv", "buffer": sheet})
    expect(page.locator("main")).to_contain_text("The column 'Owner' was ignored")
    press(page, "Show more")
    expect(page.locator(".row")).to_have_count(41)
    before = watched(harbour)

    # The second click comes after the first has had its effect.
    button(page, "Remove Boat 7 · MMSI 211000007").dblclick()
    confirm(page, "Remove")
    expect(page.locator(".row")).to_have_count(40)
    button(page, "Remove Boat 6 · MMSI 211000006").dispatch_event("click", {"detail": 2})
    assert not page.get_by_role("dialog").count()
    assert set(before) - set(watched(harbour)) == {"Boat 7", "MMSI 211000007"}
    press(page, "Undo")
    expect(page.locator(".row").first).to_contain_text("Boat 7 · MMSI 211000007Name and MMSI · Dues")
    assert watched(harbour) == before

    for words in ("MOWE", "211 000 099", "stolen"):
        page.goto(f"/#/watchlist/{words}")
        expect(page.get_by_label("Search")).to_have_value(words)
        expect(page.locator(".row strong")).to_have_text(["Möwe · MMSI 211000099"])
    page.get_by_label("Search").fill("boat 39")
    expect(page.locator(".row strong")).to_have_text(["Boat 39 · MMSI 211000039"])


def test_stopping_a_watch_removes_every_entry_and_forgetting_says_what_it_deletes(serve):
    harbour = serve(RED)
    (red,) = harbour.ids()
    Corrections(harbour.gallery).edit(red, "Anna")
    Watchlist(harbour.gallery).add("vessel", red)
    Watchlist(harbour.gallery).import_csv(b"name,mmsi\nANNA,211000001\nBerta,\n", "list.csv")
    harbour.pass_again(RED)
    page = harbour.open(f"vessel/{red}")
    press(page, "Forget")
    losses = "2 passages.*name and notes.*1 alert.*its watchlist entry.*These watchlist entries stay.*ANNA"
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(losses))
    press(page, "Cancel")
    press(page, "Stop watching")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_count(2)
    confirm(page, "Stop watching")
    expect(button(page, "Watch")).to_be_visible()
    harbour.pass_again(RED)
    assert (len(harbour.of_kind("alert")), watched(harbour)) == (1, ["Berta"])


def test_unsaved_notes_wait_and_deleting_a_passage_says_that_its_crossing_goes(serve):
    harbour = serve(RED, RED, cameras=[{"name": "east", "source": "none", "lines": {"gate": [[0.5, 1], [0.5, 0]]}}])
    (red,) = harbour.ids()
    page = harbour.open(f"vessel/{red}")
    page.get_by_role("textbox", name="Notes").fill("Owes dues")
    page.locator("a.row").first.click()
    expect(page.locator("#notice")).to_contain_text("not saved yet")
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("The register loses its 1 crossing")
    confirm(page, "Delete")
    expect(page.get_by_role("textbox", name="Notes")).to_have_value("Owes dues")
    press(page, "Save")
    expect(page.locator("#notice")).to_have_text("Saved.")
    assert harbour.gallery.vessel(red).notes == "Owes dues"
