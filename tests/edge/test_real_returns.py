"""The shipped models on real passages, so that a drop in quality fails the build.

These boats of `canal/train` were set aside from training. They gave the calibration, so this is no measurement:
docs/quality.md has those.
"""

import pytest

from edge.app.models import Models
from edge.cli.evaluate.measures import retrieval_figures
from edge.core.pictures import read_picture
from edge.core.settings import IdentitySettings, Site
from edge.reid.comparison import compare, face_opposite_ways
from edge.reid.embeddings import Embeddings
from edge.reid.look_alikes import fleet_discount
from edge.reid.scorer import Clues, Observed, Scorer
from edge.sync.fetching import Shortlist
from edge.window.crop import Crop
from tests.benchmarks.review import CachingEmbedder, empty_canal
from tests.held_out import held_out_folders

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
    boats = [one for one in held_out_folders(real_data) if one.name.startswith("boat")][:BOATS]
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
        assert [face_opposite_ways(own, other) for other in (darker, mirrored)] == [False, True]


def test_most_returns_are_recognised_from_an_empty_gallery_and_hardly_any_wrongly(paths, models, embedder):
    """Through the daemon's own pipeline, resolver and store."""
    with empty_canal(models.detector, embedder) as canal:
        for path in paths:
            canal.show(path)
    assert canal.outcomes["right"] / canal.outcomes["returns"] >= 0.68
    assert canal.outcomes["wrong"] <= 2


def scored(embedder, query, **known):
    """The appearance and the odds of a query, against one view of each known vessel."""
    scorer = Scorer(embedder.manifest, IdentitySettings(returning_share=0.75))
    views = Shortlist([Observed(name, name, one) for name, one in known.items()], len(known))
    appearance = scorer.appearance(Observed("query", None, query), views, Clues())
    return appearance, scorer.odds(appearance, Clues())


def test_a_water_bus_is_known_for_one_of_a_fleet_before_any_sister_has_passed(real_data, passages, embedder):
    def ratio_with_itself(one):
        return scored(embedder, one, own=one)[0].log_ratios["own"][0]

    buses = [read_picture(min(one.iterdir())) for one in held_out_folders(real_data) if one.name.startswith("VE ")]
    assert {ratio_with_itself(embedder.embed([Crop.of_photograph(one)])) for one in buses} == {0}
    assert min(ratio_with_itself(one) for _, one in passages) > 10


def test_ordinary_ships_are_not_taken_for_one_of_a_fleet(real_data, embedder):
    hulls = sorted((real_data / "hulls/train").iterdir())[::60]
    discounts = [fleet_discount(embedder.embed([Crop.of_photograph(read_picture(one))])) for one in hulls]
    assert max(discounts) < 3


def test_sisters_that_are_equally_likely_are_listed_with_the_most_alike_first(real_data, embedder):
    bus, sister = sorted((real_data / "canal/train").glob("VE*"))[:2]
    own, other = (embedder.embed([Crop.of_photograph(read_picture(min(one.iterdir())))]) for one in (bus, sister))
    _, odds = scored(embedder, own, sister=other, own=own)
    assert [one.vessel_id for one in odds.candidates] == ["own", "sister"]
    assert odds.candidates[0].probability == odds.candidates[1].probability
