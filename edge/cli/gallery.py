"""The `hullprint gallery` commands. All but `restore` work while the daemon runs."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.cli.options import AsJson, BundleFolder, Config, Shared, State
from edge.core.command_line import new_app, progress
from edge.core.errors import HullprintError, NotFoundError
from edge.core.printing import printable

if TYPE_CHECKING:
    from edge.core.settings import Site
    from edge.store.gallery import Gallery
    from edge.store.shared.server import Server

log = logging.getLogger(__name__)
app = new_app("Look at the known vessels, correct them, and keep them safe.")

Vessel = Annotated[str, typer.Argument(metavar="VESSEL", help="Its id, the start of its id, or its name.")]
When = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"], metavar="DATE", help="In local time."),
]
_ROW = "{vessel_id:36}  {last_seen_at:24}  {sightings:>8}  {mmsi:>9}  {name}"


@dataclass(frozen=True)
class _Desk:
    site: "Site"
    gallery: "Gallery"

    @contextmanager
    def server(self) -> Iterator["Server"]:
        from edge.store.shared.server import ServerAddress, explained

        assert self.site.gallery
        address = ServerAddress.of(self.site.gallery.get_secret_value())
        with explained(address), closing(address.connect(patient=True)) as server:
            yield server

    def find(self, given: str) -> str:
        from edge.store.listing import Listing

        found = Listing(self.gallery).identify(given)
        if not found and self.site.gallery:
            from edge.sync.incoming import borrow

            with self.server() as server:
                borrow(self.gallery, server.records(server.identify(given), self.gallery.model_id))
            found = Listing(self.gallery).identify(given)
        if not found:
            raise NotFoundError(f"There is no vessel {given!r}", "`hullprint gallery list` shows those there are.")
        return found


@contextmanager
def _desk(config: Path | None, state: Path | None, create: bool = False, **flags: Any) -> Iterator[_Desk]:
    from edge.core.settings import read_site
    from edge.store.database import open_state_beside_daemon
    from edge.store.gallery import Gallery

    site = read_site(config, {"state": state} | flags, [])
    with open_state_beside_daemon(site.state, create) as connection:
        yield _Desk(site, Gallery(connection, site.node))


@app.command("list")
def list_vessels(
    search: Annotated[str, typer.Argument(help="Words of a name, of notes, or an MMSI.")] = "",
    config: Config = None,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """List the vessels."""
    from edge.store.listing import Listing

    with _desk(config, state) as desk, ExitStack() as stack:
        source = stack.enter_context(desk.server()) if desk.site.gallery else Listing(desk.gallery)
        if not as_json:
            print(_ROW.format(vessel_id="id", last_seen_at="last seen", sightings="passages", mmsi="MMSI", name="name"))
        after = ""
        while page := source.vessels(after, 1000, search):
            for one in page:
                print(json.dumps(one) if as_json else _ROW.format(**{key: printable(one[key]) for key in one}))
            after = page[-1]["vessel_id"]


@app.command()
def show(vessel: Vessel, config: Config = None, state: State = None, as_json: AsJson = False) -> None:
    """Show a vessel, with its views and its last 1,000 passages."""
    from edge.store.listing import Listing

    with _desk(config, state) as desk:
        listing = Listing(desk.gallery)
        record = listing.vessel(desk.find(vessel))
        passages = listing.passages(record["vessel_id"], "", 1000)
    if as_json:
        return print(json.dumps(record | {"passages": passages}))
    for name in ("vessel_id", "name", "mmsi", "ship_type", "notes", "enrolled_at", "last_seen_at"):
        print(f"{name:14}{printable(record[name] or None)}")
    for one in record["views"]:
        print(f"{'view':14}{one['track_id']}")
    for one in passages:
        print(f"{'passage':14}{one['track_id']}  {one['first_at']}  {printable(one['node'] + '/' + one['camera'])}")


@app.command()
def name(
    vessel: Vessel,
    new_name: Annotated[str | None, typer.Argument(metavar="NAME", help="An empty one takes its name away.")] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Replaces its notes.")] = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Give a vessel a name, or notes."""
    from edge.register.corrections import Corrections

    if new_name is None and notes is None:
        raise HullprintError("There is nothing to change", "Give a NAME, --notes or both.")
    with _desk(config, state) as desk:
        Corrections(desk.gallery).describe(desk.find(vessel), new_name, notes)


@app.command()
def untie(vessel: Vessel, config: Config = None, state: State = None) -> None:
    """Take a wrong MMSI from a vessel, with the name and the type that came with it."""
    from edge.register.corrections import Corrections

    with _desk(config, state) as desk:
        Corrections(desk.gallery).untie(desk.find(vessel))


@app.command()
def merge(first: Vessel, second: Vessel, config: Config = None, state: State = None) -> None:
    """Make two vessels one. Prints the id that stays, which is the older."""
    from edge.register.corrections import Corrections

    with _desk(config, state) as desk:
        print(Corrections(desk.gallery).merge(desk.find(first), desk.find(second)))


@app.command()
def split(
    vessel: Vessel,
    tracks: Annotated[
        list[str], typer.Argument(metavar="TRACK...", help="Track ids as `show` gives them, or their starts.")
    ],
    keep_identity: Annotated[
        bool, typer.Option("--keep-identity", help="These keep the id, name, notes and watch, and the rest move.")
    ] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Give some of a vessel's passages to a new vessel. Prints its id."""
    from edge.register.corrections import Corrections

    with _desk(config, state) as desk:
        vessel_id = desk.find(vessel)
        own = desk.gallery.tracks_of(vessel_id)
        meant = [[one for one in own if one.startswith(given.lower())] for given in tracks]
        track_ids = [fits[0] if len(fits) == 1 else one for one, fits in zip(tracks, meant, strict=True)]
        print(Corrections(desk.gallery).split(vessel_id, track_ids, keep_identity))


@app.command()
def undo(vessel: Vessel, config: Config = None, state: State = None) -> None:
    """Undo a vessel's last merge or review answer. Prints the ids of the vessels that it sets back."""
    from edge.register.undo import Undo

    with _desk(config, state) as desk:
        undoing = Undo(desk.gallery)
        print(*undoing.undo(undoing.latest(desk.find(vessel))), sep="\n")


@app.command()
def forget(
    vessel: Vessel,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Delete a vessel, with its pictures and passages."""
    from edge.register.corrections import Corrections

    with _desk(config, state) as desk:
        vessel_id = desk.find(vessel)
        former_id_count = len(desk.gallery.former_ids(vessel_id))
        if yes or typer.confirm(f"Delete {vessel_id} for good?", abort=True):
            Corrections(desk.gallery).forget(vessel_id, former_id_count)


@app.command()
def backup(
    file: Path,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    config: Config = None,
    state: State = None,
) -> None:
    """Copy the gallery into one file, and check the copy."""
    from edge.core.settings import read_site
    from edge.store.backup import copy_gallery
    from edge.store.database import FILE_NAME

    source = read_site(config, {"state": state}, []).state / FILE_NAME
    if file.is_dir() or str(file.resolve()).startswith(str(source.resolve())):
        raise HullprintError(f"{file} cannot take a backup", "Give the name of a file outside the state folder.")
    if file.exists() and not overwrite:
        raise HullprintError(f"{file} exists", "Give another name, or --overwrite.")
    copy_gallery(source, file)
    log.info("Wrote %s", file)


@app.command()
def restore(file: Path, config: Config = None, state: State = None) -> None:
    """Put a backup in the gallery's place. The daemon must be stopped."""
    from edge.core.settings import read_site
    from edge.store import backup

    if aside := backup.restore(file, read_site(config, {"state": state}, []).state):
        log.info("The gallery that was replaced is in %s", aside)
    with _desk(config, state) as desk:
        log.info("Restored %d vessels", len(desk.gallery))
        if desk.site.gallery:
            log.warning("What the shared gallery has merged or forgotten since will be so here too.")


@app.command()
def enrol(
    folder: Annotated[Path, typer.Argument(help="It holds a folder of photographs for each vessel, with its name.")],
    cropped: Annotated[bool, typer.Option("--cropped", help="They show the vessel alone: do not look for it.")] = False,
    config: Config = None,
    state: State = None,
    models: BundleFolder = None,
) -> None:
    """Enrol vessels from photographs. Prints each one's id and name."""
    from edge.app.models import Models
    from edge.register.albums import find_albums
    from edge.register.enrolment import Enrolment

    albums = find_albums(folder)
    with _desk(config, state, create=True, models=models) as desk:
        loaded = Models(desk.site)
        detector = None if cropped else loaded.detector
        enrolment = Enrolment(desk.gallery, loaded.embedder, detector, desk.site.identity.most_views)
        vessel_ids = []
        for title, paths in albums.items():
            vessel_ids.append(enrolment.enrol(title, paths, albums))
            print(f"{printable(vessel_ids[-1]):36}  {printable(title)}", flush=True)
    if not any(vessel_ids):
        raise HullprintError(f"No photograph in {folder} could be used", "The lines above say why.")


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Without one, to standard output.")] = None,
    since: When = None,
    until: When = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Write the passages as CSV."""
    from edge.core.events import timestamp
    from edge.register.passage_export import passages_between, write_passages

    first, last = datetime(1970, 1, 3), datetime(3000, 1, 1)  # beyond these, some systems have no local time
    span = [timestamp(min(max(one, first), last)) if one else end for one, end in ((since, ""), (until, "~"))]
    if file and file.suffix.lower() != ".csv" and file.is_file():
        raise HullprintError(f"{file} exists, and is not a CSV file", "Give a name that ends in .csv.")
    with _desk(config, state) as desk, ExitStack() as stack:
        shared = desk.site.gallery
        rows = stack.enter_context(desk.server()).passages(*span) if shared else passages_between(desk.gallery, *span)
        # Excel takes a file for UTF-8 only if it starts with the mark.
        write_passages(
            rows, stack.enter_context(file.open("w", encoding="utf-8-sig", newline="")) if file else sys.stdout
        )


@app.command()
def watchlist(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], config: Config = None, state: State = None
) -> None:
    """Add the vessels of a CSV file to the watchlist, and print the list."""
    from edge.alerts.watchlist import Watchlist
    from edge.alerts.watchlist_file import MOST_ENTRIES, read_file
    from edge.store.listing import LAST

    content = read_file(file)
    with _desk(config, state, create=True) as desk:
        for warning in Watchlist(desk.gallery).read(content, str(file)).warnings():
            log.warning("%s", warning)
        for one in reversed(Watchlist(desk.gallery).entries(LAST, MOST_ENTRIES)):
            print(f"{one.kind:8}{printable(one.label):40}  {printable(one.note)}".rstrip())


@app.command()
def embed(config: Config = None, state: State = None, models: BundleFolder = None) -> None:
    """Describe the stored views with a model ahead of time, so that the daemon starts with it at once."""
    from edge.app.models import Models
    from edge.store import reembedding as embedding

    with _desk(config, state, models=models) as desk:
        embedder, connection = Models(desk.site).embedder, desk.gallery.sql
        for views in progress(embedding.in_batches(embedding.stale_views(connection, embedder.model_id)), "Describing"):
            embedding.prepare(connection, embedder, views)
        if desk.site.gallery:
            from edge.sync.reembedding import describe_shared

            with desk.server() as server:
                describe_shared(server, embedder)
        log.info("Every view is described by model %s", embedder.model_id)


@app.command()
def share(gallery: Shared = None, config: Config = None, state: State = None, models: BundleFolder = None) -> None:
    """Move this node's gallery into a shared one. It may be interrupted, and run again."""
    from edge.inference.bundle import Bundle
    from edge.sync.exchange import Exchange

    with _desk(config, state, gallery=gallery, models=models) as desk:
        if not desk.site.gallery:
            raise HullprintError("No shared gallery is set", "Give --gallery postgresql://HOST/DATABASE.")
        manifest, identity = Bundle.open(desk.site.models).manifest, desk.site.identity
        if desk.gallery.model_id not in ("none", manifest.model_id):
            raise HullprintError("The gallery was described by other models", "Give the daemon's --models or --config.")
        with desk.server() as server:
            site = desk.site.with_defaults(manifest.identity.defaults)
            exchange = Exchange(desk.gallery, server, site, manifest.identity.calibration_for(identity.completion))
            while exchange.round():
                log.info("%d changes to go", exchange.waiting())
            log.info("The shared gallery holds %d vessels", exchange.vessels)
