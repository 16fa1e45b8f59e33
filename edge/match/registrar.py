"""Looks at visits, and keeps the gallery and the events in step with what it decides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge.alerts.sentry import Sentry
from edge.config import IdentitySettings
from edge.fuse.description import Descriptions
from edge.gallery.evidence import Case, Likeness
from edge.gallery.gallery import Gallery
from edge.gallery.packing import pack_crops, pack_description
from edge.gallery.review import WORTH_ASKING
from edge.match.alibis import Alibis
from edge.match.odds import Odds, usual_prior, weigh
from edge.match.search import Findings, Search
from edge.match.verdict import judge
from edge.match.visit import Verdict, Visit
from edge.models.describer import Describer
from edge.publish.events import IdentityData, RunnerUp

if TYPE_CHECKING:  # neither is imported unless it is configured
    from edge.ais.witness import Witness
    from edge.sharing.link import Link

MOST_LOOKS = 3
RUNNERS_UP = 3


@dataclass(frozen=True)
class Look:
    description: Descriptions
    findings: Findings
    odds: Odds


class Registrar:
    """A decision and its events are stored together, or not at all."""

    def __init__(self, gallery: Gallery, describer: Describer, settings: IdentitySettings) -> None:
        self._gallery, self._describer, self._settings = gallery, describer, settings
        self._sightings, self._outbox, self._alibis = gallery.sightings, gallery.outbox, Alibis(gallery, settings)
        calibration = describer.manifest.calibration_for(settings.completion)
        self.search = Search(gallery, describer, calibration, self._alibis.are_two)
        self.sentry = Sentry(gallery)
        self.link: Link | None = None
        self.witness: Witness | None = None
        self._visits: list[Visit] = []

    def begin(self, visit: Visit) -> None:
        with self._deciding():
            self._visits.append(visit)
            self._record(visit)
            self._outbox.add("track.started", visit.data())

    def end(self, visit: Visit) -> None:
        self._consider(visit, ending=True)
        with self._deciding():
            self._visits.remove(visit)
            self._record(visit, ended=True)
            if self.witness:
                self.witness.end(visit)
            self.sentry.check(visit, ending=True)
            self._outbox.add("track.ended", visit.data())

    def see(self, visit: Visit) -> None:
        self._consider(visit, ending=False)
        self.sentry.check(visit)

    def follow_edits(self) -> None:
        """Operators and other nodes merge, split and forget vessels that are in view."""
        for visit in self._visits:
            visit.follow(*self._sightings.identity(visit.track_id))

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        with self._gallery.transaction():
            self.follow_edits()
            yield

    def _consider(self, visit: Visit, ending: bool) -> None:
        # Cranes and houses never move, so what lies still has to look more like a vessel.
        least_score = self._settings.moving_score if visit.track.has_moved else self._settings.still_score
        if visit.track.best_score < least_score or not visit.look_is_due(ending):
            return
        visit.note_look()
        description = self._describer.describe(visit.window.crops)
        if self.link:
            self.link.borrow(self._gallery, description, visit.mmsi)
        with self._deciding():
            if not visit.confirmed:
                for other in self._visits:
                    self._record(other)
                self._conclude(visit, self._look(visit, description), ending)

    def _look(self, visit: Visit, description: Descriptions) -> Look:
        excluded = self._alibis.elsewhere(visit)
        if visit.verdict == "new" and visit.vessel_id:
            excluded.add(visit.vessel_id)
        suspects = self.witness.suspects(visit) if self.witness else ()
        findings = self.search.find(description, excluded, suspects)
        if visit.verdict != "new" and self._join_twins(self._weigh(findings)):
            findings = self.search.find(description, excluded, suspects)
        odds = self._weigh(findings)
        if self.witness:
            usual = usual_prior(self._fleet, self._settings.returning_share)
            odds = self._weigh(findings, self.witness.priors(visit, findings.ratios, odds, usual))
        return Look(description, findings, odds)

    def _weigh(self, findings: Findings, priors: dict[str, float] | None = None) -> Odds:
        return weigh(findings.ratios, self._fleet, self._settings.returning_share, priors, self._alibis.are_two)

    @property
    def _fleet(self) -> int:
        return max(len(self._gallery), self.link.vessels if self.link else 0)

    def _join_twins(self, odds: Odds) -> bool:
        """Merges two ids when the track is all but certainly each of them."""
        twins = [one.vessel_id for one in odds.candidates[:2] if one.alone >= self._settings.merge_probability]
        if len(twins) < 2 or self._alibis.are_two(*twins):
            return False
        self._gallery.merge(*twins)
        self.follow_edits()
        return True

    def _conclude(self, visit: Visit, look: Look, ending: bool) -> None:
        matched_to = visit.vessel_id if visit.verdict == "matched" else None
        verdict = judge(look.odds, self._settings, visit.window.complete, ending, matched_to)
        if visit.verdict == "new" and verdict != "matched":
            self._keep_view(visit, look)
        elif verdict:
            self._decide(visit, verdict, look, ending)
        if self.witness:
            self.witness.learn(visit)
        if visit.verdict and (visit.announced != visit.standing or visit.verdict == "uncertain"):
            self._record(visit)
            self._keep_evidence(visit, look)
        if visit.verdict and visit.announced != visit.standing:
            self._announce(visit, look)
        if self.witness:
            self.witness.check(visit)
        self.sentry.check(visit)
        sure = look.odds.stranger if visit.verdict == "new" else look.odds.best
        whole = visit.window.crops[0].placement.whole  # of a partial hull there may always be more to see
        visit.settled = (
            bool(visit.vessel_id)
            and whole
            and visit.window.complete
            and (sure >= self._settings.sure_probability or visit.looks >= MOST_LOOKS)
        )

    def _decide(self, visit: Visit, verdict: Verdict, look: Look, ending: bool) -> None:
        vessel_id: str | None
        if verdict == "matched":
            vessel_id = look.odds.candidates[0].vessel_id
            if visit.verdict == "new" and visit.vessel_id:
                if self._alibis.are_two(visit.vessel_id, vessel_id):
                    return
                announced, vessel_id = visit.announced, self._gallery.merge(visit.vessel_id, vessel_id)
                self.follow_edits()
                visit.announced = announced
        else:
            vessel_id = self._gallery.enrol() if verdict == "new" else None
        if visit.vessel_id != vessel_id:
            self._gallery.views.withdraw(visit.track_id)
        visit.verdict, visit.vessel_id = verdict, vessel_id
        is_sure = verdict == "matched" and look.odds.best >= self._settings.sure_probability
        if verdict == "new" or (is_sure and (visit.window.complete or ending)):
            self._keep_view(visit, look)
            if is_sure and not look.odds.is_shared:
                self._gallery.evidence.doubt(visit.track_id, None)

    def _announce(self, visit: Visit, look: Look) -> None:
        visit.announced, vessel = visit.standing, self._gallery.vessel(visit.vessel_id)
        runners_up = look.odds.candidates[visit.verdict == "matched" :][:RUNNERS_UP]
        data = IdentityData(
            **dict(visit.data()) | (vessel.as_announced() if vessel else {}),
            probability=round(look.odds.best, 4),
            new_probability=round(look.odds.stranger, 4),
            candidates=[RunnerUp(vessel_id=one.vessel_id, probability=round(one.probability, 4)) for one in runners_up],
            previous=self._sightings.previous(vessel.id, visit.track_id) if vessel else None,
            hull_seen=round(float(look.description.seen.mean()), 2),
            model_id=self._describer.model_id,
        )
        self._outbox.add(f"identity.{visit.verdict}", data)

    def _keep_evidence(self, visit: Visit, look: Look) -> None:
        views = look.findings.best_views
        candidates = [
            Likeness(one.vessel_id, round(one.probability, 4), view.track_id, _parts_seen(view.description))
            for one in look.odds.candidates[:RUNNERS_UP]
            for view in [views[one.vessel_id]]
        ]
        is_sure = visit.verdict == "matched" and look.odds.best >= self._settings.sure_probability
        doubtful = look.odds.best >= WORTH_ASKING and (look.odds.is_shared or not is_sure)
        case = Case(_parts_seen(look.description), candidates, 0 if doubtful else None)
        self._gallery.evidence.keep(visit.track_id, case, pack_crops(visit.window.crops))

    def _keep_view(self, visit: Visit, look: Look) -> None:
        assert visit.vessel_id
        described = pack_description(self._describer.model_id, look.description)
        self._gallery.views.keep(visit.vessel_id, visit.track_id, described, pack_crops(visit.window.crops))

    def _record(self, visit: Visit, ended: bool = False) -> None:
        self._sightings.record(visit.data(), visit.verdict, visit.first_s, visit.last_s, ended)


def _parts_seen(description: Descriptions) -> list[float]:
    return [round(float(share), 2) for share in description.seen[0]]
