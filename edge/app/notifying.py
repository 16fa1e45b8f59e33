"""The daemon's notifiers. apprise loads slowly, so it is imported only once there is a destination."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from edge.core.settings import Site

if TYPE_CHECKING:
    from edge.notify.notifier import Notifiers


class Notifying:
    def __init__(self, site: Site) -> None:
        """Checks the URLs, and starts nothing yet."""
        self._notifiers = self.prepare(site)

    def prepare(self, site: Site) -> "Notifiers | None":
        """Refuses a URL that cannot be used."""
        if not site.notify:
            return None
        from edge.notify.notifier import Notifiers

        return Notifiers(site)

    def switch_to(self, prepared: "Notifiers | None") -> None:
        earlier, self._notifiers = self._notifiers, prepared
        if earlier:
            earlier.retire()
        if prepared:
            prepared.start()

    def problems(self) -> list[str]:
        notifiers = self._notifiers
        return notifiers.problems() if notifiers else []

    def described(self) -> list[dict[str, Any]]:
        notifiers = self._notifiers
        return notifiers.described() if notifiers else []

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._notifiers:
            self._notifiers.start()
        try:
            yield
        finally:
            if self._notifiers:
                self._notifiers.finish()
