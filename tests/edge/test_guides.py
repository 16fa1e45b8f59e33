"""The guides' settings and their `hullprint register` commands, on painted vessels."""

import csv
import re
import shlex
from datetime import datetime, time, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edge.cli.main import app
from edge.core.local_time import today
from edge.core.settings import read_site
from tests.edge.painted import RED, Harbour
from tests.edge.test_crossings import box, course
from tests.support import ROOT


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Copies a guide's settings to site.yaml in the working folder, and returns them."""
    monkeypatch.setenv("CAMERA_PASSWORD", "example")
    monkeypatch.chdir(tmp_path)

    def copy(name):
        Path("site.yaml").write_text((ROOT / f"configs/{name}.yaml").read_text() + "state: state\n")
        return read_site(Path("site.yaml"), {}, []).model_dump(exclude_unset=True, exclude={"state"})

    return copy


def follow_guide(name):
    """The output of each of its `hullprint register` commands."""
    outputs = []
    for command in re.findall(r"hullprint (register [^`\n]+)", (ROOT / f"docs/{name}.md").read_text()):
        done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        outputs.append(done.stdout)
    return outputs


def read_rows(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def test_the_lock_bills_a_vessel_once_and_counts_it_at_both_gates(site, database):
    settings = site("lock")
    zone = settings["time_zone"]
    harbour = Harbour(database, start=datetime.combine(today(zone) - timedelta(days=1), time(12), zone), **settings)
    for camera in ("upper", "lower"):
        for middle in course(0.1, 0.9, step=0.04):
            harbour.show((RED, box(middle)), camera=camera)
        harbour.wait(6, camera)
        harbour.now_s += 600
    _, counts, waits = follow_guide("lock")
    assert [(one["direction"], one["vessel_id"]) for one in read_rows("tolls.csv")] == [("downstream", *harbour.ids())]
    assert counts.split()[-3:] == ["2", "1", "1"]
    assert len(waits.splitlines()) == 2


def test_the_marina_lists_the_boat_at_its_berth(site, database):
    settings = site("marina")
    harbour = Harbour(database, start=datetime(2026, 6, 15, tzinfo=settings["time_zone"]), **settings)
    for middle in course(0.2, 0.48, step=0.04) + [0.48] * 45:
        harbour.show((RED, box(middle)), camera="pontoon")
        harbour.now_s += 2.6
    there, *_ = follow_guide("marina")
    assert [(one["berth"], one["vessel_id"]) for one in read_rows("june.csv")] == [("A2", *harbour.ids())]
    assert " A2 " in there
