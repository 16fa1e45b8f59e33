"""The console of a real daemon, with real servers on loopback: MediaMTX, an AIS feed and nginx."""

import re
import signal
import socket
import threading
import time
from contextlib import closing, suppress
from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from pyais import encode_dict

from edge.alerts.watchlist import Watchlist
from edge.store.accounts import Accounts
from edge.store.database import open_state
from edge.store.gallery import Gallery
from tests.browser import DESKTOP, open_tab, sign_in, tab
from tests.cameras import Camera
from tests.edge.ais.test_evidence import ANNA, NEAR, film, reports
from tests.edge.painted import RED, painting
from tests.servers import Nginx
from tests.support import Node, wait_for


def test_live_never_shows_an_old_picture_as_live(browser, stack, mediamtx, tmp_path):
    node = stack.enter_context(Node(tmp_path / "lock", cameras=[mediamtx.camera("quay")]))
    with Camera(mediamtx, "quay", [painting((RED, (0.3, 0.4, 0.7, 0.6)))]):
        wait_for(node.start().health)
        page = stack.enter_context(tab(browser, node.url))
        page.goto("/")
        age, box, state, figures = map(page.locator, (".age", ".box", ".camera .chip", ".figures"))

        def expect_live():
            expect(age).to_have_text("Live")
            expect(box).to_be_visible()
            expect(state).to_have_text("online")
            expect(figures).to_contain_text("Connected")

        def expect_lost():
            expect(page.locator("#problems")).to_contain_text("The daemon does not answer")
            expect(page).to_have_title(re.compile("No connection"))
            expect(age).to_contain_text("Not live")
            expect(box).to_be_hidden()
            expect(state).to_have_text("unknown")
            expect(figures).not_to_contain_text(re.compile("online|Connected"))

        expect_live()
        node.process.send_signal(signal.SIGSTOP)
        expect_lost()
        node.process.send_signal(signal.SIGCONT)
        expect_live()
        added = {name: value for name, value in mediamtx.camera("quay").items() if name != "name"}
        assert page.request.put("/api/cameras/gate", data=added).ok
        expect(age).to_have_text(["Live", "Live"])
        assert page.request.delete("/api/cameras/gate").ok
        expect(page.locator(".camera h2")).to_have_text(["quay"])
    expect(state).to_have_text("offline")
    expect(age).to_have_text(re.compile(r"Not live: this picture is \d+ s old"))
    expect(page.locator(".scene img")).to_have_css("filter", re.compile("brightness"))
    node.kill()
    expect_lost()


def transmit(receiver):
    """Plays an AIS receiver that hears one boat go by."""
    with suppress(OSError), receiver.accept()[0] as client:
        began = time.monotonic()
        while True:
            for mmsi, latitude, longitude, speed in reports([ANNA], time.monotonic() - began):
                report = {"type": 1, "mmsi": mmsi, "lat": latitude, "lon": longitude, "speed": speed, "course": 130}
                client.sendall(f"{encode_dict(report)[0]}\r\n".encode())
            time.sleep(1)


def phone_photograph():
    """A HEIC file that is larger than nginx allows by default."""
    stored = BytesIO()
    padding = np.random.default_rng(0).bytes(2 << 20)
    Image.fromarray(painting((RED, (0.2, 0.3, 0.6, 0.5)))).save(stored, "HEIF", xmp=padding)
    return {"name": "IMG_0001.HEIC", "mimeType": "image/heic", "buffer": stored.getvalue()}


def test_behind_a_tls_proxy_an_officer_signs_in_is_alerted_by_an_mmsi_and_uploads_a_heic(browser, stack, tmp_path):
    receiver = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    threading.Thread(target=transmit, args=[receiver], daemon=True).start()
    (tmp_path / "uploads").mkdir()
    cameras = [
        {"name": "quay", "source": film(tmp_path / "quay.mp4", [RED]), "pose": NEAR.model_dump()},
        {"name": "gate", "source": tmp_path / "uploads", "snapshots": True, "follow": True},  # so that it goes on
    ]
    ais = {"source": f"tcp://127.0.0.1:{receiver.getsockname()[1]}"}
    node = stack.enter_context(Node(tmp_path / "lock", cameras=cameras, ais=ais))
    Accounts(node.state).add("Berta", "operator", "a long password")
    with open_state(node.state) as database:
        Watchlist(Gallery(database)).add("mmsi", str(ANNA), "Reported stolen")
    proxy = stack.enter_context(closing(Nginx(tmp_path / "nginx", node.port)))
    node.start()
    wait_for(lambda: node.get("/"))

    page = stack.enter_context(tab(browser, proxy.url, DESKTOP | {"ignore_https_errors": True}))
    page.goto("/")
    sign_in(page, "Berta", "a long password")
    expect(page.locator(".figures")).to_contain_text("Receiving")
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)

    page.locator("#alert a", has_text="Reported stolen").click()
    expect(page.locator("main")).to_contain_text(f"AIS: MMSI {ANNA}")
    expect(page.locator("h1 a")).to_be_visible()
    open_tab(page, "Vessels")
    page.get_by_label("Find by photograph").set_input_files(phone_photograph())
    expect(page.locator(".verdict")).to_contain_text(re.compile(f"Match: .*MMSI {ANNA}"))
    page.wait_for_function("() => document.querySelector('[alt=\"Your photograph\"]').naturalWidth")

    node.kill()
    expect(page.locator("#problems")).to_contain_text("The daemon does not answer")
