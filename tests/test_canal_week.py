"""The headline benchmark, on a small archive and on events that are made up from its labels."""

import csv
import json
import random
import subprocess

import cv2
import numpy as np
import pytest

from tests.benchmarks.canal_week import archive
from tests.benchmarks.canal_week.__main__ import main
from tests.benchmarks.canal_week.figures import score
from tests.benchmarks.canal_week.labels import GROUPS, Label, read_labels
from tests.benchmarks.footage import DATA, shared_tool
from tests.support import need

BOX = (0.3, 0.2, 0.8, 0.7)
STRAY_BOXES = [(0.9, 0, 1, 0.4), (0, 0.3, 0.1, 0.6), (0.4, 0.8, 0.5, 0.9)]  # the landing stage, a sliver, a far boat
BARGE, WATER, BUS = "20130304_054052_03905.jpg", "20130304_054110_03900.jpg", "20130412_043148_54819.jpg"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """An archive of three snapshots, whose latest commit has lost one of them."""

    def git(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", "-C", folder, *author, *arguments], text=True).strip()

    folder = tmp_path / "clone"
    for name in (f"training_set/Mototopo/{BARGE}", f"training_set/Water/{WATER}", f"testing_set/test/{BUS}"):
        (folder / name).parent.mkdir(parents=True)
        cv2.imwrite(str(folder / name), np.full((240, 800, 3), len(name), np.uint8))
    (folder / "testing_set/test/ground_truth.txt").write_text(f"{BUS};Vaporetto ACTV\n")
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "Add the snapshots")
    monkeypatch.setattr(archive, "COMMIT", git("rev-parse", "HEAD"))
    monkeypatch.setattr(archive, "FOLDER", tmp_path / "week")
    git("rm", "--quiet", f"testing_set/test/{BUS}")
    git("commit", "--quiet", "--message", "Remove one")
    return folder


@pytest.mark.parametrize("as_url", [True, False])
def test_the_pinned_commit_is_unpacked_once_also_after_a_failure(clone, tmp_path, as_url):
    (empty := tmp_path / "empty").mkdir()
    subprocess.run(["git", "init", "--quiet", empty], check=True)
    wrong, right = (one.as_uri() if as_url else str(one) for one in (empty, clone))
    with pytest.raises(SystemExit, match="Give --archive a clone"):
        archive.unpacked(wrong)
    week = archive.unpacked(right)
    assert sorted(one.name for one in week.snapshots.iterdir()) == [BARGE, WATER, BUS]
    assert week.types == {BARGE: "cargo", BUS: "bus"}
    assert archive.unpacked(wrong) == week


def test_the_command_runs_the_daemon_and_a_run_without_boats_recognises_none(clone, capfd):
    main(["--archive", clone.as_uri(), "--part", "train", "--json"])
    figures = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert (figures["work_boats"]["boats"], figures["work_boats"]["recall"], figures["ids"]) == (1, 0, 0)
    assert figures["processor_s"]["start"] > 0


def event(kind, track_id, vessel_id, file, box=BOX, **more):
    data = {"track_id": track_id, "vessel_id": vessel_id, "file": f"canal/{file}", "box": box}
    return {"type": f"hullprint.{kind}", "data": data | more}


def test_a_wrong_match_counts_though_it_is_taken_back_and_a_late_merge_only_mends_the_filing():
    boats = {"0304_080000": "a", "0304_090000": "b", "0305_080000": "a", "0412_080000": "a", "0412_090000": "b"}
    files = [f"2013{time}.jpg" for time in boats]
    labels = {
        file: Label(file, "val", boat, "work_boats", frozenset(), "", BOX)
        for file, boat in zip(files, boats.values(), strict=True)
    }
    verdicts = [(0, "new", "A"), (1, "new", "B"), (2, "matched", "B"), (2, "matched", "A"), (3, "matched", "A")]
    events = [event(f"identity.{kind}", f"track {at}", given, files[at]) for at, kind, given in verdicts]
    events.append(event("identity.new", "track 4", "C", files[4]))
    events.append({"type": "hullprint.vessel.merged", "data": {"from_vessel_id": "C", "vessel_id": "B"}})
    assert score(events, labels)["work_boats"] == {
        **{"boats": 2, "returns": 3, "wrong_matches": 1, "precision": 0.5, "recall": 0.333, "recall_april": 0.5},
        **{"final_ids_per_vessel": 1, "final_together": 1, "final_misfiled": 0},
    }


def erratic_run(labels, seed):
    """The events of a daemon that misses boats, mistakes them, joins their snapshots, and changes its mind."""
    chance = random.Random(seed)
    ids = ["first"]

    def verdict(track_id, label, box, **more):
        own = label.vessel or min(label.looks, default="?").split(".")[0]
        kind, given = chance.choices(
            [("matched", own), ("matched", chance.choice(ids)), ("new", track_id), ("uncertain", None)], [12, 2, 1, 1]
        )[0]
        ids.extend(filter(None, [given]))
        heading = chance.choice([label.direction, label.direction, "left_to_right", None])
        return event(f"identity.{kind}", track_id, given, label.file, box, heading=heading, **more)

    for track_id, (label, later) in enumerate(zip(labels, labels[1:] + labels[:1], strict=True), 1):
        track_id = f"track {track_id}"
        box = [one + chance.uniform(-0.1, 0.1) * (at % 2) for at, one in enumerate(label.box)]
        box = chance.choice([box] * 20 + STRAY_BOXES)
        snapshots = [{"file": later.file, "box": later.box}] * (chance.random() < 0.1)
        yield from (verdict(track_id, label, box) for _ in range(chance.choice([0, 1, 1, 1, 1, 2])))
        yield event("track.ended", track_id, None, label.file, box, snapshots=snapshots)
        if chance.random() < 0.1:
            yield verdict(track_id, label, box, revision=True)
        if chance.random() < 0.02:
            merged = {"from_vessel_id": chance.choice(ids), "vessel_id": chance.choice(ids)}
            yield {"type": "hullprint.vessel.merged", "data": merged}


@pytest.mark.parametrize(("seed", "part"), [(0, "val"), (1, "train")])
def test_the_figures_are_those_of_the_tool_that_came_with_the_labels(seed, part):
    need((source := DATA / "canal/week.csv").exists(), "needs the shared data: see docs/design.md#development")
    with source.open(newline="") as table:
        labels = read_labels({row["file"]: row["type"] for row in csv.DictReader(table)})
    events = list(erratic_run(list(labels.values()), seed))
    figures = score(events, labels, part)
    assert figures == shared_tool("week").score(events, source, part)
    assert all(0 < figures[group][name] < 1 for group in GROUPS for name in ("precision", "recall", "final_misfiled"))
