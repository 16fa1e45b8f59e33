import importlib.util
import re
import shutil
import subprocess
import sys
import zipfile

from tests.support import ROOT


def test_the_wheel_holds_the_models_and_recipes_and_the_daemon_needs_no_torch(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=leave_out)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")
        wanted = {"trainer/recipes/edge.yaml", "trainer/ablation/papers.yaml", "edge/web/console/index.html"}
        assert wanted <= set(archive.namelist())
        assert not [name for name in archive.namelist() if name.startswith("tests/")]
    script = """
import pkgutil, sys
sys.modules.update(torch=None, trainer=None, export=None)
import edge
for module in pkgutil.walk_packages(edge.__path__, "edge."):
    if not module.name.endswith(("__main__", "tensor_rt", "cuda_stream")):  # two need NVIDIA's libraries
        __import__(module.name)
print(edge.inference.bundle.Bundle.open().folder)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "installed", capture_output=True, text=True)
    assert done.stdout.startswith(str(tmp_path / "installed")), done.stderr


def test_the_docs_and_deployment_files_name_only_paths_and_modules_that_exist():
    patterns = ("*.md", "Makefile", "docs/*.md", "deploy/*", "configs/*", "edge/inference/starter/*.md")
    missing = []
    for file in (one for pattern in patterns for one in ROOT.glob(pattern)):
        text = file.read_text()
        paths = re.findall(r"(?<![\w-])(?<!\w/)(?:edge|trainer|export|tests)/[\w/.-]*\w", text)
        modules = re.findall(r"python -m ((?:edge|trainer|export|tests)[a-z_.]*[a-z])", text)
        missing += [(file.name, path) for path in paths if not (ROOT / path).exists()]
        missing += [(file.name, module) for module in modules if not importlib.util.find_spec(module)]
    assert not missing
