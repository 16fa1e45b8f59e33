"""A console without accounts, behind a proxy that shows in no header."""

import logging
import os
import re
import socket
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest

from edge.store.accounts import Accounts
from edge.web.peers import is_another_user
from edge.web.server import WebServer
from tests.edge.painted import Harbour

ANNA = {"name": "Anna", "role": "administrator", "password": "a long password"}
NOBODY = 65534

needs_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="It acts as another user of Linux")


@pytest.fixture
def link(database, caplog):
    """The set-up link, from the log of a running server."""
    with caplog.at_level(logging.INFO, "edge"):
        server = WebServer(socket.create_server(("127.0.0.1", 0)), Harbour(database).pipeline, dict)
    thread = threading.Thread(target=server.run)
    thread.start()
    yield httpx.URL(re.search(r"open (\S+)", caplog.text)[1])
    server.stop()
    thread.join()


@contextmanager
def connection_of(user, address):
    with socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET) as connection:
        os.fchown(connection.fileno(), user, -1)
        connection.connect(address)
        yield connection


def test_the_first_account_needs_the_link_which_then_opens_nothing(link):
    with httpx.Client(base_url=link.copy_with(query=None), trust_env=False, follow_redirects=True) as browser:
        assert browser.get("/api/vessels").status_code == 200
        for opened in ("/", "/?setup=", "/?setup=wröng"):
            browser.get(opened)
            refusal = browser.post("/api/accounts", json=ANNA)
            assert refusal.status_code == 403 and "set-up link" in refusal.text
        assert not browser.get(link).url.query
        assert browser.post("/api/accounts", json=ANNA, headers={"Via": "1.1 proxy"}).status_code == 403
        assert browser.post("/api/accounts", json=ANNA).status_code == 204
        browser.get(link)
        assert browser.get("/api/vessels", params=link.params).status_code == 401


@needs_root
def test_a_proxy_that_runs_as_another_user_gets_nothing_until_there_are_accounts(link, database):
    def status_of(path):
        with connection_of(NOBODY, (link.host, link.port)) as proxy:
            proxy.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{link.port}\r\n\r\n".encode())
            return int(proxy.makefile("rb").readline().split()[1])

    assert [status_of(path) for path in ("/", "/api/vessels", "/health")] == [403] * 3
    assert status_of(f"/api/status?{link.params}") == 200
    Accounts(Harbour(database).site.state).add(**ANNA)
    assert [status_of(path) for path in ("/", "/api/vessels")] == [200, 401]


@needs_root
def test_a_client_that_has_hung_up_is_not_taken_for_root():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        with connection_of(0, server) as connection:
            client = connection.getsockname()
            assert not is_another_user(client, server)
        assert is_another_user(client, server)
