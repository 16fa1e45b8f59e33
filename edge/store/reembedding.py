"""Embeds the stored crops with another model. Every id stays, and the work can be interrupted at any point."""

import sqlite3

from edge.reid.embedder import Embedder
from edge.store.database import transaction
from edge.store.packing import StoredCrop, StoredEmbedding, pack_embedding, unpack_crops
from edge.store.views import Views

BATCH_SIZE = 16  # views in one transaction


def stale_views(connection: sqlite3.Connection, model_id: str, limit: int = -1) -> list[int]:
    """The ids of the views whose present embedding is not from this model."""
    query = "SELECT id FROM views WHERE model_id < ?1 OR model_id > ?1 LIMIT ?2"  # `!=` would not use the index
    return [view_id for (view_id,) in connection.execute(query, (model_id, limit))]


def prepare(connection: sqlite3.Connection, embedder: Embedder, view_ids: list[int]) -> None:
    """Store the new embeddings as spares, so that a daemon that uses the present model is not disturbed."""
    query = "SELECT 1 FROM spare_descriptions WHERE view_id = ? AND model_id = ?"
    missing = [one for one in view_ids if not connection.execute(query, (one, embedder.model_id)).fetchone()]
    embeddings = {one: _embed(connection, embedder, one) for one in missing}
    with transaction(connection):
        connection.executemany(  # the SELECT skips a view that has been deleted meanwhile
            "INSERT OR REPLACE INTO spare_descriptions SELECT id, ?, ?, ? FROM views WHERE id = ?",
            [(*embedding, view_id) for view_id, embedding in embeddings.items() if embedding],
        )


def switch(connection: sqlite3.Connection, embedder: Embedder, views: Views, view_ids: list[int]) -> None:
    """Put the new embeddings into use. The present ones become the spares, so that switching back is quick."""
    prepare(connection, embedder, view_ids)
    columns = "model_id, search_key, description"
    take_spare = f"DELETE FROM spare_descriptions WHERE view_id = ? AND model_id = ? RETURNING {columns}"
    with transaction(connection):
        for view_id in view_ids:
            before = connection.execute(f"SELECT vessel_id, {columns} FROM views WHERE id = ?", (view_id,)).fetchone()
            for spare in connection.execute(take_spare, (view_id, embedder.model_id)).fetchall():
                connection.execute(f"UPDATE views SET ({columns}) = (?, ?, ?) WHERE id = ?", (*spare, view_id))
                if before["model_id"]:
                    connection.execute("INSERT INTO spare_descriptions VALUES (?, ?, ?, ?)", (view_id, *before[1:]))
                else:  # this is the view's first embedding, so pruning could not count it until now
                    views.prune(before["vessel_id"])


def in_batches(view_ids: list[int]) -> list[list[int]]:
    return [view_ids[first : first + BATCH_SIZE] for first in range(0, len(view_ids), BATCH_SIZE)]


def _embed(connection: sqlite3.Connection, embedder: Embedder, view_id: int) -> StoredEmbedding | None:
    rows = connection.execute("SELECT placement, jpeg FROM crops WHERE view_id = ? ORDER BY position", (view_id,))
    crops = unpack_crops(StoredCrop(*row) for row in rows)
    return pack_embedding(embedder.model_id, embedder.embed(crops)) if crops else None
