import io
from base64 import b64decode

import pytest
from playwright.sync_api import expect

from edge.alerts.watchlist import Watchlist
from edge.core.pictures import read_picture
from edge.store.database import LAST
from tests.browser import PHONE, button, confirm, is_inside, press
from tests.edge.painted import RED

TRIANGLE = [[0.2, 0.2], [0.8, 0.2], [0.5, 0.8]]


def on_picture(page, x, y):
    box = page.get_by_role("application").bounding_box()
    return {"x": x * box["width"], "y": y * box["height"]}


def set_points(page, *points):
    for point in points:
        page.get_by_role("application").click(position=on_picture(page, *point))


def save_as(page, name):
    page.get_by_label("Name").fill(name)
    press(page, "Save")


def test_a_watched_zone_is_dragged_renamed_deleted_and_brought_back(serve):
    harbour = serve(RED)
    page = harbour.open("camera/east")
    page.request.put("/api/cameras/east/zones/basin", data={"points": TRIANGLE})
    page.request.put("/api/cameras/east/zones/quay", data={"points": TRIANGLE})
    Watchlist(harbour.gallery).add("zone", "east/basin", "Closed")
    page.reload()
    press(page, "Edit basin")
    button(page, "Point 3").drag_to(page.get_by_role("application"), target_position=on_picture(page, 0.9, 0.9))
    set_points(page, (0.5, 0.1))
    button(page, "Point 1").press("ArrowLeft")
    save_as(page, "quay")
    expect(page.get_by_role("dialog")).to_contain_text("Replace quay?")
    page.keyboard.press("Escape")
    save_as(page, "harbour")
    expect(page.locator(".row strong")).to_have_text(["quay", "harbour"])
    zones = harbour.pipeline.camera_settings("east").zones
    assert zones["quay"] == list(map(tuple, TRIANGLE))
    assert sum(zones["harbour"], ()) == pytest.approx((0.19, 0.2, 0.5, 0.1, 0.8, 0.2, 0.9, 0.9), abs=0.005)

    button(page, "Delete harbour").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("It is on the watchlist")
    confirm(page, "Delete")
    expect(page.locator(".row strong")).to_have_text(["quay"])
    press(page, "Undo")
    expect(page.locator("#notice")).to_have_text("Undone.")
    assert harbour.pipeline.camera_settings("east").zones == zones
    assert [(one.key, one.note) for one in Watchlist(harbour.gallery).entries(LAST, 9)] == [("east/harbour", "Closed")]


def test_a_line_drawn_downwards_has_its_arrow_to_the_right_and_a_zone_needs_a_size(serve):
    harbour = serve(RED)
    page = harbour.open("camera/east", PHONE)
    page.get_by_role("application").focus()
    for _ in range(3):
        page.keyboard.press("Enter")
    save_as(page, "dot")
    expect(page.locator("#notice")).to_contain_text("Those corners enclose nothing")
    press(page, "Cancel")

    page.get_by_label("Kind").select_option("lines")
    set_points(page, (0.97, 0.02), (0.5, 0.9))
    save_as(page, "a line with a very long name")
    expect(page.locator(".area-name")).to_be_visible()
    assert is_inside(page.locator(".area-name"), page.locator(".scene"))
    assert 0 < page.locator(".arrow").evaluate("(arrow) => parseFloat(arrow.style.rotate)") < 1
    harbour.pass_again(RED)
    (crossed,) = harbour.of_kind("line.crossed")
    assert crossed["direction"] == "left_to_right"
    page.goto(f"/#/passage/{crossed['track_id']}")
    expect(page.locator(".facts")).to_contain_text("with the arrow")


def test_saving_neither_undoes_a_colleagues_edit_nor_brings_back_a_renamed_line(serve):
    harbour = serve(RED)
    page = harbour.open("camera/east")
    theirs = [[0.3, 0.1], [0.3, 0.9]]

    def colleague_draws(name, **more):
        return page.request.put(f"/api/cameras/east/lines/{name}", data={"points": theirs} | more).status

    colleague_draws("gate", points=[[0.5, 0.1], [0.5, 0.9]])
    for new_name, news in (("gate", "changed gate"), ("lock", "renamed or deleted gate")):
        page.reload()
        press(page, "Edit gate")
        colleague_draws(new_name, previous_name="gate")
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_contain_text(news)
        confirm(page, "Keep theirs")
        assert harbour.pipeline.camera_settings("east").lines == {new_name: tuple(map(tuple, theirs))}
    assert colleague_draws("gate", previous_name="gate") == 404
    assert colleague_draws("lock", previous_name="lock", previous_version="earlier") == 409


def test_a_privacy_area_is_black_at_once_and_an_alert_does_not_move_the_picture(serve):
    harbour = serve(RED)
    (red,) = harbour.ids()
    (track_id,) = harbour.gallery.tracks.shown(red)
    harbour.gallery.media.add(track_id, "frame", b"earlier", "", "", {})
    page = harbour.open("camera/east")
    page.get_by_label("Kind").select_option("privacy")
    set_points(page, *TRIANGLE[:2])
    before = page.locator(".scene").bounding_box()
    Watchlist(harbour.gallery).add("vessel", red, "Dues")
    harbour.pass_again(RED)
    expect(page.locator("#alert")).to_contain_text("Dues")
    assert page.locator(".scene").bounding_box() == before

    harbour.show((RED, (0, 0, 1, 1)))
    set_points(page, TRIANGLE[2])
    save_as(page, "windows")
    confirm(page, "Delete them")
    expect(page.locator("#notice")).to_have_text("Deleted 1 file.")
    picture = read_picture(io.BytesIO(b64decode(page.request.get("/api/cameras/east").json()["picture"])))
    assert picture[70, 160].max() < 10 < 240 < picture[170, 160].max()
