"""What other programs rely on: the schemas, Home Assistant's discovery, and that the daemon contacts no other host."""

import json
import re
import subprocess

import jsonschema
import pytest
from jinja2.sandbox import SandboxedEnvironment

from edge.alerts.acknowledgement import acknowledge
from edge.alerts.watchlist import Watchlist
from edge.core.events import CHANNELS
from edge.identity.corrections import Corrections
from edge.inference.bundle import Bundle
from edge.mqtt.schemas import write_schemas
from edge.store.announced_cameras import note_cameras
from edge.store.database import open_state
from tests.edge.painted import GREEN, RED, Harbour, procession
from tests.servers import program
from tests.support import ROOT, Node, command, free_port, wait_for, write_video

SCHEMAS = ROOT / "docs/schemas"


def test_the_published_schemas_are_those_of_the_event_models(tmp_path):
    write_schemas(tmp_path)
    written, published = ({one.name: one.read_text() for one in folder.iterdir()} for folder in (tmp_path, SCHEMAS))
    assert written == published, "run `hullprint schemas docs/schemas`"


def test_real_events_fit_the_schemas_of_their_topics(database):
    areas = {"zones": {"basin": [[0.3, 0], [0.6, 0], [0.6, 1], [0.3, 1]]}, "lines": {"mouth": [[0.5, 1], [0.5, 0]]}}
    harbour = Harbour(database, cameras=[{"name": "east", "source": "none"} | areas])
    channels = json.loads((SCHEMAS / "asyncapi.json").read_text())["channels"]
    harbour.sail(RED, GREEN)
    Corrections(harbour.gallery).merge(*harbour.ids())
    Corrections(harbour.gallery).edit(harbour.ids()[0], "Anna")
    Watchlist(harbour.gallery).add("vessel", harbour.ids()[0])
    harbour.sail(RED)
    acknowledge(harbour.gallery, 1, "Berta", "Called the pilot")
    harbour.pipeline.tick()
    met = set()
    for entry in harbour.gallery.outbox.after(0, 99):
        (name,) = (
            name
            for name, one in channels.items()
            if re.fullmatch(re.sub("{.*?}", "[^/]+", one["address"]), entry.topic)
        )
        event = json.loads(entry.event)
        family = event["type"].split(".")[1]
        schema = json.loads((SCHEMAS / channels[name]["messages"][family]["payload"]["$ref"]).read_text())
        jsonschema.validate(event, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(event | {"data": event["data"] | {"vessel_id": 7}}, schema)
        met.add(family)
    assert met == set(CHANNELS)


def test_home_assistant_finds_the_node_when_asked_and_its_templates_read_real_payloads(mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    video = write_video(tmp_path / "quay.mp4", procession(RED))
    node = Node(tmp_path / "lock", mqtt={"url": mosquitto.url})
    node.start(video).finish()
    assert not [topic for topic, _ in heard() if topic.startswith("homeassistant/")]
    with node.gallery() as gallery:
        Corrections(gallery).edit(node.of_kind("identity")[0]["vessel_id"], "{{ Anna }}")
        Watchlist(gallery).add("name", "Anna")
    node.configure(mqtt={"url": mosquitto.url, "home_assistant": True})
    node.start(video).finish()
    wait_for(lambda: [payload for _, payload in heard()].count("stopped") == 2)
    latest = dict(heard())
    states = {}
    (device,) = (json.loads(payload) for topic, payload in latest.items() if topic.startswith("homeassistant/device/"))
    for entity in device["components"].values():
        payload = latest[entity["state_topic"]]
        given = {"value": payload, "value_json": payload.startswith("{") and json.loads(payload)}
        states[entity["name"]] = SandboxedEnvironment().from_string(entity["value_template"]).render(given)
    assert json.loads(states.pop("Alert"))["event_type"] == "watched"
    assert states == {"Problem": "OFF", "Known vessels": "1", "quay": "OFF", "quay last vessel": "{{ Anna }}"}


def test_a_camera_that_is_gone_is_taken_out_of_home_assistant_and_the_retained_topics(mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    camera = {"name": "kept", "source": f"http://127.0.0.1:{free_port()}"}
    with Node(tmp_path / "lock", mqtt={"url": mosquitto.url, "home_assistant": True}, cameras=[camera]) as node:
        with open_state(node.state) as database:
            note_cameras(database, ["kept", "gone"])
        node.start()
        config = wait_for(lambda: [payload for topic, payload in heard() if topic.startswith("homeassistant/")])
        wait_for(lambda: ("hullprint/lock/gone/status", "(null)") in heard())
    *others, connection, last_vessel = json.loads(config[0])["components"].values()
    assert (connection, last_vessel) == ({"platform": "binary_sensor"}, {"platform": "sensor"})
    assert [one["name"] for one in others[-2:]] == ["kept", "kept last vessel"]


def test_once_it_has_its_models_the_daemon_looks_up_no_name_and_reaches_no_other_host(harbour, mosquitto, tmp_path):
    Bundle.open().graph("crop")  # the one download
    mosquitto.start()
    tracing = [
        program("strace", "install strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto",
        "-o",
        tmp_path / "calls",
    ]
    options = ["--state", tmp_path / "state", "--mqtt", mosquitto.url, "--web", "127.0.0.1:0"]
    subprocess.run([*tracing, *command("edge", "run", harbour / "quay.mp4", *options)], cwd=ROOT, check=True)
    reached = re.findall(r'AF_INET6?, sin6?_port=htons\((\d+)\).*?"(.*?)"', (tmp_path / "calls").read_text())
    assert (str(mosquitto.port), "127.0.0.1") in reached
    assert not [one for one in reached if one[0] == "53" or one[1] != "127.0.0.1"]  # paho also connects to itself
