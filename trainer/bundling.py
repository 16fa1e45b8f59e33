"""Turns a finished run into a bundle, by running `python -m export` on its checkpoint.

The export imports the trainer's networks, so the trainer uses it as a user would: as a program, on files.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from edge.core.errors import HullprintError

PACKAGES = Path(__file__).parents[1]


def export_run(run: Path, options: dict[str, Path | None] | None = None) -> None:
    """Leave the bundle in `run`/bundle. `options` are the export's own, and those that are None are left out."""
    given = {"--identity": run, "--out": run / "bundle"} | (options or {})
    arguments = ["-m", "export", *(f"{name}={path}" for name, path in given.items() if path)]
    # Not the current folder, which in many projects holds an `export.py` of its own.
    search_path = os.pathsep.join(filter(None, [str(PACKAGES), os.environ.get("PYTHONPATH")]))
    if subprocess.run([sys.executable, "-P", *arguments], env=os.environ | {"PYTHONPATH": search_path}).returncode:
        remedy = f"The trained models are kept. To try again, run: python {shlex.join(arguments)}"
        raise HullprintError(f"{run / 'bundle'} could not be written", remedy)
