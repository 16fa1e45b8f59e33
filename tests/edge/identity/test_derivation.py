"""Identities are a function of the set of assertions: not of their order, and not of the steps that led to it."""

import random
from contextlib import ExitStack, suppress

import pytest

from edge.core.assertions import Claim
from edge.core.errors import HullprintError
from edge.core.events import TrackData
from edge.core.settings import IdentitySettings
from edge.identity.claims import founding, placing
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.identity.history import History
from edge.identity.recognition import Recogniser
from edge.identity.revisions import Revisions
from edge.identity.undo import undo
from edge.reid.scorer import Join, Part
from edge.store.assertions import Assertions
from edge.store.database import open_state
from edge.store.gallery import Gallery
from tests.edge.painted import PaintedEmbedder


class Node:
    def __init__(self, connection):
        connection.execute("PRAGMA synchronous = OFF")
        self.gallery = Gallery(connection)
        self.corrections = Corrections(self.gallery)
        self.revisions = Revisions(self.gallery, Recogniser(PaintedEmbedder(), IdentitySettings()))

    def vessels(self):
        query = "SELECT id FROM vessels WHERE merged_into IS NULL ORDER BY number"
        return [one for (one,) in self.gallery.sql.execute(query)]

    def see(self, track_id, vessel_id=None, mmsi=None):
        data = TrackData(
            camera=track_id, track_id=track_id, vessel_id=None, box=(0, 0, 1, 1), stream_s=0, zones=[], crossings=[]
        )
        claims = [placing(track_id, vessel_id, source="models")] if vessel_id else founding([track_id], "models")
        sent = {"mmsi": mmsi, "name": f"Ship {mmsi}", "ship_type": None, "sure": True}
        with self.gallery.transaction():
            self.gallery.passages.record(data, 0, 1, ended=True)
            Identities(self.gallery).say(claims + [Claim("sends", track_id, value=sent, source="ais")] * bool(mmsi))
        return self.gallery.vessel_of(track_id).id

    def act(self, rng, step):
        vessels = self.vessels()
        vessel, other = rng.choice(vessels or [""]), rng.choice(vessels or [""])
        tracks = self.gallery.tracks.shown(vessel) or [""]
        undoable = [one["number"] for one in History(self.gallery).corrections(limit=12) if one["undoable"]]
        weighted = [
            (3, lambda: self.see(f"t{step}")),
            (6, lambda: self.see(f"t{step}", vessel, rng.choice([None, None, None, 1, 2]))),
            (2, lambda: self.corrections.merge(vessel, other)),
            (2, lambda: self.corrections.split(vessel, [rng.choice(tracks)], rng.random() < 0.3)),
            (2, lambda: self.corrections.assign(rng.choice(tracks), other)),
            (2, lambda: self.corrections.edit(vessel, rng.choice(["Anna", "Berta", ""]), rng.choice([None, "Late"]))),
            (0.5, lambda: self.corrections.untie(vessel)),
            (0.5, lambda: self.corrections.forget(vessel)),
            (0.5, lambda: self.corrections.delete_passage(rng.choice(tracks))),
            (3, lambda: self.revisions.apply(Join(vessel, other))),
            (3, lambda: self.revisions.apply(Part(vessel, rng.choices(tracks, k=2)))),
            (5, lambda: undo(self.gallery, rng.choice(undoable or [0]))),
        ]
        weights, actions = zip(*weighted, strict=True)
        with suppress(HullprintError), self.gallery.transaction():  # a refusal changes nothing
            rng.choices(actions, weights)[0]()

    def assertions(self):
        return Assertions(self.gallery.sql)._select("? ORDER BY number", True)

    def receive(self, *batches):
        with self.gallery.transaction():
            for batch in batches:
                Identities(self.gallery).receive(batch)

    def identities(self):
        tracks = self.gallery.sql.execute("SELECT * FROM tracks ORDER BY track_id").fetchall()
        ids = [one for (one,) in self.gallery.sql.execute("SELECT id FROM vessels")]
        assert len(self.gallery.vessels) == len(self.vessels())
        return list(map(tuple, tracks)), {one: self.gallery.vessel(one) for one in ids}


@pytest.fixture
def new_node(tmp_path):
    with ExitStack() as stack:
        yield lambda name: Node(stack.enter_context(open_state(tmp_path / name)))


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_the_same_assertions_gives_the_same_identities(new_node, seed):
    rng = random.Random(seed)
    first, second, shuffled = map(new_node, "abc")
    for step in range(70):
        node, other = rng.sample([first, second], 2)
        node.act(rng, step)
        if rng.random() < 0.15:
            node.receive(other.assertions())
    everything = first.assertions() + second.assertions()
    first.receive(everything)
    second.receive(everything)
    rng.shuffle(everything)
    shuffled.receive(*([one] for one in everything))
    expected = first.identities()
    assert second.identities() == expected
    assert shuffled.identities() == expected

    waiting = len(first.gallery.outbox)
    with first.gallery.transaction():
        Identities(first.gallery).derive_all()
    assert (first.identities(), len(first.gallery.outbox)) == (expected, waiting)
    with first.gallery.transaction():
        first.gallery.sql.execute("DELETE FROM tracks")
        for vessel_id in expected[1]:
            first.gallery.vessels.delete(vessel_id)
        Identities(first.gallery).derive_all()
    assert first.identities() == expected


def test_a_join_by_a_node_that_had_not_heard_of_their_names_does_not_hold(new_node):
    naming, joining = map(new_node, "ab")
    anna, berta = naming.see("first"), naming.see("second")
    joining.receive(naming.assertions())
    naming.corrections.edit(anna, "Anna")
    naming.corrections.edit(berta, "Berta")
    with joining.gallery.transaction():
        joining.revisions.apply(Join(anna, berta))
    assert joining.vessels() == [anna]
    joining.receive(naming.assertions())
    assert [joining.gallery.vessel(one).name for one in joining.vessels()] == ["Anna", "Berta"]


def test_a_correction_follows_what_it_corrects_even_if_the_clock_has_been_set_back(new_node, monkeypatch):
    node = new_node("a")
    vessel_id = node.see("first")
    node.corrections.edit(vessel_id, "Anna")
    monkeypatch.setattr("edge.store.assertions.time.time_ns", lambda: 0)
    node.corrections.edit(vessel_id, "Berta")
    assert node.gallery.vessel(vessel_id).name == "Berta"
