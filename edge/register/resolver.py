"""Gives passages their identities: it collects evidence, asks the matcher, and applies the verdict to the gallery."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from edge.core.settings import IdentitySettings
from edge.inference.calibration import Calibration
from edge.register.exclusions import Exclusions
from edge.register.interfaces import EvidenceSource, PassageListener
from edge.register.passage import MatchRequest, Passage
from edge.register.recorder import MatchAttempt, PassageRecorder
from edge.register.review import MIN_REVIEW_PROBABILITY
from edge.register.screening import Screened
from edge.register.search import Search
from edge.reid.embeddings import Embeddings
from edge.reid.matcher import Evidence, Matcher
from edge.reid.odds import Odds
from edge.reid.verdict import Verdict, judge
from edge.store.gallery import Gallery

MAX_ATTEMPTS = 3  # after which a passage with an id and a whole hull is settled, even if it is not sure


class IdentityResolver:
    """It runs on the writer's thread. A decision and its events are stored together, or not at all."""

    def __init__(
        self,
        gallery: Gallery,
        search: Search,
        calibration: Calibration,
        settings: IdentitySettings,
        sources: Sequence[EvidenceSource],
        listeners: Sequence[PassageListener],
    ) -> None:
        self._exclusions = Exclusions(gallery, settings)
        self._gallery = gallery
        self._search = search
        self._matcher = Matcher(calibration, settings.returning_share, self._exclusions.are_two)
        self._settings = settings
        self._sources = sources
        self._listeners = listeners
        self._recorder = PassageRecorder(gallery)
        self._open: list[Passage] = []

    def begin(self, passage: Passage) -> None:
        with self._transaction():
            self._open.append(passage)
            self._recorder.save(passage)
            self._gallery.outbox.add("track.started", passage.data())

    def next_request(self, passage: Passage) -> MatchRequest | None:
        least_score = self._settings.moving_score if passage.track.has_moved else self._settings.still_score
        passage.has_low_score = passage.track.best_score < least_score
        return None if passage.has_low_score else passage.next_request()

    def resolve(self, screened: Screened) -> None:
        request = screened.request
        request.passage.note_screening(screened.refusal, screened.dropped)
        if (embedding := screened.embedding) is None:
            return
        with self._transaction():
            if not request.passage.confirmed:
                for passage in self._open:  # exclusions read their times from the gallery
                    self._recorder.save(passage)
                self._conclude(self._attempt(request, embedding))

    def end(self, passage: Passage) -> None:
        with self._transaction():
            self._open.remove(passage)
            self._recorder.save(passage, ended=True)
            for listener in self._listeners:
                listener.on_end(passage)
            self._gallery.outbox.add("track.ended", passage.data())

    def apply_edits(self) -> None:
        """Operators and other nodes merge, split and forget vessels that are in view."""
        for passage in self._open:
            passage.apply_edit(*self._gallery.passages.identity(passage.track_id))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._gallery.transaction():
            self.apply_edits()
            yield

    def _attempt(self, request: MatchRequest, embedding: Embeddings, may_merge: bool = True) -> MatchAttempt:
        passage = request.passage
        own_id = passage.vessel_id if passage.verdict == "new" else None  # its own view would always match
        evidence = Evidence(excluded=frozenset([own_id] if own_id else []), fleet_size=len(self._gallery))
        for source in (self._exclusions, *self._sources):
            evidence |= source.before_search(passage)
        appearance = self._matcher.appearance(embedding, self._search.views(self._gallery, embedding, evidence))
        by_appearance = self._matcher.odds(appearance, evidence)
        if may_merge and passage.verdict != "new" and self._merge_duplicates(by_appearance):
            return self._attempt(request, embedding, may_merge=False)
        for source in self._sources:
            evidence |= source.after_search(passage, appearance, by_appearance, self._matcher.usual_prior(evidence))
        return MatchAttempt(request, embedding, appearance, self._matcher.odds(appearance, evidence))

    def _merge_duplicates(self, odds: Odds) -> bool:
        """Merge two ids when the passage is almost certainly each of them."""
        ids = [one.vessel_id for one in odds.candidates[:2] if one.alone >= self._settings.merge_probability]
        if len(ids) < 2 or self._exclusions.are_two(*ids):
            return False
        self._gallery.merge(*ids)
        self.apply_edits()
        return True

    def _conclude(self, attempt: MatchAttempt) -> None:
        request = attempt.request
        passage = request.passage
        matched_to = passage.vessel_id if passage.verdict == "matched" else None
        verdict = judge(attempt.odds, self._settings, request.complete, request.ending, matched_to)
        if passage.verdict == "new" and verdict != "matched":
            self._recorder.save_view(attempt)
        elif verdict:
            self._apply(verdict, attempt)
        for listener in self._listeners:
            listener.on_verdict(passage)
        has_changed = passage.announced != passage.identity
        if passage.verdict and (has_changed or passage.verdict == "uncertain"):
            self._recorder.save(passage)
            self._recorder.save_evidence(attempt, self._needs_review(attempt))
        if passage.verdict and has_changed:
            self._recorder.announce_identity(attempt)
        for listener in self._listeners:
            listener.after_verdict(passage)
        passage.settled = self._is_settled(attempt)

    def _apply(self, verdict: Verdict, attempt: MatchAttempt) -> None:
        passage = attempt.request.passage
        vessel_id: str | None
        if verdict == "matched":
            vessel_id = attempt.odds.candidates[0].vessel_id
            if passage.verdict == "new" and passage.vessel_id:
                if self._exclusions.are_two(passage.vessel_id, vessel_id):
                    return
                if attempt.odds.has_two_matches:  # the merge would hand its view to one of the two
                    self._gallery.views.withdraw(passage.track_id)
                announced = passage.announced
                vessel_id = self._gallery.merge(passage.vessel_id, vessel_id)
                self.apply_edits()
                passage.announced = announced  # the match still needs its event
        else:
            vessel_id = self._gallery.enrol() if verdict == "new" else None
        if passage.vessel_id != vessel_id:
            self._gallery.views.withdraw(passage.track_id)
        passage.verdict = verdict
        passage.vessel_id = vessel_id
        is_sure = self._is_sure_match(attempt)
        if verdict == "new" or (is_sure and (attempt.request.complete or attempt.request.ending)):
            self._recorder.save_view(attempt)
            if is_sure:
                self._gallery.evidence.set_review(passage.track_id, None)

    def _is_sure_match(self, attempt: MatchAttempt) -> bool:
        """A track that matches two ids may be either of two sisters. Its view could join the wrong one."""
        odds = attempt.odds
        is_likely = odds.best >= self._settings.sure_probability
        return attempt.request.passage.verdict == "matched" and is_likely and not odds.has_two_matches

    def _needs_review(self, attempt: MatchAttempt) -> bool:
        return not self._is_sure_match(attempt) and attempt.odds.best >= MIN_REVIEW_PROBABILITY

    def _is_settled(self, attempt: MatchAttempt) -> bool:
        request = attempt.request
        passage = request.passage
        probability = attempt.odds.stranger if passage.verdict == "new" else attempt.odds.best
        is_final = probability >= self._settings.sure_probability or passage.attempts >= MAX_ATTEMPTS
        is_whole = request.crops[0].placement.whole  # of a partial hull there may always be more to see
        return bool(passage.vessel_id) and is_whole and request.complete and is_final
