"""What an operator sees while mistakes are put right: a passage's history, painted text, assignments and undos."""

import cv2
import numpy as np
from playwright.sync_api import expect

from edge.alerts.watchlist import Watchlist
from edge.identity.corrections import Corrections
from edge.identity.revisions import Revisions
from edge.reid.scorer import Join, Part
from tests.browser import button, choose, confirm, press, undo
from tests.edge.painted import BLUE, GREEN, RED, painting

LIKE_RED, PURPLE = (255, 0, 230), (255, 0, 255)


def tracks(harbour):
    return [one["track_id"] for one in harbour.of_kind("track.ended")]


def revise(harbour, revision):
    with harbour.gallery.transaction():
        Revisions(harbour.gallery, harbour.pipeline.recogniser).apply(revision)


def steps(page):
    return page.locator(".steps .words > span")


def test_a_split_a_merge_and_a_forget_leave_each_passage_its_true_history(serve):
    harbour = serve(GREEN, RED, RED, RED, BLUE)
    green, red, blue = harbour.ids()
    of_green, first, second, third, of_blue = tracks(harbour)
    corrections = Corrections(harbour.gallery)
    split_off = corrections.split(red, [first])
    page = harbour.open(f"passage/{second}")
    expect(page.locator("h2").first).to_have_text("Why it was matched")
    expect(steps(page)).to_contain_text([f"Recognised as Vessel {red[:8]}"])
    expect(steps(page)).to_have_count(1)
    expect(page.locator(".pair strong")).to_have_text(["This passage", f"Vessel {red[:8]}"])
    expect(page.locator(".pair")).to_contain_text(f"this picture is now of Vessel {split_off[:8]}")

    corrections.forget(green)
    page.goto(f"/#/passage/{first}")
    expect(steps(page)).to_have_text([f"Enrolled as new: Vessel {red[:8]}", f"Split off as Vessel {split_off[:8]}"])
    expect(page.locator(".tiles strong")).to_have_text([f"Vessel {green[:8]} (forgotten since)"])
    expect(page.locator("main")).not_to_contain_text("other vessel was known")
    expect(page.locator(".tiles .picture")).to_have_text("No picture")
    assert page.request.get(f"/api/passages/{of_green}/picture").status == 404

    page.request.post(f"/api/vessels/{blue}/merge", data={"other_vessel_id": red})
    page.goto(f"/#/passage/{of_blue}")
    merged = [f"Enrolled as new: Vessel {blue[:8]}", f"Its vessel was merged into Vessel {red[:8]}"]
    expect(steps(page)).to_have_text(merged)
    expect(page.locator(".steps small")).to_contain_text(["by the daemon", "by a local user"])
    expect(page.locator("h2").first).to_have_text("An operator's correction brought it to this vessel")
    expect(page.locator("h1 .chip")).to_have_text("Merged")
    expect(button(page, "New vessel")).to_be_visible()
    press(page, "Confirm")
    expect(steps(page)).to_have_text([*merged, f"Confirmed as Vessel {red[:8]}"])
    assert harbour.gallery.vessel_of(third).id == red


def test_an_undo_that_leads_back_to_a_forgotten_vessel_leaves_the_passage_unidentified(serve):
    harbour = serve(RED, RED)
    (red,) = harbour.ids()
    second = tracks(harbour)[1]
    Corrections(harbour.gallery).enrol(second)
    Corrections(harbour.gallery).forget(red)
    page = harbour.open(f"passage/{second}")
    undo(page, "off a forgotten vessel")
    expect(page.locator("h1")).to_have_text("Passage of an unidentified vessel Uncertain")
    expect(steps(page)).to_contain_text(
        ["(forgotten since)", "(removed since)", "Undid a split: it is now unidentified"]
    )


def test_the_daemons_revisions_are_shown_as_its_own_and_can_be_undone_and_restored(serve):
    harbour = serve(RED, GREEN, RED)
    red, green = harbour.ids()
    _, of_green, second = tracks(harbour)
    revise(harbour, Join(red, green))
    revise(harbour, Part(red, [second]))
    page = harbour.open(f"passage/{of_green}")
    press(page, "Confirm")
    expect(page.locator("h2").first).to_have_text("An operator decided this")
    undo(page, "Assigned")
    expect(steps(page).last).to_contain_text("Undid an assignment")
    expect(page.locator("h2").first).to_have_text("The daemon revised its decision")

    page.goto(f"/#/vessel/{red}")
    merge, split = (page.locator(".row", has_text=one) for one in ("into this vessel", "off this vessel"))
    for row, passages in ((merge, "1 passage "), (split, "2 passages")):
        expect(row).to_contain_text("by the daemon")
        press(row, "Undo")
        expect(row.locator(".chip")).to_have_text("Undone")
        expect(row.get_by_role("button")).to_have_count(0)
        expect(page.locator(".facts")).to_contain_text(passages)
    undo(page, "Undid a merge")
    expect(page.locator("main")).to_contain_text("Restored a merge")
    expect(merge.locator(".chip")).to_have_count(0)
    expect(page.locator(".facts")).to_contain_text("3 passages")


def test_a_misread_number_is_corrected_on_either_page_and_the_vessel_is_known_when_it_returns(serve):
    harbour = serve().start_reading()
    harbour.pass_by(RED, "VE 7903")
    (bus,) = harbour.ids()
    page = harbour.open(f"passage/{tracks(harbour)[0]}")
    press(page, "Correct VE 7903")
    press(page, "It is no text")
    expect(page.locator(".painted figcaption")).to_contain_text("No textcorrected")
    undo(page, "it is no text")
    expect(page.locator("h1")).to_contain_text("Passage of VE 7903")

    page.goto(f"/#/vessel/{bus}")
    expect(page.locator("h1")).to_have_text("VE 7903")
    press(page, "Correct VE 7903")
    page.get_by_label("Text", exact=True).fill("VE 7963")
    confirm(page, "Save")
    expect(page.locator("h1")).to_have_text("VE 7963")
    expect(page.locator("main")).to_contain_text("Corrected a line on a passage to VE 7963")
    harbour.pass_by(RED, "VE 7903")
    expect(page.locator(".facts")).to_contain_text("2 passages")
    expect(page.locator("h1")).to_have_text("VE 7963")
    assert harbour.ids() == [bus]


def test_a_photograph_finds_the_sister_whose_number_it_shows(serve):
    harbour = serve().start_reading()
    for number in ("VE 8784", "VE 8978"):
        harbour.pass_by(RED, number)
    page = harbour.open("vessels")
    for number in ("VE 8784", "VE 8978"):
        picture = painting((RED, (0.2, 0.3, 0.6, 0.55)), (harbour.reader.shade(number), (0.26, 0.4, 0.34, 0.445)))
        png = cv2.imencode(".png", np.ascontiguousarray(picture[..., ::-1]))[1].tobytes()
        page.locator("input[type=file]").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": png})
        expect(page.locator(".verdict h2")).to_have_text(f"Match: {number}")


def test_assigning_a_vessels_last_passage_moves_nothing_else(serve):
    harbour = serve(RED, GREEN, BLUE)
    pilot, berta, nameless = harbour.ids()
    Corrections(harbour.gallery).edit(pilot, "Pilot", length_m=9)
    Corrections(harbour.gallery).edit(berta, "Berta")
    page = harbour.open()
    for track_id, left in zip(tracks(harbour)[::2], ("Pilot stays", "will stand for Berta"), strict=True):
        page.goto(f"/#/passage/{track_id}")
        expect(page.locator("h1")).to_contain_text("New")
        expect(page.locator(".bar .actions button")).to_have_text(["Assign to…", "Delete"])
        press(page, "Assign to…")
        choose(page, "Berta")
        expect(page.get_by_role("dialog")).to_contain_text("Only this passage moves to Berta")
        expect(page.get_by_role("dialog")).to_contain_text(left)
        confirm(page, "Assign")
        expect(page.locator("h1")).to_have_text("Passage of Berta Confirmed")
    rows = page.request.get("/api/passages").json()
    assert [(one["name"], one["length_m"]) for one in rows] == [("Berta", None)] * 3
    page.goto("/#/vessels")
    expect(page.locator(".tile strong")).to_have_text(["Berta", "Pilot"])
    assert harbour.gallery.vessel(nameless).id == berta


def test_a_merge_is_undone_after_a_split_and_each_vessel_has_its_own_again(serve):
    harbour = serve(RED, RED, GREEN)
    alba, berta = harbour.ids()
    corrections = Corrections(harbour.gallery)
    corrections.edit(alba, "Alba")
    corrections.edit(berta, "Berta", mmsi=211000001)
    Watchlist(harbour.gallery).add("vessel", berta)
    corrections.merge(alba, berta)
    corrections.split(alba, [tracks(harbour)[1]])
    page = harbour.open(f"vessel/{alba}")
    expect(page.locator(".facts")).to_contain_text("Watched MMSI 211000001 · 2 passages")
    undo(page, "Merged Berta into this vessel")
    expect(page.locator(".facts")).to_contain_text("1 passage ")
    assert page.locator(".facts").inner_text().startswith("1 passage")
    page.locator(".row.undone").get_by_role("link", name="Berta").click()
    expect(page.locator(".facts")).to_contain_text("Watched MMSI 211000001 · 1 passage")


def test_a_passage_is_assigned_to_the_candidate_that_is_left_after_the_first_was_forgotten(serve):
    harbour = serve(RED, BLUE, PURPLE)
    page = harbour.open()
    first, second = (one["vessel_id"] for one in page.request.get("/api/review/next").json()["candidates"])
    Corrections(harbour.gallery).forget(first)
    page.goto(f"/#/passage/{tracks(harbour)[-1]}")
    press(page, f"Assign to Vessel {second[:8]}")
    confirm(page, "Assign")
    expect(page.locator("h1")).to_contain_text(second[:8])
