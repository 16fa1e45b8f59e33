"""Gives the passages in view their identities: it collects clues, asks the recogniser, and asserts the verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from math import inf
from operator import or_

from edge.core.assertions import Claim
from edge.core.events import IdentityData, RunnerUp
from edge.core.pictures import as_jpeg
from edge.identity.captions import Captions
from edge.identity.claims import founding, placing
from edge.identity.derivation import Identities
from edge.identity.known import TOGETHER_S, journeys
from edge.identity.recognition import Recogniser, Recognition
from edge.identity.review import MIN_REVIEW_PROBABILITY
from edge.identity.revisions import Revisions
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import MOST_SNAPSHOTS, MatchRequest, Passage, Standing
from edge.passages.screening import Screened
from edge.reid.embeddings import Embeddings
from edge.reid.known import Clues, Observed
from edge.reid.odds import Odds
from edge.reid.scorer import MOST_REVISIONS, Appearance, Join
from edge.reid.verdict import Verdict, judge
from edge.store.comparisons import StoredCandidate
from edge.store.gallery import Gallery
from edge.store.packing import pack_crops, pack_embedding, pack_readings
from edge.store.tracks import Track

MAX_ATTEMPTS = 3  # after which a passage with an id and a whole hull is settled, even if it is not sure
RUNNERS_UP = 3
RECORDED_SNAPSHOTS = 20  # of a passage in view, whose row is written again with each


class IdentityResolver:
    """It runs on the writer's thread. A decision and its events are stored together, or not at all."""

    def __init__(
        self,
        gallery: Gallery,
        recogniser: Recogniser,
        sources: Sequence[ClueSource] = (),
        listeners: Sequence[PassageListener] = (),
        live: bool = False,
    ) -> None:
        """`live` cameras must not wait for a long backlog of stale vessels, so ticks work it off bit by bit.

        Recordings must give the same result on every run, whenever the ticks come. There, each decision clears it.
        """
        self.captions = Captions(gallery)
        self._gallery = gallery
        self._recogniser = recogniser
        self._settings = recogniser.settings
        self._sources = sources
        self._listeners = listeners
        self._live = live
        self._identities = Identities(gallery)
        self._revisions = Revisions(gallery, recogniser)
        self._open: dict[Passage, tuple | None] = {}  # each with what its last identity event has said

    def begin(self, passage: Passage) -> None:
        with self._transaction():
            self._open[passage] = self._worth_announcing(passage) if passage.verdict else None
            self.record(passage)
            self._gallery.outbox.add("track.started", passage.data())

    def resolve(self, screened: Screened) -> None:
        request = screened.request
        passage = request.passage
        if passage.schedule.is_withdrawn:  # while this window was being embedded
            return
        passage.note_screening(screened.refusal, screened.dropped)
        if (embedding := screened.embedding) is None:
            return
        passage.shortfall = screened.shortfall
        passage.bow = screened.bow or passage.bow
        with self._transaction():
            if passage.standing.confirmed or passage.schedule.is_withdrawn:
                return
            self.captions.take_lines(passage)
            for one in self._open:  # exclusions read their times from the gallery
                self.record(one)
            self._identities.refresh(completely=not self._live)
            announced = self._open[passage]
            odds = self._decide(request, embedding)
            if passage.verdict and announced != self._worth_announcing(passage):
                self._announce(passage, embedding, odds)
            passage.schedule.settled = self._is_settled(request, odds)
            for listener in self._listeners:
                listener.on_verdict(passage)

    def end(self, passage: Passage) -> None:
        with self._transaction():
            self.captions.take_lines(passage)
            if passage.verdict or passage.ais:
                self._say(passage, [])
                self._keep_patches(passage)
            self.record(passage, ended=True)
            for listener in self._listeners:
                listener.on_end(passage)
            self._gallery.outbox.add("track.ended", passage.data(MOST_SNAPSHOTS))
            del self._open[passage]
            if passage.readings and (vessel := self._gallery.vessel(passage.vessel_id)):
                self._revisions.part_by_paint(vessel)
            self._identities.refresh(completely=not self._live)
            self._follow_gallery()

    def record(self, passage: Passage, ended: bool = False) -> None:
        """Store what has been seen of it, in the caller's transaction."""
        data = passage.data(MOST_SNAPSHOTS if ended else RECORDED_SNAPSHOTS)
        self._gallery.passages.record(data, passage.first_s, passage.last_s, ended)

    def tick(self) -> None:
        """Take up what operators and other nodes have done."""
        self._follow_gallery()
        if self._live and self._gallery.vessels.has_stale():
            with self._gallery.transaction():
                self._identities.refresh()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._gallery.transaction():
            self._follow_gallery()
            yield

    def _follow_gallery(self) -> None:
        """Whoever has changed a passage's identity there has announced that already."""
        for passage, announced in self._open.items():
            before = passage.standing
            passage.standing = Standing(*self._gallery.passages.standing(passage.track_id))
            if (announced or passage.standing.confirmed) and passage.standing != before:
                self._open[passage] = self._worth_announcing(passage)
            if before.verdict and not (passage.verdict or passage.standing.confirmed):  # it was found to be scenery
                stored = self._gallery.passages.own_data(passage.track_id)
                is_marked = stored and stored.no_id_reason == "dismissed"
                passage.schedule.note_withdrawal("dismissed" if is_marked else "not_a_vessel")
            elif passage.verdict and not before.verdict:
                passage.schedule.end_withdrawal()

    def _recognise(self, passage: Passage, embedding: Embeddings) -> Recognition:
        query = Observed(passage.track_id, passage.vessel_id, embedding)
        clues = reduce(or_, (source.before_search(passage) for source in self._sources), self._exclusions(passage))
        further_clues = partial(self._further_clues, passage)
        return self._recogniser.recognise(self._gallery, query, passage.readings, clues, further_clues)

    def _further_clues(self, passage: Passage, appearance: Appearance) -> Clues:
        return reduce(or_, (source.after_search(passage, appearance) for source in self._sources), Clues())

    def _exclusions(self, passage: Passage) -> Clues:
        """The vessels that were beside it, too far away to have come here in time, or ruled out by an operator."""
        passages = self._gallery.passages
        if passage.snapshot:
            excluded = passages.vessels_in_snapshot(passage.track_id)
        else:
            excluded = passages.vessels_between(passage.camera, passage.first_s + TOGETHER_S, inf, passage.track_id)
        for here, there, seconds in journeys(self._settings):
            if here == passage.camera:
                # A snapshot may arrive late, after pictures that were taken long after it.
                until_s = passage.last_s + seconds if passage.snapshot else inf
                excluded |= passages.vessels_between(there, passage.first_s - seconds, until_s, passage.track_id)
        denied = map(self._gallery.vessel, self._track(passage).denied_ids)
        excluded.update(one.id for one in denied if one)
        if passage.verdict == "new" and passage.vessel_id:  # it is asked whether it is any other
            excluded.add(passage.vessel_id)
        return Clues(excluded=frozenset(excluded))

    def _decide(self, request: MatchRequest, embedding: Embeddings) -> Odds:
        passage = request.passage
        recognition = self._recognise(passage, embedding)
        # Before the verdict, or a vessel that was once taken for its sister would be so at each return.
        for _ in range(MOST_REVISIONS if (request.complete or request.ending) and not passage.shortfall else 0):
            if not self._revisions.look_again(recognition):
                break
            self._follow_gallery()
            recognition = self._recognise(passage, embedding)
        odds = recognition.odds
        matched_to = passage.vessel_id if passage.verdict == "matched" else None
        verdict = judge(odds, self._settings, request.complete, request.ending, matched_to)
        if verdict == "new" and passage.shortfall:
            verdict = "uncertain"
        # A track that matches two ids may be either of two sisters.
        is_sure = verdict == "matched" and odds.best >= self._settings.sure_probability and not odds.has_two_matches
        if verdict or passage.verdict == "new":
            self._observe(request, embedding, recognition, in_doubt=not is_sure)
            is_view = is_sure and (request.complete or request.ending) and not passage.shortfall
            self._say(passage, self._placement(passage, verdict, recognition, is_view))
        elif passage.verdict:
            self._say(passage, [])
        return odds

    def _is_settled(self, request: MatchRequest, odds: Odds) -> bool:
        passage = request.passage
        probability = odds.stranger if passage.verdict == "new" else odds.best
        is_final = probability >= self._settings.sure_probability or passage.schedule.attempts >= MAX_ATTEMPTS
        is_whole = request.crops[0].placement.whole  # of a partial hull there may always be more to see
        return bool(passage.vessel_id) and is_whole and request.complete and is_final

    def _placement(self, passage: Passage, verdict: Verdict | None, found: Recognition, is_view: bool) -> list[Claim]:
        """Nothing, if the verdict stands as it is. A track that has been enrolled stays so, until it is recognised."""
        track = self._track(passage)
        if verdict != "matched":
            if track.verdict in ("new", verdict):
                return []
            if verdict == "new":
                return founding([track.track_id], "models")
            return [placing(track.track_id, None, "uncertain", "models")]
        vessel_id = found.odds.candidates[0].vessel_id
        if (track.verdict, track.vessel_id, track.is_view) == (verdict, vessel_id, is_view):
            return []
        # It joins the very id of the passage that it is most like. So it goes with that, if a merge is undone.
        enrolment_id = self._track_by_id(found.appearance.compared[vessel_id][0].track_id).enrolment_id
        own = self._gallery.vessel(track.vessel_id) if track.verdict == "new" else None
        if own and self._recogniser.known(self._gallery).are_two(own.id, vessel_id):
            return []
        if own and (own.vouched or self._gallery.tracks.of_vessel(own.id, 2)[1:]):  # it is more than this passage
            self._revisions.apply(Join(own.id, vessel_id))
            enrolment_id = track.enrolment_id
        grounds = {"probability": round(found.odds.best, 4), "sure": is_view, "expected": found.was_expected(vessel_id)}
        return [placing(track.track_id, enrolment_id, verdict, "models", **grounds)]

    def _say(self, passage: Passage, claims: list[Claim]) -> None:
        """With what its paint and the other sources have to add to what is stored."""
        track = self._track(passage)
        if (readings := pack_readings(passage.readings)) != track.readings:
            claims = [*claims, Claim("reads", track.track_id, value=readings, source="paint")]
        claims += [one for source in self._sources for one in source.claims(passage, track)]
        if claims:
            self._identities.say(claims, decided_track=track.track_id)
            self._follow_gallery()

    def _observe(self, request: MatchRequest, embedding: Embeddings, found: Recognition, in_doubt: bool) -> None:
        gallery = self._gallery
        track_id = request.passage.track_id
        packed = pack_embedding(gallery.model_id, embedding)
        gallery.observations.keep(track_id, pack_crops(request.crops), packed)
        self._keep_patches(request.passage)
        candidates = []
        for one in found.odds.candidates[:RUNNERS_UP]:
            alike = found.appearance.compared[one.vessel_id][0]
            seen = _parts_seen(alike.embedding)
            (pair,) = self._recogniser.scorer.likenesses.between(found.appearance.query, [alike])
            candidates.append(
                StoredCandidate(one.vessel_id, round(one.probability, 4), alike.track_id, seen, bool(pair.opposite))
            )
        doubtful = in_doubt * sum(one.probability >= MIN_REVIEW_PROBABILITY for one in candidates)
        gallery.comparisons.keep(track_id, _parts_seen(embedding), candidates, doubtful)
        gallery.appearances.keep(track_id, self._recogniser.decider, self._recogniser.by_appearance_alone(found))

    def _keep_patches(self, passage: Passage) -> None:
        self._gallery.observations.keep_patches(passage.track_id, [as_jpeg(one.patch) for one in passage.lines])

    def _worth_announcing(self, passage: Passage) -> tuple:
        vessel = self._gallery.vessel(passage.vessel_id)
        named = vessel and (vessel.mmsi, vessel.read_name, vessel.read_registration)
        return passage.verdict, passage.vessel_id, passage.mmsi, named

    def _announce(self, passage: Passage, embedding: Embeddings, odds: Odds) -> None:
        self._open[passage] = self._worth_announcing(passage)
        self.record(passage)
        vessel = self._gallery.vessel(passage.vessel_id)
        runners_up = odds.candidates[passage.verdict == "matched" :][:RUNNERS_UP]
        data = IdentityData(
            **dict(passage.data()) | (vessel.as_announced() if vessel else {}),
            probability=round(odds.best, 4),
            new_probability=round(odds.stranger, 4),
            candidates=[RunnerUp(vessel_id=one.vessel_id, probability=round(one.probability, 4)) for one in runners_up],
            previous=self._gallery.passages.previous(vessel.id, passage.track_id) if vessel else None,
            hull_seen=round(float(embedding.seen.mean()), 2),
            model_id=self._gallery.model_id,
        )
        self._gallery.outbox.add(f"identity.{passage.verdict}", data)

    def _track(self, passage: Passage) -> Track:
        return self._track_by_id(passage.track_id)

    def _track_by_id(self, track_id: str) -> Track:
        return self._gallery.tracks.get(track_id) or Track(track_id)


def _parts_seen(embedding: Embeddings) -> list[float]:
    return [round(float(share), 2) for share in embedding.seen[0]]
