"""The links between the pages, and the pages that the source names."""

import re
from urllib.parse import unquote

from tests.support import ROOT

FOLDERS = (".ci", "configs", "deploy", "docs", "edge", "export", "tests", "trainer")
SOURCE_SUFFIXES = {"", ".Dockerfile", ".acl", ".conf", ".html", ".js", ".py", ".service", ".sql", ".toml", ".yaml"}
FILES = [one for one in (*ROOT.iterdir(), *(f for name in FOLDERS for f in (ROOT / name).rglob("*"))) if one.is_file()]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def exists(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def shown(file, link):
    return f"{file.relative_to(ROOT)}: {link}"


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = [
        (page, link)
        for page in FILES
        if page.suffix == ".md"
        for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    ]
    assert links
    assert not [shown(page, link) for page, link in links if not exists(link, page)]


def test_every_page_that_the_source_names_exists():
    named = [
        (file, link)
        for file in FILES
        if file.suffix in SOURCE_SUFFIXES
        for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
    ]
    assert named
    assert not [shown(file, link) for file, link in named if not exists(link, ROOT / "README.md")]
