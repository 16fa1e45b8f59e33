"""Checks a GPU machine from end to end, and writes a report to send to the project. It needs no data and no torch."""

import argparse
import json
import platform
import shutil
import subprocess
import sys
from datetime import datetime
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app.models import usable_cores
from edge.inference.backends.choice import BEST_FIRST, start_backend
from edge.inference.backends.interface import UnavailableError
from edge.synthetic.harbour import CAMERAS, HEIGHT, WIDTH, render_video
from tests.support import ROOT, command, read_events

PACKAGES = ("hullprint", "tensorrt", "onnx", "cuda", "nvidia", "av")


def section(title, line):
    """Whether the command succeeds, and its part of the report."""
    print(f"{title}...", flush=True)
    done = subprocess.run(line, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    verdict = "failed" if done.returncode else "passed"
    return not done.returncode, f"## {title}: {verdict}\n\n```\n{done.stdout[-20_000:].strip()}\n```"


def machine():
    installed = sorted({f"{one.name} {one.version}" for one in distributions() if one.name.startswith(PACKAGES)})
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,memory.total,driver_version", "--format=csv,noheader"]
    cards = subprocess.getoutput(" ".join(query)) if shutil.which(query[0]) else "There is no nvidia-smi."
    system = f"{platform.platform()}, Python {platform.python_version()}, {usable_cores()} cores"
    return "\n\n".join(["## Machine", system, cards, ", ".join(installed)])


def is_active(backend):
    try:
        start_backend(backend)
    except UnavailableError:
        return False
    return True


def throughput(backend, folder, count):
    """The seconds of video that the daemon gets through in a second are the cameras that it can carry."""
    events = folder / f"{backend}.jsonl"
    sources = [f"camera-{number}={folder / 'quay.mp4'}" for number in range(count)]
    place = ["--config", folder / "site.yaml", "--state", folder / backend, "--events", events, "--no-web"]
    passed, text = section(
        f"{count} cameras on {backend}", command("edge", "run", *sources, "--backend", backend, *place)
    )
    if not passed or len(seen := [one for one in read_events(events) if "stream_s" in one["data"]]) < 2:
        return False, text
    video_s = max(one["data"]["stream_s"] for one in seen) - seen[0]["data"]["stream_s"]
    clock_s = (datetime.fromisoformat(seen[-1]["time"]) - datetime.fromisoformat(seen[0]["time"])).total_seconds()
    footage = f"{WIDTH} × {HEIGHT}, synthetic, with a vessel in view"
    return True, f"## Cameras on {backend}: {count * video_s / clock_s:.1f}\n\nFrom {count} recordings of {footage}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--cameras", type=int, default=16, help="how many recordings are read at once")
    parser.add_argument("--backend", action="append", choices=BEST_FIRST, help="time this one instead of the GPU's")
    options = parser.parse_args()
    on_gpu = [one for one in BEST_FIRST if is_active(one) and start_backend(one).on_gpu]
    results = [(bool(on_gpu), f"Active on a GPU: {', '.join(on_gpu) or 'no back end'}."), (True, machine())]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.yaml").write_text(json.dumps({"mqtt": {"embedded_port": 0}}))
        render_video(CAMERAS["quay"], folder / "quay.mp4")
        results.append(section("Parity and speed", command("edge", "doctor", "--config", folder / "site.yaml")))
        results.append(section("The gpu tests", command("pytest", "-q", "-m", "gpu", "tests/edge/test_backends.py")))
        results += [throughput(one, folder, options.cameras) for one in options.backend or on_gpu]
    passed = all(ok for ok, _ in results)
    report = "\n\n".join([f"# GPU check: {'passed' if passed else 'failed'}", *(text for _, text in results)])
    options.out.write_text(report.replace(str(Path.home()), "~") + "\n", "utf-8")
    print(f"It has {'passed' if passed else 'failed'}. The report is {options.out}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
