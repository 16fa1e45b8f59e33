"""The daemon's connection to the shared gallery. Whatever happens to it, a decision waits two seconds at most."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing

import psycopg

from edge.core.settings import Site
from edge.identity.recognition import Recogniser
from edge.passages.hooks import ClueSource
from edge.passages.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings
from edge.reid.known import Observed
from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.retention import Retention
from edge.store.shared.address import ServerAddress, reason
from edge.store.shared.server import Server
from edge.sync.exchange import Exchange
from edge.sync.fetching import Fetcher

log = logging.getLogger(__name__)

FETCH_TIMEOUT_S = 2
ROUND_S = 0.5
RETRY_S = 2
STALE_S = 20  # after this long without an answer, the server counts as unreachable
FINISH_TIMEOUT_S = 10
EXPIRE_EVERY_S = 600


class SyncClient(ClueSource):
    def __init__(self, address: ServerAddress, site: Site, recogniser: Recogniser) -> None:
        self._address = address
        self._site = site
        self._recogniser = recogniser
        self._error: str | None = "not connected yet"
        self._answered_s = time.monotonic()
        self._no_fetch_until_s = 0.0
        self._tried = threading.Event()
        self._finishing = threading.Event()
        self._finished = threading.Event()
        self._spare: Server | None = None  # an idle connection for the next fetch

    @property
    def problem(self) -> str | None:
        error = self._error or ("it does not answer" if time.monotonic() - self._answered_s > STALE_S else None)
        return error and f"Gallery {self._address}: {error}."

    def prefetch(self, request: MatchRequest, embedding: Embeddings) -> None:
        """Copy the shared vessels that this window may show into the node's own gallery."""
        self._tried.wait(FETCH_TIMEOUT_S)
        self._tried.set()
        if self.problem or time.monotonic() < self._no_fetch_until_s:
            return
        # On a thread that can be abandoned, because a call to a frozen server never ends.
        fetched: Future[None] = Future()
        spare = self._spare
        self._spare = None
        arguments = request.passage, embedding, spare, fetched
        threading.Thread(target=self._fetch, args=arguments, name="fetch", daemon=True).start()
        if wait([fetched], FETCH_TIMEOUT_S).done:
            fetched.result()
        else:
            self._no_fetch_until_s = time.monotonic() + STALE_S

    def run(self) -> None:
        """Exchange changes with the server, reconnecting as needed, until `finish` is called."""
        with closing(connect(self._site.state)) as connection:
            while True:
                last_try = self._finishing.is_set()
                try:
                    with closing(self._address.connect()) as server:
                        exchange = Exchange(Gallery(connection), server, self._recogniser)
                        self._exchange(exchange, Retention(connection, self._site.limits))
                        break
                except psycopg.Error as error:
                    if reason(error) != self._error:
                        log.warning("Gallery %s: %s. This node decides alone meanwhile.", self._address, reason(error))
                    self._error = reason(error)
                    self._tried.set()
                if last_try:
                    break
                self._finishing.wait(RETRY_S)
        self._finished.set()

    def finish(self) -> None:
        """What cannot be sent soon waits for the next run."""
        self._finishing.set()
        self._finished.wait(FINISH_TIMEOUT_S)

    def _exchange(self, exchange: Exchange, retention: Retention) -> None:
        expire_s = 0.0
        while True:
            finishing = self._finishing.is_set()
            more = exchange.run_round()
            if self._error:
                log.info("Sharing vessels through %s", self._address)
            self._error = None
            self._answered_s = time.monotonic()
            self._tried.set()
            if self._site.limits.passage_days and time.monotonic() > expire_s:
                expire_s = time.monotonic() + EXPIRE_EVERY_S
                exchange.expire(retention.before(self._site.limits.passage_days))
            if finishing and not more:
                return
            self._finishing.wait(0 if more else ROUND_S)

    def _fetch(self, passage: Passage, embedding: Embeddings, spare: Server | None, fetched: Future[None]) -> None:
        query = Observed(passage.track_id, None, embedding)
        readings = [one.reading for one in passage.latest_lines]
        try:
            with closing(connect(self._site.state)) as connection:
                for server in (spare, None) if spare else (None,):  # the spare may be from before a restart
                    try:
                        server = server or self._address.connect()
                        fetcher = Fetcher(Gallery(connection), server)
                        fetcher.fetch_candidates(self._recogniser, query, readings, passage.mmsi)
                        self._spare = server
                        break
                    except psycopg.Error:
                        if server:
                            server.close()
            fetched.set_result(None)
        except Exception as error:
            fetched.set_exception(error)
