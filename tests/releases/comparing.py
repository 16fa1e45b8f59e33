"""Compares what Hullprint offers and answers today with what a release did."""

from edge.cli.main import app
from edge.core.settings import Site
from edge.mqtt.schemas import asyncapi, event_schema
from export import cli as export_cli
from tests.releases import surface
from trainer import cli as trainer_cli
from trainer.detector.recipe import DetectorRecipe
from trainer.recipes.identity import IdentityRecipe
from trainer.retraining.recipe import RetrainingRecipe
from trainer.verifier.recipe import VerifierRecipe

SETTINGS = {one.__name__: one for one in (Site, IdentityRecipe, DetectorRecipe, RetrainingRecipe, VerifierRecipe)}

# It is still accepted. A passage has only one picture now, so it changes nothing.
IGNORED = {("GET /api/passages/{track_id}/picture", "query view")}
REMOVED = {"known_fleets: boolean"}  # CHANGELOG.md gives the upgrade step


def differences(today, released, path=""):
    """Each is a path, today's value and the released one. Fields may be added."""
    if isinstance(today, dict) and isinstance(released, dict):
        for key in released:
            yield from differences(today.get(key, "(missing)"), released[key], f"{path} {key}")
    elif isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        for index, pair in enumerate(zip(today, released, strict=True)):
            yield from differences(*pair, f"{path} {index}")
    elif today != released:
        yield path.strip(), today, released


def assert_accepts_released_calls(today, released):
    """Each command or route keeps its parameters, and requires no more of them."""
    for name, parameters in released.items():
        for parameter, kind in parameters.items():
            if (name, parameter) not in IGNORED:
                assert today[name][parameter].get("switch") == kind.get("switch"), (name, parameter)
                assert today[name][parameter].get("repeats") or not kind.get("repeats"), (name, parameter)
        for parameter, kind in today[name].items():
            assert not kind["required"] or parameters[parameter]["required"], (name, parameter)


def assert_offers_released_surface(released):
    """Commands keep their options, settings their names and types, and events their topics and fields."""
    commands = surface.commands(app, "hullprint")
    commands |= surface.commands(trainer_cli.app, "trainer") | surface.commands(export_cli.app, "export")
    assert_accepts_released_calls(commands, released["commands"])
    for name, fields in released["settings"].items():
        assert not set(fields) - set(surface.fields(SETTINGS[name].model_json_schema())) - REMOVED, name
    topics = {name: channel["address"] for name, channel in asyncapi()["channels"].items()}
    assert released["topics"].items() <= topics.items()
    for family, fields in released["events"].items():
        assert not set(fields) - set(surface.fields(event_schema(family))), family
