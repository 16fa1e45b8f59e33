"""Keeps a vector index in step with the stored views, whichever process changes them."""

import threading
from collections.abc import Collection

import numpy as np

from edge.core.pictures import Floats
from edge.reid.matcher import View
from edge.store.gallery import Gallery
from edge.store.vector_index import VectorIndex


class ViewIndex:
    """A state folder has one. Any thread may search it, with a gallery on its own connection.

    After a failed transaction it is out of date, so the daemon ends.
    """

    def __init__(self, gallery: Gallery) -> None:
        self._index = VectorIndex()
        self._lock = threading.Lock()  # never taken before a transaction begins, or two threads could deadlock
        with gallery.transaction():
            gallery.sql.execute("DELETE FROM changed_views")
        rows = gallery.sql.execute("SELECT id, search_key FROM views WHERE +model_id = ?", (gallery.model_id,))
        for view_id, key in rows:
            self._index.add(view_id, np.frombuffer(key, "<f2"))

    def nearest(self, gallery: Gallery, key: Floats, count: int, excluded: Collection[str] = ()) -> list[View]:
        """The views whose search keys are most like this one, leaving out those of the `excluded` vessels."""
        self._apply_changes(gallery)
        query = "SELECT id FROM views WHERE vessel_id = ?"
        skipped = {view_id for vessel_id in excluded for (view_id,) in gallery.sql.execute(query, (vessel_id,))}
        with self._lock:
            view_ids = [one for one in self._index.nearest(key, count + len(skipped)) if one not in skipped]
        return list(filter(None, map(gallery.views.get, view_ids[:count])))

    def _apply_changes(self, gallery: Gallery) -> None:
        query = "SELECT search_key FROM views WHERE id = ? AND model_id = ?"
        with gallery.transaction(), self._lock:
            for (view_id,) in gallery.sql.execute("DELETE FROM changed_views RETURNING view_id").fetchall():
                self._index.remove(view_id)
                for (key,) in gallery.sql.execute(query, (view_id, gallery.model_id)):
                    self._index.add(view_id, np.frombuffer(key, "<f2"))
