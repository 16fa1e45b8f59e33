"""The interface that every back end implements."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from edge.core.settings import BackendName

Tensors = list[NDArray[Any]]
Shape = tuple[int, int, int, int]

RUN_REMEDY = "Check the free memory, export the bundle again, or set another `backend`."


class Graph(Protocol):
    """From RGB bytes [n, height, width, 3] to the graph's outputs. Several threads may call it at once."""

    def __call__(self, pictures: NDArray[Any], /) -> Tensors: ...


@dataclass(frozen=True)
class Workload:
    """How a graph will be used."""

    name: str
    smallest: Shape
    usual: Shape
    largest: Shape
    callers: int = 1  # threads that may call it at the same time
    threads: int = 1  # for each caller


class Backend(Protocol):
    """Its constructor raises `UnavailableError` if the machine cannot run it."""

    name: BackendName
    device: str
    on_gpu: bool

    def load(self, model: bytes, workload: Workload) -> Graph: ...


class UnavailableError(Exception):
    """A back end cannot run on this machine. The message says why."""
