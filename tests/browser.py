"""The system's Chromium, through Playwright."""

from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.servers import program
from tests.support import PATIENCE_S

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    path = program("chromium", "install Debian's chromium")
    expect.set_options(timeout=1000 * PATIENCE_S / 4)
    with sync_playwright() as driver, closing(driver.chromium.launch(executable_path=path, args=_QUIET)) as browser:
        yield browser


@contextmanager
def tab(browser, url, screen=DESKTOP):
    """Open a page. The test fails if one of its scripts fails, or if it sends a request to another server."""
    with closing(browser.new_context(base_url=url, **screen)) as context:
        page = context.new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("request", lambda one: one.url.startswith((url, "data:")) or faults.append(one.url))
        page.on("console", lambda one: "Content Security Policy" in one.text and faults.append(one.text))
        yield page
        assert not faults


def button(page, name):
    """The last with this name. If a dialog is open, that is its own."""
    return page.get_by_role("button", name=name, exact=True).last


def press(page, name):
    button(page, name).click()


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    """A vessel, in the dialog that asks for one."""
    page.get_by_role("dialog").get_by_role("button", name=name).click()


def undo(page, words):
    """The latest correction that has these words."""
    page.locator(".row", has_text=words).get_by_role("button", name="Undo").first.click()


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def sign_in(page, name, password):
    if name:
        page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def is_inside(inner, outer):
    inner, outer = inner.bounding_box(), outer.bounding_box()
    return all(
        outer[start] - 1 <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def fits(page):
    """Whether nothing makes the page wider than the screen, and no button cuts off its words."""
    return page.evaluate(
        """() => [document.documentElement, ...document.querySelectorAll("button, nav a, #alert, #alert .words > *")]
                 .every((one) => one.scrollWidth <= one.clientWidth + 1)"""
    )
