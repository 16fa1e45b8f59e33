"""What a shared gallery costs: `python -m tests.benchmarks.network`."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from psycopg import sql

from edge.app.models import Models
from edge.core.settings import Site
from edge.identity.recognition import Recogniser
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.shared.address import ServerAddress
from edge.store.shared.schema import add_keys_table, keys_table
from edge.store.shared.server import vector_literal
from edge.sync.exchange import Exchange
from edge.sync.fetching import SHORTLIST, Fetcher
from tests.benchmarks import footage
from tests.benchmarks.large_gallery import Fleet, median_ms
from tests.servers import Postgres
from tests.support import Node

SIZES = 10_000, 100_000


def fill(server, model_id, rows):
    """The index is built afterwards, which gives one like it sooner."""
    add_keys_table(server.sql, model_id, len(rows[0][1]) // 2)
    table = keys_table(model_id)
    query = "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%hnsw%'"
    ((index, definition),) = server.sql.execute(query).fetchall()
    server.sql.execute(
        f"""DROP INDEX hullprint.{index};
            INSERT INTO hullprint.observations
            SELECT generate_series(0, {len(rows) - 1}), 'drawn', true, '{{}}', '{{}}', '', 0"""
    )
    with server.sql.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
        for number, key, arrays in rows:
            copy.write_row((number, vector_literal(key), arrays))
    server.sql.execute(f"{definition}; ANALYZE")
    return server.sql.execute("SELECT pg_relation_size(%s)", (f"hullprint.{index}",)).fetchone()[0] / len(rows)


def measure(server, embedder, fleet, node, size):
    rows, exact = fleet.draw(size)
    index_bytes, model_id = fill(server, embedder.model_id, rows), embedder.model_id
    keys = [one.search_keys().astype("<f2").tobytes() for one in fleet.asked]
    search_ms, found = median_ms(lambda key: server.nearest(model_id, key, SHORTLIST), keys)
    with node.gallery() as gallery:
        write_metadata(gallery.sql, shared_gallery="")
        settings = Site().with_defaults(embedder.manifest.defaults).identity
        exchange = Exchange(gallery, server, Recogniser(embedder, settings))
        began = time.perf_counter()
        while exchange.run_round():
            pass
        send_s, idle_ms = time.perf_counter() - began, median_ms(lambda _: exchange.run_round(), range(100))[0]
        own = [one for (one,) in gallery.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL")]
    with TemporaryDirectory() as folder, open_state(Path(folder)) as other:
        write_metadata(other, model_id=model_id)
        fetch_ms = median_ms(lambda one: Fetcher(Gallery(other), server).fetch([one]), own)[0]
    passages, passage_bytes = server.sql.execute(
        """SELECT count(*), sum(pg_column_size(passages.*))
                  + (SELECT sum(pg_column_size(assertions.*)) FROM hullprint.assertions) FROM hullprint.passages"""
    ).fetchone()
    (crop_bytes,) = server.sql.execute(
        "SELECT avg(pg_column_size(jpegs)) FROM hullprint.observations WHERE jpegs != '{}'"
    ).fetchone()
    return {
        "ms for a search": search_ms,
        "% with the best of an exact search": 100
        * np.mean([str(best) in {one[0] for one in views} for best, views in zip(exact, found, strict=True)]),
        "ms to fetch a vessel": fetch_ms,
        "ms to send a passage": 1000 * send_s / passages,
        "ms to learn that nothing has changed": idle_ms,
        "kB of index for a view": index_bytes / 1000,
        "kB of crops, key and embeddings for a view": (float(crop_bytes) + sum(map(len, rows[0][1:]))) / 1000,
        "kB for a passage": float(passage_bytes) / passages / 1000,
    }


def main():
    embedder, columns = Models(Site(backend="cpu")).embedder, []
    fleet, roomy = Fleet(embedder), ("shared_buffers=1GB", "maintenance_work_mem=1GB", "max_wal_size=8GB")
    with TemporaryDirectory() as folder, closing(Postgres(*roomy)) as postgres:
        node = Node(Path(folder), "edge", backend="cpu").start(*footage.staged(20))
        assert node.process.wait() == 0, node.log
        for size in SIZES:
            with closing(ServerAddress.of(postgres.new_database()).connect(timeouts=False)) as server:
                columns.append(measure(server, embedder, fleet, node, size))
    print(f"| views | {' | '.join(f'{size:,}' for size in SIZES)} |\n|{' --- |' * (1 + len(SIZES))}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{one[name]:.1f}' for one in columns)} |")


if __name__ == "__main__":
    main()
