"""The shipped models on real passages, so that a drop in quality fails the build.

The starter was trained on these boats, so this is no measurement: docs/quality.md has those.
"""

import pytest

from edge.app.models import Models
from edge.cli.evaluate.measures import retrieval_figures
from edge.core.pictures import read_picture
from edge.core.settings import IdentitySettings, Site
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.known import Observed
from edge.reid.scorer import Scorer
from edge.window.crop import Crop
from tests.benchmarks.review import CachingEmbedder, empty_canal
from trainer.identity.replay import Traffic, replay

BOATS, PASSAGES_EACH = 36, 4


@pytest.fixture(scope="module")
def models():
    return Models(Site(backend="cpu", threads=1))


@pytest.fixture(scope="module")
def embedder(models):
    return CachingEmbedder(models.embedder)


@pytest.fixture(scope="module")
def paths(real_data):
    """In the order of their times."""
    boats = sorted((real_data / "canal/train").glob("boat*"))[:BOATS]
    return sorted((path for boat in boats for path in sorted(boat.iterdir())[:PASSAGES_EACH]), key=lambda one: one.name)


@pytest.fixture(scope="module")
def passages(paths, embedder):
    """Each one's boat and embedding."""
    return [(path.parent.name, embedder.embed([Crop.of_photograph(read_picture(path))])) for path in paths]


def test_a_boat_ranks_its_own_other_passages_first(passages, embedder):
    boats, embedded = zip(*passages, strict=True)
    everything = Embeddings.joined(embedded)
    similarity = embedder.manifest.calibration.similarity(compare(everything, everything))
    assert retrieval_figures(similarity, boats)["map"] >= 0.95


def test_a_mirrored_boat_is_seen_to_face_the_other_way(real_data, embedder):
    for boat in sorted((real_data / "canal/train").glob("boat*"))[:4]:
        picture = read_picture(min(boat.iterdir()))
        own, darker, mirrored = (
            embedder.embed([Crop.of_photograph(one)]) for one in (picture, picture // 2, picture[:, ::-1] // 2)
        )
        assert [compare(own, other).opposite.item() for other in (darker, mirrored)] == [False, True]


def test_most_returns_are_recognised_from_an_empty_gallery_and_hardly_any_wrongly(paths, models, embedder):
    """Through the daemon's own pipeline, resolver and store."""
    with empty_canal(models.detector, embedder) as canal:
        for path in paths:
            canal.show(path)
    assert canal.outcomes["right"] / canal.outcomes["returns"] >= 0.68
    assert canal.outcomes["wrong"] <= 2


def replayed(embedder, pictures):
    settings = IdentitySettings().with_defaults(embedder.manifest.defaults)
    observed = [Observed(str(n), None, embedder.embed([Crop.of_photograph(one)])) for n, one in enumerate(pictures)]
    return list(replay(Traffic(observed, {}), Scorer(embedder.manifest, settings, embedder.correlate), settings))


def test_water_buses_are_seldom_taken_for_their_sisters(real_data, embedder):
    """Sixteen sisters pass once each, with their numbers unread. The starter joins three before it knows the fleet."""
    buses = [read_picture(min(one.iterdir())) for one in sorted((real_data / "canal/train").glob("VE*"))]
    assert sum(one.verdict == "matched" for one in replayed(embedder, buses)) <= 3


def test_a_ship_of_other_waters_is_recognised_in_a_gallery_of_its_own(real_data, embedder):
    for path in sorted((real_data / "hulls/train").iterdir())[::120]:
        picture = read_picture(path)
        verdicts = [one.verdict for one in replayed(embedder, [picture, picture[::2, ::-2]])]
        assert verdicts == ["new", "matched"], path.name
