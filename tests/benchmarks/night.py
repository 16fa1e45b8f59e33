"""What one night's traffic teaches: `python -m tests.benchmarks.night`."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from edge.identity.review import Review
from edge.store.database import open_state_beside_daemon
from edge.store.gallery import Gallery
from tests.benchmarks import footage
from tests.benchmarks.footage import output, shared_tool, tool
from tests.support import ROOT, command, read_events

WORK = ROOT / "runs/night"
FIRST_NIGHT, SECOND_NIGHT = ("train", 250), ("test", 120)
BUNDLES, BARS = {"starter": None, "retrained": WORK / "run/bundle"}, (0.98, 0.95, 0.88, 0.8)
SHOWN = ("returns", "tracked", "wrong_matches", "precision", "recall")


def watch(name, videos, models=None, match_probability=0.88):
    """Run the daemon with a new gallery, unless that has been done."""
    state, events = WORK / name, WORK / f"{name}.jsonl"
    if not events.exists():
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir(parents=True)
        site = {"backend": "cpu", "threads": 1, "mqtt": {"embedded_port": 0}, "models": models}
        site["identity"] = {"match_probability": match_probability}
        (state / "site.yaml").write_text(json.dumps(site, default=str))
        place = ["--state", state, "--config", state / "site.yaml", "--events", state / "events", "--no-web"]
        output(command("edge", "run", *videos, *place))
        (state / "events").rename(events)
    return json.loads(tool("score.py", "passes", videos[0].parent, events))


def true_vessels(events, folder):
    score, truth, tracks = shared_tool("score"), json.loads((folder / "truth.json").read_text()), {}
    for data in (one["data"] for one in read_events(events) if "track_id" in one["data"]):
        tracks.setdefault(data["track_id"], score.Track(data["camera"])).seen.append((data["stream_s"], data["box"]))
    passes = {name: score.pass_of(track, truth["passes"], truth["fps"]) for name, track in tracks.items()}
    return {name: truth["passes"][number]["vessel"] for name, number in passes.items() if number is not None}


def review(state, truth):
    """Stands in for an operator, who answers every pair in the console, and is always right."""
    answers = Counter()
    with open_state_beside_daemon(state) as connection:
        queue = Review(Gallery(connection))
        while questions := queue.questions(limit=1):
            (question,) = questions
            likeliest = question.candidates[0]
            same = truth.get(question.track_id, 0) == truth.get(likeliest.track_id, 1)
            queue.answer(question.track_id, likeliest.vessel_id, same)
            answers[same] += 1
    return answers


def learn(videos):
    watch("first", videos)
    answers = review(WORK / "first", true_vessels(WORK / "first.jsonl", videos[0].parent))
    print(f"{answers.total()} pairs reviewed, of which {answers[True]} were one vessel")
    print(output(command("trainer", "retrain", "--data", WORK / "first", "--out", WORK / "run")), flush=True)


def main():
    with ThreadPoolExecutor(2) as cores:
        first, second = cores.map(lambda night: footage.by_night(*night), (FIRST_NIGHT, SECOND_NIGHT))

        def judge(bundle, bar):
            return watch(f"{bundle}-{bar}", second, BUNDLES[bundle], bar)

        learnt = cores.submit(learn, first)
        rows = {("starter", bar): cores.submit(judge, "starter", bar) for bar in BARS}
        learnt.result()
        rows |= {("retrained", bar): cores.submit(judge, "retrained", bar) for bar in BARS}
    print(f"| bundle | match_probability | {' | '.join(SHOWN)} |\n|{' --- |' * (2 + len(SHOWN))}")
    for (bundle, bar), figures in rows.items():
        print(f"| {bundle} | {bar} | {' | '.join(str(figures.result()[one]) for one in SHOWN)} |")


if __name__ == "__main__":
    main()
