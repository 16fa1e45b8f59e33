"""Holds what appearance alone has decided against the site's labels, to measure it and to adapt its link.

Nothing that is fitted is stored, so both follow every correction, and the seasons.
"""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from edge.identity.labels import SiteLabels
from edge.identity.recognition import Recogniser
from edge.reid.adaptation import adapted
from edge.reid.regression import Case
from edge.reid.tally import Checked, Outcome, Tally
from edge.store.appearances import StoredLink
from edge.store.gallery import Gallery

log = logging.getLogger(__name__)

OUTCOMES: dict[bool | None, Outcome] = {True: "recognised", False: "wrong", None: "unchecked"}


class SelfCheck:
    """One thread updates it, and any may read it."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._bundle_link = recogniser.scorer.link_weights
        self._tally = Tally.of([])

    def stats(self) -> dict[str, Any]:
        return asdict(self._tally) | {"adapted": self._is_adapted}

    def match_precision(self) -> dict[str, Any]:
        """Of the matches that could be checked, the share that were right."""
        tally = self._tally
        checked = tally.recognised + tally.wrong
        return {
            "matches_checked": checked,
            "match_precision": round(tally.recognised / checked, 4) if checked else None,
        }

    def update(self, gallery: Gallery) -> None:
        recogniser = self._recogniser
        with gallery.reading():
            labels = SiteLabels(gallery)
            self._tally = Tally.of(list(checked_passages(gallery, labels, recogniser.decider)))
            cases = list(labelled_cases(gallery, labels, recogniser.decider)) if recogniser.settings.adapt else []
        was_adapted = self._is_adapted
        recogniser.scorer.link_weights = adapted(self._bundle_link, cases, recogniser.settings) or self._bundle_link
        if self._is_adapted != was_adapted:
            link = "the bundle's link again" if was_adapted else "a link that is adapted to them"
            log.info("By this site's %d labelled cases, matches are decided with %s", len(cases), link)

    @property
    def _is_adapted(self) -> bool:
        return self._recogniser.scorer.link_weights is not self._bundle_link


def checked_passages(gallery: Gallery, labels: SiteLabels, decider: str) -> Iterator[Checked]:
    """Those that AIS or their paint has named."""
    labels = labels.without_people()
    seen = set()
    for track_id in (one.track_id for one in labels.tracks if labels.is_labelled(one.track_id)):
        vessel = labels.vessel(track_id)
        if appearance := gallery.appearances.get(track_id, decider):
            outcome = OUTCOMES[_is_right(labels, track_id, appearance.links[0])] if appearance.is_match else "unmatched"
            yield Checked(vessel, vessel in seen or outcome == "recognised", outcome)
        seen.add(vessel)


def labelled_cases(gallery: Gallery, labels: SiteLabels, decider: str) -> Iterator[Case]:
    for track_id in (one.track_id for one in labels.tracks if labels.is_labelled(one.track_id)):
        appearance = gallery.appearances.get(track_id, decider)
        for link in appearance.links if appearance else ():
            if (same := _is_right(labels, track_id, link)) is not None:
                yield Case(link.terms, same, labels.vessel(track_id), 1)


def _is_right(labels: SiteLabels, track_id: str, link: StoredLink) -> bool | None:
    answer = labels.is_same(track_id, link.track_id)
    return labels.is_same(track_id, link.vessel_id) if answer is None else answer
