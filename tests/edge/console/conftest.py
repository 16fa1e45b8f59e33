"""One browser for all of these tests, and for each a painted harbour with a web server in this process."""

import socket
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest
import uvicorn

from edge.web.api import build_api
from tests.browser import DESKTOP, chromium, tab
from tests.edge.painted import Harbour, PaintedDetector
from tests.edge.text.lettered import Lettered
from tests.support import wait_for


class ServedHarbour(Lettered, Harbour):
    """A test may change `health`, and may stop and start the server."""

    def __init__(self, database, browser, stack, **settings):
        super().__init__(database, **settings)
        self._look_at_photographs_with(detector=PaintedDetector())
        self._browser = browser
        self._stack = stack
        self._port = 0
        self.health = {
            "problems": [],
            "deciding": True,
            "node": "test",
            "broker_connected": True,
            "backend": "cpu",
            "vessels": 0,
            "waiting_events": 0,
            "free_mb": 9000,
            "cameras": {camera.name: {"status": "online"} for camera in self.site.cameras},
        }
        self.start_server()
        stack.callback(self.stop_server)

    def start_reading(self):
        super().start_reading()
        self._look_at_photographs_with(reader=self.reader)
        return self

    def _look_at_photographs_with(self, **models):
        search = self.pipeline.photograph_search
        self.pipeline.photograph_search = replace(search, models=replace(search.models, **models))

    def start_server(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        api = build_api(self.pipeline, lambda: self.health)
        self.setup_key = api.state.sign_in.setup_key
        self._server = uvicorn.Server(uvicorn.Config(api, log_config=None, ws="none", timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started)

    def stop_server(self):
        self._server.should_exit = True
        self._thread.join()

    def open(self, place="", screen=DESKTOP, setup=False):
        """A page with cookies of its own. With `setup`, it is opened by the link in the daemon's log."""
        page = self._stack.enter_context(tab(self._browser, self.url, screen))
        page.goto(f"/?setup={self.setup_key}#/{place}" if setup else f"/#/{place}")
        return page

    def pass_again(self, *colours):
        """So much later that each raises an alert of its own."""
        for colour in colours:
            self.now_s += 100
            self.sail(colour)


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def stack():
    with ExitStack() as entered:
        yield entered


@pytest.fixture
def serve(database, browser, stack):
    """Starts a harbour that vessels of these colours have passed."""

    def start(*colours, **settings):
        harbour = ServedHarbour(database, browser, stack, **settings)
        for colour in colours:
            harbour.sail(colour)
        return harbour

    return start
