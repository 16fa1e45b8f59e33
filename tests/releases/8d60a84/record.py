"""Wrote the JSON files and stored.tar.xz in this folder. It imports the modules of release 8d60a84.

To run it, go to a checkout of that release with `make servers` done, and give `PYTHONPATH=. python PATH/record.py`.
"""

# ruff: noqa: I001 (ruff would sort these imports by where the modules are today)

import json
import os
import runpy
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import torch
from edge.config import Site, read_site
from edge.demo.harbour import CAMERAS, film, stills
from edge.models.bundle import DetectorManifest, Look
from PIL import Image

from edge.cli import app
from export import cli as export_cli
from export import graphs
from export.bundle import write_bundle
from tests.servers import Postgres, program
from tests.support import Node, free_port, run, wait_for
from trainer import cli as trainer_cli
from trainer.detector.network import StarterDetector
from trainer.detector.recipe import DetectorRecipe
from trainer.identity.recipe import IdentityRecipe
from trainer.identity.trained import Trained
from trainer.retraining.recipe import RetrainingRecipe

HERE = Path(__file__).resolve().parent
surface = SimpleNamespace(**runpy.run_path(HERE.parent / "surface.py"))
LISTS = ["vessels", "passages", "watchlist", "alerts", "corrections", "review", "cameras/quay/areas"]


class TinyDetector(StarterDetector):
    """One untrained layer with the starter's outputs, so that the bundle is small."""

    def __init__(self):
        torch.nn.Module.__init__(self)
        torch.manual_seed(0)
        self.predict = torch.nn.Conv2d(3, 5, 8, 8)

    def cells(self, pictures):
        return self.predict(pictures.float().permute(0, 3, 1, 2) / 255)


def start(node, camera, ships):
    """Play a video on one camera. The other is offline, which keeps the daemon running."""
    film(replace(CAMERAS[camera], ships=ships), node.folder / f"{camera}.mp4")
    areas = {"zones": {"berth": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}, "lines": {"mouth": [[0.5, 1], [0.5, 0]]}}
    sources = dict.fromkeys(CAMERAS, f"rtsp://127.0.0.1:{free_port()}/live") | {camera: node.folder / f"{camera}.mp4"}
    node.configure(cameras=[{"name": name, "source": source} | areas for name, source in sources.items()])
    node.start()
    wait_for(lambda: f"Camera {camera}: ended" in node.log)


def record_gallery(node):
    with httpx.Client(base_url=f"{node.url}/api", trust_env=False, timeout=60) as api:
        start(node, "entrance", {"ferry": 0, "tug": 5, "tanker": 10})
        ferry, tug, _ = (one["vessel_id"] for one in api.get("vessels").json())
        api.patch(f"vessels/{ferry}", json={"name": "Möwe II", "notes": "Synthetic ferry"}).raise_for_status()
        api.patch(f"vessels/{tug}", json={"name": "Tug 3"}).raise_for_status()
        api.put("cameras/quay/zones/drawn", json={"points": [[0, 0.6], [1, 0.6], [1, 1], [0, 1]]}).raise_for_status()
        for kind, value in (("vessel", ferry), ("name", "Anna"), ("mmsi", "211000001"), ("zone", "quay/drawn")):
            api.post("watchlist", json={"kind": kind, "value": value, "note": "Example"}).raise_for_status()
        node.stop()
        start(node, "quay", {"ferry": 0})
        routes = LISTS + [f"vessels/{one['vessel_id']}" for one in api.get("vessels").json()]
        routes += [f"passages/{one['track_id']}" for one in api.get("passages").json()]
        answers = {f"/api/{route}": api.get(route).raise_for_status().json() for route in routes}
        listed = {
            "routes": surface.routes(api.get("openapi.json").json()),
            "health": list(node.health()),
            "status": list(api.get("status").json()),
            "metrics": [line for line in node.get("/metrics").text.splitlines() if line.startswith("# TYPE hullprint")],
        }
        node.stop()
    with closing(sqlite3.connect(node.state / "hullprint.sqlite")) as database:
        rows = database.execute("SELECT topic, event FROM outbox ORDER BY sequence").fetchall()
    run("edge", "gallery", "backup", node.folder / "backup.sqlite", "--state", node.state)
    return listed, {
        "answers": answers,
        "waiting_events": [(topic, json.loads(event)) for topic, event in rows],
        "list": run("edge", "gallery", "list", "--json", "--state", node.state).stdout.splitlines(),
        "export": run("edge", "gallery", "export", "--state", node.state).stdout.splitlines(),
    }


def record_shared_gallery(folder):
    state = shutil.copytree(folder / "state", folder / "shared-state")
    with closing(Postgres()) as server:
        url = server.new_database()
        run("edge", "gallery", "share", "--state", state, "--gallery", url)
        dump = [program("pg_dump", "run `make servers`"), "--no-owner", "--file", folder / "shared.sql", url]
        subprocess.run(dump, check=True)


def record_bundle(folder):
    graphs._load_detector = lambda *_: (TinyDetector().eval(), DetectorManifest(looks=[Look(side=64)]))
    identity = Trained.load(HERE.parents[1] / "export/format-1")
    write_bundle(folder / "bundle", identity, Path("tiny"), exporter=graphs.Exporter(fp16=False))
    (folder / "pictures").mkdir()
    for number, (_, ship) in enumerate(stills()):
        Image.fromarray(ship).save(folder / f"pictures/{number}.jpg")
    pictures = sorted((folder / "pictures").iterdir())
    (folder / "cpu.yaml").write_text("backend: cpu")
    options = ["--json", "--models", folder / "bundle", "--config", folder / "cpu.yaml"]
    return {
        "similarity": json.loads(run("edge", "compare", *pictures, *options).stdout)["similarity"],
        "best_detection": json.loads(run("edge", "detect", pictures[0], *options).stdout)["vessels"][0],
    }


def record_surface():
    schemas = {path.stem: json.loads(path.read_text()) for path in sorted(Path("docs/schemas").iterdir())}
    return {
        "commands": surface.commands(app, "hullprint")
        | surface.commands(trainer_cli.app, "trainer")
        | surface.commands(export_cli.app, "export"),
        "topics": {name: channel["address"] for name, channel in schemas.pop("asyncapi")["channels"].items()},
        "events": {name: surface.fields(schema) for name, schema in schemas.items()},
        "settings": {
            model.__name__: surface.fields(model.model_json_schema())
            for model in (Site, IdentityRecipe, DetectorRecipe, RetrainingRecipe)
        },
    }


def main():
    folder = Path(tempfile.mkdtemp())
    listed = record_surface()
    results = record_bundle(folder)
    no_broker = {"url": f"mqtt://127.0.0.1:{free_port()}"}  # so that every event stays in the outbox
    with Node(folder, "edge", node="harbour", backend="cpu", mqtt=no_broker) as node:
        served, stored = record_gallery(node)
    record_shared_gallery(folder)
    os.environ["APPROACH_PASSWORD"] = "example"
    os.chdir(HERE)
    results["settings"] = surface.settings(read_site(Path("site.yaml"), {}, []))
    for name, content in (("surface", listed | served), ("results", results | stored)):
        (HERE / f"{name}.json").write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")
    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
        for name in ("state/hullprint.sqlite", "backup.sqlite", "shared.sql", "bundle", "pictures"):
            archive.add(folder / name, name)


if __name__ == "__main__":
    main()
