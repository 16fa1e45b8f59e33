"""Which passage an operator should review next, and how many wait."""

from collections.abc import Collection, Iterator
from itertools import chain

from edge.register.review import Review, ReviewPair
from edge.store.evidence import WaitingPassage
from edge.store.gallery import Gallery
from edge.store.listing import LAST

MAX_RANKED = 1000  # only the latest are ranked, so that a long backlog does not slow the page
MAX_CHECKED = 100


def usefulness(waiting: WaitingPassage) -> float:
    """The chance that the answer corrects the gallery, by the models' own probabilities."""
    best, *others = (one.probability for one in waiting.candidates[waiting.review_index :])
    if waiting.verdict == "matched":  # it may be wrong, or the runner-up may be a second id of the same vessel
        return max([1 - best, *others])
    return min(best + sum(others), 1)


class ReviewQueue:
    """All but `remove_settled` only read, so they never wait for the daemon's writer."""

    def __init__(self, gallery: Gallery) -> None:
        self._evidence = gallery.evidence
        self._review = Review(gallery)

    def most_useful(self, skipped: Collection[str] = ()) -> ReviewPair | None:
        """`skipped` holds track ids."""
        for page in self._pages(MAX_RANKED):
            for one in sorted(page, key=usefulness, reverse=True):
                if one.track_id not in skipped and (pair := self._review.pair(one.track_id)):
                    return pair
        return None

    def count(self) -> int:
        """Without those that another correction has settled. Above `MAX_CHECKED`, it may still count some of them."""
        found = 0
        settled = 0
        for one in chain.from_iterable(self._pages(MAX_CHECKED)):
            if self._review.pair(one.track_id):
                found += 1
            else:
                settled += 1
            if found == MAX_CHECKED:
                return self._evidence.review_count() - settled
        return found

    def remove_settled(self) -> None:
        """Remove the settled passages that `count` would otherwise check again and again."""
        self._review.pairs(LAST, MAX_CHECKED)

    def _pages(self, size: int) -> Iterator[list[WaitingPassage]]:
        before = LAST
        while page := self._evidence.waiting(before, size):
            yield page
            before = page[-1].number
