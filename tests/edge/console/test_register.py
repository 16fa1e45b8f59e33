import csv
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, choose, confirm, open_tab, press
from tests.edge.painted import BLUE, RED, enrol
from tests.edge.test_crossings import box, course
from tests.edge.test_register import CAMERAS

SITE = {"cameras": CAMERAS, "time_zone": "Pacific/Auckland", "stays": {"arrival_s": 6}}
START = datetime(2026, 6, 30, 20, 15, tzinfo=UTC)  # 08:15 on 1 July at the site


def test_a_days_passages_are_charted_filtered_and_downloaded_in_the_sites_time(serve):
    harbour = serve(RED, start=START, **SITE)
    for middle in course(0.9, 0.1, step=0.04):
        harbour.show((BLUE, box(middle)))
    page = harbour.open(f"vessel/{harbour.ids()[0]}")
    for label, text in (("Name", "<b>Anna"), ("Registration", "VE 1"), ("Length in metres", "41 ft")):
        page.get_by_label(label).fill(text)
    press(page, "Save")
    expect(page.get_by_label("Length in metres")).to_have_value("12.5")
    open_tab(page, "Passages")
    page.get_by_label("From").fill("2026-07-02")
    page.get_by_label("To", exact=True).fill("2026-07-02")
    expect(page.locator("main")).to_contain_text("No passages")
    expect(page.get_by_role("link", name="Crossings")).to_have_attribute(
        "href", r"api/crossings.csv?since=2026-07-02&until=2026-07-02&spreadsheet=true"
    )
    press(page, "Earlier")
    expect(page.locator(".entry")).to_have_count(2)
    expect(page.get_by_role("button", name="08:00: 1 gate inbound, 1 gate outbound")).to_be_visible()
    page.get_by_label("Direction").select_option("inbound")
    expect(page.locator(".entry")).to_have_count(1)
    expect(page.locator(".entry")).to_contain_text("<b>AnnaVE 1 · 12.5 m")
    expect(page.locator(".entry")).to_contain_text("8:15:")
    with page.expect_download() as download:
        page.get_by_role("link", name="Crossings").click()
    (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["crossed_local"][:16], row["name"]) == ("2026-07-01 08:15", "<b>Anna")


def test_a_berth_that_was_drawn_shows_who_is_there(serve):
    harbour = serve(start=START, stays=SITE["stays"])
    harbour.show()
    page = harbour.open("camera/east")
    surface = page.locator(".surface")
    size = surface.bounding_box()
    for x, y in ((0.3, 0.3), (0.7, 0.3), (0.7, 0.9), (0.3, 0.9)):
        surface.click(position={"x": x * size["width"], "y": y * size["height"]})
    page.get_by_label("Name").fill("B2")
    page.get_by_label("A berth").check()
    press(page, "Save")
    expect(page.locator(".rows").first).to_contain_text("Berth")
    for _ in range(25):
        harbour.show((RED, box(0.5)))
    open_tab(page, "Passages")
    page.get_by_role("link", name="Berths").click()
    expect(page.locator(".berths .taken")).to_contain_text(f"B2Vessel {harbour.ids()[0][:8]}")
    expect(page.locator(".entry")).to_contain_text("Still there")


def test_a_phone_opens_on_the_last_day_and_shows_an_hour_with_the_boat_at_midnight(serve):
    harbour = serve(RED, start=datetime(2026, 6, 30, 11, 59, 57, tzinfo=UTC), **SITE)  # 23:59:57 at the site
    harbour.now_s += 3600
    harbour.sail(BLUE)
    page = harbour.open("passages", PHONE)
    expect(page.get_by_label("From")).to_have_value("2026-07-01")
    expect(page.locator(".entry")).to_have_count(2)
    column = page.get_by_role("button", name="00:00: 1 gate inbound")
    whole, bar = (one.bounding_box() for one in (column, column.locator("span")))
    assert bar["y"] + bar["height"] == pytest.approx(whole["y"] + whole["height"], abs=1)  # it stands on the axis
    column.tap()
    expect(page.locator(".readout").last).to_contain_text("00:00: 1 gate inbound")
    page.get_by_role("link", name="Show these").tap()
    expect(page.get_by_role("button", name="Show the whole day")).to_be_visible()
    expect(page.locator(".entry")).to_have_count(1)
    page.locator(".entry").tap()
    expect(page.locator(".facts").first).to_contain_text("inbound at Jul 1, 2026, 12:00:0")
    expect(page.locator("footer")).to_have_text("Times are those of Pacific/Auckland.")


def test_two_typed_dates_are_both_taken_also_by_a_download(serve):
    page = serve(RED, start=START, **SITE).open("passages")
    for label, digits in (("From", "06282026"), ("To", "07032026")):
        page.get_by_label(label, exact=True).click(position={"x": 15, "y": 15})
        page.keyboard.type(digits)
    with page.expect_download() as download:
        page.get_by_role("link", name="Crossings").click()
    assert download.value.suggested_filename == "crossings-2026-06-28-to-2026-07-03.csv"
    expect(page.locator(".chart h2").first).to_have_text("Passages by day")


def test_a_month_is_closed_and_a_stay_is_assigned(serve):
    harbour = serve(BLUE, start=datetime(2025, 7, 10, 11, 58, tzinfo=UTC), **SITE)
    for _ in range(90):
        harbour.now_s += 2 * (harbour.now_s > 40)
        harbour.show((RED, box(0.5)), camera="west")
    harbour.now_s += 90
    harbour.show((RED, box(0.5)), camera="west")
    harbour.pipeline.end_tracks("west")
    page = harbour.open("statement")
    expect(page.locator(".figures")).to_contain_text("1crossings1nights")
    press(page, "Close")
    confirm(page, "Close the period")
    expect(page.locator(".period-state")).to_contain_text("closed on")
    page.get_by_role("link", name="Berths").click()
    press(page, "Assign")
    choose(page, harbour.ids()[0][:8])
    expect(page.locator(".entry")).to_contain_text(harbour.ids()[0][:8])
    page.get_by_role("link", name="Traffic").click()
    expect(page.locator(".figures")).to_contain_text("2passages1different vessels")
    page.get_by_role("link", name="Statement").click()
    expect(page.locator(".figures")).to_contain_text("1crossings1nights")
    page.get_by_label("To", exact=True).fill("2025-08-15")
    expect(page.locator(".failure")).to_contain_text("2025-07-01 to 2025-07-31 is closed")


def test_a_long_statement_shows_all_its_rows_on_request_and_in_print(serve):
    harbour = serve(RED, start=START, **SITE)
    with harbour.gallery.transaction():
        harbour.gallery.sql.executemany(
            """INSERT INTO crossings (track_id, camera, line, direction, at, vessel_id, is_sure)
               SELECT track_id, camera, line, direction, at, ?, 1 FROM crossings LIMIT 1""",
            [[enrol(harbour.gallery)] for _ in range(204)],
        )
    page = harbour.open("statement")
    rows = page.locator(".report", has_text="To bill").locator("tbody tr")
    expect(rows).to_have_count(200)
    press(page, "Show all 205 rows")
    open_tab(page, "Alerts")
    expect(rows).to_have_count(0)
    page.go_back()
    expect(rows).to_have_count(205)
    page.reload()
    expect(rows).to_have_count(200)
    page.pdf()
    expect(rows).to_have_count(205)
