"""What the three command lines share: their log, and how they fail."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from edge.errors import HullprintError


def new_app(description: str) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them passwords.
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run_program(app: typer.Typer, name: str) -> None:
    """Whatever the user can put right becomes one line, and exit status 1."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    for package in ("edge", "trainer", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app(prog_name=name)
    except HullprintError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}. Check the path, its permissions and the free disk space.")


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error.name} is not installed. In Hullprint's checkout, run: pip install '.[train]'")
