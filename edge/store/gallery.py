"""The entry point to everything that is stored."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from edge.core.errors import NotFoundError
from edge.core.settings import IdentitySettings
from edge.store.alerts import AlertTable
from edge.store.appearances import Appearances
from edge.store.assertions import Assertions
from edge.store.comparisons import Comparisons
from edge.store.database import transaction
from edge.store.fleet import FleetTable
from edge.store.media import Media
from edge.store.metadata import read_metadata
from edge.store.movements import Crossings, Moorings, Visits
from edge.store.non_vessels import NonVessels
from edge.store.notifications import Notifications
from edge.store.observations import Observations
from edge.store.outbox import Outbox
from edge.store.passages import Passages
from edge.store.places import Places
from edge.store.stay_events import stay_event
from edge.store.stays import Stays
from edge.store.tracks import Tracks
from edge.store.vessel_types import VesselTypes
from edge.store.vessels import Vessel, Vessels
from edge.store.watched import Watched
from edge.store.watchlist import Entry, WatchlistTable


class Gallery:
    """Any process may open one. It uses the node name and the model id that the daemon last ran with.

    Changes run in the caller's transaction. Only `identity.derivation` writes `assertions`, `tracks` and `vessels`.
    """

    def __init__(self, connection: sqlite3.Connection, default_node: str = "", user: str | None = None) -> None:
        self.sql = connection
        self.user = user  # who makes the changes; None for the daemon itself
        self.node: str = read_metadata(connection, "node", default_node)
        self.model_id: str = read_metadata(connection, "model_id", "none")
        most_views = read_metadata(connection, "most_views", IdentitySettings().most_views)
        self.passages = Passages(connection)
        self.observations = Observations(connection, self.model_id, most_views)
        self.media = Media(connection)
        self.assertions = Assertions(connection)
        self.comparisons = Comparisons(connection)
        self.appearances = Appearances(connection)
        self.tracks = Tracks(connection)
        self.vessels = Vessels(connection)
        self.types = VesselTypes(connection)
        self.places = Places(connection)
        self.watched = Watched(connection)
        self.crossings = Crossings(connection)
        self.visits = Visits(connection)
        self.stays = Stays(connection)
        self.moorings = Moorings(connection)
        self.fleet = FleetTable(connection)
        self.watchlist = WatchlistTable(connection)
        self.alerts = AlertTable(connection)
        self.non_vessels = NonVessels(connection)
        self.outbox = Outbox(connection, self.node)
        self.notifications = Notifications(connection)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Stays are derived before the commit, so they always agree with the passages and their identities."""
        is_outermost = not self.sql.in_transaction
        with transaction(self.sql):
            yield
            if is_outermost:
                self.derive_stays()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several queries see one state of the gallery, and no writer waits for them."""
        self.sql.execute("SAVEPOINT reading")
        try:
            yield
        finally:
            self.sql.execute("RELEASE reading")

    def derive_stays(self) -> None:
        for change in self.stays.derive():
            self.outbox.add(*stay_event(change, self.visits, self.vessels))

    def vessel(self, vessel_id: str | None) -> Vessel | None:
        """The vessel with this id or former id."""
        return self.vessels.get(vessel_id)

    def existing_vessel(self, vessel_id: str) -> Vessel:
        if vessel := self.vessel(vessel_id):
            return vessel
        raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")

    def vessel_of(self, track_id: str) -> Vessel | None:
        track = self.tracks.get(track_id)
        return self.vessel(track.vessel_id) if track else None

    def watch_entries(self, vessel: Vessel) -> Iterator[Entry]:
        """The watchlist's entries for any of the vessel's ids, MMSIs or names. So a watch lasts through a merge."""
        aliases = json.loads(vessel.aliases)
        names = [vessel.name, vessel.ais_name, vessel.read_name, vessel.read_registration]
        names += [one for one in aliases if isinstance(one, str)]
        mmsis = [vessel.mmsi, *(one for one in aliases if isinstance(one, int))]
        return self.watchlist.matching(vessel.id, mmsis, names)

    def watch_entry(self, vessel_id: str) -> int | None:
        """The number of the watchlist's entry for one of this vessel's ids."""
        return next((one.number for one in self.watchlist.matching(vessel_id)), None)

    def erase_track(self, track_id: str) -> None:
        """Delete a passage and its pictures. One that is still in view goes on without them."""
        for statement in (
            "DELETE FROM observations WHERE track_id = ?",
            "DELETE FROM notifications WHERE track_id = ?",
            "DELETE FROM media WHERE track_id = ?",
            "DELETE FROM passages WHERE track_id = ? AND ended",
        ):
            self.sql.execute(statement, (track_id,))
