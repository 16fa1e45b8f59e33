"""The commands that read a user's files into the gallery: `enrol`, `watchlist` and `fleet`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.gallery.context import open_gallery
from edge.cli.options import BundleFolder, Config, State
from edge.core.errors import HullprintError
from edge.core.printing import printable

log = logging.getLogger(__name__)


def enrol(
    folder: Annotated[Path, typer.Argument(help="It holds a folder of photographs for each vessel, with its name.")],
    cropped: Annotated[bool, typer.Option("--cropped", help="They show the vessel alone: do not look for it.")] = False,
    config: Config = None,
    state: State = None,
    models: BundleFolder = None,
) -> None:
    """Enrol vessels from photographs. Prints each one's id and name."""
    from edge.app.models import Models
    from edge.identity.albums import find_albums
    from edge.identity.enrolment import Enrolment
    from edge.identity.photographs import PhotographModels

    albums = find_albums(folder)
    with open_gallery(config, state, create=True, models=models) as context:
        loaded = Models(context.site)
        detector = None if cropped else loaded.detector
        enrolment = Enrolment(
            context.gallery, PhotographModels(detector, loaded.embedder, loaded.reader_if_available()[0])
        )
        vessel_ids = []
        for title, paths in albums.items():
            vessel_ids.append(enrolment.enrol(title, paths, albums))
            print(f"{printable(vessel_ids[-1]):36}  {printable(title)}", flush=True)
    if not any(vessel_ids):
        raise HullprintError(f"No photograph in {folder} could be used", "The lines above say why.")


def watchlist(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], config: Config = None, state: State = None
) -> None:
    """Add the vessels of a CSV file to the watchlist, and print the list."""
    from edge.alerts.watchlist import Watchlist
    from edge.alerts.watchlist_file import MAX_ROWS, read_file
    from edge.store.database import LAST

    content = read_file(file)
    with open_gallery(config, state, create=True) as context:
        for warning in Watchlist(context.gallery).import_csv(content, str(file)).warnings():
            log.warning("%s", warning)
        for one in reversed(Watchlist(context.gallery).entries(LAST, MAX_ROWS)):
            print(f"{one.kind:8}{printable(one.label):40}  {printable(one.note)}".rstrip())


def fleet(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Remove the entries that the file lacks.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Add the vessels of a CSV file to the fleet list, and print the list."""
    from edge.alerts.watchlist_file import read_file
    from edge.spreadsheets.fleet_file import import_fleet

    if replace and not file:
        raise HullprintError("--replace needs a FILE", "Give the CSV file with the new list.")
    content = read_file(file, "fleet list") if file else None
    with open_gallery(config, state, create=bool(file), only_reads=not file) as context:
        if content is not None:
            for column in import_fleet(context.gallery, content, str(file), replace).ignored_columns:
                log.warning("The column %r was ignored. docs/names.md lists the headings that are known.", column)
        for one in context.gallery.fleet.entries():
            length = one.length_m and f"{one.length_m:g} m"
            cells = (printable(cell or "") for cell in (one.name, one.registration, one.mmsi, one.ship_type, length))
            print("{:40}  {:16}  {:9}  {:16}  {}".format(*cells).rstrip())
