"""All of the daemon's SQL is in `edge/store`."""

import ast
import re

import pytest

from tests.support import ROOT

EXECUTING = {"execute", "executemany", "executescript"}
STATEMENT = re.compile(
    r"\b(SELECT\s|(INSERT|REPLACE)\s+(OR\s+\w+\s+)?INTO\b|UPDATE\s+[\w.]+\s+SET\b|DELETE\s+FROM\b|PRAGMA\s"
    r"|(CREATE|ALTER|DROP)\s+(TABLE|INDEX|TRIGGER|VIEW)\b)"
)


def lines_with_sql(source):
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if (isinstance(node, ast.Attribute) and node.attr in EXECUTING)
        or (isinstance(node, ast.Constant) and isinstance(node.value, str) and STATEMENT.search(node.value))
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("connection.execute(query)", [1]),
        ('query = f"SELECT {columns} FROM vessels"', [1]),
        ('query = "INSERT OR IGNORE INTO watchlist VALUES (?)"', [1]),
        ('query = "UPDATE hullprint.views SET checked = true"', [1]),
        ('message = "Select a vessel, and delete from the list."', []),
    ],
)
def test_the_check_tells_sql_from_other_code(source, expected):
    assert lines_with_sql(source) == expected


def test_there_is_no_sql_outside_the_store():
    paths = [path for path in (ROOT / "edge").rglob("*.py") if not path.is_relative_to(ROOT / "edge/store")]
    assert paths
    found = [f"{path.relative_to(ROOT)}:{line}" for path in paths for line in lines_with_sql(path.read_bytes())]
    assert not found, "Move this SQL into edge/store."
