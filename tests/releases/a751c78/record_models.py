"""Wrote models.tar.xz and models.json in this folder. It imports the modules of release a751c78.

To run it, go to a checkout of that release, and give `PYTHONPATH=. python PATH/record_models.py`.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import torch
from PIL import Image

from edge.synthetic.harbour import stills
from export import graphs
from export.bundle import write_bundle
from tests.support import run
from tests.trainer.tiny import write_fleet, write_recipe
from trainer.detector.network import MANIFEST, SCORES, StarterDetector
from trainer.identity.trained import TrainedIdentity

HERE = Path(__file__).resolve().parent
SMALLEST = {
    "frozen_trunk": {"options": {"embed_dim": 8, "img_size": 56}, "adapter_rank": 2},
    "mcformer": {"hidden": 8, "width": 8},
    "completion": {"hidden": 8, "width": 8},
}


class TinyDetector(StarterDetector):
    """One untrained layer with the starter's outputs, so that the bundle is small."""

    def __init__(self):
        torch.nn.Module.__init__(self)
        torch.manual_seed(0)
        self.predict = torch.nn.Conv2d(3, 5, 8, 8)

    def train(self, mode=True):
        return torch.nn.Module.train(self, mode)

    def cells(self, pictures):
        return self.predict(pictures.float().permute(0, 3, 1, 2) / 255)


def main():
    folder = Path(tempfile.mkdtemp())
    fleet = write_fleet(folder / "fleet", range(10))
    run("trainer", "train", "--data", fleet, "--out", folder / "run", "--recipe", write_recipe(folder, **SMALLEST))
    detector = MANIFEST.model_copy(update={"scores": SCORES["wide-context"]})
    graphs._load_detector = lambda *_: (TinyDetector().eval(), detector)
    identity = TrainedIdentity.load(folder / "run")
    write_bundle(folder / "bundle", identity, Path("tiny"), exporter=graphs.Exporter(fp16=False))

    (folder / "pictures").mkdir()
    for number, (_, ship) in enumerate(stills()):
        Image.fromarray(ship).save(folder / f"pictures/{number}.jpg")
    pictures = sorted((folder / "pictures").iterdir())
    (folder / "cpu.yaml").write_text("backend: cpu")
    options = ["--json", "--models", folder / "bundle", "--config", folder / "cpu.yaml"]
    results = {
        "similarity": json.loads(run("edge", "compare", *pictures, *options).stdout)["similarity"],
        "best_detection": json.loads(run("edge", "detect", pictures[0], *options).stdout)["vessels"][0],
    }
    (HERE / "models.json").write_text(json.dumps(results, indent=1) + "\n")
    with tarfile.open(HERE / "models.tar.xz", "w:xz") as archive:
        for name in ("run/identity.safetensors", "bundle", "pictures"):
            archive.add(folder / name, name)


if __name__ == "__main__":
    main()
