"""The jobs that go through the whole shared gallery."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.core.command_line import progress
from edge.identity.derivation import Identities
from edge.reid.embedder import Embedder
from edge.store.database import open_state
from edge.store.gallery import Gallery
from edge.store.packing import pack_embedding, unpack_crops
from edge.store.shared.node import NodeFile
from edge.store.shared.server import Server
from edge.store.shared.upgrade import everything


@contextmanager
def whole_gallery(server: Server, lists_of: Gallery | None = None) -> Iterator[Gallery]:
    """A temporary gallery with every shared vessel and passage, but no picture. This changes nothing on the server."""
    with TemporaryDirectory() as folder, open_state(Path(folder)) as connection:
        gallery = Gallery(connection)
        file = NodeFile(gallery)
        with gallery.transaction(), everything(server) as (assertions, passages):
            if lists_of:
                file.copy_lists(lists_of)
            for one in assertions:
                gallery.assertions.add(one, is_own=False)
            Identities(gallery).derive_all(publish=False)
            file.add_passages(passages)
        yield gallery


def embed_shared_views(server: Server, embedder: Embedder) -> None:
    """From their crops. It can be interrupted at any point."""
    for track_id in progress(server.tracks_to_embed(embedder.model_id), "Embedding the shared views"):
        for one in server.observations([track_id], embedder.model_id):
            embedding = pack_embedding(embedder.model_id, embedder.embed(unpack_crops(one.crops)))
            server.add_embedding(one._replace(embedding=embedding))
