"""The commands that move a gallery to a new model or a shared server: `embed` and `share`."""

import logging

from edge.cli.gallery.context import open_gallery
from edge.cli.options import BundleFolder, Config, Shared, State
from edge.core.command_line import progress
from edge.core.errors import HullprintError

log = logging.getLogger(__name__)


def embed(config: Config = None, state: State = None, models: BundleFolder = None) -> None:
    """Embed the stored views with a model ahead of time, so that the daemon starts with it at once."""
    from edge.app.models import Models
    from edge.store.observations import in_batches

    with open_gallery(config, state, models=models) as context:
        embedder = Models(context.site).embedder
        stale = context.gallery.observations.to_embed(embedder.model_id)
        for track_ids in progress(in_batches(list(stale.values())), "Embedding"):
            context.gallery.observations.embed(embedder, track_ids)
        if context.site.gallery:
            from edge.sync.whole import embed_shared_views

            with context.server() as server:
                embed_shared_views(server, embedder)
        log.info("Every view is embedded by model %s", embedder.model_id)


def share(gallery: Shared = None, config: Config = None, state: State = None, models: BundleFolder = None) -> None:
    """Move this node's gallery into a shared one. It may be interrupted, and run again."""
    from edge.app.models import Models
    from edge.identity.recognition import Recogniser
    from edge.sync.exchange import Exchange

    with open_gallery(config, state, gallery=gallery, models=models) as context:
        if not context.site.gallery:
            raise HullprintError("No shared gallery is set", "Give --gallery postgresql://HOST/DATABASE.")
        embedder = Models(context.site).embedder
        if context.gallery.model_id not in ("none", embedder.model_id):
            raise HullprintError("The gallery was embedded by other models", "Give the daemon's --models or --config.")
        with context.server() as server:
            site = context.site.with_defaults(embedder.manifest.defaults)
            exchange = Exchange(context.gallery, server, Recogniser(embedder, site.identity))
            while exchange.run_round():
                log.info("%d changes to go", exchange.waiting())
            log.info("This node shares %d vessels", len(context.gallery.vessels))
