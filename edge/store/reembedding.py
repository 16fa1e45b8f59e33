"""Describes the stored crops with another model. Every id stays, and the work can be interrupted anywhere."""

import sqlite3

from edge.reid.embedder import Embedder
from edge.store.database import transaction
from edge.store.packing import StoredCrop, StoredDescription, pack_description, unpack_crops
from edge.store.views import Views

AT_ONCE = 16  # views in a transaction


def stale_views(connection: sqlite3.Connection, model_id: str, most: int = -1) -> list[int]:
    query = "SELECT id FROM views WHERE model_id < ?1 OR model_id > ?1 LIMIT ?2"  # `!=` would not use the index
    return [view for (view,) in connection.execute(query, (model_id, most))]


def prepare(connection: sqlite3.Connection, embedder: Embedder, views: list[int]) -> None:
    """Keep the descriptions aside, so that a daemon on the present model is not disturbed."""
    query = "SELECT 1 FROM spare_descriptions WHERE view_id = ? AND model_id = ?"
    wanted = [view for view in views if not connection.execute(query, (view, embedder.model_id)).fetchone()]
    described = [(view, _describe(connection, embedder, view)) for view in wanted]
    with transaction(connection):
        connection.executemany(  # a view may have been dropped meanwhile
            "INSERT OR REPLACE INTO spare_descriptions SELECT id, ?, ?, ? FROM views WHERE id = ?",
            [(*description, view) for view, description in described if description],
        )


def switch(connection: sqlite3.Connection, embedder: Embedder, stored: Views, views: list[int]) -> None:
    """The present descriptions become the spare ones, so that switching back takes no time."""
    prepare(connection, embedder, views)
    columns = "model_id, search_key, description"
    with transaction(connection):
        for view in views:
            before = connection.execute(f"SELECT vessel_id, {columns} FROM views WHERE id = ?", (view,)).fetchone()
            taken = f"DELETE FROM spare_descriptions WHERE view_id = ? AND model_id = ? RETURNING {columns}"
            for spare in connection.execute(taken, (view, embedder.model_id)).fetchall():
                connection.execute(f"UPDATE views SET ({columns}) = (?, ?, ?) WHERE id = ?", (*spare, view))
                if before["model_id"]:
                    connection.execute("INSERT INTO spare_descriptions VALUES (?, ?, ?, ?)", (view, *before[1:]))
                else:
                    stored.thin(before["vessel_id"])


def in_batches(views: list[int]) -> list[list[int]]:
    return [views[first : first + AT_ONCE] for first in range(0, len(views), AT_ONCE)]


def _describe(connection: sqlite3.Connection, embedder: Embedder, view: int) -> StoredDescription | None:
    rows = connection.execute("SELECT placement, jpeg FROM crops WHERE view_id = ? ORDER BY position", (view,))
    crops = unpack_crops(StoredCrop(*row) for row in rows)
    return pack_description(embedder.model_id, embedder.describe(crops)) if crops else None
