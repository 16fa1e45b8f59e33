"""Builds the daemon from a site's settings. This is the one place where its parts are connected."""

import logging
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from edge.alerts.rules import AlertRules
from edge.app.added_settings import read_added_settings, with_added_settings
from edge.app.allocator import limit_arenas
from edge.app.annotator import Annotator
from edge.app.background import Updater
from edge.app.camera_list import cameras_at_start
from edge.app.camera_renames import follow_renames
from edge.app.camera_worker import FrameResult
from edge.app.daemon import Daemon
from edge.app.event_log import event_log
from edge.app.guest import as_guest, guest_gallery, hosting_guests, open_as_guest, read_as_guest
from edge.app.late_reading import LateReading
from edge.app.match_queue import MatchQueue
from edge.app.models import Models, usable_cores
from edge.app.notifying import Notifying
from edge.app.pipeline import Pipeline
from edge.app.site_changes import Setup, SiteChanges, catching_hangups
from edge.app.startup import prepare_gallery, with_bundle_defaults
from edge.app.state_folder import open_state
from edge.app.summary import RunSummary
from edge.app.supervisor import Supervisor
from edge.core.errors import HullprintError
from edge.core.printing import printing_in_background
from edge.core.settings import Site
from edge.identity.moorings import MooringClues
from edge.identity.self_check import SelfCheck
from edge.media.keeper import MediaKeeper
from edge.media.writer import MediaWriter
from edge.mqtt.broker import embedded_broker
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.publisher import Publisher
from edge.passages.detected_classes import DetectedClasses
from edge.passages.hooks import ClueSource
from edge.passages.placement import RecentTracks
from edge.passages.text_reading import PassageReading
from edge.register.keeper import RegisterKeeper
from edge.register.types import derive_types
from edge.store.camera_views import keep_views
from edge.store.reviews import Reviews
from edge.text.reader import TextReader
from edge.video.feeds import Feeds
from edge.video.source import Source
from edge.web.server import WebServer, claim_port

log = logging.getLogger(__name__)


def run_daemon(
    configured: Site,
    events_file: Path | None,
    show: Callable[[str], None],
    looped: bool = False,
    annotate: Path | None = None,
    read_settings: Callable[[], Site] | None = None,
    named: Collection[str] = (),
) -> None:
    """Run until every source has ended, or until SIGINT or SIGTERM. `looped` recordings never end.

    SIGHUP takes the cameras from `read_settings` again. If a daemon is running on the state, and the cameras that were
    `named` on the command line are recordings, they are read as its guest.

    AIS, notifications and the shared gallery are imported only if they are configured: their libraries load slowly.
    """
    limit_arenas(usable_cores())
    with ExitStack() as stack:
        # NumPy's threads busy-wait for each other. With the cores in use, a match would take several times as long.
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(printing_in_background())
        hangup = stack.enter_context(catching_hangups())

        # Whatever can be refused comes before the models are loaded, and before anything is stored.
        added_settings = read_added_settings(configured.state)
        site = with_added_settings(configured, added_settings)
        guest = as_guest(site, named)
        if guest and events_file:
            raise HullprintError(
                "The running daemon gets this run's events", "Drop --events, or give it to the daemon."
            )
        site, added_cameras = cameras_at_start(guest or site)
        sources = [Source.of(camera, looped) for camera in site.cameras]
        feeds = Feeds(sources, site.evidence.clip_s, on_demand=site.detect.longest_skip_s > 0)
        annotator = Annotator(annotate, feeds) if annotate else None
        models = Models(site, feeds.live)
        broker = BrokerAddress.of(site.mqtt)
        ais_receiver = None
        if site.ais.source:
            from edge.ais.receiver import Receiver

            ais_receiver = stack.enter_context(closing(Receiver(site, feeds)))
        shared_gallery = None
        if site.gallery:
            from edge.store.shared.address import ServerAddress

            shared_gallery = ServerAddress.of(site.gallery.get_secret_value())
        notifying = Notifying(site)
        database = stack.enter_context(open_as_guest(site.state) if guest else open_state(site.state))
        web_port = stack.enter_context(claim_port(site)) if site.web.enabled else None
        if not (broker or guest):
            broker = stack.enter_context(embedded_broker(site.mqtt.embedded_port, site.state))
        on_event = stack.enter_context(event_log(events_file, show))

        # The pipeline, with its sources of clues and its listeners.
        site = with_bundle_defaults(site, models.detector, models.embedder)
        if guest:
            gallery = guest_gallery(database, models.embedder.model_id)
        else:
            gallery = prepare_gallery(database, site, models.embedder, feeds.live)
            if feeds.live:
                follow_renames(site.state, site.cameras, named)
        ais = None
        if ais_receiver:
            from edge.ais.clues import AisClues

            ais = AisClues(site, ais_receiver, gallery)
        # A run of recordings, or of the console alone, need not have the site's cameras.
        register = RegisterKeeper(gallery, site, feeds.live and bool(sources))
        media_writer = MediaWriter(site, may_wait=not feeds.paced)
        media_keeper = MediaKeeper(site.evidence, feeds.buffers, media_writer.submit, feeds.paced)
        moorings = MooringClues(gallery)
        summary = None if feeds.live else RunSummary(site, feeds, gallery.alerts)
        reader, text_problem = models.reader_if_available()
        reading = reader and _reading(reader, feeds)
        recent_tracks = RecentTracks()
        listeners = moorings, ais, register, AlertRules(gallery), media_keeper, summary, recent_tracks
        match_queue = MatchQueue(models.embedder) if feeds.paced else None
        sources_of_clues: list[ClueSource] = [source for source in (reading, moorings, ais) if source]
        if models.detector.classes:
            sources_of_clues.append(DetectedClasses(models.detector))
        pipeline = Pipeline(
            site,
            models.detector,
            models.embedder,
            gallery,
            on_event,
            sources=sources_of_clues,
            listeners=[listener for listener in listeners if listener],
            match_queue=match_queue,
            reader=reader,
        )
        sync = None
        if shared_gallery:
            from edge.sync.client import SyncClient

            sync = SyncClient(shared_gallery, site, pipeline.recogniser)
            sources_of_clues.append(sync)
        log.info("%s", models)
        log.info("%d vessels known in %s", len(gallery.vessels), site.state)
        self_check = SelfCheck(pipeline.recogniser)
        checking = Updater("The self-check", site.state, self_check.update, lambda read: Reviews(read.sql).version())
        if not feeds.live:  # only now, because recordings must give the same decisions on every run
            checking.update()

        # The threads around it.
        supervisor = Supervisor()
        on_frame: list[Callable[[FrameResult], None]] = [summary.note_frame] if summary else []
        stack.enter_context(supervisor.supervising())
        stack.callback(supervisor.raise_failure)  # that of a thread which finishes its work after the last frame
        if annotator:
            on_frame.append(partial(annotator.add, pipeline))
            stack.enter_context(supervisor.running("annotation", partial(annotator.serve, pipeline), annotator.close))
        if match_queue:
            stack.enter_context(supervisor.running("matching", match_queue.serve, match_queue.close))
        if reading and feeds.paced:
            stack.enter_context(supervisor.running("reading", reading.serve, reading.close))
        serve_media = partial(media_writer.serve, after_restart=not guest)
        stack.enter_context(supervisor.running("evidence", serve_media, media_writer.close))

        def finish(was_interrupted: bool) -> None:
            pipeline.writer.call(media_keeper.finish)
            if summary:
                summary.log(was_interrupted)

        if guest:
            return read_as_guest(feeds, pipeline, supervisor, on_frame, finish)

        # What only a daemon does.
        assert broker
        if not sources:
            log.info("There is no camera yet. Add one in the console, or read recordings with another `hullprint run`")
        log.info("Publishing to %s under hullprint/%s/", broker, site.node)
        publisher = Publisher(broker, site.node, site.state, supervisor.fail)
        daemon = Daemon(feeds, pipeline, publisher, supervisor, models, self_check, ais, sync)
        daemon.on_frame = on_frame
        daemon.problem_sources.append(media_writer.problems)
        daemon.text = {"reading": bool(reader), "problem": text_problem}
        read_settings = read_settings or (lambda: configured)
        setup = Setup(configured, added_cameras, added_settings, named)
        changes = SiteChanges(setup, read_settings, hangup, models.detector, feeds, pipeline, daemon, notifying)
        changes.on_new_view = recent_tracks.start_again
        changes.on_change.append(register.set_cameras)
        if ais:
            changes.on_change.append(ais.set_cameras)
        if text_problem and feeds.paced:
            late_reading = LateReading(
                lambda: models.reader, partial(_reading, feeds=feeds), pipeline, sources_of_clues
            )
            supervisor.start("reading", partial(late_reading.serve, daemon.text))  # a download is not waited for
            stack.callback(late_reading.close)
            stack.callback(supervisor.stop.set)
        types = Updater("The vessels' types", site.state, derive_types, lambda read: read.types.fingerprint())
        stack.enter_context(supervisor.running("types", partial(types.serve, at_end=not feeds.live), types.close))
        if feeds.live:
            stack.enter_context(supervisor.running("self-check", partial(checking.serve, 0), checking.close))
        stack.enter_context(notifying.running())
        daemon.problem_sources.append(notifying.problems)
        if ais_receiver:
            supervisor.start("AIS", partial(ais_receiver.listen, supervisor.stop))
        if sync:
            supervisor.start("sync", sync.run)
        if web_port:
            server = WebServer(web_port, pipeline, daemon.stats, changes, recent_tracks)
            stack.enter_context(supervisor.running("web", server.run, server.stop))
        if feeds.live:
            keep_views(site.state, site.cameras)
            stack.enter_context(hosting_guests(site.state))
        daemon.run(changes.make_pending)
        finish(supervisor.signalled.is_set())


def _reading(reader: TextReader, feeds: Feeds) -> PassageReading:
    return PassageReading(reader, feeds.paced, lambda: feeds.paced and feeds.overloaded)
