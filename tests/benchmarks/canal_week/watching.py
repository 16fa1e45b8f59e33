"""Lets snapshots pass a daemon with default settings."""

import subprocess

from tests.support import command


def watch(state, snapshots, models=None):
    """Returns the file of the events, which is in the state folder."""
    (site := state / "site.yaml").write_text("mqtt: {embedded_port: 0}")
    events = state / "events.jsonl"
    options = ["--snapshots", snapshots, "--config", site, "--state", state, "--events", events, "--no-web"]
    options += ["--models", models] if models else []
    if subprocess.run(command("edge", "run", *options), stdout=subprocess.DEVNULL).returncode:
        raise SystemExit("error: The run has failed, so nothing is scored. Its own error is above.")
    return events
