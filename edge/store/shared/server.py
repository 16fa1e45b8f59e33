"""The shared gallery's server, and what can be read from it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import numpy as np
import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from edge.core.errors import HullprintError
from edge.store.gallery import COLUMNS, Vessel
from edge.store.packing import StoredCrop, StoredDescription, unpack_description
from edge.store.shared.schema import has_keys, keys_table, migrate
from edge.store.views import View

# Without these, a cable that is pulled is noticed after hours.
LINE = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 5, "keepalives_interval": 5}
SIGHTING = "track_id, vessel_id, node, camera, run, first_s, last_s, first_at, last_at, verdict, confirmed, mmsi, data"
SIGHTINGS_BORROWED = 50
SEARCH_BREADTH = 100


@dataclass(frozen=True)
class ServerAddress:
    options: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        port = f":{self.options['port']}" if "port" in self.options else ""
        return f"postgresql://{self.options.get('host', '')}{port}/{self.options.get('dbname', '')}"

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            # An unescaped @ / # or ? would move a part of the password into what is shown.
            if parts.scheme in ("postgresql", "postgres") and url.count("@") == ("@" in parts.netloc):
                return cls(LINE | conninfo_to_dict(url))
        except (ValueError, psycopg.Error):
            pass
        raise HullprintError(
            "The gallery's URL is not of the form postgresql://USER@HOST[:PORT]/DATABASE",
            "If its password holds @ : / # ? or %, give that in the environment, as PGPASSWORD.",
        )

    def greet(self) -> str:
        """Log in and leave again. Returns the version of pgvector."""
        with explained(self), psycopg.connect(**self.options) as connection:
            query = "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions WHERE name = %s"
            for (version,) in connection.execute(query, ("vector",)):
                return str(version)
        raise HullprintError(f"Gallery {self} has no pgvector", "Install that on its server.")

    def connect(self, patient: bool = False) -> "Server":
        connection = psycopg.connect(**self.options, autocommit=True)
        try:
            connection.execute(f"SET hnsw.ef_search = {SEARCH_BREADTH}")
            if not patient:  # a node that vanishes must not keep its locks
                connection.execute("SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '30s'")
            migrate(connection)
        except BaseException:
            connection.close()
            raise
        return Server(connection)


def reason(error: psycopg.Error) -> str:
    return (str(error).splitlines() or ["no answer"])[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()


@contextmanager
def explained(address: ServerAddress) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        remedy = "Check its address, user and password, and that it has the extension `vector`."
        raise HullprintError(f"Gallery {address}: {reason(error)}", remedy) from None


class SharedView(NamedTuple):
    stamp: str
    described: StoredDescription
    crops: list[StoredCrop]


@dataclass(frozen=True)
class Record:
    """All that is shared of one vessel."""

    asked: str  # its id, or one that it has taken over
    vessel: Vessel | None  # None if it has been forgotten
    tracks: set[str] = field(default_factory=set)  # of all its views
    views: dict[str, SharedView] = field(default_factory=dict)  # those that the node lacks, and could compare
    sightings: list[tuple[Any, ...]] = field(default_factory=list)
    former_ids: dict[str, str] = field(default_factory=dict)  # each with the time of its enrolment

    @property
    def ids(self) -> list[str]:
        return [self.vessel.id, *self.former_ids] if self.vessel else [self.asked]


class Move(NamedTuple):
    vessel_id: str | None
    verdict: str | None
    confirmed: int


class Changes(NamedTuple):
    vessel_ids: list[str]
    moves: dict[str, Move]  # by track
    forgotten_tracks: list[str]


class State(NamedTuple):
    id: str
    revision: int
    vessels: int
    delivered: int  # the last revision that the asking node has made


class Server:
    def __init__(self, connection: psycopg.Connection) -> None:
        self.sql = connection
        self._models: set[str] = set()

    def close(self) -> None:
        self.sql.close()

    def state(self, origin: str = "") -> State:
        query = """SELECT id, gallery.revision, vessels, coalesce(deliveries.revision, 0)
                   FROM hullprint.gallery LEFT JOIN hullprint.deliveries ON origin = %s"""
        return State(*self.sql.execute(query, (origin,)).fetchall()[0])

    def renew(self, gallery_id: str) -> None:
        """Under another id, every node takes it for a new gallery."""
        self.sql.execute("UPDATE hullprint.gallery SET id = gen_random_uuid() WHERE id = %s", (gallery_id,))

    def knows_model(self, model_id: str) -> bool:
        if model_id not in self._models and has_keys(self.sql, model_id):
            self._models.add(model_id)
        return model_id in self._models

    def nearest(self, model_id: str, key: bytes, count: int, not_from: str = "") -> list[View]:
        if not self.knows_model(model_id):
            return []
        query = """SELECT vessel_id, track_id, description FROM hullprint.views JOIN (
                       SELECT track_id, description FROM {} ORDER BY search_key <#> %s::halfvec LIMIT {}
                   ) AS near USING (track_id) WHERE origin != %s"""
        rows = self.sql.execute(
            sql.SQL(query).format(keys_table(model_id), count), (vector(key), not_from), binary=True
        )
        return [View(0, vessel_id, track_id, unpack_description(packed)) for vessel_id, track_id, packed in rows]

    def transmitting(self, mmsi: int) -> list[str]:
        query = (
            "SELECT id FROM hullprint.vessels WHERE mmsi = %s AND merged_into IS NULL ORDER BY revision DESC LIMIT 4"
        )
        return [one for (one,) in self.sql.execute(query, (mmsi,))]

    def identify(self, given: str) -> list[str]:
        query = """SELECT id FROM hullprint.vessels WHERE NOT forgotten AND (name = %(given)s AND merged_into IS NULL
                   OR length(%(given)s) >= 4 AND id BETWEEN %(id)s AND %(id)s || '~') LIMIT 2"""
        return [one for (one,) in self.sql.execute(query, {"given": given, "id": given.lower()})]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that is read within is of one moment."""
        if self.sql.info.transaction_status != TransactionStatus.IDLE:
            yield
            return
        with self.sql.transaction():
            self.sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def changed(self, after: int, until: int) -> Changes:
        """The vessels that changed in these revisions. Tracks are given up to the present, as records are."""
        query = "SELECT id FROM hullprint.vessels WHERE revision > %s AND revision <= %s"
        vessel_ids = [one for (one,) in self.sql.execute(query, (after, until))]
        query = "SELECT track_id, vessel_id, verdict, confirmed FROM hullprint.sightings WHERE moved > %s"
        moves = {track_id: Move(*move) for track_id, *move in self.sql.execute(query, (after,))}
        query = "SELECT track_id FROM hullprint.forgotten_tracks WHERE revision > %s"
        return Changes(vessel_ids, moves, [one for (one,) in self.sql.execute(query, (after,))])

    def owners(self, track_ids: list[str]) -> dict[str, Move]:
        query = "SELECT track_id, vessel_id, verdict, confirmed FROM hullprint.sightings WHERE track_id = ANY (%s)"
        return {track_id: Move(*move) for track_id, *move in self.sql.execute(query, (track_ids,))}

    def records(self, vessel_ids: Iterable[str], model_id: str, held: Mapping[str, str] = {}) -> list[Record]:
        """`held` gives the stamps of the views that the node has, by track."""
        known = self.knows_model(model_id)
        with self.snapshot():
            return list(filter(None, (self._record(one, model_id if known else None, held) for one in vessel_ids)))

    def vessels(self, after: str, most: int, words: str = "") -> list[dict[str, Any]]:
        query = """SELECT id AS vessel_id, enrolled_at, last_seen_at, sightings, coalesce(name, ais_name) AS name, mmsi,
                          ship_type
                   FROM hullprint.vessels, LATERAL (SELECT max(last_at) AS last_seen_at, count(*) AS sightings
                                                    FROM hullprint.sightings WHERE vessel_id = id) AS seen
                   WHERE id > %s AND merged_into IS NULL AND NOT forgotten
                   AND concat_ws(' ', id, name, ais_name, mmsi, ship_type, notes) ILIKE ALL (%s) ORDER BY id LIMIT %s"""
        patterns = [f"%{word}%" for word in re.findall(r"[^\W_]+", words)] or ["%"]
        return self.sql.cursor(row_factory=dict_row).execute(query, (after, patterns, most)).fetchall()

    def passages(self, since: str, until: str) -> Iterator[Sequence[Any]]:
        yield from self.sql.cursor().stream(
            """SELECT first_at, last_at, node, camera, vessel_id, coalesce(name, ais_name), sightings.mmsi, verdict,
                      confirmed, track_id, data
               FROM hullprint.sightings LEFT JOIN hullprint.vessels ON id = vessel_id
               WHERE first_at >= %s AND first_at < %s ORDER BY first_at""",
            (since, until),
        )

    def _record(self, asked: str, model_id: str | None, held: Mapping[str, str]) -> Record | None:
        row = self.sql.execute(
            f"""SELECT forgotten, {", ".join(COLUMNS)} FROM hullprint.vessels
                WHERE id = (SELECT coalesce(merged_into, id) FROM hullprint.vessels WHERE id = %s)""",
            (asked,),
        ).fetchone()
        if not row or row[0]:
            return Record(asked, None) if row else None
        vessel, views = Vessel(*row[1:]), {}
        stamps = self.sql.execute(
            "SELECT track_id, stamp FROM hullprint.views WHERE vessel_id = %s", (vessel.id,)
        ).fetchall()
        if model_id and (lacking := [track_id for track_id, stamp in stamps if held.get(track_id) != stamp]):
            query = """SELECT track_id, stamp, halfvec_send(search_key), description, placements, jpegs
                       FROM hullprint.views JOIN {} USING (track_id) WHERE track_id = ANY (%s)"""
            for track_id, stamp, key, packed, placements, jpegs in self.sql.execute(
                sql.SQL(query).format(keys_table(model_id)), (lacking,), binary=True
            ):
                described = StoredDescription(model_id, np.frombuffer(key[4:], ">f2").astype("<f2").tobytes(), packed)
                views[track_id] = SharedView(stamp, described, list(map(StoredCrop, placements, jpegs)))
        query = f"SELECT {SIGHTING} FROM hullprint.sightings WHERE vessel_id = %s ORDER BY last_at DESC LIMIT %s"
        sightings = self.sql.execute(query, (vessel.id, SIGHTINGS_BORROWED)).fetchall()
        query = "SELECT id, enrolled_at FROM hullprint.vessels WHERE merged_into = %s ORDER BY enrolled_at, id"
        former_ids: dict[str, str] = dict(self.sql.execute(query, (vessel.id,)).fetchall())
        return Record(asked, vessel, {track_id for track_id, _ in stamps}, views, sightings, former_ids)


def vector(key: bytes) -> str:
    return str(np.frombuffer(key, "<f2").tolist())
