"""Errors that the user can fix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` does not need it
    from pydantic import ValidationError


class HullprintError(Exception):
    """A failure whose message gives the cause, then the remedy."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)

    def __str__(self) -> str:
        cause, remedy = self.args
        return " ".join(f"{cause.rstrip('.')}. {remedy}".split())


class NotFoundError(HullprintError):
    pass


class ConflictError(HullprintError):
    """Someone else has changed the record since the user last saw it."""


def explain(error: "ValidationError") -> str:
    """Name each invalid setting. Its value is left out, because it may be a secret."""
    faults = []
    for fault in error.errors():
        place = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            faults.append(f"unknown setting '{place}'")
        else:
            faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)
