"""The daemon's line to the shared gallery. Whatever becomes of it, a decision waits two seconds at most."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing

import psycopg

from edge.core.settings import Site
from edge.register.search import findings_among
from edge.reid.embeddings import Embeddings
from edge.reid.fusion import Calibration
from edge.reid.odds import weigh
from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.retention import Retention
from edge.store.shared.address import ServerAddress, reason
from edge.store.shared.server import Server
from edge.sync.exchange import SHORTLIST, Exchange
from edge.sync.incoming import add_fetched

log = logging.getLogger(__name__)

PATIENCE_S = 2
ROUND_S, RETRY_S, STALE_S = 0.5, 2, 20
PARTING_S = 10
EXPIRE_EVERY_S = 600
WORTH_BORROWING = 0.01  # the probability, against a stranger alone


class SyncClient:
    def __init__(self, address: ServerAddress, site: Site, calibration: Calibration) -> None:
        self._address, self._site, self._calibration = address, site, calibration
        self._trouble: str | None = "not connected yet"
        self._answered_s, self._rests_until_s = time.monotonic(), 0.0
        self._tried, self._finishing, self._finished = threading.Event(), threading.Event(), threading.Event()
        self._spare: Server | None = None
        self.vessels = 0

    @property
    def problem(self) -> str | None:
        trouble = self._trouble or ("it does not answer" if time.monotonic() - self._answered_s > STALE_S else None)
        return trouble and f"Gallery {self._address}: {trouble}."

    def borrow(self, gallery: Gallery, query: Embeddings, mmsi: int | None) -> None:
        """Fetch the shared vessels that this window may show."""
        self._tried.wait(PATIENCE_S)
        self._tried.set()
        if self.problem or time.monotonic() < self._rests_until_s:
            return
        key, deadline_s = query.search_keys().astype("<f2").tobytes(), time.monotonic() + PATIENCE_S

        def likely(server: Server) -> list[str]:
            ratios = findings_among(query, server.nearest(gallery.model_id, key, SHORTLIST), self._calibration).ratios
            odds = weigh(ratios, self.vessels, self._site.identity.returning_share)
            alike = [one.vessel_id for one in odds.candidates if one.alone >= WORTH_BORROWING]
            return alike + (server.vessels_with_mmsi(mmsi) if mmsi else [])

        if unknown := [one for one in self._ask(likely, deadline_s) if not gallery.vessel(one)]:
            add_fetched(gallery, self._ask(lambda server: server.fetch(set(unknown), gallery.model_id), deadline_s))

    def keep_up(self) -> None:
        with closing(connect(self._site.state)) as connection:
            while True:
                last_try = self._finishing.is_set()
                try:
                    with closing(self._address.connect()) as server:
                        exchange = Exchange(Gallery(connection), server, self._site, self._calibration)
                        self._exchange(exchange, Retention(connection, self._site.limits))
                        break
                except psycopg.Error as error:
                    if reason(error) != self._trouble:
                        log.warning("Gallery %s: %s. This node decides alone meanwhile.", self._address, reason(error))
                    self._trouble = reason(error)
                    self._tried.set()
                if last_try:
                    break
                self._finishing.wait(RETRY_S)
        self._finished.set()

    def finish(self) -> None:
        """What cannot be sent soon waits for the next run."""
        self._finishing.set()
        self._finished.wait(PARTING_S)

    def _exchange(self, exchange: Exchange, retention: Retention) -> None:
        expire_s = 0.0
        while True:
            finishing, more = self._finishing.is_set(), exchange.run_round()
            if self._trouble:
                log.info("Sharing %d vessels through %s", exchange.vessels, self._address)
            self.vessels, self._trouble, self._answered_s = exchange.vessels, None, time.monotonic()
            self._tried.set()
            if self._site.limits.passage_days and time.monotonic() > expire_s:
                expire_s = time.monotonic() + EXPIRE_EVERY_S
                exchange.expire(retention.before(self._site.limits.passage_days))
            if finishing and not more:
                return
            self._finishing.wait(0 if more else ROUND_S)

    def _ask(self, question: Callable[[Server], list], deadline_s: float) -> list:
        """On a thread that can be left behind, since a server that has frozen ends no call. Without an answer, []."""
        answers: queue.SimpleQueue[list] = queue.SimpleQueue()
        spare, self._spare = self._spare, None

        def run() -> None:
            for server in (spare, None) if spare else (None,):  # the spare may be from before a restart
                try:
                    server = server or self._address.connect()
                    answer, self._spare = question(server), server
                    return answers.put(answer)
                except psycopg.Error:
                    if server:
                        server.close()
            answers.put([])

        threading.Thread(target=run, name="borrowing", daemon=True).start()
        try:
            return answers.get(timeout=max(deadline_s - time.monotonic(), 0))
        except queue.Empty:
            self._rests_until_s = time.monotonic() + STALE_S
            return []
