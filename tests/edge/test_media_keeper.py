import pytest

from edge.media.keeper import MediaKeeper
from tests.edge.painted import RED
from tests.edge.text.lettered import LetteredHarbour


@pytest.mark.parametrize("is_live", [True, False])
def test_a_snapshots_frame_is_stored_without_waiting_for_the_end_of_the_run(database, is_live):
    harbour, jobs = LetteredHarbour(database), []
    harbour.listeners.append(MediaKeeper(harbour.site.evidence, {}, jobs.append, is_live))
    harbour.show_lettered([(RED, (0.3, 0.3, 0.7, 0.55))], [], snapshot=True)
    (started,) = harbour.of_kind("track.started")
    assert [job.track_id for job in jobs] == [started["track_id"]]
