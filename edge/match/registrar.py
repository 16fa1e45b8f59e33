"""Looks at visits, and keeps the gallery and the events in step with what it decides."""

from itertools import permutations

from edge.config import IdentitySettings
from edge.fuse.description import Descriptions
from edge.gallery.gallery import Gallery
from edge.match.odds import Odds, weigh
from edge.match.search import log_ratios
from edge.match.verdict import judge
from edge.match.visit import Verdict, Visit
from edge.models.describer import Describer
from edge.publish.events import IdentityData, MergeData, RunnerUp

SURE = 0.995  # only such a match adds a view, so that one mistake does not breed more
CERTAIN = 0.999  # two vessels that are each this likely to be the track are one; any less, and sister ships are merged
MOST_LOOKS = 3
RUNNERS_UP = 3
TOGETHER_S = 1.0  # tracks that overlap by less may be one vessel, handed from one to the other


class Registrar:
    """Every method is called within a transaction of the gallery's database."""

    def __init__(self, gallery: Gallery, describer: Describer, settings: IdentitySettings) -> None:
        self._gallery, self._describer, self._settings = gallery, describer, settings
        self._sightings, self._outbox = gallery.sightings, gallery.outbox
        manifest = describer.manifest
        self._calibration = manifest.calibration if settings.completion else manifest.calibration_without_completion
        self._journeys = [
            (here, there, one.seconds) for one in settings.least_travel for here, there in permutations(one.between)
        ]
        self._visits: list[Visit] = []

    def begin(self, visit: Visit) -> None:
        self._visits.append(visit)
        self._record(visit)
        self._outbox.add("track.started", visit.data())

    def end(self, visit: Visit) -> None:
        self.consider(visit, ending=True)
        self._visits.remove(visit)
        self._record(visit, ended=True)
        self._outbox.add("track.ended", visit.data())

    def consider(self, visit: Visit, ending: bool = False) -> None:
        # Cranes and houses never move, so what lies still has to look more like a vessel.
        least_score = self._settings.moving_score if visit.track.has_moved else self._settings.still_score
        if visit.track.best_score < least_score or not visit.look_is_due(ending):
            return
        visit.note_look()
        for other in self._visits:
            self._record(other)
        description = self._describer.describe(visit.window.crops)
        odds = self._odds(visit, description)
        matched_to = visit.vessel_id if visit.verdict == "matched" else None
        verdict = judge(odds, self._settings, visit.window.complete, ending, matched_to)
        if visit.verdict == "new" and verdict != "matched":
            self._keep_view(visit, description)
        elif verdict:
            self._decide(visit, verdict, odds, description, ending)
        sure = odds.stranger if visit.verdict == "new" else odds.candidates[0].probability if odds.candidates else 0
        whole = visit.window.crops[0].placement.whole  # of a partial hull there may always be more to see
        visit.settled = (
            bool(visit.vessel_id) and whole and visit.window.complete and (sure >= SURE or visit.looks >= MOST_LOOKS)
        )

    def _odds(self, visit: Visit, description: Descriptions) -> Odds:
        excluded = self._sightings.vessels_since(visit.camera, visit.first_s + TOGETHER_S, visit.track_id)
        for here, there, seconds in self._journeys:
            if here == visit.camera:
                excluded |= self._sightings.vessels_since(there, visit.first_s - seconds, visit.track_id)
        if visit.verdict == "new" and visit.vessel_id:
            excluded.add(visit.vessel_id)
        ratios = log_ratios(description, self._gallery, self._describer, self._calibration, excluded)
        if visit.verdict != "new" and self._join_twins(self._weigh(ratios)):
            ratios = log_ratios(description, self._gallery, self._describer, self._calibration, excluded)
        return self._weigh(ratios)

    def _weigh(self, ratios: dict[str, list[float]]) -> Odds:
        return weigh(ratios, len(self._gallery), self._settings.returning_share)

    def _join_twins(self, odds: Odds) -> bool:
        """A vessel that was enrolled twice would halve its own probability for ever."""
        twins = [one.vessel_id for one in odds.candidates[:2] if one.alone >= CERTAIN]
        if len(twins) < 2 or self._are_two(*twins):
            return False
        older, younger = self._gallery.by_age(twins)
        self._merge(younger, older)
        return True

    def _are_two(self, first: str, second: str) -> bool:
        """However alike they look: they were in one view together, or in two too soon after each other."""
        return self._sightings.seen_together(first, second, TOGETHER_S) or any(
            self._sightings.seen_within(first, here, second, there, seconds) for here, there, seconds in self._journeys
        )

    def _decide(self, visit: Visit, verdict: Verdict, odds: Odds, description: Descriptions, ending: bool) -> None:
        before = visit.verdict, visit.vessel_id
        best, runners_up = odds.candidates[:1], odds.candidates
        vessel_id: str | None
        if verdict == "matched":
            vessel_id, runners_up = best[0].vessel_id, odds.candidates[1:]
            if visit.verdict == "new" and visit.vessel_id:
                if self._are_two(visit.vessel_id, vessel_id):
                    return
                self._merge(visit.vessel_id, vessel_id)
        else:
            vessel_id = self._gallery.enrol() if verdict == "new" else None
        if visit.vessel_id != vessel_id:
            self._gallery.withdraw_view(visit.track_id)
        visit.verdict, visit.vessel_id = verdict, vessel_id
        probability = best[0].probability if best else 0
        if verdict == "new" or (verdict == "matched" and probability >= SURE and (visit.window.complete or ending)):
            self._keep_view(visit, description)
        if before == (verdict, vessel_id):
            return
        self._record(visit)
        data = IdentityData(
            **dict(visit.data()),
            probability=round(probability, 4),
            new_probability=round(odds.stranger, 4),
            candidates=[
                RunnerUp(vessel_id=one.vessel_id, probability=round(one.probability, 4))
                for one in runners_up[:RUNNERS_UP]
            ],
            previous=self._sightings.previous(vessel_id, visit.track_id) if vessel_id else None,
            hull_seen=round(float(description.seen.mean()), 2),
            model_id=self._describer.model_id,
        )
        self._outbox.add(f"identity.{verdict}", data)

    def _merge(self, absorbed: str, survivor: str) -> None:
        self._gallery.merge(absorbed, survivor, self._settings.most_views)
        for visit in self._visits:
            if visit.vessel_id == absorbed:
                visit.vessel_id, visit.verdict = survivor, "matched"
        self._outbox.add("vessel.merged", MergeData(from_vessel_id=absorbed, vessel_id=survivor))

    def _keep_view(self, visit: Visit, description: Descriptions) -> None:
        assert visit.vessel_id
        self._gallery.keep_view(
            visit.vessel_id, visit.track_id, description, visit.window.crops, self._settings.most_views
        )

    def _record(self, visit: Visit, ended: bool = False) -> None:
        self._sightings.record(visit.data(), visit.first_s, visit.last_s, ended)
