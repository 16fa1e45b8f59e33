"""The trainer runs the export as a program."""

import pytest

from edge.core.errors import HullprintError
from trainer.bundling import export_run


def test_a_failed_export_says_why_and_how_to_repeat_it_whatever_the_current_folder_holds(tmp_path, monkeypatch, capfd):
    (tmp_path / "export.py").write_text("print('another program')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HullprintError, match=r"python -m export .*--identity="):
        export_run(tmp_path)
    assert "identity.safetensors does not exist" in capfd.readouterr().err
