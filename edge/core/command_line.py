"""Logging and error reporting for the three programs: `hullprint`, the trainer and the export."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NoReturn, TypeVar

import typer

from edge.core.errors import HullprintError

log = logging.getLogger(__name__)
Item = TypeVar("Item")

PROGRESS_EVERY_S = 5


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": at, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))


def log_as_json() -> None:
    logging.captureWarnings(True)
    for handler in logging.root.handlers:
        handler.setFormatter(_JsonLines())


def progress(items: Sequence[Item], doing: str) -> Iterator[Item]:
    """Yield the items, and log how far the work is. A progress bar would not suit a log file."""
    logged_s = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - logged_s > PROGRESS_EVERY_S:
            logged_s = time.monotonic()
            log.info("%s: %d%%", doing, 100 * done // len(items))
        yield item


def new_app(description: str) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them passwords.
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run_program(app: typer.Typer, name: str) -> None:
    """Run the program. An error that the user can fix is printed as one line, with exit status 1."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    for package in ("edge", "trainer", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app(prog_name=name)
    except HullprintError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}. Check the path, its permissions and the free disk space.")
    except UnicodeEncodeError as error:  # its own message is not shown, because it could quote a password
        _fail(f"Some text cannot be written as {error.encoding}. Use UTF-8 for the terminal and for file names.")


def _fail(message: str) -> NoReturn:
    if any(isinstance(handler.formatter, _JsonLines) for handler in logging.root.handlers):
        log.error("%s", message)
        sys.exit(1)
    sys.exit(f"error: {message}")


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error.name} is not installed. In Hullprint's checkout, run: pip install '.[train]'")
