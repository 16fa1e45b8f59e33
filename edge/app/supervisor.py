"""The daemon's threads. If one dies, the daemon ends: it never goes on looking healthy."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Supervisor:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.signalled = threading.Event()
        self._failure: BaseException | None = None

    def start(self, name: str, job: Callable[[], object]) -> threading.Thread:
        """The job must not return before `stop` is set."""

        def run() -> None:
            try:
                job()
                if not self.stop.is_set():
                    raise RuntimeError(f"The {name} thread ended by itself")
            except BaseException as error:
                self.fail(error)

        (thread := threading.Thread(target=run, name=name, daemon=True)).start()
        return thread

    @contextmanager
    def running(self, name: str, job: Callable[[], object], end_job: Callable[[], None]) -> Iterator[None]:
        """Run the job on its own thread during the block. Leaving the block stops the daemon, and waits for the job."""
        thread = self.start(name, job)
        try:
            yield
        finally:
            self.stop.set()
            end_job()
            thread.join()

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop.set()

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    @contextmanager
    def supervising(self) -> Iterator[None]:
        """The first signal ends the run cleanly. A second ends it at once; nothing stored is lost either way."""

        def handle(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            self.signalled.set()
            threading.Thread(target=self.stop.set).start()  # the interrupted code may hold the event's lock

        before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
        hook = threading.excepthook
        threading.excepthook = lambda died: self.fail(died.exc_value or died.exc_type())
        try:
            yield
        finally:
            self.stop.set()
            threading.excepthook = hook
            for number, handler in before.items():
                signal.signal(number, handler)
