"""Gives a new model descriptions of the shared views, from their crops. It can be interrupted anywhere."""

from psycopg import sql
from tqdm import tqdm

from edge.reid.embedder import Embedder
from edge.store.packing import StoredCrop, pack_description, unpack_crops
from edge.store.shared.outgoing import put_key
from edge.store.shared.schema import keys_table
from edge.store.shared.server import Server


def describe_shared(server: Server, embedder: Embedder) -> None:
    query: sql.Composed | sql.SQL = sql.SQL("SELECT track_id FROM hullprint.views")
    if server.knows_model(embedder.model_id):
        query += sql.SQL(" EXCEPT SELECT track_id FROM {}").format(keys_table(embedder.model_id))
    for (track_id,) in tqdm(server.sql.execute(query).fetchall(), "describing the shared views", delay=2):
        rows = server.sql.execute(
            "SELECT stamp, placements, jpegs FROM hullprint.views WHERE track_id = %s", (track_id,)
        )
        for stamp, placements, jpegs in rows.fetchall():
            description = embedder.describe(unpack_crops(map(StoredCrop, placements, jpegs)))
            put_key(server, track_id, stamp, pack_description(embedder.model_id, description))
