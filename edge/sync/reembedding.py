"""Embeds the shared gallery's views with a new model, from their crops. It can be interrupted at any point."""

from tqdm import tqdm

from edge.reid.embedder import Embedder
from edge.store.packing import pack_embedding, unpack_crops
from edge.store.shared.server import Server


def embed_shared_views(server: Server, embedder: Embedder) -> None:
    for track_id in tqdm(server.tracks_to_embed(embedder.model_id), "embedding the shared views", delay=2):
        if view := server.stamp_and_crops(track_id):
            stamp, crops = view
            embedding = embedder.embed(unpack_crops(crops))
            server.add_embedding(track_id, stamp, pack_embedding(embedder.model_id, embedding))
