"""What a site's labels gain on the canal's week: `python -m tests.benchmarks.retraining [--archive CLONE] [--trials]`.

The daemon watches March. A script answers review questions from the labels, and the gallery is retrained. Copies of
the state then watch April. The held-out boats' March passages are the site's own data here, so nothing of this may go
into the starter. It takes an hour on one core, and resumes.
"""

import argparse
import json
import shutil
import subprocess
import time
from collections import Counter
from datetime import date
from pathlib import PurePath
from resource import RUSAGE_CHILDREN, getrusage

import torch

from edge.app.state_folder import open_to_change
from edge.core.errors import ConflictError
from edge.identity.labels import SiteLabels
from edge.identity.questions import questions
from edge.identity.review import Answer, Review
from edge.identity.self_check import checked_passages
from edge.inference.bundle import MANIFEST, STARTER, Bundle
from edge.reid.tally import Tally
from edge.store.gallery import Gallery
from tests.benchmarks.canal_week import archive
from tests.benchmarks.canal_week.figures import APRIL, score
from tests.benchmarks.canal_week.labels import GROUPS, SAME_BOX, iou, read_labels
from tests.benchmarks.canal_week.watching import watch
from tests.benchmarks.tables import table
from tests.support import ROOT, command, read_events
from trainer.bundling import export_run
from trainer.identity.trained import FILE_NAME, TrainedIdentity
from trainer.retraining.contest import Contest, judged
from trainer.retraining.labels import Split
from trainer.retraining.recipe import RetrainingRecipe

WORK = ROOT / "runs/retraining"
ANSWERS = 200


def month(snapshots, number):
    """A folder of that month's snapshots. It has the same name for both, so they are of one camera."""
    if not (folder := WORK / f"month-{number}" / "snapshots").exists():
        (partial := folder.with_name("partial")).mkdir(parents=True, exist_ok=True)
        for one in snapshots.glob(f"????{number:02}*.jpg"):
            shutil.copy2(one, partial)
        partial.rename(folder)
    return folder


def stage(name, earlier, work):
    """A state folder that goes on from a copy of the earlier one. `work` is done to it once."""
    if not (state := WORK / name).exists():
        shutil.rmtree(partial := WORK / f"{name}.partial", ignore_errors=True)
        shutil.copytree(earlier, partial) if earlier else partial.mkdir(parents=True)
        work(partial)
        partial.rename(state)
    return state


def labels_of_tracks(gallery, labels):
    found = {}
    for track_id, stored in gallery.sql.execute("SELECT track_id, data FROM passages"):
        data = json.loads(stored)
        for snapshot in [data, *(data.get("snapshots") or [])]:
            label = labels.get(PurePath(snapshot["file"]).name)
            if label and iou(label.box, snapshot["box"]) >= SAME_BOX:
                found[track_id] = label
    return found


def answer(state, labels):
    """Stands in for an operator, who takes the worthiest question first, and skips what the labels do not say."""
    with open_to_change(state) as connection:
        gallery = Gallery(connection)
        known = labels_of_tracks(gallery, labels)
        counts = Counter()

        def is_same(tile, vessel_id):
            own = (known.get(one.track_id) for one in gallery.tracks.of_vessel(vessel_id)[::-1] if one.track_id != tile)
            answers = (known[tile].is_same(one) for one in own if one and tile in known)
            return next((one for one in answers if one is not None), None)

        while counts["questions"] < ANSWERS and (found := questions(gallery)):
            for question in found:
                answers = [
                    Answer(one.track_id, one.vessel_id, is_same(one.track_id, question.vessel_id))
                    for one in question.tiles
                ]
                try:
                    if counts["questions"] < ANSWERS:
                        Review(gallery).answer_grid(question.vessel_id, answers, date.min)
                        counts.update(str(one.same) for one in answers)
                        counts["questions"] += any(one.same is not None for one in answers)
                except ConflictError:  # an earlier answer has changed its vessels
                    continue
    print(f"Answered {counts['questions']} questions: {counts['True']} tiles the same, and {counts['False']} not")


def retrain(state, name):
    if not (contest := WORK / name / "contest.json").exists():
        began_s = time.monotonic()
        subprocess.run(command("trainer", "retrain", "--data", state, "--out", contest.parent), check=True)
        peak_mb = getrusage(RUSAGE_CHILDREN).ru_maxrss >> 10
        print(f"Retraining took {time.monotonic() - began_s:.0f} s. No process so far has taken over {peak_mb} MB")
    return json.loads(contest.read_text())["advice"]


def print_april(states, labels, part):
    """Precision is of April's matches alone."""
    rows = []
    for name, state in states.items():
        events = read_events(state / "events.jsonl")
        last = max(
            n for n, one in enumerate(events) if "201303" in (one["data"].get("file") or "") and "ended" in one["type"]
        )
        march, week = score(events[: last + 1], labels, part), score(events, labels, part)
        cells = []
        for group in GROUPS:
            wrong = week[group]["wrong_matches"] - march[group]["wrong_matches"]
            right = round((week[group]["recall"] - march[group]["recall"]) * week[group]["returns"])
            cells.append(f"{right / max(right + wrong, 1):.3f} / {week[group]['recall_april']}")
        rows.append([name, *cells])
    table([f"April's {part} boats: precision / recall", *GROUPS], rows)


def print_own_estimate(state, labels):
    """The truth is of the same passages, judged by the week's labels instead of by their paint."""
    with open_to_change(state) as connection:
        gallery = Gallery(connection)
        (decider,) = connection.execute("SELECT decider FROM appearances").fetchone()
        site = SiteLabels(gallery).without_people()
        print(Tally.of(list(checked_passages(gallery, site, decider))))
        known = labels_of_tracks(gallery, labels)
        seen, outcomes = set(), Counter()
        for track_id in (one.track_id for one in site.tracks if one.track_id in known and known[one.track_id].vessel):
            label = known[track_id]
            if site.is_labelled(track_id) and label.vessel in seen:
                found = gallery.appearances.get(track_id, decider)
                other = known.get(found.links[0].track_id) if found.is_match else None
                outcomes[label.is_same(other) if other else "unchecked" if found.is_match else "unmatched"] += 1
            seen.add(label.vessel)
    print(f"By the week's labels, of those that they name: {dict(outcomes)}")


def made_worse(run):
    """By noise in the patch head, by a link that matches too much, and by one that matches too little."""
    if not (noisy := WORK / "noisy" / "bundle").exists():
        trained = TrainedIdentity.load(run)
        torch.manual_seed(0)
        for weight in trained.identifier.patches.parameters():
            weight.data += 0.7 * weight.std() * torch.randn_like(weight)
        noisy.parent.mkdir(exist_ok=True)
        trained.save(noisy.parent / FILE_NAME)
        export_run(noisy.parent)
    yield "noise in its patch head", noisy
    for shift in (2, -2):
        shutil.copytree(STARTER, folder := WORK / f"shifted{shift}", dirs_exist_ok=True)
        manifest = json.loads((folder / MANIFEST).read_text())
        manifest["identity"]["decision"]["link"]["bias"] += shift
        (folder / MANIFEST).write_text(json.dumps(manifest))
        yield f"the starter with log odds of {shift:+}", folder


def trials(unreviewed, run):
    yield "an unreviewed gallery", retrain(unreviewed, "unreviewed-run")
    with open_to_change(run / "gallery") as connection:
        gallery = Gallery(connection)
        labels = SiteLabels(gallery)
        split = Split.of(labels, RetrainingRecipe())
        present = judged(Bundle.open().folder, gallery, labels, split)
        for name, folder in made_worse(run):
            print(contest := Contest(present, judged(folder, gallery, labels, split)))
            yield name, contest.advice


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.retraining", description=__doc__)
    parser.add_argument("--archive", default=archive.URL, help="a git URL, or the folder of a clone")
    parser.add_argument("--trials", action="store_true", help="also ask for advice on bundles that were made worse")
    given = parser.parse_args()
    week = archive.unpacked(given.archive)
    labels = read_labels(week.types)
    march, april = (month(week.snapshots, number) for number in (APRIL - 1, APRIL))
    watched = stage("march", None, lambda state: watch(state, march))
    reviewed = stage("reviewed", watched, lambda state: answer(state, labels))
    advice = retrain(reviewed, "run")
    states = {
        "no answers": stage("april", watched, lambda state: watch(state, april)),
        "the answers": stage("april-reviewed", reviewed, lambda state: watch(state, april)),
        f"and retraining ({advice})": stage(
            "april-retrained", reviewed, lambda state: watch(state, april, WORK / "run/bundle")
        ),
    }
    print_april(states, labels, "val")
    print_own_estimate(states["no answers"], labels)
    if given.trials:
        table(["trial", "advice"], list(trials(watched, WORK / "run")))


if __name__ == "__main__":
    main()
