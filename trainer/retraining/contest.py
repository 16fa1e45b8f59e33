"""Lets a site's traffic pass two bundles, judges both by the site's labels, and advises whether to switch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from edge.app.models import Models
from edge.core.command_line import progress
from edge.core.settings import IdentitySettings, Site
from edge.identity.labels import SiteLabels
from edge.identity.self_check import OUTCOMES
from edge.reid.known import Observed
from edge.reid.scorer import Scorer
from edge.reid.tally import Checked, Tally, is_clear_gain
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops
from trainer.identity.replay import Traffic, replay
from trainer.identity.traffic import NEAR_ASKED
from trainer.retraining.labels import Split

MOST_REPLAYED = 3000  # tracks
WRONG_MATCH_COST = 3  # against that of a missed one

Advice = Literal["switch", "keep", "too few"]
ADVICE_TEXTS = {
    "switch": "Switch: the new bundle is better. Start the daemon with it as --models.",
    "keep": "Keep the present bundle: the new one is not clearly better.",
}


class Judged(NamedTuple):
    checked: Checked
    loss: float  # Brier's score of its probabilities, which shows a difference sooner than the verdicts do
    is_stranger: bool


@dataclass(frozen=True)
class Contest:
    """Both lists are of the same passages."""

    present: Sequence[Judged]
    new: Sequence[Judged]

    def __str__(self) -> str:
        present, new = self._tallies()
        lines = [f"Set aside: {present.returns} returns of {present.vessels} vessels."]
        lines += ["bundle    recognised  wrong matches"]
        lines += [f"{name:8}{one.recognised:12}{one.wrong:15}" for name, one in (("present", present), ("new", new))]
        return "\n".join([*lines, ADVICE_TEXTS[self.advice]])

    @property
    def advice(self) -> Advice:
        """Switch for a clear gain, with no loss in the verdicts, and none on vessels that training has not seen."""
        present, new = self._tallies()
        is_clear = is_clear_gain(self._gains())
        loses_nothing = new.recognised >= present.recognised and new.wrong <= present.wrong
        return "switch" if is_clear and loses_nothing and self._gains(only_strangers=True).sum() >= 0 else "keep"

    def figures(self) -> dict[str, object]:
        present, new = self._tallies()
        return {
            "advice": self.advice,
            "returning_vessels": present.vessels,
            "present": asdict(present),
            "new": asdict(new),
        }

    def _tallies(self) -> list[Tally]:
        return [Tally.of([one.checked for one in each]) for each in (self.present, self.new)]

    def _gains(self, only_strangers: bool = False) -> np.ndarray:
        """For each vessel, since its passages are not independent."""
        gains: dict[str, float] = defaultdict(float)
        for present, new in zip(self.present, self.new, strict=True):
            if present.is_stranger or not only_strangers:
                gains[present.checked.vessel] += present.loss - new.loss
        return np.array(list(gains.values()))


def judged(bundle: Path, gallery: Gallery, labels: SiteLabels, split: Split) -> list[Judged]:
    """From an empty gallery, as a daemon on a CPU decides by appearance alone."""
    embedder = Models(Site(models=bundle, backend="cpu")).embedder
    observations = gallery.observations
    passages = []
    for track_id in progress(_replayed(gallery, labels, split), "Embedding"):
        stored = observations.get(track_id) if gallery.model_id == embedder.model_id else None
        embedding = stored.embedding if stored else embedder.embed(unpack_crops(observations.crops(track_id)))
        passages.append(Observed(track_id, None, embedding))
    settings = IdentitySettings().with_defaults(embedder.manifest.defaults)
    scorer = Scorer(embedder.manifest, settings, embedder.correlate)
    return list(judged_replay(Traffic(passages, {}, beside=labels.together), scorer, settings, labels, split))


def judged_replay(
    traffic: Traffic, scorer: Scorer, settings: IdentitySettings, labels: SiteLabels, split: Split
) -> Iterator[Judged]:
    members: dict[str | None, list[str]] = defaultdict(list)  # each id's labelled tracks
    filed = {one.track_id: one.vessel_id for one in labels.tracks}
    seen = set()

    def is_right(track_id: str, vessel_id: str) -> bool | None:
        """An id belongs to its first labelled vessel. To err towards `keep`, two labelled vessels count as two, unless
        the site has them under one id.
        """
        for one in members[vessel_id]:
            if (answer := labels.is_same(track_id, one)) is not None or filed[one] != filed[track_id]:
                return bool(answer)
        return None

    steps = replay(traffic, scorer, settings)
    for track_id in progress([one.track_id for one in traffic.passages], "Replaying"):
        step = next(steps)
        if step.moved:
            now = {one: step.moved.get(one, vessel_id) for vessel_id, each in members.items() for one in each}
            members.clear()
            for one in (one.track_id for one in traffic.passages if one.track_id in now):
                members[now[one]].append(one)
        vessel = labels.vessel(track_id)
        if track_id in split.asked:
            answers = [(is_right(track_id, one.vessel_id), one.probability) for one in step.odds.candidates]
            right, wrong = (max((p for is_own, p in answers if is_own is own), default=0) for own in (True, False))
            outcome = OUTCOMES[answers[0][0]] if step.verdict == "matched" else "unmatched"
            loss = (vessel in seen) * (1 - right) ** 2 + WRONG_MATCH_COST * wrong**2
            yield Judged(Checked(vessel, vessel in seen, outcome), loss, track_id in split.strangers)
        if labels.is_labelled(track_id):
            members[step.vessel_id].append(track_id)
            seen.add(vessel)


def _replayed(gallery: Gallery, labels: SiteLabels, split: Split) -> list[str]:
    """The tracks that are asked about, their vessels' other ones, and as many of their look-alikes as fit.

    The keys of the site's own model choose them, so that both bundles meet the same traffic.
    """
    order = [one.track_id for one in labels.tracks]
    keys = gallery.observations.search_keys(order)
    keyed = list(keys)
    vectors = np.array(list(keys.values()))
    asked = [row for row, one in enumerate(keyed) if one in split.asked]
    nearest = [np.argsort(-(vectors[:row] @ vectors[row]))[:NEAR_ASKED] for row in asked]
    look_alikes = (keyed[rows[rank]] for rank in range(NEAR_ASKED) for rows in nearest if rank < len(rows))
    own = (one for tracks in split.training.values() for one in tracks if labels.is_labelled(one))
    chosen = set(list(dict.fromkeys([*sorted(split.asked), *own, *look_alikes]))[:MOST_REPLAYED])
    return [one for one in order if one in chosen]
