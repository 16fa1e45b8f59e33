"""The shipped models on real passages, so that a drop in quality fails the build.

These boats of `canal/train` were set aside from training. They gave the calibration, so this is no measurement:
docs/quality.md has those.
"""

from collections import Counter

import pytest

from edge.app.models import Models
from edge.cli.evaluate.measures import retrieval_figures
from edge.core.pictures import read_picture
from edge.core.settings import IdentitySettings, Site
from edge.reid.comparison import compare, face_opposite_ways
from edge.reid.embeddings import Embeddings
from edge.reid.look_alikes import fleet_discount
from edge.reid.matcher import Evidence, Matcher, View
from edge.reid.verdict import judge
from edge.window.crop import Crop
from tests.held_out import held_out_folders

BOATS, PASSAGES_EACH = 36, 4


@pytest.fixture(scope="module")
def embedder():
    return Models(Site(backend="cpu", threads=1)).embedder


@pytest.fixture(scope="module")
def passages(real_data, embedder):
    """Each one's boat and embedding, in the order of their times."""
    boats = [one for one in held_out_folders(real_data) if one.name.startswith("boat")][:BOATS]
    paths = sorted(
        (path for boat in boats for path in sorted(boat.iterdir())[:PASSAGES_EACH]), key=lambda one: one.name
    )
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


def test_most_returns_are_recognised_from_an_empty_gallery_and_hardly_any_wrongly(passages, embedder):
    settings = IdentitySettings().with_defaults(embedder.manifest.defaults)
    matcher = Matcher(embedder.manifest.calibration, settings.returning_share, are_two=lambda *_: False)
    views, owners, tally = [], {}, Counter()
    for number, (boat, embedding) in enumerate(passages):
        odds = matcher.odds(matcher.appearance(embedding, views), Evidence(fleet_size=len(owners)))
        verdict = judge(odds, settings, True, True, None)
        if verdict == "matched":
            tally[owners[odds.candidates[0].vessel_id] == boat] += 1
        elif verdict == "new":
            owners[str(number)] = boat
            views.append(View(number, str(number), "", embedding))
    assert tally[True] / (len(passages) - BOATS) >= 0.68
    assert tally[False] <= 2


def test_a_water_bus_is_known_for_one_of_a_fleet_before_any_sister_has_passed(real_data, passages, embedder):
    def ratio_with_itself(one):
        matcher = Matcher(embedder.manifest.calibration, 0.75)
        return matcher.appearance(one, [View(0, "own", "", one)]).log_ratios["own"][0]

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
    matcher = Matcher(embedder.manifest.calibration, 0.75)
    odds = matcher.odds(matcher.appearance(own, [View(0, "sister", "", other), View(1, "own", "", own)]), Evidence())
    assert [one.vessel_id for one in odds.candidates] == ["own", "sister"]
    assert odds.candidates[0].probability == odds.candidates[1].probability
