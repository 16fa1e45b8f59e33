"""Lets many cameras share one graph, first come first served."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.inference.backends.interface import Graph, Tensors


class Batcher:
    """Waiting calls whose inputs have one shape run as one batch, up to `largest_batch` calls."""

    def __init__(self, graph: Graph, at_once: int, largest_batch: int, name: str = "detector") -> None:
        self._graph = graph
        self._largest_batch = largest_batch
        self._workers = ThreadPoolExecutor(at_once, name)
        self._lock = threading.Lock()
        self._waiting: dict[Future[Tensors], NDArray[Any]] = {}

    def __call__(self, pictures: NDArray[Any]) -> Tensors:
        answer: Future[Tensors] = Future()
        with self._lock:
            self._waiting[answer] = pictures
        self._workers.submit(self._serve)
        return answer.result()

    def _serve(self) -> None:
        with self._lock:
            if not self._waiting:  # it went with an earlier batch
                return
            shape = next(iter(self._waiting.values())).shape
            answers = [answer for answer, one in self._waiting.items() if one.shape == shape][: self._largest_batch]
            batch = [self._waiting.pop(answer) for answer in answers]
        try:
            outputs = self._graph(np.concatenate(batch))
        except Exception as error:  # its callers raise it
            for answer in answers:
                answer.set_exception(error)
        else:
            rows = shape[0]
            for place, answer in enumerate(answers):
                answer.set_result([output[place * rows : (place + 1) * rows] for output in outputs])
