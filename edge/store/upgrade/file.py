"""Replaces the gallery of an earlier release with one of today's format."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from math import ceil
from pathlib import Path

from edge.core.errors import HullprintError
from edge.store import database
from edge.store.backup import checkpoint, replace_gallery
from edge.store.database import FILE_NAME, VERSION, explain_sqlite_errors, is_outdated
from edge.store.stays import Stays
from edge.store.upgrade.identities import say_all
from edge.store.upgrade.tables import copy_tables

log = logging.getLogger(__name__)

Derive = Callable[[sqlite3.Connection], None]  # fills the derived tables from the assertions

_DIFFERENCES = """
    SELECT id FROM old.vessels was LEFT JOIN main.vessels now USING (id)
    WHERE (was.enrolled_at, was.merged_into) IS NOT (now.enrolled_at, now.merged_into)
    UNION ALL SELECT track_id FROM old.sightings was LEFT JOIN main.passages now USING (track_id)
    WHERE was.vessel_id IS NOT now.vessel_id
"""


def replace_with_upgraded(state: Path, derive: Derive) -> None:
    """Build a new file beside the old one, and then rename it. Until then, the earlier release can open the folder."""
    present = state / FILE_NAME
    upgraded = state / "upgraded.partial"
    if not is_outdated(present):
        return
    with database.state_lock(state), explain_sqlite_errors(present):
        checkpoint(present)
        with closing(sqlite3.connect(present, timeout=0)) as old:
            old.execute("BEGIN IMMEDIATE")  # so that no command of the earlier release changes it meanwhile
            if not 0 < database.schema_version(old, state) < VERSION:
                return
            upgraded.unlink(missing_ok=True)
            needed = present.stat().st_size - database.reusable_bytes(old)
            if shutil.disk_usage(state).free < needed:
                cause = f"{state} has too little room to upgrade its gallery"
                raise HullprintError(cause, f"Free at least {ceil(needed / 1e6):,} MB there, and try again.")
            log.info("Upgrading %s, which an earlier release wrote. This may be interrupted, and run again", present)
            try:
                _build(present, upgraded, derive)
                shutil.copymode(present, upgraded)
                if os.name == "nt":  # Windows cannot replace a file that is open
                    old.close()
                replace_gallery(upgraded, present, owner_of=present)
            finally:
                upgraded.unlink(missing_ok=True)


def _build(present: Path, upgraded: Path, derive: Derive) -> None:
    upgraded.touch(0o600)
    with closing(sqlite3.connect(upgraded.absolute().as_uri(), uri=True)) as sql:
        sql.row_factory = sqlite3.Row
        # A file that was left unfinished is deleted, so it needs no journal.
        sql.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -64000")
        database.create_schema(sql)
        sql.execute("ATTACH ? AS old", (f"{present.absolute().as_uri()}?mode=ro",))
        with database.transaction(sql):
            copy_tables(sql)
            say_all(sql)
            log.info("Upgrading, step 3 of 3")
            derive(sql)
            Stays(sql).derive()
        if changed := sql.execute(_DIFFERENCES).fetchone():
            cause = f"The upgrade of {present} would have changed {changed[0]}, so it was left as it is"
            raise HullprintError(cause, "Go on with the earlier release, and report this.")
        sql.execute("DETACH old")
        database.check_integrity(sql, upgraded, "Check the disk, and try again.")
        sql.execute("PRAGMA journal_mode = WAL")
