"""The site's labels, what they say about appearance alone, and the link that is adapted to them."""

import json
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from edge.core.assertions import Claim
from edge.core.settings import IdentitySettings
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.identity.labels import SiteLabels
from edge.identity.self_check import SelfCheck, labelled_cases
from edge.identity.undo import undo
from edge.inference.decision import Linear
from edge.reid.adaptation import adapted
from edge.reid.regression import Case
from edge.reid.tally import Checked, Tally
from edge.web.metrics import _appearance
from tests.edge.painted import BLUE, GREEN, RED, Harbour
from tests.edge.text.lettered import LetteredHarbour

LINK = Linear(weights={"likeness": 1, "overlap": 2}, bias=-8)
SETTINGS = IdentitySettings(match_probability=0.85)


def track_ids(harbour):
    return [one["track_id"] for one in harbour.of_kind("track.started")]


def relations(harbour, by_people=True):
    """By the order of the tracks' starts: which are one vessel, and which are two."""
    labels = SiteLabels(harbour.gallery)
    without_people = labels.without_people()  # which must leave the others as they are
    labels = labels if by_people else without_people
    answers = {
        (n, m): labels.is_same(one, other) for (n, one), (m, other) in combinations(enumerate(track_ids(harbour)), 2)
    }
    return tuple({pair for pair, answer in answers.items() if answer is same} for same in (True, False))


def send(harbour, mmsis):
    for track_id, mmsi in zip(track_ids(harbour), mmsis, strict=True):
        sent = {"mmsi": mmsi, "name": None, "ship_type": None, "sure": True}
        with harbour.gallery.transaction():
            Identities(harbour.gallery).say([Claim("sends", track_id, value=sent, source="ais")])


def test_the_daemons_match_is_no_label_and_tracks_in_view_together_are_two(database):
    harbour = Harbour(database)
    for together in ([RED], [RED], [GREEN, BLUE]):
        harbour.sail(*together)
    assert harbour.verdicts()[1] == ("matched", 0)
    assert relations(harbour) == (set(), {(2, 3)})


@pytest.mark.parametrize(
    ("pictures", "apart"),
    [
        (["a", "a"], {(0, 1)}),
        (["a", "b"], set()),  # within one second
        (["abc", "b"], {(0, 1)}),
        (["ab", "bc"], {(0, 1)}),
        (["ac", "b"], set()),  # the second may be the first, which was lost for a picture
    ],
)
def test_boats_in_one_snapshot_are_two(database, pictures, apart):
    harbour = Harbour(database)
    harbour.sail(RED, GREEN)
    query = """UPDATE passages SET first_s = ?, last_s = ?, data = json_set(data, '$.file', ?, '$.snapshots', json(?))
               WHERE track_id = ?"""
    times_s = {"a": 5, "b": 5, "c": 9} if len(pictures[0]) == 1 else {"a": 1, "b": 5, "c": 9}
    with database:
        for track_id, files in zip(track_ids(harbour), pictures, strict=True):
            snapshots = json.dumps([{"file": one, "box": [0, 0, 1, 1]} for one in files])
            database.execute(query, (times_s[files[0]], times_s[files[-1]], files[-1], snapshots, track_id))
    assert relations(harbour) == (set(), apart)


def test_a_regular_and_a_rare_vessel_stay_two_however_long_ago_they_met(database, monkeypatch):
    monkeypatch.setattr("edge.store.passages.MET_AMONG", 2)
    harbour = Harbour(database)
    harbour.sail(RED, GREEN)
    harbour.sail(BLUE)
    for _ in range(2):
        harbour.sail(RED)
    passages = harbour.gallery.passages
    counts = "SELECT vessel_id FROM passages GROUP BY vessel_id ORDER BY min(first_s) > ?, count(*) DESC"
    (last_s,) = database.execute("SELECT min(last_s) FROM passages").fetchone()
    red, green, blue = (one for (one,) in database.execute(counts, (last_s,)))
    assert [passages.seen_together(*pair, 1) for pair in ((red, green), (green, red), (red, blue))] == [
        True,
        True,
        False,
    ]
    with database:
        database.execute("UPDATE passages SET camera = 'west' WHERE vessel_id = ?", (green,))
    assert passages.seen_within(red, "east", green, "west", 0.1)
    assert not passages.seen_within(red, "west", green, "east", 0.1)


def test_an_operator_labels_only_what_was_vouched_for_and_until_it_is_undone(database):
    harbour = Harbour(database)
    for colour in (RED, RED, GREEN, RED):
        harbour.sail(colour)
    red, green = harbour.ids()
    corrections = Corrections(harbour.gallery)
    corrections.split(red, [track_ids(harbour)[3]])
    merge = corrections.merge(red, green)
    assert relations(harbour) == ({(0, 2)}, {(0, 3), (2, 3)})
    assert relations(harbour, by_people=False) == (set(), set())
    undo(harbour.gallery, merge)
    assert relations(harbour) == (set(), {(0, 3)})


@pytest.mark.parametrize(
    ("passes", "mmsis", "expected"),
    [
        ([[RED], [GREEN], [BLUE]], [1, 1, 2], ({(0, 1)}, {(0, 2), (1, 2)})),  # a return that the models missed
        ([[RED], [RED]], [1, 2], (set(), {(0, 1)})),  # a match that they got wrong
        ([[RED, GREEN], [BLUE]], [1, 1, 1], (set(), {(0, 1)})),  # two hulls have sent it
    ],
)
def test_an_mmsi_is_a_label_unless_it_has_come_with_two_hulls(database, passes, mmsis, expected):
    harbour = Harbour(database)
    for together in passes:
        harbour.sail(*together)
    send(harbour, mmsis)
    assert relations(harbour) == expected


def test_paint_labels_the_sisters_that_appearance_confuses_and_the_site_measures_that(database):
    harbour = LetteredHarbour(database).start_reading()
    for colour, text in ((RED, "VE 1234"), (RED, "VE 5678"), (GREEN, "VE 2468"), (GREEN, "VE 2468"), (BLUE, "VE 1234")):
        harbour.pass_by(colour, text)
    same, apart = relations(harbour)
    assert (same, len(apart)) == ({(0, 4), (2, 3)}, 8)
    check = SelfCheck(harbour.pipeline.recogniser)
    assert check.match_precision() == {"matches_checked": 0, "match_precision": None}
    check.update(harbour.gallery)
    assert check.match_precision() == {"matches_checked": 2, "match_precision": 0.5}
    stats = check.stats()
    assert [stats[one] for one in ("returns", "recognised", "wrong", "adapted")] == [2, 1, 1, False]
    assert stats["recall"][0] < 0.2 < 0.8 < stats["recall"][1]
    samples = {(one.name, *one.labels.values()): one.value for family in _appearance(stats) for one in family.samples}
    assert (samples["hullprint_appearance_wrong",], samples["hullprint_appearance_recall", "low"]) == (
        1,
        stats["recall"][0],
    )
    labels = SiteLabels(harbour.gallery)
    cases = list(labelled_cases(harbour.gallery, labels, harbour.pipeline.recogniser.decider))
    assert {one.same for one in cases} == {True, False}
    assert not list(labelled_cases(harbour.gallery, labels, "another bundle"))


def test_a_name_labels_its_hull_but_a_word_on_two_hulls_labels_nothing(database):
    harbour = LetteredHarbour(database).start_reading()
    for colour, *texts in (
        (RED, "AURORA"),
        (GREEN, "AURORA"),
        (BLUE, "HARBOUR", "", "VE 1234"),
        (BLUE, "HARBOUR", "", "VE 5678"),
    ):
        harbour.pass_by(colour, *texts)
    same, apart = relations(harbour)
    assert same == {(0, 1)}
    assert (2, 3) in apart


def test_the_range_holds_the_true_share_though_vessels_differ():
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(200):
        shares = rng.beta(1.4, 0.6, 30)  # their mean is 0.7
        outcomes = [(str(n), rng.random() < p) for n, p in enumerate(shares) for _ in range(rng.integers(1, 20))]
        low, high = Tally.of([Checked(n, True, "recognised" if hit else "unmatched") for n, hit in outcomes]).recall
        held += low <= 0.7 <= high
        assert high - low < 0.4
    assert held >= 180


def site_cases(shift, vessels=150):
    """At a site where the true log odds are the link's, and the `shift`."""
    rng = np.random.default_rng(0)
    terms = [{"likeness": one, "overlap": 1} for one in rng.normal(7, 4, 3 * vessels)]
    return [Case(one, rng.random() < expit(LINK(one) + shift), str(n // 3), 1) for n, one in enumerate(terms)]


def test_a_link_that_is_too_loose_for_a_site_is_adapted():
    link = adapted(LINK, site_cases(-3), SETTINGS)
    assert link({"likeness": 9, "overlap": 1}) == pytest.approx(0, abs=0.6)
    assert link.weights["overlap"] == 2


@pytest.mark.parametrize(
    "cases", [site_cases(0), site_cases(-3, vessels=9), [one._replace(same=True) for one in site_cases(0)]]
)
def test_a_link_stays_if_it_fits_or_the_labels_are_few_or_all_alike(cases):
    assert adapted(LINK, cases, SETTINGS) is None


def test_a_link_stays_if_it_only_seems_loose_because_people_could_tell_more_of_the_strangers():
    cases = site_cases(0, vessels=900)
    told = [one for number, one in enumerate(cases) if not one.same or number % 3 == 0]
    assert adapted(LINK, told, SETTINGS) is None


def test_the_daemon_decides_with_the_adapted_link_until_the_labels_no_longer_support_it(database, monkeypatch):
    harbour = Harbour(database)
    harbour.sail(RED)
    check = SelfCheck(harbour.pipeline.recogniser)
    with monkeypatch.context() as patched:
        patched.setattr(
            "edge.identity.self_check.labelled_cases",
            lambda *_: [one._replace(terms={"likeness": 8 * one.terms["likeness"] - 30}) for one in site_cases(-3)],
        )
        check.update(harbour.gallery)
    harbour.sail(RED)
    assert (check.stats()["adapted"], harbour.verdicts()[-1]) == (True, ("new", 1))
    check.update(harbour.gallery)
    for colour in (GREEN, GREEN):
        harbour.sail(colour)
    assert (check.stats()["adapted"], harbour.verdicts()[-1]) == (False, ("matched", 2))
