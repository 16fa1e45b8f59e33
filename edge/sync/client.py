"""The daemon's connection to the shared gallery. Whatever happens to it, a decision waits two seconds at most."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import psycopg

from edge.core.settings import Site
from edge.inference.calibration import Calibration
from edge.passages.hooks import ClueSource
from edge.passages.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings
from edge.reid.matcher import Evidence, Matcher
from edge.store.database import connect
from edge.store.gallery import Gallery
from edge.store.packing import pack_search_key
from edge.store.retention import Retention
from edge.store.shared.address import ServerAddress, reason
from edge.store.shared.server import Server
from edge.sync.exchange import SHORTLIST, Exchange
from edge.sync.incoming import add_fetched
from edge.text.reading import likely_keys

log = logging.getLogger(__name__)

FETCH_TIMEOUT_S = 2
ROUND_S = 0.5
RETRY_S = 2
STALE_S = 20  # after this long without an answer, the server counts as unreachable
FINISH_TIMEOUT_S = 10
EXPIRE_EVERY_S = 600
TEXT_KEYS = 8  # for each painted line
MIN_FETCH_PROBABILITY = 0.01  # against a stranger alone


class SyncClient(ClueSource):
    def __init__(self, address: ServerAddress, site: Site, calibration: Calibration) -> None:
        self.vessels = 0  # in the shared gallery
        self._address = address
        self._site = site
        self._calibration = calibration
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
        deadline_s = time.monotonic() + FETCH_TIMEOUT_S
        with closing(connect(self._site.state)) as connection:
            gallery = Gallery(connection)
            model_id = gallery.model_id
            likely = self._ask(partial(self._likely_vessels, model_id, embedding, request.passage), deadline_s)
            if unknown := {one for one in likely if not gallery.vessel(one)}:
                add_fetched(gallery, self._ask(lambda server: server.fetch(unknown, model_id), deadline_s))

    def before_search(self, passage: Passage) -> Evidence:
        return Evidence(fleet_size=self.vessels)

    def run(self) -> None:
        """Exchange changes with the server, reconnecting as needed, until `finish` is called."""
        with closing(connect(self._site.state)) as connection:
            while True:
                last_try = self._finishing.is_set()
                try:
                    with closing(self._address.connect()) as server:
                        exchange = Exchange(Gallery(connection), server, self._site, self._calibration)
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

    def _likely_vessels(self, model_id: str, embedding: Embeddings, passage: Passage, server: Server) -> list[str]:
        matcher = Matcher(self._calibration, self._site.identity.returning_share)
        views = server.nearest(model_id, pack_search_key(embedding), SHORTLIST)
        odds = matcher.odds(matcher.appearance(embedding, views), Evidence(fleet_size=self.vessels))
        alike = [one.vessel_id for one in odds.candidates if one.alone >= MIN_FETCH_PROBABILITY]
        if mmsi := passage.mmsi:
            alike += server.vessels_with_mmsi(mmsi)
        if lines := passage.lines:
            alike += server.vessels_with_text(likely_keys([one.reading for one in lines], TEXT_KEYS))
        return alike

    def _exchange(self, exchange: Exchange, retention: Retention) -> None:
        expire_s = 0.0
        while True:
            finishing = self._finishing.is_set()
            more = exchange.run_round()
            if self._error:
                log.info("Sharing %d vessels through %s", exchange.vessels, self._address)
            self.vessels = exchange.vessels
            self._error = None
            self._answered_s = time.monotonic()
            self._tried.set()
            if self._site.limits.passage_days and time.monotonic() > expire_s:
                expire_s = time.monotonic() + EXPIRE_EVERY_S
                exchange.expire(retention.before(self._site.limits.passage_days))
            if finishing and not more:
                return
            self._finishing.wait(0 if more else ROUND_S)

    def _ask(self, question: Callable[[Server], list], deadline_s: float) -> list:
        """Ask on a thread that can be abandoned, because a call to a frozen server never ends. No answer gives []."""
        answers: queue.Queue[list] = queue.Queue()
        spare = self._spare
        self._spare = None

        def run() -> None:
            for server in (spare, None) if spare else (None,):  # the spare may be from before a restart
                try:
                    server = server or self._address.connect()
                    answer = question(server)
                    self._spare = server
                    return answers.put(answer)
                except psycopg.Error:
                    if server:
                        server.close()
            answers.put([])

        threading.Thread(target=run, name="fetch", daemon=True).start()
        try:
            return answers.get(timeout=max(deadline_s - time.monotonic(), 0))
        except queue.Empty:
            self._no_fetch_until_s = time.monotonic() + STALE_S
            return []
