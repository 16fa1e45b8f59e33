"""Runs Mosquitto with the configurations in deploy/."""

import re
import shutil
import subprocess

import pytest
import yaml

from edge.core.settings import MqttSettings
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.subscriber import subscription
from tests.edge.painted import RED, procession
from tests.support import ROOT, Node, wait_for, write_video

USERS = ("hullprint", "subscriber")


def test_the_containers_publish_their_ports_on_loopback_only():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    defaults = [re.sub(r"\$\{\w+:-(.*?)}", r"\1", port) for one in services.values() for port in one["ports"]]
    assert [one.split(":")[0] for one in defaults] == ["127.0.0.1"] * 3


@pytest.mark.parametrize("name", ["mosquitto.conf", "mosquitto.compose.conf"])
def test_the_daemon_may_publish_and_a_subscriber_may_only_read(name, mosquitto, tmp_path):
    folder = mosquitto.folder
    text = (ROOT / "deploy" / name).read_text()
    shutil.copy(ROOT / "deploy/hullprint.acl", folder)
    (folder / "passwords").touch(0o600)
    for user in USERS:
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", user, user[::-1]], check=True)
    text = re.sub(r"/\S*/(hullprint\.(?=passwords))?", f"{folder}/", text.partition("listener")[2].partition("\n")[2])
    mosquitto.start(text)

    login = {"url": mosquitto.url, "user": "hullprint", "password": "hullprint"[::-1], "home_assistant": True}
    Node(tmp_path / "lock", mqtt=login).start(write_video(tmp_path / "quay.mp4", procession(RED))).finish()

    def client(program, *arguments):
        place = ["-h", "127.0.0.1", "-p", str(mosquitto.port), "-V", "5", "-q", "1"]
        done = subprocess.run([program, *place, *arguments], capture_output=True, text=True)
        return done.stdout + done.stderr

    subscriber = ["-u", "subscriber", "-P", "subscriber"[::-1]]
    available = ["-t", "hullprint/lock/available"]
    assert "Not authorized" in client("mosquitto_pub", *subscriber, *available, "-r", "-m", "online")
    assert "Not authorized" in client("mosquitto_sub", *available, "-W", "60")
    assert client("mosquitto_sub", *subscriber, *available, "-C", "1", "-W", "60") == "stopped\n"
    assert "Hullprint lock" in client("mosquitto_sub", *subscriber, "-t", "homeassistant/#", "-C", "1", "-W", "60")
    assert "wait for the next run" not in (tmp_path / "lock/log").read_text()

    heard = []  # `hullprint watch --config` logs in as the daemon does
    with subscription(BrokerAddress.of(MqttSettings(**login)), heard.append):
        wait_for(lambda: b"stopped" in heard)
