"""Types by example, and the list of vessels by type."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge.core.assertions import Claim
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.passages.detected_classes import DetectedClasses
from edge.register.classifier import guess_types
from edge.register.types import derive_types
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.packing import pack_embedding
from tests.edge.painted import BLUE, RED, Harbour, description, enrol, hear
from tests.edge.test_web import client


def pictured(gallery, colour, **details):
    vessel_id = enrol(gallery, **details)
    with gallery.transaction():
        (track,) = gallery.tracks.of_vessel(vessel_id)
        gallery.observations.keep(track.track_id, [], pack_embedding(gallery.model_id, description(colour)))
    return vessel_id


def test_operators_the_fleet_list_and_ais_give_examples_and_a_guess_yields_to_a_word(database):
    harbour = Harbour(database)
    gallery, api = harbour.gallery, client(harbour)
    import_fleet(gallery, b"name,type\nListed,tug", "fleet.csv")
    pictured(gallery, (255, 0, 0), ship_type="Tug")
    pictured(gallery, (255, 40, 0), name="Listed")
    hear(gallery, pictured(gallery, (255, 0, 40)), 211000001, ship_type="tug")
    for green in (0, 30, 60):
        pictured(gallery, (0, green, 255), ship_type="ferry")
    unknown = pictured(gallery, (250, 20, 20), name="Anna")
    derive_types(gallery)
    vessel = api.get(f"/api/vessels/{unknown}").json()
    assert (vessel["ship_type"], vessel["guessed_type"].lower(), vessel["type_probability"] > 0.9) == (
        None,
        "tug",
        True,
    )
    assert [(one["known"], one["guessed"]) for one in api.get("/api/types").json()] == [(3, 0), (3, 1)]
    assert len(api.get("/api/vessels?type=TUG").json()) == 4

    Corrections(gallery).edit(unknown, ship_type="ferry")
    assert api.get(f"/api/vessels/{unknown}").json()["guessed_type"] is None
    assert [one["name"] for one in api.get("/api/vessels?type=ferry&order=name&limit=1").json()] == ["Anna"]


def test_an_old_vessel_is_guessed_again_only_when_the_types_change(database, monkeypatch):
    def guessed(**options):
        read.clear()
        derive_types(gallery, **options)
        return gallery.types.guess(old).type, old in read

    gallery, read = Harbour(database).gallery, []
    looks = gallery.types.looks
    monkeypatch.setattr(gallery.types, "looks", lambda one, model: read.append(one) or looks(one, model))
    monkeypatch.setattr("edge.register.types.MOST_GUESSED_AGAIN", 2)
    old = pictured(gallery, (100, 255, 0))
    for shade in (0, 20, 40):
        pictured(gallery, (255, 100 + shade, 0), ship_type="tug")
        pictured(gallery, (shade, 0, 255), ship_type="ferry")
    assert [guessed(), guessed(), guessed(completely=True)] == [("tug", True), ("tug", False), ("tug", True)]
    for shade in (0, 20, 40):
        pictured(gallery, (80 + shade, 255, 0), ship_type="pilot")
    assert guessed() == ("pilot", True)


def test_a_detectors_classes_are_examples_and_yield_to_an_operator(database):
    harbour = Harbour(database)
    detector = SimpleNamespace(class_of=lambda *_: "tug")
    harbour.sources.append(DetectedClasses(detector))
    harbour.sail((255, 0, 0), (255, 60, 0), (255, 0, 60))
    detector.class_of = lambda *_: "ferry"
    harbour.sail((0, 0, 255), (0, 60, 255), (60, 0, 255))
    assert [one["detected_class"] for one in harbour.of_kind("track.ended")] == ["tug"] * 3 + ["ferry"] * 3
    first, last = harbour.ids()[0], pictured(harbour.gallery, (255, 30, 30))
    Corrections(harbour.gallery).edit(first, ship_type="Tug")
    derive_types(harbour.gallery)
    typed = [client(harbour).get(f"/api/vessels/{one}").json() for one in (first, last)]
    assert [(one["known_type"], one["guessed_type"]) for one in typed] == [("Tug", None), (None, "Tug")]


def test_a_passage_that_may_be_any_of_several_sisters_has_their_type(database):
    harbour = Harbour(database)
    gallery, api = harbour.gallery, client(harbour)
    for number in range(3):
        pictured(gallery, RED, ship_type="taxi", name=f"Taxi {number}")
        pictured(gallery, BLUE, ship_type="ferry")
    harbour.sail(RED)
    with gallery.transaction():
        (passage,) = api.get("/api/passages").json()
        Identities(gallery).say([Claim("is", passage["track_id"], value={"verdict": "uncertain"})])
    derive_types(gallery)
    (passage,) = api.get("/api/passages").json()
    assert (passage["vessel_id"], passage["guessed_type"]) == (None, "taxi")
    assert api.get("/api/traffic").json()["types"] == [{"type": "taxi", "vessels": 0, "guessed": 0, "passages": 1}]


@pytest.mark.parametrize("order", ["name", "type", "passages", "seen"])
def test_each_order_lists_every_vessel_once_in_pages(database, order):
    harbour = Harbour(database)
    for colour in ((255, 0, 0), (0, 0, 255), (0, 0, 255)):
        harbour.sail(colour)
    red, blue = harbour.ids()
    for vessel_id, word in ((red, "berta"), (blue, "Anna")):
        Corrections(harbour.gallery).edit(vessel_id, name=word, ship_type=word)
    api = client(harbour)
    paged = [""]
    while page := api.get(f"/api/vessels?order={order}&limit=1&after={paged[-1]}").json():
        paged.append(page[0]["vessel_id"])
    assert paged[1:] == [blue, red]


def test_a_vessel_that_is_like_no_example_gets_a_low_probability():
    generator = np.random.default_rng(0)
    kinds = np.repeat(np.arange(3), 100)
    keys = 3 * np.eye(16)[kinds] + generator.normal(0, 0.5, (300, 16))
    labels = np.where((np.arange(300) % 10 == 0) & (kinds < 2), kinds, -1)
    guessed, probabilities = guess_types(keys, labels)
    assert (guessed == kinds)[:200].all()
    assert np.median(probabilities[:200]) > 0.9 and probabilities[200:].max() < 0.4
