"""Opens a state folder of this release or an earlier one. Only a program that may change it upgrades it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.store import database
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME, is_outdated
from edge.store.gallery import Gallery
from edge.store.media import FOLDER as MEDIA_FOLDER
from edge.store.upgrade.file import replace_with_upgraded

log = logging.getLogger(__name__)


@contextmanager
def open_state(state: Path) -> Iterator[sqlite3.Connection]:
    """For the daemon."""
    upgrade(state)
    with database.open_state(state) as connection:
        yield connection


@contextmanager
def open_to_change(state: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Whether or not a daemon is using it."""
    upgrade(state)
    with database.open_state_beside_daemon(state, create) as connection:
        yield connection


@contextmanager
def open_to_read(state: Path) -> Iterator[sqlite3.Connection]:
    """An earlier release may still need its gallery, so this reads an upgraded copy of such a one."""
    with ExitStack() as stack:
        if is_outdated(state / FILE_NAME):
            log.info("An earlier release wrote %s. Reading a copy of it", state)
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="hullprint-")))
            copy_gallery(state, copy / FILE_NAME)
            with suppress(OSError):  # Windows may not allow a link
                (copy / MEDIA_FOLDER).symlink_to((state / MEDIA_FOLDER).absolute(), target_is_directory=True)
            state = copy
        yield stack.enter_context(open_to_change(state))


def upgrade(state: Path) -> None:
    replace_with_upgraded(state, _derive)


def _derive(connection: sqlite3.Connection) -> None:
    from edge.identity.derivation import Identities  # SciPy loads slowly, and a command that reads does not need it

    Identities(Gallery(connection)).derive_all(publish=False)
