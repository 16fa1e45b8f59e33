"""Copies from the shared gallery into a node's file. It never waits for the server while it holds the write lock.

A node holds whole families: with an id, all that was said about it and about each track that ever had it, and so on
for the ids that those have had. It therefore derives the same vessels as a node that holds everything.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from edge.core.assertions import Assertion
from edge.core.errors import HullprintError
from edge.core.pictures import Floats
from edge.identity.derivation import Identities
from edge.identity.grouping import track_from
from edge.identity.recognition import Recogniser
from edge.reid.known import Clues, Observed
from edge.reid.links import ENOUGH_PASSAGES
from edge.store.database import LAST, erase_deleted_content
from edge.store.gallery import Gallery
from edge.store.metadata import delete_metadata, read_metadata, write_metadata
from edge.store.packing import pack_search_key, unpack_embedding
from edge.store.shared.node import NodeFile
from edge.store.shared.schema import VERSION, stored_version
from edge.store.shared.server import Row, Server
from edge.store.tracks import Track
from edge.text.reading import Reading, likely_keys

PASSAGES_FETCHED = 50  # the latest of each id
VIEWS_FETCHED = 12  # of each id: the first, and the latest
SHORTLIST = 16  # observations that a search of the shared gallery returns
MIN_FETCH_PROBABILITY = 0.01  # against a stranger alone
TEXT_KEYS = 8  # for each painted line
FOR_A_LABEL = 4  # passages or ids, for each MMSI and each text
FOR_A_NAME = 50  # ids, since some may have been renamed


@dataclass(frozen=True)
class Shortlist:
    """The nearest shared observations, for the scorer. The server knows no identities, so each is its own vessel."""

    observed: list[Observed]

    def nearest(self, key: Floats, count: int) -> list[Observed]:
        return self.observed[:count]

    def passage_count(self) -> int:
        """The server does not say. Too few would keep a vessel from being fetched, and too many only cost a fetch."""
        return ENOUGH_PASSAGES

    def of_vessel(self, vessel_id: str) -> list[Observed]:
        return [one for one in self.observed if one.vessel_id == vessel_id]

    def are_two(self, first_id: str, second_id: str) -> bool:
        return False


class Fetcher:
    def __init__(self, gallery: Gallery, server: Server) -> None:
        self._gallery = gallery
        self._server = server
        self._file = NodeFile(gallery)

    def fetch_candidates(
        self, recogniser: Recogniser, query: Observed, readings: Sequence[Reading], mmsi: int | None = None
    ) -> bool:
        """The vessels that look like it, or have its text or MMSI. Returns whether another node has seen any."""
        origin = read_metadata(self._gallery.sql, "origin")
        nearest = self._server.nearest(self._gallery.model_id, pack_search_key(query.embedding), SHORTLIST)
        observed = [
            Observed(track_id, track_id, unpack_embedding(arrays))
            for track_id, sender, arrays in nearest
            if sender != origin or not self._file.holds_track(track_id)
        ]
        scorer = recogniser.scorer
        appearance = scorer.appearance(query, Shortlist(observed), Clues())
        candidates = scorer.odds(appearance, Clues()).candidates
        alike = [one.vessel_id for one in candidates if one.alone >= MIN_FETCH_PROBABILITY]
        labels = [f"text {key}" for key in likely_keys(readings, TEXT_KEYS)] + [f"mmsi {mmsi}"] * bool(mmsi)
        labelled = self._server.labelled(labels, FOR_A_LABEL) if labels else []
        labelled_tracks = [one["track_id"] for one in labelled if one["track_id"]]
        lacking = [one for one in alike if not self._file.observed_at(one)]
        ids = [one["vessel_id"] for one in labelled if one["vessel_id"] and not self._file.holds_id(one["vessel_id"])]
        self.fetch(ids, [one for one in labelled_tracks if not self._file.holds_track(one)], lacking)
        is_others = (one != query.track_id and not self._gallery.passages.own_data(one) for one in labelled_tracks)
        return bool(alike) or any(is_others)

    def fetch_named(self, given: str) -> None:
        """The vessels that may have this name, or this id prefix of at least four characters."""
        if stored_version(self._server.sql) < VERSION:
            raise HullprintError("The shared gallery is of an earlier release", "Start the daemon, which upgrades it.")
        ids = [one["vessel_id"] for one in self._server.labelled([f"name {given}"], FOR_A_NAME)]
        self.fetch(ids + (self._server.ids_starting_with(given.lower(), FOR_A_NAME) if len(given) >= 4 else []))

    def fetch(self, ids: Collection[str], track_ids: Collection[str] = (), pictured: Collection[str] = ()) -> None:
        """The families of these ids and tracks. The `pictured` tracks come with their observations in any case."""
        if not (ids or track_ids or pictured):
            return
        revision = self._server.state().revision
        fetched = self._read(self._families([], ids, [*track_ids, *pictured]), pictured)
        with self._gallery.transaction():
            self._store(*fetched)
            # A round may have passed over a later change of theirs, since it came before they were held.
            earliest = read_metadata(self._gallery.sql, "shared_fetched", LAST)
            write_metadata(self._gallery.sql, shared_fetched=min(revision, earliest))

    def catch_up(self, after: int, until: int) -> set[str]:
        """Take in what these revisions have changed about what the node holds. Returns the ids that lose a track."""
        changes = self._server.changes(after, until)
        acts = {one["act"] for one in changes if one["act"] and self._is_held(one)}
        assertions = self._families(acts, [], [])
        named = {one.track_id for one in assertions}
        changed = [one for one in changes if not one["act"] and (one["track_id"] in named or self._is_held(one))]
        fetched = self._read(assertions, [one["track_id"] for one in changed])
        with self._gallery.transaction():
            ids = {each for one in assertions if one.kind == "forgets" for each in self._ids_of_its_vessel(one)}
            self._store(*fetched)
            earliest = read_metadata(self._gallery.sql, "shared_fetched", LAST)
            write_metadata(self._gallery.sql, shared_revision=min(until, earliest))
            delete_metadata(self._gallery.sql, "shared_fetched")
        return ids

    def _ids_of_its_vessel(self, assertion: Assertion) -> list[str]:
        track = self._gallery.tracks.get(assertion.track_id) if assertion.track_id else None
        return self._gallery.vessels.all_ids(str(track.vessel_id if track else assertion.vessel_id))

    def _is_held(self, subjects: Row) -> bool:
        ids = subjects["vessel_id"], subjects["other_id"]
        if subjects["kind"] == "forgets" and ids[0] and self._gallery.assertions.about_vessels(ids[:1]):
            return True  # even an id that is only said to be another vessel has to go
        return self._file.holds_track(subjects["track_id"]) or any(map(self._file.holds_id, filter(None, ids)))

    def _families(self, acts: Collection[str], ids: Collection[str], track_ids: Collection[str]) -> list[Assertion]:
        """A track is read whole even if it is held, because the node's retention may drop it at any moment."""
        assertions: dict[tuple, Assertion] = {}
        asked: set[str] = set()
        while acts or ids or track_ids:
            asked.update(ids, track_ids)
            found = self._server.acts(acts, ids, track_ids)
            assertions |= {one.order: one for one in found}
            acts = []
            track_ids = {each for one in found if (each := one.value if one.kind == "enrols" else one.track_id)} - asked
            ids = [one for one in set(_relatives(found)) - asked if not self._file.holds_id(one)]
        return [assertions[order] for order in sorted(assertions)]

    def _read(self, assertions: list[Assertion], changed: Collection[str]) -> tuple[list[Assertion], list[Row], list]:
        """With the passages and observations of the `changed` tracks, and some of those that are new to the node."""
        by_id = defaultdict(list)
        for track in tracks_from(assertions):
            if not self._file.holds_track(track.track_id):
                by_id[track.enrolment_id].append(track.track_id)
        model_id = self._gallery.model_id
        states = self._server.observation_states(
            [*changed, *(one for each in by_id.values() for one in each)], model_id
        )
        pictured = {one for one in changed if one in states}
        seen = set(changed)
        for track_ids in by_id.values():
            views = [one for one in track_ids if one in states]
            pictured.update(views[:1], views[1 - VIEWS_FETCHED :])
            seen.update(track_ids[-PASSAGES_FETCHED:])
        lacking = [one for one in pictured if states[one].at > self._file.observed_at(one)]
        passages = self._server.passages(seen) if seen else []
        return assertions, passages, list(self._server.observations(lacking, model_id))

    def _store(self, assertions: list[Assertion], passages: list[Row], observations: list) -> None:
        if any(one.kind == "forgets" for one in assertions):
            erase_deleted_content(self._gallery.sql)
        Identities(self._gallery).receive(assertions)
        self._file.add_passages(passages)
        for one in observations:
            self._file.add_observation(one)


def tracks_from(assertions: Iterable[Assertion]) -> list[Track]:
    """The tracks that they are about, the oldest first."""
    by_track = defaultdict(list)
    for one in assertions:
        if one.track_id:
            by_track[one.track_id].append(one)
    return sorted((track_from(*each) for each in by_track.items()), key=lambda one: one.clock)


def _relatives(assertions: Iterable[Assertion]) -> Iterator[str]:
    """The ids that belong to their families. An id that is only said to be another vessel does not."""
    for one in assertions:
        if one.kind in ("is", "enrols", "describes", "same"):
            yield from filter(None, (one.vessel_id, one.other_id))
