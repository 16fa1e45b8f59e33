"""The command `evidence`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.gallery.context import open_gallery
from edge.cli.options import Config, Since, State, Until
from edge.core.command_line import progress
from edge.core.errors import HullprintError

log = logging.getLogger(__name__)


def evidence(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip")],
    track: Annotated[str, typer.Option(metavar="ID", help="A passage's track id, or its start.")] = "",
    vessel: Annotated[str | None, typer.Option(help="Its id, the start of its id, or its name.")] = None,
    camera: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Export passages' full frames and clips, with their times and checksums."""
    from edge.core.local_time import read_period
    from edge.media.export import write_archive
    from edge.store.media import MISSING_REMEDY

    if file.suffix.lower() != ".zip":
        raise HullprintError(f"{file} is not the name of a ZIP file", "Give a name that ends in .zip.")
    with open_gallery(config, state, only_reads=True) as context:
        period = read_period(since, until, context.time_zone)
        vessel_id = context.vessel_id(vessel) if vessel else None
        track_ids = context.gallery.media.tracks(period.since, period.until, camera, vessel_id, track.lower())
        if not track_ids:
            raise HullprintError("No frame or clip of such a passage is kept", "Check the options, or leave some out.")
        if not any(map(context.gallery.media.of, track_ids)):
            cause = f"The frames and clips of these {len(track_ids)} passages are missing"
            raise HullprintError(cause, MISSING_REMEDY.format(state=context.site.state))
        partial = file.with_name(f"{file.name}.partial")
        try:
            with partial.open("wb") as out:
                changed = write_archive(context.gallery, progress(track_ids, "Exporting"), out)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
    log.info("Wrote %d passages to %s", len(track_ids), file)
    if changed:
        cause = f"{len(changed)} of the files are missing or have changed since they were stored, such as {changed[0]}"
        raise HullprintError(cause, "The export marks them. Check the disk, or restore a backup.")
