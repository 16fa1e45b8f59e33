import re

from playwright.sync_api import expect

from edge.alerts.watchlist import Watchlist
from edge.store.accounts import Accounts
from tests.browser import confirm, open_tab, press, sign_in
from tests.edge.painted import RED

COUNT_TONES = """() => {
    window.tones = 0;
    OscillatorNode.prototype.start = () => (window.tones += 1);
    OscillatorNode.prototype.stop = () => {};
}"""


def test_an_alert_shows_on_every_page_and_sounds_until_someone_acknowledges_it(serve):
    harbour = serve(RED)
    Watchlist(harbour.gallery).add("vessel", *harbour.ids(), "Unpaid <b>dues")
    Accounts(harbour.site.state).add("Berta", "operator", "a long password")
    berta = harbour.open("vessels")
    sign_in(berta, "berta", "a long password")
    berta.evaluate(COUNT_TONES)
    press(berta, "Sound off")
    berta.wait_for_function("() => tones === 1")
    colleague = berta.context.new_page()
    colleague.goto("/#/alerts")
    expect(colleague.locator("main")).to_contain_text("No alerts yet")
    berta.evaluate("Object.defineProperty(document, 'hidden', {value: true})")

    harbour.pass_again(RED)
    expect(berta).to_have_title(re.compile("1 alert · Vessels"))
    berta.wait_for_function("() => tones === 2")
    for name in ("Live", "Review", "Watchlist"):
        open_tab(berta, name)
        expect(berta).to_have_title(re.compile(f"1 alert · {name}"))
        expect(berta.locator("#alert")).to_contain_text("Unpaid <b>dues")

    press(berta, "Acknowledge")
    berta.get_by_label("Note").fill("Called the owner")
    berta.keyboard.press("Enter")
    expect(berta.locator("#alert")).to_be_empty()
    expect(berta).to_have_title("Watchlist · Hullprint")
    expect(colleague.locator(".alert-row")).to_contain_text(re.compile(r"Acknowledged by Berta, \d.*Called the owner"))
    (alert,) = harbour.of_kind("alert")
    (published,) = harbour.of_kind("acknowledgement")
    assert (published["track_id"], published["by"]) == (alert["track_id"], "Berta")
    assert published["note"] == "Called the owner"

    berta.evaluate("window.tones = 0")
    harbour.stop_server()
    expect(berta).to_have_title(re.compile("No connection"))
    berta.evaluate("for (const clock of [Date, performance]) clock.now = ((now) => () => now + 60000)(clock.now())")
    berta.wait_for_function("() => tones > 0")


def test_every_alert_can_be_reached_and_acknowledging_all_leaves_a_later_one_open(serve):
    harbour = serve(RED)
    Watchlist(harbour.gallery).add("vessel", *harbour.ids())
    track_id = harbour.of_kind("identity")[0]["track_id"]
    with harbour.gallery.transaction():
        for number in range(30):
            harbour.gallery.alerts.add(track_id, f"kind {number}", f"Reason {number}")
    page = harbour.open("alerts/open")
    press(page, "Show more")
    expect(page.locator(".alert-row").last).to_contain_text("Reason 0")
    press(page, "Acknowledge all")
    expect(page.get_by_role("dialog")).to_contain_text("30 alerts")
    harbour.pass_again(RED)
    confirm(page, "Acknowledge")
    expect(page.locator(".alert-row")).to_have_text([re.compile("is on the watchlist")])
    assert len(harbour.of_kind("acknowledgement")) == 30
    assert page.request.post("/api/alerts/1/acknowledge", data={"note": "Again"}).status == 409
    assert page.request.post("/api/alerts/acknowledge", data={"up_to": 30, "note": "Again"}).status == 409


def test_a_screen_whose_session_is_ended_says_so_and_sounds_but_not_after_signing_out(serve):
    harbour = serve()
    accounts = Accounts(harbour.site.state)
    accounts.add("Berta", "viewer", "a long password")
    page = harbour.open("account")
    sign_in(page, "Berta", "a long password")
    page.evaluate(COUNT_TONES)
    press(page, "Sound off")
    press(page, "Sign out")
    expect(page).to_have_title("Sign in · Hullprint")
    sign_in(page, "Berta", "a long password")
    expect(page.locator("main")).to_contain_text("Signed in as Berta")
    assert page.evaluate("tones") == 1
    accounts.change("Berta", password="another password")
    expect(page).to_have_title(re.compile("⚠ Signed out"))
    page.wait_for_function("() => tones === 2")


def test_an_import_that_changes_nothing_says_so(serve):
    page = serve().open("watchlist")
    for words in ("Imported 1 row.", "Nothing has changed"):
        page.get_by_label("Import CSV").set_input_files({"name": "a.csv", "mimeType": "", "buffer": b"name\nAnna\n"})
        expect(page.locator("#notice")).to_contain_text(words)
