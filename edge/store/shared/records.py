"""What a node reads from a shared gallery."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edge.store.packing import StoredCrop, StoredEmbedding
from edge.store.passages import Assignment
from edge.store.vessel import Vessel


class SharedView(NamedTuple):
    stamp: str
    embedding: StoredEmbedding
    crops: list[StoredCrop]


@dataclass(frozen=True)
class SharedVessel:
    """Everything that the shared gallery holds about one vessel."""

    requested_id: str  # its id or one of its former ids
    vessel: Vessel | None  # None if it has been forgotten
    view_tracks: set[str] = field(default_factory=set)  # the track ids of all its views
    views: dict[str, SharedView] = field(default_factory=dict)  # those that the node lacks and its model has embedded
    passages: list[tuple[Any, ...]] = field(default_factory=list)  # the latest, as rows of `SHARED_COLUMNS`
    former_ids: dict[str, str] = field(default_factory=dict)  # each with the time of its enrolment

    @property
    def ids(self) -> list[str]:
        return [self.vessel.id, *self.former_ids] if self.vessel else [self.requested_id]


class SharedChanges(NamedTuple):
    vessel_ids: list[str]
    assignments: dict[str, Assignment]  # by track id, of the passages that were moved or confirmed
    forgotten_tracks: list[str]


class ServerState(NamedTuple):
    id: str
    revision: int  # rises by one with each batch of changes that a node sends
    vessels: int
    delivered: int  # the last revision that the asking node has made
