"""Syncs a node with the shared gallery in rounds. Each round sends one batch of changes and takes one in.

Nothing is queued. The node's metadata holds its position:

| shared_gallery  | the id of the gallery that all this is about                                              |
| shared_sent     | the number of the last assertion that the node has sent                                   |
| shared_embedded | the number of the last embedding that it has sent, or has left out as no view             |
| shared_joined   | up to this number it also sends other nodes' assertions, since the gallery was new to it  |
| shared_revision | the last revision that it has taken in                                                    |
| shared_fetched  | the earliest revision at which it has fetched a vessel since then                         |
| delivered       | the last revision that it has made                                                        |
"""

import logging
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from edge.core.assertions import Assertion, Claim
from edge.identity.claims import correction
from edge.identity.derivation import Identities
from edge.identity.recognition import Recogniser
from edge.identity.revisions import Revisions
from edge.store.database import LAST
from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata, write_metadata
from edge.store.packing import unpack_readings
from edge.store.shared.node import NodeFile
from edge.store.shared.server import Server, ServerState
from edge.sync.fetching import Fetcher, tracks_from

log = logging.getLogger(__name__)

CHANGES_PER_ROUND = 200
REVISIONS_PER_ROUND = 200


class Exchange:
    """Any step may be interrupted, and done again."""

    def __init__(self, gallery: Gallery, server: Server, recogniser: Recogniser) -> None:
        self._gallery = gallery
        self._file = NodeFile(gallery)
        self._server = server
        self._fetcher = Fetcher(gallery, server)
        self._recogniser = recogniser
        self._shrunk_ids: set[str] = set()  # the ids whose views may be other ones now. No assertion names them

    def waiting(self) -> int:
        """At most this many assertions have not been sent."""
        return max(self._file.last_numbers()[0] - int(self._position("shared_sent", 0)), 0)

    def run_round(self) -> bool:
        """Returns whether there may be more to do."""
        state = self._server.state(self._position("origin", ""), self._gallery.node)
        if self._position("shared_gallery") != state.id or self._position("shared_sent") is None:
            self._join(state)
        elif self._position("shared_revision") > state.revision or self._position("delivered") > state.delivered:
            log.warning("The shared gallery has been set back to a backup. Every node sends it all that it holds.")
            self._server.renew_id(state.id)
            return True
        has_sent = self._send(state.open_tracks)
        revision = self._position("shared_revision")
        if is_behind := min(revision, self._position("shared_fetched", revision)) < state.revision:
            self._shrunk_ids = self._fetcher.catch_up(revision, min(state.revision, revision + REVISIONS_PER_ROUND))
        return has_sent or is_behind

    def expire(self, before: str) -> None:
        """Delete those of this node's passages from the shared gallery that are older, and that it has deleted itself.

        What was said about one stays if the node has kept that too, because its vessel needs it.
        """
        old = self._server.passages_before(self._gallery.node, before)
        gone = [one for one in old if not self._gallery.passages.own_data(one)]
        self._server.expire(gone, [one for one in gone if not self._file.holds_track(one)])

    def _position(self, name: str, default: Any = None) -> Any:
        return read_metadata(self._gallery.sql, name, default)

    def _join(self, state: ServerState) -> None:
        log.info("Moving %d vessels into the shared gallery", len(self._gallery.vessels))
        with self._gallery.transaction():
            assertion, embedding = self._file.last_numbers()
            position = {"shared_sent": 0, "shared_joined": assertion, "shared_embedded": embedding, "delivered": 0}
            origin = self._position("origin") or uuid4().hex
            write_metadata(
                self._gallery.sql, shared_gallery=state.id, shared_revision=state.revision, origin=origin, **position
            )

    def _send(self, open_tracks: list[str]) -> bool:
        """Returns whether there was anything new in the node's file."""
        gallery = self._gallery
        sent, embedded, joined = (self._position(f"shared_{name}", 0) for name in ("sent", "embedded", "joined"))
        last_assertion, last_embedding = self._file.last_numbers()
        is_joining = sent < joined
        until = max(sent, min(joined if is_joining else last_assertion, sent + CHANGES_PER_ROUND))
        embedded_until = embedded
        if until >= last_assertion:  # a view must not be found before it is known whose it is
            embedded_until = max(embedded, min(last_embedding, embedded + CHANGES_PER_ROUND))
        own, received = (self._file.acts(sent, until, is_own) for is_own in (True, False))
        assertions = own + received * is_joining
        track_ids = {one.track_id for one in assertions if one.track_id}
        passages = self._file.passages(track_ids, of_all_nodes=is_joining)
        passages += [one for one in self._file.passages(set(open_tracks) - track_ids) if one["ended"]]
        if not (passages or self._shrunk_ids) and (until, embedded_until) == (sent, embedded):
            return False

        # Also for what was received: another node's correction may have made a view of a picture that only this has.
        ids = self._ids_touched(own + received) | self._shrunk_ids
        self._shrunk_ids = set()
        embedded_tracks = self._file.embedded_tracks(embedded, embedded_until)
        present_ids = {one.id for one in (*map(gallery.vessel, ids), *map(gallery.vessel_of, embedded_tracks)) if one}
        views = [one for vessel_id in present_ids for one in gallery.observations.views(vessel_id)]
        observed, unchecked = self._send_views(views)
        if assertions or passages or observed:
            revision = self._server.deliver(self._position("origin"), gallery.node, assertions, passages, observed)
            write_metadata(gallery.sql, delivered=revision)
        for one in own + [one for one in received if one.value == "with_tracks"]:
            if one.kind == "forgets" and one.vessel_id and (one.value or not is_joining):
                self._forget_unnamed_tracks(one)
        if is_joining:  # the gallery may know more about them, from before the revision at which this node joined
            self._fetcher.fetch({str(one.vessel_id) for one in assertions if one.kind == "enrols"}, track_ids)
        for track_id in unchecked:
            self._join_duplicate(track_id)
        write_metadata(gallery.sql, shared_sent=until, shared_embedded=embedded_until)
        return True

    def _ids_touched(self, assertions: list[Assertion]) -> set[str]:
        """With those that their tracks have left."""
        track_ids = {one.track_id for one in assertions if one.track_id}
        said = assertions + [each for one in track_ids for each in self._gallery.assertions.about_track(one)]
        named = {each for one in said for each in (one.vessel_id, one.other_id) if each}
        return set(filter(self._file.holds_id, named))

    def _send_views(self, track_ids: Sequence[str]) -> tuple[list[str], list[str]]:
        """Returns those that other nodes have yet to learn of, and those not compared with their vessels yet."""
        states = self._server.observation_states(track_ids, self._gallery.model_id)
        observed = []
        unchecked = []
        for track_id in track_ids:
            state = states.get(track_id)
            is_new = not state or state.at < self._file.observed_at(track_id)
            if (is_new or not (state and state.is_embedded)) and (observation := self._file.observation(track_id)):
                if is_new:
                    self._server.add_observation(observation, self._position("origin"))
                self._server.add_embedding(observation)
            observed += [track_id] * (is_new or not (state and state.is_announced))
            unchecked += [track_id] * (is_new or not (state and state.is_checked))
        return observed, unchecked

    def _join_duplicate(self, track_id: str) -> None:
        """Each node searches only after it has sent. So if two enrol a vessel at once, at least one finds the other."""
        gallery = self._gallery
        track = gallery.tracks.get(track_id)
        if not (track and track.verdict == "new" and not track.confirmed):
            return
        if query := gallery.observations.get(track_id):
            if self._fetcher.fetch_candidates(self._recogniser, query, unpack_readings(track.readings)):
                with gallery.transaction():
                    Revisions(gallery, self._recogniser).match_again(track_id)
            self._server.mark_checked(track_id)

    def _forget_unnamed_tracks(self, forgetting: Assertion) -> None:
        """A forget names only the tracks that its node had not let expire. One of an earlier release names none."""
        is_released = forgetting.value == "with_tracks"
        # What another node has given that id meanwhile has a later revision, or is held. It stays.
        said = self._server.about_tracks_of(
            str(forgetting.vessel_id), LAST if is_released else self._position("shared_revision")
        )
        tracks = [one for one in tracks_from(said) if is_released or not self._file.holds_track(one.track_id)]
        if track_ids := [one.track_id for one in tracks if one.enrolment_id == forgetting.vessel_id]:
            claims = [Claim("forgets", one) for one in track_ids]
            claims.append(correction("forgotten", forgetting.vessel_id, track_ids=track_ids))
            with self._gallery.transaction():
                Identities(self._gallery).say(claims)
