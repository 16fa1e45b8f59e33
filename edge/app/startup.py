"""What is done once, before the first frame."""

import sqlite3

from edge.core.command_line import progress
from edge.core.settings import Site
from edge.detect.detector import Detector
from edge.register.area_events import leave_abandoned_zones
from edge.reid.embedder import Embedder
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.observations import in_batches


def with_bundle_defaults(site: Site, detector: Detector, embedder: Embedder) -> Site:
    """Fill in the thresholds that the site has not set with those that suit these models."""
    scores = detector.scores
    if embedder.verifier:  # without one, only a higher score keeps out cranes and houses, which never move
        moving_score = site.with_detector_scores(scores).identity.moving_score
        scores = scores.model_copy(update={"still_score": moving_score})
    return site.with_defaults(embedder.manifest.defaults).with_detector_scores(scores)


def prepare_gallery(database: sqlite3.Connection, site: Site, embedder: Embedder, live: bool = False) -> Gallery:
    """Embed what another model has stored, and end the passages that a killed daemon left open.

    `live` cameras wait only for each vessel's views. The other observations are embedded while they run.
    """
    write_metadata(database, node=site.node, model_id=embedder.model_id, most_views=site.identity.most_views)
    write_metadata(database, time_zone=site.time_zone.key if site.time_zone else "")
    gallery = Gallery(database)
    gallery.notifications.set_destinations(site.notify)
    gallery.stays.set_settings(site.stays)
    observations = gallery.observations
    stale = (
        observations.views_to_embed(embedder.model_id) if live else observations.to_embed(embedder.model_id).values()
    )
    for track_ids in progress(in_batches(list(stale)), "Embedding the gallery with this model"):
        observations.embed(embedder, track_ids)
    with gallery.transaction():
        leave_abandoned_zones(gallery)
        for abandoned in gallery.passages.end_abandoned():
            gallery.outbox.add("track.ended", abandoned)
    return gallery
