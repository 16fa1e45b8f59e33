"""From a new installation to the first vessel, in the console of a real daemon."""

import re

from playwright.sync_api import expect

from edge.app.added_settings import read_added_settings
from edge.core.pictures import as_jpeg
from tests.browser import PHONE, confirm, fits, open_tab, press, tab
from tests.edge.console.test_areas import save_as, set_points
from tests.edge.painted import GREEN, painting
from tests.edge.test_camera_changes import cameras  # noqa: F401
from tests.edge.test_notifications import hook  # noqa: F401
from tests.onvif_camera import PASSWORD, onvif_camera
from tests.support import Node, free_port, wait_for


def go_on(page, step):
    page.get_by_role("link", name=f"Next: {step}").click()
    expect(page.locator(".steps [aria-current]")).to_have_text(step)


def fill(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label.replace("_", " "), exact=True).last.fill(text)


def test_the_guide_leads_to_the_first_vessel_and_its_settings_change_without_a_restart(
    browser,
    stack,
    tmp_path,
    cameras,  # noqa: F811
    hook,  # noqa: F811
):
    onvif = stack.enter_context(onvif_camera(cameras.server_port))
    node = stack.enter_context(Node(tmp_path, "tests.onvif_camera", detect={"rate_hz": 10, "idle_rate_hz": 10}))
    node.start(SEARCH_PORT=str(onvif.server_address[1]))
    link = wait_for(lambda: re.search(r"http\S+setup=\S+", node.log))[0]
    page = stack.enter_context(tab(browser, node.url))
    page.goto(link)
    main, notice = page.locator("main"), page.locator("#notice")
    expect(page.locator("h1")).to_have_text("Set up Hullprint")
    fill(page, Name="Anna", Password="a long password", Repeat_it="a long password")
    press(page, "Make the administrator")

    expect(main).to_contain_text("No cameras yet")
    assert onvif.probes == []
    press(page, "Search the network")
    page.get_by_role("button", name="Quay Cam Q7").click()
    page.get_by_label("Camera's name").fill("quay")
    fill(page, User="admin", Password="wrong")
    press(page, "Ask it for its streams")
    expect(main).to_contain_text("refuses that user or password")
    fill(page, Password=PASSWORD)
    press(page, "Ask it for its streams")
    expect(page.locator("[name=main] option")).to_have_text(["320 × 180, JPEG (main)", "160 × 90, JPEG (sub)"])
    press(page, "Add the camera")
    expect(page.locator(".age")).to_have_text("Live")
    expect(page.locator(".placement")).to_contain_text(re.compile(r"1 of 1 vessel could be identified.Width: 9\d px"))
    assert set(cameras.connections) == {"/main"}

    go_on(page, "Lines and berths")
    set_points(page, (0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9))
    page.get_by_label("A berth").check()
    save_as(page, "A1")
    wait_for(lambda: node.of_kind("zone.entered"))

    go_on(page, "Notifications")
    fill(page, Name="phone", URL=f"json://127.0.0.1:{free_port()}/secret-topic")
    press(page, "Add")
    press(page, "Send a test: phone")
    expect(notice).to_contain_text("did not reach 'phone'")
    press(page, "Change: phone")
    fill(page, URL=f"json://127.0.0.1:{hook.server_port}/secret-topic")
    confirm(page, "Save")
    expect(notice).to_have_text("Saved.")
    press(page, "Send a test: phone")
    expect(notice).to_contain_text("has taken the test")
    assert page.request.post("/api/watchlist", data={"kind": "zone", "value": "quay/A1"}).ok
    wait_for(lambda: len(hook.messages) > 1)
    assert [one["title"] for one in hook.messages] == ["Hullprint test", "quay: An unknown vessel"]

    go_on(page, "Time and privacy")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_role("button", name="Save").first.click()
    expect(page.locator("#time-zone")).to_contain_text("Asia/Tokyo")
    page.get_by_label("Forget a vessel").fill("400")
    press(page, "Save")
    confirm(page, "Forget them")
    wait_for(lambda: read_added_settings(node.state).get("vessel_days") == 400)
    assert page.request.get("/api/register").json()["time_zone"] == "Asia/Tokyo"

    go_on(page, "Fleet list")
    fleet = {"name": "fleet.csv", "mimeType": "text/csv", "buffer": b"name;type\nBerta;tug\n"}
    page.get_by_label("Import CSV").set_input_files(fleet)
    expect(page.locator(".row")).to_contain_text("Berta")
    expect(page.locator(".steps .done")).to_have_count(7)
    assert len(node.of_kind("track.started")) == 1  # the camera was never interrupted

    page.set_viewport_size(PHONE["viewport"])
    open_tab(page, "Settings")
    press(page, "Change quay")
    fill(page, URL_of_its_stream=f"http://127.0.0.1:{free_port()}/secret-path")
    confirm(page, "Save")
    expect(page.locator(".row")).to_contain_text("cannot be opened as video (Connection refused)")
    assert fits(page)
    fill(page, Name_for_its_camera="gate")
    press(page, "Add the folder")
    expect(page.locator(".waiting")).to_have_text("Waiting for its first picture.")
    (node.state / "uploads/gate/1.jpg").write_bytes(as_jpeg(painting((GREEN, (0.3, 0.4, 0.6, 0.6)))))
    expect(page.locator(".age")).to_contain_text("Last snapshot")

    answers = [page.request.get(f"/api/{one}").text() for one in ("settings", "cameras", "status", "activity")]
    assert not re.search(f"secret-|{PASSWORD}", "".join([*answers, node.log, page.content()]))
    assert (node.state / "settings.json").stat().st_mode & 0o077 == 0
