"""With live cameras, windows are matched on another thread while frames go on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edge.app.camera_renames import follow_renames
from edge.app.match_queue import MatchJob, MatchQueue
from edge.passages.hooks import ClueSource
from edge.store.database import connect
from edge.store.gallery import Gallery
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedEmbedder, painting
from tests.support import PATIENCE_S


class HangingServer(ClueSource):
    def __init__(self):
        self.asked, self.answer = threading.Event(), threading.Event()

    def prefetch(self, request, embedding):
        self.asked.set()
        assert self.answer.wait(PATIENCE_S)


@pytest.fixture
def live(database):
    queue = MatchQueue(PaintedEmbedder())
    with ThreadPoolExecutor(1) as thread, closing(queue):
        served = thread.submit(queue.serve)
        yield Harbour(database, match_queue=queue)
    served.result()


def test_frames_go_on_while_a_match_hangs_and_each_passage_ends_after_its_verdict(live):
    live.sources.append(server := HangingServer())
    for colour in (RED, GREEN, RED):
        live.sail(colour)
    assert server.asked.wait(PATIENCE_S)
    assert [one["type"] for one in live.events] == ["hullprint.track.started"] * 3

    server.answer.set()
    live.pipeline.wait_for_matches()
    assert live.verdicts() == [("new", 0), ("new", 1), ("matched", 0)]
    ended = {one["track_id"]: one["vessel_id"] for one in live.of_kind("track.ended")}
    assert ended == {
        one["data"]["track_id"]: one["data"]["vessel_id"] for one in live.events if "identity" in one["type"]
    }


def test_a_search_by_photograph_does_not_wait_for_the_writer(live):
    live.sail(BLUE)
    live.pipeline.wait_for_matches()
    photograph = painting((BLUE, (0, 0, 1, 1)))

    def search():
        with closing(connect(live.site.state)) as connection:
            return live.pipeline.photograph_search.identify(Gallery(connection), photograph).odds

    with ThreadPoolExecutor(1) as thread:
        odds = live.pipeline.writer.call(lambda: thread.submit(search).result(PATIENCE_S))
    assert [one.vessel_id for one in odds.candidates if one.probability > 0.9] == live.ids()


def test_the_crops_of_waiting_jobs_go_through_the_trunk_together():
    embedder, calls = PaintedEmbedder(), []
    embedder.extract_features = calls.append
    queue = MatchQueue(embedder)
    queue.submit(MatchJob(["east 1", "east 2"], lambda: calls.append("east")))
    queue.submit(MatchJob(["west 1"], lambda: (calls.append("west"), queue.close())))
    queue.serve()
    assert calls == [["east 1", "east 2", "west 1"], "east", "west"]


def test_a_job_that_fails_leaves_no_thread_waiting():
    queue = MatchQueue(PaintedEmbedder())
    queue.submit(MatchJob([], lambda: 1 / 0))
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(queue.wait_until_shorter, 1)
        with pytest.raises(ZeroDivisionError):
            queue.serve()
        waiting.result(PATIENCE_S)


def test_a_passage_whose_match_is_under_way_gets_its_cameras_new_name(live):
    def answer_and_wait():
        server.answer.set()
        live.pipeline.wait_for_matches()

    east = live.site.cameras[0]
    follow_renames(live.site.state, [east])
    live.sources.append(server := HangingServer())
    live.sail(RED)
    follow_renames(live.site.state, [east.model_copy(update={"name": "gate"})], wait_for_passages=answer_and_wait)
    answer_and_wait()
    assert live.gallery.passages.own_data(live.of_kind("track.ended")[0]["track_id"]).camera == "gate"
