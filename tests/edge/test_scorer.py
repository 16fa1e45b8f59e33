"""The scorer on painted vessels, which are as alike as their colours, with a bundle's default decision."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from edge.core.settings import IdentitySettings
from edge.reid import scorer
from edge.reid.lettering import CONFLICT, TextRatio
from edge.reid.scorer import Clues, Join, Observed, Part, Scorer
from tests.edge.painted import BLUE, GREEN, RED, PaintedEmbedder, description
from trainer.identity.replay import KnownInMemory

SETTINGS = IdentitySettings(match_probability=0.9)
NEARLY_RED = (255, 150, 0)  # its log ratio with red is 12


def observed(colour, track_id="query", vessel_id=None):
    return Observed(track_id, vessel_id, None, 0, 0, description(colour), np.zeros(3))


class Site:
    """A gallery of (vessel id, colour) passages, whose track ids are their places."""

    def __init__(self, *passages, are_two=False):
        self.scorer = Scorer(PaintedEmbedder.manifest, SETTINGS)
        self.known = KnownInMemory(len(passages))
        self.known.are_two = lambda *_: are_two
        for number, (vessel_id, colour) in enumerate(passages):
            self.known.add(observed(colour, str(number), vessel_id))

    def odds(self, colour, clues=None):
        clues = clues or Clues()
        return self.scorer.odds(self.scorer.appearance(observed(colour), self.known, clues), clues)

    def revisions(self, *vessel_ids):
        return self.scorer.revisions(vessel_ids, self.known)


def sisters(count):
    return [(f"sister {number}", RED) for number in range(count)]


def test_the_first_passage_is_a_stranger_and_its_return_is_known():
    assert Site().odds(RED).stranger == 1
    assert Site(("a", RED)).odds(NEARLY_RED).best > 0.99
    assert Site(("a", RED)).odds(BLUE).stranger > 0.99


def test_unlike_vessels_change_neither_the_odds_nor_the_work():
    def odds_and_comparisons(count):
        site = Site(("a", RED), *((str(number), BLUE) for number in range(count)))
        with patch.object(scorer, "compare", wraps=scorer.compare) as compare:
            return site.odds(NEARLY_RED).best, sum(len(call.args[1]) for call in compare.call_args_list)

    assert odds_and_comparisons(2000) == pytest.approx(odds_and_comparisons(50))
    assert odds_and_comparisons(2000)[0] == pytest.approx(odds_and_comparisons(0)[0])


def test_a_likeness_that_a_whole_fleet_shares_is_no_match():
    assert Site(*sisters(20)).odds(RED).best < 0.01


def test_a_regular_visitor_is_not_its_own_look_alike():
    assert Site(*[("a", RED)] * 200).odds(NEARLY_RED).best > 0.99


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
    assert list(site.scorer.appearance(site.known.passages[0], site.known, Clues(suggested=("a",))).best) == ["b"]


def test_a_window_that_has_changed_is_compared_again():
    site = Site(("a", RED))
    assert site.odds(BLUE).best < 0.01 < 0.99 < site.odds(RED).best


def test_two_ids_of_one_vessel_are_joined_unless_they_are_surely_two():
    passages = ("a", RED), ("b", NEARLY_RED), ("c", BLUE)
    assert Site(*passages).revisions("a", "c", "b") == [Join("a", "b", pytest.approx(1, abs=0.01))]
    assert Site(*passages, are_two=True).revisions("a", "b") == []


def test_ids_are_not_joined_while_nothing_is_known_of_their_look_alikes():
    site = Site(("a", RED), ("b", RED))
    site.known.passages = [replace(one, neighbourhood=None) for one in site.known.passages]
    assert site.revisions("a", "b") == []


def test_an_id_that_holds_two_vessels_is_parted():
    site = Site(*(("a", colour) for colour in (RED, BLUE, RED, RED, BLUE)))
    assert site.revisions("a") == [Part("a", ["4", "1"], pytest.approx(1))]


def test_a_doubtful_likeness_neither_joins_ids_nor_parts_one():
    doubtful = (255, 235, 0)
    assert 0.3 < Site(("a", RED)).odds(doubtful).best < 0.9
    assert Site(("a", RED), ("a", RED), ("b", doubtful)).revisions("b", "a") == []
    assert Site(("a", RED), ("a", RED), ("a", doubtful)).revisions("a") == []
