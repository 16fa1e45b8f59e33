"""From the recogniser's probabilities to readings, their kinds and their likelihood ratios."""

import pytest
from pydantic import ValidationError

from edge.core.settings import TextSettings
from edge.reid.known import Clues
from edge.reid.lettering import weigh_pair, weigh_texts
from edge.store.packing import pack_readings, unpack_readings
from edge.text.alignment import combined
from edge.text.kinds import Classifier
from edge.text.reading import Place, Reading
from edge.text.recogniser import decoded
from edge.text.scoring import listed_key
from tests.edge.painted import RED
from tests.edge.test_scorer import Site
from tests.edge.text.lettered import reading

BOW = Place(0.1, 0.7, 0.1, 12)
MATCH = 6.0  # the log ratio that the starter needs in a small gallery


def read(written, patterns=(), place=BOW):
    return Classifier(patterns)(reading(written, place))


def total(first, second, appearance=0):
    ratio = weigh_texts([read(first)], {"": [read(second)]}).get("")
    return ratio.with_appearance(appearance) if ratio else appearance


def test_steps_become_characters():
    steps = [
        {"": 1},
        {"É": 0.6, "e": 0.2, "F": 0.2},
        {"L": 1},
        {"L": 1},
        {"": 1},
        {"l": 1},
        {" ": 1},
        {"": 0.6, "2": 0.4},
    ]
    line = decoded([*steps, {"-": 1}]).reading
    assert (line.text, line.key, line.slots[0]) == ("ÉLl 2", "ELL2", {"E": 0.8, "F": 0.2})


def test_frames_are_combined_character_by_character():
    frames = ["[HN]ORDSTERN", "NORD[5S]TERN", "NORDSTE[PR]N", "NORDST", "NODSTERN"]
    line = combined(list(map(reading, frames)))
    assert (line.text, line.is_sure) == ("NORDSTERN", True)


def test_the_same_doubt_in_every_frame_stays_a_doubt():
    assert combined([reading("VE [08]784")] * 50).score < 0.95


@pytest.mark.parametrize(
    ("written", "patterns", "shown", "kind"),
    [
        ("IMO 9074729", (), "IMO 9074729", "imo"),
        ("IMO 90747[32]9", (), "IMO 9074729", "imo"),  # the check digit decides
        ("IMO 9074728", (), "IMO 9074728", "text"),
        ("ENI 04802360", (), "ENI 04802360", "eni"),
        ("0480236O", (), "ENI 04802360", "eni"),
        ("VE [B8]156", (), "VE 8156", "registration"),
        ("FL 4327 SM", (), "FL 4327 SM", "registration"),
        ("F150", (), "F150", "text"),
        ("TEL 041 5221234", (), "TEL 041 5221234", "text"),
        ("ANNA HH-A 1O3", ("HH-@ ###",), "HH-A 103", "registration"),
        ("VE 8784", ("HH-@ ###",), "VE 8784", "text"),
    ],
)
def test_registrations_are_told_from_other_text(written, patterns, shown, kind):
    line = read(written, patterns)
    assert (line.shown, line.kind) == (shown, kind)
    assert unpack_readings(pack_readings([line])) == (line,)


def test_a_pattern_without_free_characters_is_refused():
    with pytest.raises(ValidationError, match="# for a digit"):
        TextSettings(registrations=[r"VE\d{4}"])


@pytest.mark.parametrize(
    "written", ["2026-12-26 14:30:00", "26.12.2026", "No Smoking", "www.boats.example", "0000", "Actv"]
)
def test_clocks_warnings_and_ignored_words_identify_nothing(written):
    classifier = Classifier(ignored=["ACTV"])
    assert not classifier.may_identify(classifier(reading(written)))
    assert all(classifier.may_identify(reading(one)) for one in ("ANNA", "长江", "ΝΑΞΟΣ"))


def test_a_listed_number_is_found_behind_a_wrong_best_guess_and_not_taken_for_its_sister():
    assert listed_key(read("VE [08]784"), ["VE8788", "VE8784"], 2) == "VE8784"
    assert listed_key(read("VE [08]784"), ["VE8788"], 1) is None
    assert listed_key(read("VE 878[48]"), ["VE8788", "VE8784"], 2) is None
    assert listed_key(read("M/V ANNA MARIA"), ["ANNA", "ANNAMARIA"], 2) == "ANNAMARIA"
    assert listed_key(read("ANNA MARIA"), ["ANNA"], 1) is None


@pytest.mark.parametrize(
    ("first", "second", "appearance", "matches"),
    [
        ("VE [08]784", "VE 8784", 0, True),
        ("VE 878[48]", "VE 8784", 30, True),
        ("VE 878[38]", "VE 8784", 30, False),
        ("VE 8788", "VE 8784", 30, False),
        ("IMO 9074729", "IMO 9074729", -30, True),
        ("IMO 9074729", "ENI 04802360", 30, True),  # a vessel may have both
        ("NORDSTERN", "NORDSTERN", -1, True),
        ("NORDSTERN", "NORDSTERN", -8, False),  # it may be an owner's name
        ("MSC", "MSC", 0, False),
        ("NORDSTERN", "SEEADLER", 30, False),
        ("NORDSTERN", "NORDST", 30, True),
        ("PILOT 3", "PILOT 5", 30, False),
        ("ANNA II", "ANNA III", 30, False),
        ("[AH]RGO II", "ARGO III", 30, False),  # however unsure the reading is
        ("[AH]RGO II", "ARGO II", 30, True),
    ],
)
def test_text_and_appearance_are_weighed_together(first, second, appearance, matches):
    assert (total(first, second, appearance) > MATCH) == matches


def test_one_number_speaks_for_one_vessel_and_a_sisters_or_none_does_not():
    others = [read("VE [08]784")], [read("VE 8788")], []
    assert [weigh_pair([read("VE 8784")], other).speaks_for_one for other in others] == [True, False, False]


def test_an_owner_amidships_does_not_join_two_look_alikes():
    owner = read("GRIMALDI", place=Place(0.42, 0.6, 0.08, 12))
    (ratio,) = weigh_texts([owner], {"": [owner]}).values()
    assert ratio.with_appearance(3) < MATCH < total("GRIMALDI", "GRIMALDI", 3)


@pytest.mark.parametrize(
    ("word", "matches"),
    [("NORFOLK LINE", False), ("StenaLine", False), ("Finnlines", False), ("CAROLINE", True), ("Pauline", True)],
)
def test_a_shipping_line_at_the_bow_does_not_join_two_look_alikes(word, matches):
    assert (total(word, word, 3) > MATCH) == matches


def test_a_given_name_counts_though_it_reads_like_a_shipping_line():
    (ratio,) = weigh_texts([read("BOTTOM LINE")], {"": [Reading.given("BOTTOMLINE")]}).values()
    assert ratio.with_appearance(0) > MATCH


def test_a_word_counts_for_less_the_more_vessels_have_it():
    def ratio(vessels):
        weighed = weigh_texts([read("VERITAS")], {str(n): [read("VERITAS")] for n in range(vessels)})
        return weighed["0"].log_ratio if weighed else 0

    assert ratio(1) > ratio(2) > ratio(3) == 0


def test_of_several_ids_with_one_number_the_one_with_most_passages_is_preferred():
    once = read("VE [80]784")
    weighed = weigh_texts([read("VE 8784")], {"first": [once], "regular": [combined([once] * 4)], "third": [once]})
    assert weighed["regular"].log_ratio > MATCH > max(weighed["first"].log_ratio, weighed["third"].log_ratio)


@pytest.mark.parametrize(("number", "is_match"), [("VE [08][17][38]4", True), ("VE 878[14]", False), ("", False)])
def test_in_a_fleet_the_hull_supports_a_doubtful_number_except_in_its_last_digit(number, is_match):
    fleet = Site(*[(f"sister {n}", RED) for n in range(20)], ("bus", RED))
    texts = weigh_texts([read(number)] if number else [], {"bus": [read("VE 8784")]})
    assert all(one.log_ratio < MATCH for one in texts.values())
    assert (fleet.odds(RED, Clues(suggested=("bus",), texts=texts)).best >= 0.96) == is_match
