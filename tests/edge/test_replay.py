"""The events' numbers, and getting events again by them."""

import json
import shutil
from contextlib import closing

from edge.alerts.watchlist import Watchlist
from edge.core.settings import Limits
from edge.store.backup import copy_gallery, restore_gallery
from edge.store.database import open_state
from edge.store.retention import Retention
from tests.edge.operated import OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED


def numbers(events):
    return [int(one["sequence"]) for one in events]


def test_events_are_numbered_without_gaps_and_replayed_after_they_were_delivered(database):
    harbour = OperatedHarbour(database, RED, GREEN)
    Watchlist(harbour.gallery).add("vessel", harbour.vessels[0])
    harbour.wait(100)
    harbour.sail(RED)
    sent = [json.loads(one.event) for one in harbour.gallery.outbox.after(0, 99)]
    assert sent == harbour.events
    assert numbers(sent) == list(range(1, len(sent) + 1))
    harbour.gallery.outbox.delivered(numbers(sent))
    (alert,) = (one for one in sent if "picture" in one["data"])
    alert["data"]["picture"] = None
    assert harbour.get("/events") == {"events": sent, "expired": 0}
    assert harbour.get(f"/events?after={sent[2]['sequence']}&limit=2")["events"] == sent[3:5]

    assert not Retention(database, Limits()).prune()
    Retention(database, Limits(event_days=1e-9)).prune()
    assert harbour.get("/events") == {"events": [], "expired": len(sent)}


def test_a_forgotten_vessel_is_not_replayed(database):
    harbour = OperatedHarbour(database, RED, GREEN)
    red, green = harbour.vessels
    harbour.edit(red, name="Zuleika", notes="Quarrelsome", registration="VE 7969")
    harbour.sail(RED)
    harbour.api.delete(f"/vessels/{red}").raise_for_status()
    events = harbour.get("/events")["events"]
    assert not [word for word in ("Zuleika", "Quarrelsome", "7969") if word in json.dumps(events)]
    assert {one["data"]["vessel_id"] for one in events if "box" in one["data"]} == {None, green}
    assert events[-1]["data"]["action"] == "forgotten"


def test_no_number_is_used_twice_after_a_restore(tmp_path):
    def run(state, *colours):
        with open_state(state) as database:
            harbour = OperatedHarbour(database, *colours)
            with closing(harbour.api):
                return harbour.get("/events")["events"]

    state = tmp_path / "state"
    run(state, RED)
    copy_gallery(state, tmp_path / "backup")
    before = run(state, GREEN)
    restore_gallery(tmp_path / "backup", state)
    after = run(state, BLUE)
    assert after[: len(before)] == before

    shutil.rmtree(state)  # the disk is lost, with all that knew the latest number
    restore_gallery(tmp_path / "backup", state)
    assert min(numbers(one for one in run(state, BLUE) if one not in before)) > max(numbers(after))
