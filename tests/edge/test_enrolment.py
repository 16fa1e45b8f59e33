"""`hullprint gallery enrol`, on folders as people keep them."""

import logging
import shutil
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from typer.testing import CliRunner

from edge.cli.gallery import app
from edge.core.pictures import read_picture
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.store.gallery import Gallery
from edge.store.listing import Listing
from tests.edge.painted import BLUE, GREEN, RED, PaintedModels, painting

BOX = (0.2, 0.3, 0.7, 0.6)


@pytest.fixture
def fleet(tmp_path):
    return tmp_path / "fleet"


@pytest.fixture
def enrol(database, fleet, tmp_path, monkeypatch, caplog):
    """Runs the command, and gives the number of views by name."""
    monkeypatch.setattr("edge.app.models.Models", PaintedModels)
    caplog.set_level(logging.INFO, "edge")

    def run():
        CliRunner().invoke(app, ["enrol", str(fleet), "--state", str(tmp_path / "state")], catch_exceptions=False)
        gallery = Gallery(database)
        listed = Listing(gallery).vessels("", 99)
        return [(one["name"], len(gallery.observations.views(one["vessel_id"]))) for one in listed]

    return run


def photograph(path, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(painting((colour, BOX)))
    (pillow_heif.from_pillow(image) if path.suffix == ".HEIC" else image).save(path)


def test_phone_and_browser_formats_are_enrolled_and_can_be_uploaded(enrol, fleet):
    for name in ("1.HEIC", "2.avif", "3.jfif"):
        photograph(fleet / "Anna" / name, RED)
        uploaded = read_picture(BytesIO((fleet / "Anna" / name).read_bytes()))
        assert uploaded[80, 140].tolist() == pytest.approx(RED, abs=8)
    assert enrol() == [("Anna", 3)]


def test_a_turned_heic_is_read_upright(tmp_path):
    upright = painting((RED, (0, 0, 0.5, 0.5)))
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(Image.fromarray(np.rot90(upright))).save(tmp_path / "turned.heic", exif=exif.tobytes())
    assert np.abs(read_picture(tmp_path / "turned.heic") - upright.astype(int)).mean() < 5


def test_all_that_is_skipped_is_named(enrol, fleet, caplog):
    photograph(fleet / "Anna/side.png", RED)
    for name in ("Anna/.thumbnails/a.png", "Anna/@eaDir/a.png", ".Trash/a.png", "loose.png"):
        photograph(fleet / name, GREEN)
    photograph(fleet / "Anna/road.png", (60, 60, 60))
    photograph(fleet / "Berta/whole.HEIC", BLUE)
    (fleet / "Berta/cut.heic").write_bytes((fleet / "Berta/whole.HEIC").read_bytes()[:-40])
    shutil.copy(fleet / "Anna/side.png", fleet / "Berta/anna.png")
    (fleet / "Anna/raw.CR3").write_bytes(b"raw")
    (fleet / "Anna/loop").symlink_to(fleet)
    (fleet / "Empty").mkdir()
    assert enrol() == [("Anna", 1), ("Berta", 1)]
    skipped = [one for one in caplog.messages if one.startswith("Skipped")]
    names = [".thumbnails", "@eaDir", ".Trash", "loose.png", "road.png", "cut.heic", "anna.png", "raw.CR3", "loop"]
    assert [name for name in [*names, "Empty"] if not any(name in one for one in skipped)] == []


def test_folders_that_differ_only_in_their_spaces_are_one_vessel(enrol, fleet):
    photograph(fleet / "Sea Star/a.png", RED)
    photograph(fleet / "Sea  Star/a.png", GREEN)
    assert enrol() == [("Sea Star", 2)]


@pytest.mark.parametrize("renamed", ["vessel", "folder", "vessel of the second format"])
def test_a_rename_makes_no_second_vessel(enrol, fleet, database, renamed):
    for shade in range(8):  # more than are kept as views
        photograph(fleet / f"Anna/{shade}.png", (255, 9 * shade, 0))
    enrol()
    photograph(fleet / "Anna/new.png", BLUE)
    if renamed == "folder":
        (fleet / "Anna").rename(fleet / "Berta")
    else:
        Corrections(Gallery(database)).edit(database.execute("SELECT id FROM vessels").fetchone()[0], "Berta")
    if renamed.endswith("format"):
        with database:
            database.execute("UPDATE assertions SET value = json_remove(value, '$.album') WHERE kind = 'is'")
            Identities(Gallery(database)).derive_all()
    assert enrol() == [("Anna" if renamed == "folder" else "Berta", 6)]
