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
    guide = (ROOT / "docs/setup.md").read_text().split(f"\n## A {name}\n")[1].split("\n## ")[0]
    outputs = []
    for command in re.findall(r"hullprint (register [^`\n]+)", guide):
        done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        outputs.append(done.stdout)
    return outputs


def read_rows(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def last_month(zone, *time_of_day):
    return datetime.combine(today(zone).replace(day=1) - timedelta(days=10), time(*time_of_day), zone)


def billed(name, *columns):
    return [tuple(one[column] for column in columns) for one in read_rows(name) if one["section"] == "billed"]


def test_the_lock_bills_a_vessel_at_both_gates(site, database):
    settings = site("lock")
    harbour = Harbour(database, start=last_month(settings["time_zone"], 12), **settings)
    for camera in ("upper", "lower"):
        for middle in course(0.1, 0.9, step=0.04):
            harbour.show((RED, box(middle)), camera=camera)
        harbour.wait(6, camera)
        harbour.now_s += 600
    *_, waits = follow_guide("lock")
    rows = billed("tolls.csv", "camera", "direction", "vessel_id")
    assert sorted(rows) == [(camera, "downstream", *harbour.ids()) for camera in ("lower", "upper")]
    assert len(waits.splitlines()) == 2


def test_the_marina_bills_the_night_at_its_berth(site, database):
    settings = site("marina")
    harbour = Harbour(database, start=last_month(settings["time_zone"], 23, 58), **settings)
    for middle in course(0.2, 0.48, step=0.04) + [0.48] * 60:
        harbour.show((RED, box(middle)), camera="pontoon")
        harbour.now_s += 2.6
    follow_guide("marina")
    assert ("nights", "1", *harbour.ids()) in billed("nights.csv", "item", "quantity", "vessel_id")
