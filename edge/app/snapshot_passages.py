"""The writer's work on snapshots. Each vessel in one is a passage of one frame, with a window of one crop."""

from collections.abc import Callable, Sequence
from functools import partial

from edge.core.frame import Frame, Snapshot
from edge.core.settings import IdentitySettings
from edge.identity.resolver import IdentityResolver
from edge.passages.hooks import ClueSource
from edge.passages.passage import MatchRequest, Passage
from edge.passages.screening import Screened
from edge.store.gallery import Gallery
from edge.store.progress import DecidedSnapshots

Decide = Callable[[dict[Passage, Screened]], None]


class SnapshotPassages:
    """Only the writer's thread may use it."""

    def __init__(
        self,
        gallery: Gallery,
        resolver: IdentityResolver,
        settings: IdentitySettings,
        sources: Sequence[ClueSource],
        embed: Callable[[list[MatchRequest], Decide], None],
    ) -> None:
        self._gallery = gallery
        self._resolver = resolver
        self._settings = settings
        self._sources = sources
        self._embed = embed
        self._decided = DecidedSnapshots(gallery.sql)

    def decided(self, camera: str, file: str) -> Snapshot | None:
        """The snapshot that was last decided under this name, in this run or an earlier one."""
        stored = self._decided.get(camera, file)
        return Snapshot(*stored) if stored else None

    def process(self, frame: Frame, passages: list[Passage]) -> None:
        if self._is_decided(frame):  # a URL still serves it after a break
            return
        for passage in passages:
            passage.ending = True
        for source in self._sources:
            source.observe_snapshot(frame, passages)
        requests = [request for one in passages if (request := one.next_request(self._settings))]
        self._embed(requests, partial(self._decide, frame, passages))

    def _decide(self, frame: Frame, passages: list[Passage], windows: dict[Passage, Screened]) -> None:
        """All of its decisions, their events and the note that it is done are stored together, or not at all."""
        assert frame.snapshot
        if self._is_decided(frame):  # it was in the queue twice
            return
        with self._gallery.transaction():
            for passage in passages:
                self._resolver.begin(passage)
            for passage in passages:
                if passage in windows:
                    self._resolver.resolve(windows[passage])
                self._resolver.end(passage)
            self._decided.add(frame.camera, frame.file or "", frame.snapshot.version, frame.snapshot.digest)

    def _is_decided(self, frame: Frame) -> bool:
        return self.decided(frame.camera, frame.file or "") == frame.snapshot
