"""Which passage an operator should review next, and how many wait."""

from collections.abc import Collection
from itertools import islice

from edge.register.review import Review, ReviewPair
from edge.store.evidence import WaitingPassage
from edge.store.gallery import Gallery

MAX_RANKED = 1000  # only the latest are ranked, so that a long backlog does not slow the page
MAX_CHECKED = 100


def usefulness(waiting: WaitingPassage) -> float:
    """The chance that the answer corrects the gallery, by the models' own probabilities."""
    best, *others = (one.probability for one in waiting.candidates[waiting.review_index :])
    if waiting.verdict == "matched":  # it may be wrong, or the runner-up may be a second id of the same vessel
        return max([1 - best, *others])
    return min(best + sum(others), 1)


class ReviewQueue:
    """It only reads, so it never waits for the daemon's writer."""

    def __init__(self, gallery: Gallery) -> None:
        self._evidence = gallery.evidence
        self._review = Review(gallery)

    def most_useful(self, skipped: Collection[str] = ()) -> ReviewPair | None:
        """`skipped` holds track ids."""
        before = None
        while waiting := self._evidence.waiting(MAX_RANKED, before):
            for one in sorted(waiting, key=usefulness, reverse=True):
                if one.track_id not in skipped and (pair := self._review.pair(one.track_id)):
                    return pair
            before = waiting[-1].number
        return None

    def count(self) -> int:
        """Without those that another correction has settled. Above `MAX_CHECKED`, it may still count some of them."""
        waiting = self._evidence.waiting(MAX_RANKED)
        open_places = (place for place, one in enumerate(waiting, 1) if self._review.pair(one.track_id))
        found = list(islice(open_places, MAX_CHECKED))
        checked = found[-1] if len(found) == MAX_CHECKED else len(waiting)
        return max(self._evidence.review_count() - (checked - len(found)), 0)
