import re
import socket
from contextlib import closing
from urllib.parse import urlsplit

import httpx
from playwright.sync_api import expect

from edge.store.accounts import Accounts
from tests.browser import button, confirm, open_tab, press, sign_in
from tests.edge.painted import GREEN, RED
from tests.servers import Nginx
from tests.support import free_port

PASSWORD = "a long password"


def add_account(page, name, role):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.locator("select[name=role]").select_option(role)
    press(page, "Add")
    expect(page.get_by_label(f"Role of {name}")).to_have_value(role)


def test_an_administrator_adds_people_and_sees_who_did_what(serve):
    harbour = serve(RED)
    (red,) = harbour.ids()
    anna = harbour.open("account", setup=True)
    add_account(anna, "Anna", "administrator")
    expect(anna.locator("main")).to_contain_text("Signed in as Anna")
    add_account(anna, "Berta", "viewer")

    berta = harbour.open(f"vessel/{red}")
    sign_in(berta, "Berta", PASSWORD)
    expect(berta.locator("h1")).to_contain_text(red[:8])
    expect(button(berta, "Forget")).to_be_hidden()
    anna.get_by_label("Role of Berta").press("ArrowDown")
    assert Accounts(harbour.site.state).get("Berta").role == "viewer"
    press(anna, "Save Berta's role")
    press(berta, "Forget")
    confirm(berta, "Forget")
    expect(berta.locator("main")).to_contain_text("No vessels yet")
    assert [(one["action"], one["by"]) for one in harbour.of_kind("correction")] == [("forgotten", "Berta")]

    press(anna, "Remove Berta")
    confirm(anna, "Remove")
    expect(berta.get_by_role("heading", name="Signed out")).to_be_visible()
    anna.get_by_role("link", name="Activity").click()
    expect(anna.locator(".row").nth(1)).to_contain_text(re.compile(f"Forgot vessel {red[:8]}.*Berta"))


def test_the_sign_in_form_stays_on_every_tab_and_the_shared_password_works_beside_accounts(serve):
    harbour = serve(RED, RED, web={"password": "open sesame"})
    Accounts(harbour.site.state).add("Anna", "viewer", PASSWORD)
    page = harbour.open()
    sign_in(page, "", "guess")
    for name in ("Review", "Watchlist", "Vessels"):
        open_tab(page, name)
        expect(page.locator(".sign-in")).to_contain_text("That password is wrong")
    sign_in(page, "", "open sesame")
    expect(page.locator(".tile")).to_contain_text("2 passages")
    page.get_by_role("link", name="Account").click()
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    open_tab(page, "Live")
    expect(page.get_by_label("Password")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("Bearer")
    assert page.request.get("/api/vessels").status == 401


def test_another_sites_page_cannot_drive_it(serve, browser, stack):
    harbour = serve(RED, GREEN)
    red, green = harbour.ids()
    other = stack.enter_context(browser.new_page())
    address = f"http://localhost:{free_port()}/"
    other.route(address, lambda route: route.fulfill(body="<p>Another site", content_type="text/html"))
    other.goto(address)
    attempt = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    for route, body in (
        ("watchlist/import", "name\nAnna"),
        (f"vessels/{red}/merge", f'{{"other_vessel_id": "{green}"}}'),
    ):
        other.evaluate(attempt, [f"{harbour.url}/api/{route}", body])
    assert (harbour.gallery.watchlist.page(9, 9), len(harbour.gallery.vessels)) == ([], 2)


def test_nobody_makes_the_first_administrator_through_a_proxy(serve, tmp_path):
    port = urlsplit(serve().url).port
    body = {"name": "Mallory", "role": "administrator", "password": PASSWORD}
    with closing(Nginx(tmp_path / "nginx", port)) as proxy:
        assert httpx.post(f"{proxy.url}/api/accounts", json=body, verify=False, trust_env=False).status_code == 403
    with socket.create_connection(("127.0.0.1", port)) as bare_proxy:  # as nginx asks with nothing but `proxy_pass`
        bare_proxy.sendall(b"GET /api/vessels HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b" 403 " in bare_proxy.makefile("rb").readline()
