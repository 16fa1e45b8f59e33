"""The one thread that changes open passages and commits decisions."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Writer:
    def __init__(self) -> None:
        self._local = threading.local()
        self._executor = ThreadPoolExecutor(1, "writer", initializer=setattr, initargs=(self._local, "is_writer", True))

    def call(
        self, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        """Run the function on the writer's thread, after the calls that are waiting, and return its result."""
        if getattr(self._local, "is_writer", False):
            return function(*args, **kwargs)
        return self._executor.submit(function, *args, **kwargs).result()
