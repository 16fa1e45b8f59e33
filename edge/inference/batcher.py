"""Lets many cameras share one graph, first come first served."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.inference.backends.interface import Graph, Tensors


class Batcher:
    """Each call is one picture. Pictures of one size that wait together go as one batch."""

    def __init__(self, graph: Graph, at_once: int, largest_batch: int) -> None:
        self._graph, self._largest_batch = graph, largest_batch
        self._workers, self._lock = ThreadPoolExecutor(at_once, "detect"), threading.Lock()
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
            for row, answer in enumerate(answers):
                answer.set_result([output[row : row + 1] for output in outputs])
