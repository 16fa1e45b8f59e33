"""The scorer on painted vessels, which are as alike as their colours, with a bundle's default decision."""

from unittest.mock import patch

import pytest

from edge.core.settings import IdentitySettings
from edge.reid import likeness
from edge.reid.known import Clues, Observed
from edge.reid.lettering import CONFLICT, TextRatio, weigh_texts
from edge.reid.links import link_terms
from edge.reid.scorer import SHARED, Join, Part, Scorer
from edge.text.reading import Reading
from tests.edge.painted import BLUE, GREEN, RED, PaintedEmbedder, description
from trainer.identity.replay import KnownInMemory, Traffic

SETTINGS = IdentitySettings(match_probability=0.9)
NEARLY_RED = (255, 150, 0)  # its log ratio with red is 12


class Site:
    """A gallery of (vessel id, colour) passages, whose track ids are their places. A former id may follow."""

    def __init__(self, *passages, are_two=False):
        self.scorer = Scorer(PaintedEmbedder.manifest, SETTINGS)
        self.passages = [
            Observed(str(n), vessel, description(colour), *former)
            for n, (vessel, colour, *former) in enumerate(passages)
        ]
        self.known = KnownInMemory(Traffic(self.passages, {}))
        self.known.are_two = lambda *_: are_two
        for one in self.passages:
            self.known.add(one)

    def appearance(self, colour, clues):
        return self.scorer.appearance(Observed("query", None, description(colour)), self.known, clues)

    def odds(self, colour, clues=None):
        return self.scorer.odds(self.appearance(colour, clues or Clues()), clues or Clues())

    def revisions(self, colour, clues=None):
        clues = clues or Clues()
        return list(self.scorer.revisions(self.appearance(colour, clues), clues, self.odds(colour, clues)))


def sisters(count):
    return [(f"sister {number}", RED) for number in range(count)]


def test_the_first_passage_is_a_stranger_and_its_return_is_known():
    assert Site().odds(RED).stranger == 1
    assert Site(("a", RED)).odds(NEARLY_RED).best > 0.99
    assert Site(("a", RED)).odds(BLUE).stranger > 0.99


def test_unlike_vessels_change_neither_the_odds_nor_the_work():
    def odds_and_comparisons(count):
        site = Site(("a", RED), *((str(number), (0, number / 1000, 255)) for number in range(count)))
        with patch.object(likeness, "compare", wraps=likeness.compare) as compare:
            return site.odds(NEARLY_RED).best, sum(len(call.args[1]) for call in compare.call_args_list)

    odds, comparisons = odds_and_comparisons(2000)
    assert comparisons <= PaintedEmbedder.manifest.shortlist + SHARED
    assert odds == pytest.approx(odds_and_comparisons(0)[0])


def test_a_likeness_that_a_whole_fleet_shares_is_no_match():
    assert Site(*sisters(20)).odds(RED).best < 0.01


def test_a_regular_visitor_is_not_its_own_look_alike():
    assert Site(*[("a", RED)] * 200).odds(NEARLY_RED).best > 0.99


def test_merging_two_ids_of_a_vessel_never_makes_it_harder_to_know():
    apart = Site(("laden", RED), *[("empty", GREEN)] * 3).odds(NEARLY_RED).best
    merged = Site(("empty", RED, "laden"), *[("empty", GREEN, "empty")] * 3).odds(NEARLY_RED).best
    assert merged == pytest.approx(apart)
    assert merged > Site(("empty", RED), *[("empty", GREEN)] * 3).odds(NEARLY_RED).best


def test_averaged_crops_are_discounted_only_as_far_as_the_views_are_whole():
    def averaging(overlap):
        return link_terms("matching", [likeness.Pair(5, 5, overlap, 0, 0.75, 0)], [], [], [], 0)["averaging"]

    assert (averaging(1), averaging(0)) == (0.75, 0)


def test_it_picks_neither_of_two_sisters_but_either_of_two_ids():
    assert Site(*sisters(2), are_two=True).odds(RED).best < 0.51
    assert Site(*sisters(2)).odds(RED).has_two_matches


@pytest.mark.parametrize(
    "clues", [Clues(texts={"sister 0": TextRatio(0, CONFLICT)}), Clues(excluded=frozenset(["sister 0"]))]
)
def test_a_vessel_that_it_surely_is_not_shows_what_the_likeness_is_worth(clues):
    assert Site(*sisters(2)).odds(RED, clues).best < 0.51


def test_look_alikes_do_not_count_against_ais_but_another_hull_does():
    clues = Clues(suggested=("sister 19",), priors={"sister 19": 3})
    odds = Site(*sisters(20)).odds(RED, clues)
    assert odds.candidates[0].vessel_id == "sister 19"
    assert odds.best > 0.9
    assert Site(*sisters(20)).odds(BLUE, clues).best < 0.01


def test_a_stored_passage_is_not_compared_with_itself():
    site = Site(("a", RED), ("b", GREEN))
    assert list(site.scorer.appearance(site.passages[0], site.known, Clues(suggested=("a",))).compared) == ["b"]


def test_a_window_that_has_changed_is_compared_again():
    site = Site(("a", RED))
    assert site.odds(BLUE).best < 0.01 < 0.99 < site.odds(RED).best


def test_two_ids_of_one_vessel_are_joined_unless_they_are_surely_two():
    passages = ("a", RED), ("b", NEARLY_RED), ("c", BLUE)
    assert Site(*passages).revisions(RED) == [Join("a", "b")]
    assert Site(*passages, are_two=True).revisions(RED) == []


def test_a_sister_with_another_name_joins_no_ids():
    clues = Clues(texts={"a": TextRatio(0, CONFLICT)})
    assert Site(("a", RED), ("b", RED)).revisions(RED) == [Join("a", "b")]
    assert Site(("a", RED), ("b", RED)).revisions(RED, clues) == []


def test_a_fleets_ids_are_joined_only_if_they_have_one_number():
    number = [Reading.given("VE8784", "registration")]
    ids = "sister 3", "sister 7"
    clues = Clues(suggested=ids, texts=weigh_texts(number, dict.fromkeys(ids, number)))
    assert Site(*sisters(20)).revisions(RED) == []
    assert Site(*sisters(20)).revisions(RED, clues) == [Join(*ids)]


def test_a_return_shows_that_an_id_holds_two_vessels():
    site = Site(*(("a", colour) for colour in (RED, BLUE, RED, RED, BLUE)))
    (part,) = site.revisions(BLUE)
    assert part._replace(track_ids=sorted(part.track_ids)) == Part("a", ["1", "4"])


def test_a_doubtful_likeness_neither_joins_ids_nor_parts_one():
    doubtful = (255, 230, 0)
    assert 0.6 < Site(("a", RED)).odds(doubtful).best < 0.9
    assert Site(("a", RED), ("a", RED), ("b", doubtful)).revisions(RED) == []
    assert Site(("a", RED), ("a", RED), ("a", doubtful)).revisions(RED) == []
