"""Looks at passages, and keeps the gallery and the events in step with what it decides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge.alerts.rules import AlertRules
from edge.core.events import IdentityData, RunnerUp
from edge.core.settings import IdentitySettings
from edge.register.exclusions import Exclusions
from edge.register.passage import Passage, Verdict
from edge.register.review import MIN_REVIEW_PROBABILITY
from edge.register.search import Candidates, Search
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.odds import Odds, usual_prior, weigh
from edge.reid.verdict import judge
from edge.store.evidence import StoredCandidate, StoredEvidence
from edge.store.gallery import Gallery
from edge.store.packing import pack_crops, pack_embedding

if TYPE_CHECKING:  # neither is imported unless it is configured
    from edge.ais.evidence import AisEvidence
    from edge.sync.client import SyncClient

MOST_LOOKS = 3
RUNNERS_UP = 3


@dataclass(frozen=True)
class MatchAttempt:
    description: Embeddings
    findings: Candidates
    odds: Odds


class IdentityResolver:
    """A decision and its events are stored together, or not at all."""

    def __init__(self, gallery: Gallery, embedder: Embedder, settings: IdentitySettings) -> None:
        self._gallery, self._embedder, self._settings = gallery, embedder, settings
        self._passages, self._outbox, self._exclusions = gallery.passages, gallery.outbox, Exclusions(gallery, settings)
        calibration = embedder.manifest.calibration_for(settings.completion)
        self.search = Search(gallery, embedder, calibration, self._exclusions.are_two)
        self.alert_rules = AlertRules(gallery)
        self.link: SyncClient | None = None
        self.ais_evidence: AisEvidence | None = None
        self._in_view: list[Passage] = []

    def begin(self, passage: Passage) -> None:
        with self._deciding():
            self._in_view.append(passage)
            self._record(passage)
            self._outbox.add("track.started", passage.data())

    def end(self, passage: Passage) -> None:
        self._consider(passage, ending=True)
        with self._deciding():
            self._in_view.remove(passage)
            self._record(passage, ended=True)
            if self.ais_evidence:
                self.ais_evidence.end(passage)
            self.alert_rules.check(passage, ending=True)
            self._outbox.add("track.ended", passage.data())

    def see(self, passage: Passage) -> None:
        self._consider(passage, ending=False)
        self.alert_rules.check(passage)

    def follow_edits(self) -> None:
        """Operators and other nodes merge, split and forget vessels that are in view."""
        for passage in self._in_view:
            passage.follow(*self._passages.identity(passage.track_id))

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        with self._gallery.transaction():
            self.follow_edits()
            yield

    def _consider(self, passage: Passage, ending: bool) -> None:
        # Cranes and houses never move, so what lies still has to look more like a vessel.
        least_score = self._settings.moving_score if passage.track.has_moved else self._settings.still_score
        if passage.track.best_score < least_score or not passage.look_is_due(ending):
            return
        passage.note_look()
        description = self._embedder.describe(passage.window.crops)
        if self.link:
            self.link.borrow(self._gallery, description, passage.mmsi)
        with self._deciding():
            if not passage.confirmed:
                for other in self._in_view:
                    self._record(other)
                self._conclude(passage, self._look(passage, description), ending)

    def _look(self, passage: Passage, description: Embeddings) -> MatchAttempt:
        excluded = self._exclusions.elsewhere(passage)
        if passage.verdict == "new" and passage.vessel_id:
            excluded.add(passage.vessel_id)
        suspects = self.ais_evidence.suspects(passage) if self.ais_evidence else ()
        findings = self.search.find(description, excluded, suspects)
        if passage.verdict != "new" and self._join_twins(self._weigh(findings)):
            findings = self.search.find(description, excluded, suspects)
        odds = self._weigh(findings)
        if self.ais_evidence:
            usual = usual_prior(self._fleet, self._settings.returning_share)
            odds = self._weigh(findings, self.ais_evidence.priors(passage, findings.ratios, odds, usual))
        return MatchAttempt(description, findings, odds)

    def _weigh(self, findings: Candidates, priors: dict[str, float] | None = None) -> Odds:
        return weigh(findings.ratios, self._fleet, self._settings.returning_share, priors, self._exclusions.are_two)

    @property
    def _fleet(self) -> int:
        return max(len(self._gallery), self.link.vessels if self.link else 0)

    def _join_twins(self, odds: Odds) -> bool:
        """Merges two ids when the track is all but certainly each of them."""
        twins = [one.vessel_id for one in odds.candidates[:2] if one.alone >= self._settings.merge_probability]
        if len(twins) < 2 or self._exclusions.are_two(*twins):
            return False
        self._gallery.merge(*twins)
        self.follow_edits()
        return True

    def _conclude(self, passage: Passage, look: MatchAttempt, ending: bool) -> None:
        matched_to = passage.vessel_id if passage.verdict == "matched" else None
        verdict = judge(look.odds, self._settings, passage.window.complete, ending, matched_to)
        if passage.verdict == "new" and verdict != "matched":
            self._keep_view(passage, look)
        elif verdict:
            self._decide(passage, verdict, look, ending)
        if self.ais_evidence:
            self.ais_evidence.learn(passage)
        if passage.verdict and (passage.announced != passage.standing or passage.verdict == "uncertain"):
            self._record(passage)
            self._keep_evidence(passage, look)
        if passage.verdict and passage.announced != passage.standing:
            self._announce(passage, look)
        if self.ais_evidence:
            self.ais_evidence.check(passage)
        self.alert_rules.check(passage)
        sure = look.odds.stranger if passage.verdict == "new" else look.odds.best
        whole = passage.window.crops[0].placement.whole  # of a partial hull there may always be more to see
        passage.settled = (
            bool(passage.vessel_id)
            and whole
            and passage.window.complete
            and (sure >= self._settings.sure_probability or passage.looks >= MOST_LOOKS)
        )

    def _decide(self, passage: Passage, verdict: Verdict, look: MatchAttempt, ending: bool) -> None:
        vessel_id: str | None
        if verdict == "matched":
            vessel_id = look.odds.candidates[0].vessel_id
            if passage.verdict == "new" and passage.vessel_id:
                if self._exclusions.are_two(passage.vessel_id, vessel_id):
                    return
                announced, vessel_id = passage.announced, self._gallery.merge(passage.vessel_id, vessel_id)
                self.follow_edits()
                passage.announced = announced
        else:
            vessel_id = self._gallery.enrol() if verdict == "new" else None
        if passage.vessel_id != vessel_id:
            self._gallery.views.withdraw(passage.track_id)
        passage.verdict, passage.vessel_id = verdict, vessel_id
        is_sure = verdict == "matched" and look.odds.best >= self._settings.sure_probability
        if verdict == "new" or (is_sure and (passage.window.complete or ending)):
            self._keep_view(passage, look)
            if is_sure and not look.odds.is_shared:
                self._gallery.evidence.set_review(passage.track_id, None)

    def _announce(self, passage: Passage, look: MatchAttempt) -> None:
        passage.announced, vessel = passage.standing, self._gallery.vessel(passage.vessel_id)
        runners_up = look.odds.candidates[passage.verdict == "matched" :][:RUNNERS_UP]
        data = IdentityData(
            **dict(passage.data()) | (vessel.as_announced() if vessel else {}),
            probability=round(look.odds.best, 4),
            new_probability=round(look.odds.stranger, 4),
            candidates=[RunnerUp(vessel_id=one.vessel_id, probability=round(one.probability, 4)) for one in runners_up],
            previous=self._passages.previous(vessel.id, passage.track_id) if vessel else None,
            hull_seen=round(float(look.description.seen.mean()), 2),
            model_id=self._embedder.model_id,
        )
        self._outbox.add(f"identity.{passage.verdict}", data)

    def _keep_evidence(self, passage: Passage, look: MatchAttempt) -> None:
        views = look.findings.best_views
        candidates = [
            StoredCandidate(one.vessel_id, round(one.probability, 4), view.track_id, _parts_seen(view.embedding))
            for one in look.odds.candidates[:RUNNERS_UP]
            for view in [views[one.vessel_id]]
        ]
        is_sure = passage.verdict == "matched" and look.odds.best >= self._settings.sure_probability
        doubtful = look.odds.best >= MIN_REVIEW_PROBABILITY and (look.odds.is_shared or not is_sure)
        case = StoredEvidence(_parts_seen(look.description), candidates, 0 if doubtful else None)
        self._gallery.evidence.keep(passage.track_id, case, pack_crops(passage.window.crops))

    def _keep_view(self, passage: Passage, look: MatchAttempt) -> None:
        assert passage.vessel_id
        described = pack_embedding(self._embedder.model_id, look.description)
        self._gallery.views.keep(passage.vessel_id, passage.track_id, described, pack_crops(passage.window.crops))

    def _record(self, passage: Passage, ended: bool = False) -> None:
        self._passages.record(passage.data(), passage.verdict, passage.first_s, passage.last_s, ended)


def _parts_seen(description: Embeddings) -> list[float]:
    return [round(float(share), 2) for share in description.seen[0]]
