"""The subscriber of docs/mqtt.md ends with the same tables as the API, whatever operators and the daemon do."""

import json
import random
import re
from io import BytesIO
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from paho.mqtt.client import topic_matches_sub

from edge.core.events import CHANNELS, topic
from edge.reid.scorer import Join, Part
from tests.edge.operated import AMBER, MINT, Operated
from tests.edge.painted import BLUE, GREEN, RED
from tests.edge.text.lettered import LetteredHarbour
from tests.support import ROOT

COLOURS = (RED, GREEN, BLUE, AMBER, MINT)
NAMES = ("ANNA", "BERTA", "CLARA", "")
STEPS = 40


class Subscriber:
    """Runs the code block, and stands in for its broker and its way to the API."""

    def __init__(self, api):
        (code,) = re.findall(r'```python title="tables.py"\n(.*?)```', (ROOT / "docs/mqtt.md").read_text(), re.DOTALL)
        self.variables = {}
        with (
            patch("paho.mqtt.subscribe.callback") as subscribe,
            patch("urllib.request.urlopen", lambda url: BytesIO(api.get(url).content)),
        ):
            exec(code, self.variables)
        self._callback, self._topics = subscribe.call_args.args

    def deliver(self, event):
        channel = CHANNELS[event["type"].split(".")[1]]
        address = topic("test", channel.topic.format(camera=event["data"].get("camera")))
        assert topic_matches_sub(self._topics, address)
        self._callback(None, None, SimpleNamespace(topic=address, payload=json.dumps(event)))

    def tables(self):
        return self.variables["passages"], self.variables["names"]


class BusyHarbour(Operated, LetteredHarbour):
    def __init__(self, database):
        super().__init__(database)
        self.start_reading()
        self.subscriber = Subscriber(self.api)
        self.unlucky_subscriber = Subscriber(self.api)
        self.kinds = set()

    def check_subscriber(self):
        self.tick()
        events, self.events = self.events, []
        for event in events:
            self.subscriber.deliver(event)
            self.kinds.add(event["type"].removeprefix("hullprint."))
        for event in events[-1:] + events:  # it misses all but the last, and then gets all of them again
            self.unlucky_subscriber.deliver(event)
        assert self.unlucky_subscriber.tables() == self.subscriber.tables()
        assert self.subscriber.tables() == self.tables(), [(one["type"], one["data"]) for one in events]

    def undoable(self):
        return [one["number"] for one in self.get("/corrections") if one["undoable"]]

    def tables(self):
        passages = {one["track_id"]: one["vessel_id"] for one in self.get("/passages?limit=1000") if one["vessel_id"]}
        return passages, {one["vessel_id"]: one["name"] for one in self.get("/vessels") if one["name"]}

    def pass_at_random(self, chance):
        if chance.random() < 0.2:  # twins side by side stay uncertain
            self.sail(RED, RED)
        else:
            self.pass_by(chance.choice(COLOURS), chance.choice(NAMES))

    def act_at_random(self, chance):
        """The API may refuse a request that makes no sense, such as a split of a vessel's only passage."""
        vessels = [one["vessel_id"] for one in self.get("/vessels")]
        if not (vessels and self.tracks()):
            return self.pass_at_random(chance)
        vessel, other = chance.choices(vessels, k=2)
        track = chance.choice(self.tracks())
        owner = self.gallery.passages.standing(track)[0] or vessel
        name = chance.choice(NAMES)
        api = self.api
        split = {"track_ids": [track], "keep_identity": chance.random() < 0.5}
        weighted = (
            (3, lambda: self.pass_at_random(chance)),
            (2, lambda: api.patch(f"/vessels/{vessel}", json={"name": name})),
            (2, lambda: api.post(f"/vessels/{vessel}/merge", json={"other_vessel_id": other})),
            (2, lambda: api.post(f"/vessels/{owner}/split", json=split)),
            (3, lambda: api.post(f"/passages/{track}/assign", json={"vessel_id": vessel})),
            (2, lambda: api.post(f"/passages/{track}/enrol")),
            (1, lambda: api.put(f"/passages/{track}/texts/0", json={"text": name})),
            (2, lambda: self.get("/review") and self.answer(same=chance.random() < 0.5)),
            (3, lambda: self.revise(Join(vessel, other))),
            (3, lambda: self.revise(Part(owner, [track]))),
            (7, lambda: (numbers := self.undoable()) and self.undo(chance.choice(numbers))),
            (1, lambda: api.delete(f"/passages/{track}")),
            (1, lambda: api.delete(f"/vessels/{vessel}")),
        )
        weights, actions = zip(*weighted, strict=True)
        return chance.choices(actions, weights)[0]()


@pytest.mark.parametrize("seed", range(3))
def test_the_documented_subscriber_has_the_tables_of_the_api_after_every_step(database, seed):
    chance = random.Random(seed)
    harbour = BusyHarbour(database)
    for colour in COLOURS[:4]:
        harbour.pass_by(colour, chance.choice(NAMES))
    for _ in range(STEPS):
        harbour.act_at_random(chance)
        harbour.check_subscriber()
    numbers = harbour.undoable()
    for number in chance.sample(numbers, len(numbers)):
        harbour.api.post(f"/corrections/{number}/undo")  # an undo may have taken it back already
        harbour.check_subscriber()
    assert {"vessel.merged", "vessel.unmerged", "particulars.changed", "correction.made"} <= harbour.kinds
    assert Subscriber(harbour.api).tables() == harbour.tables()  # one that starts only now


def test_the_subscriber_drops_a_name_when_an_id_goes_without_being_forgotten(database):
    harbour = BusyHarbour(database)
    harbour.pass_by(RED, "ANNA")
    harbour.pass_by(RED, "ANNA")
    (anna,) = harbour.ids()
    first, second = harbour.tracks()
    harbour.pass_by(GREEN)
    green = harbour.ids()[1]
    harbour.api.delete(f"/passages/{first}").raise_for_status()
    harbour.check_subscriber()
    assert harbour.tables()[1] == {anna: "ANNA"}
    harbour.post(f"/passages/{second}/assign", vessel_id=green)
    harbour.check_subscriber()
    assert harbour.tables()[1] == {green: "ANNA"}


def test_a_correction_carries_its_values_and_the_passages_that_it_has_moved(database):
    harbour = BusyHarbour(database)
    harbour.pass_by(RED, "ANNA")
    harbour.pass_by(GREEN)
    red, green = harbour.ids()
    red_track, green_track = harbour.tracks()
    harbour.edit(red, notes="Pays yearly")
    harbour.edit(red, notes="Pays monthly")
    harbour.undo(harbour.last_correction())
    harbour.edit(red, registration="VE 7969", length_m=12)
    harbour.api.put(f"/passages/{red_track}/texts/0", json={"text": "HANNA"}).raise_for_status()
    harbour.undo(harbour.merge(red, green))
    assert [(one["action"], one["values"], one["track_ids"]) for one in harbour.of_kind("correction")] == [
        ("noted", {"notes": "Pays yearly"}, []),
        ("noted", {"notes": "Pays monthly"}, []),
        ("undone", {"notes": "Pays yearly"}, []),
        ("described", {"registration": "VE 7969", "mmsi": None, "ship_type": None, "length_m": 12}, []),
        ("reread", {"text": "HANNA"}, [red_track]),
        ("merged", {}, [green_track]),
        ("undone", {}, [green_track]),
    ]
