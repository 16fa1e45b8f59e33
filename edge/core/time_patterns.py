"""Finds a time in a file's path, by a pattern in the codes of `strftime`."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

CODES = dict.fromkeys("ymdHIMS", r"\d\d") | {
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": "[A-Za-z]{3}",
    "p": "[AaPp][Mm]",
    "z": r"Z|[+-]\d\d:?\d\d",
    "s": r"\d{10}",
}


class WrittenTime(NamedTuple):
    time: datetime  # it has a time zone only if the path gives one
    is_in_name: bool  # or else it is all in the folders' names, and so is shared by the files there


class TimePattern:
    """`*` stands for any part of a name, and `**/` for any folders. The pattern may match anywhere in the path."""

    def __init__(self, pattern: str) -> None:
        parts = re.findall(r"%.?|\*\*/|\*+|.", pattern)
        codes = [part[1:] for part in parts if part.startswith("%")]
        if unknown := set(codes) - CODES.keys():
            raise ValueError(f"%{min(unknown)} is not one of {' '.join(f'%{code}' for code in CODES)}")
        needed = "Yy", "mbj", "dj", "HI", "M", "Hp"
        if "s" not in codes and not all(set(codes) & set(choice) for choice in needed):
            raise ValueError("it needs the year, month, day, hour and minute, as in %d-%m-%Y_%H%M%S, or %s")
        self._codes = codes
        expression = "".join(map(_as_expression, parts))
        before, after = (r"(?<!\d)" * (parts[0][0] == "%"), r"(?!\d)" * (parts[-1][0] == "%"))
        self._expression = re.compile(f".*{before}{expression}{after}", re.DOTALL)

    def search(self, path: Path) -> WrittenTime | None:
        """The match that is nearest to the path's end."""
        text = path.as_posix()
        if not (found := self._expression.match(text)):
            return None
        fields = dict(zip(self._codes, found.groups(), strict=True))
        try:
            if "s" in fields:
                time = datetime.fromtimestamp(float(f"{fields['s']}.{fields.get('f', 0)}"), UTC)
            else:
                time = datetime.strptime(" ".join(fields.values()), " ".join(f"%{code}" for code in fields))
        except ValueError:
            return None
        return WrittenTime(time, "/" not in text[found.end(len(self._codes)) :])


def _as_expression(part: str) -> str:
    if part.startswith("%"):
        return f"({CODES[part[1]]})"
    if part.startswith("*"):
        return "(?:[^/]+/)*" if part.endswith("/") else "[^/]*?"
    return re.escape(part)
