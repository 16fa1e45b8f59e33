"""The two kinds of registration that are the same everywhere: IMO numbers of ships, and ENI numbers of inland craft."""

import re


def is_imo_number(digits: str) -> bool:
    """Seven digits, of which the last is a check digit."""
    if not re.fullmatch(r"[1-9][0-9]{6}", digits):
        return False
    total = sum(int(digit) * weight for digit, weight in zip(digits, range(7, 1, -1), strict=False))
    return total % 10 == int(digits[6])


def is_eni_number(digits: str) -> bool:
    """Eight digits. The first three are the code of the authority, which is never 000."""
    return bool(re.fullmatch(r"(?!000)[0-9]{8}", digits))
