"""What the gallery commands have in common: opening the gallery, and finding the vessel that the user means."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from edge.core.errors import NotFoundError
from edge.core.users import COMMAND_LINE

if TYPE_CHECKING:
    from edge.core.settings import Site
    from edge.store.gallery import Gallery
    from edge.store.shared.server import Server

VesselArgument = Annotated[str, typer.Argument(metavar="VESSEL", help="Its id, the start of its id, or its name.")]


@dataclass(frozen=True)
class GalleryContext:
    site: "Site"
    gallery: "Gallery"
    only_reads: bool = False  # so it does not upgrade a shared gallery

    @property
    def time_zone(self) -> ZoneInfo | None:
        """That of the settings, or else the one that the daemon last ran with, so that `--state` alone is enough."""
        from edge.store.metadata import read_metadata

        stored = read_metadata(self.gallery.sql, "time_zone")
        return self.site.time_zone or (ZoneInfo(stored) if stored else None)

    @contextmanager
    def server(self) -> Iterator["Server"]:
        """A connection to the site's shared gallery, without time limits on its queries."""
        from edge.store.shared.address import ServerAddress, explain_postgres_errors

        assert self.site.gallery
        address = ServerAddress.of(self.site.gallery.get_secret_value())
        connect = partial(address.connect, timeouts=False, upgrading=not self.only_reads)
        with explain_postgres_errors(address), closing(connect()) as server:
            yield server

    @contextmanager
    def whole_gallery(self) -> Iterator["Gallery"]:
        """With a shared gallery, the vessels and passages of all nodes."""
        if not self.site.gallery:
            yield self.gallery
            return
        from edge.sync.whole import whole_gallery

        with self.server() as server, whole_gallery(server, self.gallery) as gallery:
            yield gallery

    def vessel_id(self, given: str) -> str:
        """Find a vessel by its id, id prefix or name. One that only the shared gallery knows is fetched."""
        from edge.store.listing import Listing

        found = Listing(self.gallery).identify(given)
        if not found and self.site.gallery:
            from edge.sync.fetching import Fetcher

            with self.server() as server:
                Fetcher(self.gallery, server).fetch_named(given)
            found = Listing(self.gallery).identify(given)
        if not found:
            raise NotFoundError(f"There is no vessel {given!r}", "`hullprint gallery list` shows those there are.")
        return found


@contextmanager
def open_gallery(
    config: Path | None, state: Path | None, create: bool = False, only_reads: bool = False, **flags: Any
) -> Iterator[GalleryContext]:
    from edge.app.state_folder import open_to_change, open_to_read
    from edge.core.settings import read_site
    from edge.store.gallery import Gallery

    site = read_site(config, {"state": state} | flags, [])
    with open_to_read(site.state) if only_reads else open_to_change(site.state, create) as connection:
        yield GalleryContext(site, Gallery(connection, site.node, COMMAND_LINE.name), only_reads)
