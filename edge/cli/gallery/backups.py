"""The commands `backup` and `restore`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.gallery.context import open_gallery
from edge.cli.options import Config, State
from edge.core.errors import HullprintError

log = logging.getLogger(__name__)


def backup(
    file: Path,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    evidence: Annotated[bool, typer.Option("--evidence", help="Include the passages' full frames and clips.")] = False,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Only warn of frames and clips that are gone for good.")
    ] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Copy the gallery into one file, and check the copy."""
    from edge.core.settings import read_site
    from edge.store.backup import copy_gallery
    from edge.store.database import FILE_NAME
    from edge.store.media import MISSING_REMEDY

    source = read_site(config, {"state": state}, []).state / FILE_NAME
    if file.is_dir() or str(file.resolve()).startswith(str(source.resolve())):
        raise HullprintError(f"{file} cannot take a backup", "Give the name of a file outside the state folder.")
    if file.exists() and not overwrite:
        raise HullprintError(f"{file} exists", "Give another name, or --overwrite.")
    faulty = copy_gallery(source, file, with_media=evidence)
    log.info("Wrote %s", file)
    if faulty:
        cause = (
            f"{len(faulty)} frames and clips are missing or damaged, such as {faulty[0]}. "
            "The backup has good copies only of those that the one it replaced had"
        )
        if not allow_missing:
            remedy = MISSING_REMEDY.format(state=source.parent)
            raise HullprintError(cause, f"{remedy} If they are gone for good, give --allow-missing.")
        log.warning("%s.", cause)


def restore(file: Path, config: Config = None, state: State = None) -> None:
    """Replace the gallery with a backup. The daemon must be stopped."""
    from edge.core.settings import read_site
    from edge.store.accounts import Accounts
    from edge.store.backup import restore_gallery

    if kept_folder := restore_gallery(file, read_site(config, {"state": state}, []).state):
        log.info("The gallery that was replaced is in %s", kept_folder)
    with open_gallery(config, state) as context:
        log.info("Restored %d vessels", len(context.gallery.vessels))
        if missing := context.gallery.media.count_missing():
            log.warning("%d frames and clips are neither in the backup nor in the state folder.", missing)
        if Accounts(context.site.state).were_lost():
            log.warning("A backup holds no accounts. The console is locked until you run `hullprint accounts add`.")
        if context.site.gallery:
            log.warning("What the shared gallery has merged or forgotten since will be so here too.")
