"""The shipped models on a real boat that lies still, and on real things that are not vessels."""

import av
import pytest

from edge.app.models import Models
from edge.core.settings import Site
from edge.reid.verification import is_one_vessel
from edge.window.crop import Crop
from tests.benchmarks import moored


@pytest.fixture(scope="module")
def models():
    return Models(Site(backend="cpu", threads=1))


def test_a_moored_boat_has_one_track_and_one_id_through_darkness_and_its_departure(real_data, models, tmp_path):
    trial = moored.Trial(held=31, seconds=50, effects=((28, 44, moored.dark(0.08)),))
    figures = moored.figures(moored.run(trial, models, tmp_path))
    assert figures.pop("first_id_s") <= 15
    assert figures == {"tracks": 1, "ids": 1, "stays": 1}


def test_the_verifier_accepts_a_distant_ferry_and_refuses_the_island_beside_it(real_data, models):
    with av.open(str(real_data / "clips/distant-ferry.mp4")) as video:
        picture = next(video.decode(video=0)).to_ndarray(format="rgb24")
    crops = [Crop.of_photograph(one) for one in (picture[242:260, 586:640], picture[207:260, :195], picture[280:])]
    probabilities = models.embedder.verifier(models.embedder.summaries(crops))
    assert is_one_vessel(probabilities, is_cut=True).tolist() == [True, False, False]
