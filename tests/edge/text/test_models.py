"""The real text models, in the copies that the `rapidocr` package holds."""

import json
import logging

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image, ImageDraw, ImageFont
from typer.testing import CliRunner

from edge.app.models import Models
from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.trunk import checksum
from edge.text import model_files
from edge.text.model_files import FOLDER_VARIABLE, load_text_models
from edge.text.reader import Region
from tests.support import Node, need, text_models, wait_for


@pytest.fixture(scope="module")
def folder():
    need(text_models(), "the rapidocr package is absent: run `make dev`")
    return text_models()


def hull(*lines):
    picture = Image.new("RGB", (256, 96), (30, 50, 110))
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((30, 20 + 36 * number), line, (235, 235, 235), ImageFont.load_default(17))
    return picture


def test_the_command_prints_each_line_with_its_box(folder, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    hull("ANNA MARIA", "IMO 9074729").save(tmp_path / "bow.png")
    hull().save(tmp_path / "plain.png")
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    (tmp_path / "site.yaml").write_text("backend: cpu")
    images = [str(tmp_path / name) for name in ("bow.png", "plain.png", "dot.png")]
    done = CliRunner().invoke(app, ["read", *images, "--json", "--config", str(tmp_path / "site.yaml")])
    bow, *others = map(json.loads, done.stdout.splitlines())
    texts = {one["text"]: one for one in bow["texts"]}
    assert {text: one["kind"] for text, one in texts.items()} == {"ANNA MARIA": "text", "IMO 9074729": "imo"}
    assert texts["ANNA MARIA"]["box"] == pytest.approx([0.11, 0.22, 0.53, 0.42], abs=0.06)
    assert others == [{"image": image, "texts": []} for image in images[1:]]


@pytest.fixture(scope="module")
def reader(folder):
    return Models(Site(backend="cpu", threads=1, text={"models": folder})).reader


@pytest.mark.parametrize(
    ("second", "paint", "shadow", "expected"),
    [
        ("VERITAS", (230, 160, 40), 1, ["NORDSTERN", "VERITAS"]),
        ("VERITAS", (235, 235, 235), 1, ["NORDSTERNVERITAS"]),
        ("VERITAS", (235, 235, 235), 0.45, ["NORDSTERNVERITAS"]),
        ("142", (230, 160, 40), 1, ["NORDSTERN142"]),
    ],
)
def test_other_paint_splits_a_line_but_not_a_shadow_or_a_sisters_number(reader, second, paint, shadow, expected):
    picture = hull("NORDSTERN")
    font = ImageFont.load_default(17)
    start = round(35 + font.getlength("NORDSTERN"))
    ImageDraw.Draw(picture).text((start, 20), second, paint, font)
    pixels = np.array(picture)
    pixels[:, start - 2 :] = pixels[:, start - 2 :] * shadow
    lines = sorted(reader.read(pixels, [Region((0, 0, 256, 96), 1)], 3), key=lambda one: one.box.x)
    assert [one.reading.key for one in lines] == expected
    assert [reader.read_box(pixels, one.box).reading.key for one in lines] == expected


def test_the_negative_shows_the_same_line(reader):
    (line,) = reader.read(np.asarray(hull("NORDSTERN")), [Region((0, 0, 256, 96), 1, negative=True)], 3)
    assert line.reading.text == "NORDSTERN"


def test_openvino_reads_a_sloping_line(folder):
    reader = Models(Site(backend="openvino", threads=1, text={"models": folder})).reader
    (line,) = reader.read_still(np.asarray(hull("VE 8784").rotate(12, Image.BICUBIC, fillcolor=(30, 50, 110))))
    assert (line.reading.text, line.reading.is_sure) == ("VE 8784", True)


def test_the_hubs_layout_has_the_characters_in_a_file_beside_the_recogniser(folder, tmp_path, monkeypatch):
    """The hub itself is not asked. Its files are made from the package's."""
    monkeypatch.delenv(FOLDER_VARIABLE)
    packaged = load_text_models(folder)
    del packaged.recogniser.metadata_props[:]
    paths = [tmp_path / "det/inference.onnx", tmp_path / "rec/inference.onnx", tmp_path / "rec/inference.yml"]
    for path, model in zip(paths, (packaged.detector, packaged.recogniser), strict=False):
        path.parent.mkdir()
        onnx.save(model, path)
    paths[2].write_text(yaml.dump({"PostProcess": {"character_dict": packaged.characters[1:-1]}}, Dumper=yaml.CDumper))
    assert load_text_models(tmp_path).characters == packaged.characters

    monkeypatch.setattr(model_files, "download", lambda repository, _, name, __: tmp_path / repository[-8:-5] / name)
    with pytest.raises(HullprintError, match="is not the expected PaddlePaddle"):
        load_text_models(None)
    pins = [(*pin[:3], checksum(path)) for pin, path in zip(model_files.HUB_FILES, paths, strict=True)]
    monkeypatch.setattr(model_files, "HUB_FILES", pins)
    assert load_text_models(None).characters == packaged.characters


@pytest.mark.parametrize(("files", "cause"), [((), "holds no files named"), (("det.onnx", "rec.onnx"), "ONNX model")])
def test_without_usable_models_there_is_one_warning_and_no_reader(tmp_path, monkeypatch, caplog, files, cause):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    for name in files:
        (tmp_path / name).write_text("<html>")
    with caplog.at_level(logging.WARNING):
        reader, problem = Models(Site(backend="cpu")).reader_if_available()
    assert reader is None and cause in problem
    assert [one.getMessage() for one in caplog.records] == [f"Painted names are not read: {problem}"]


def test_a_daemon_that_cannot_download_the_models_says_so_once_and_stays_healthy(tmp_path):
    (tmp_path / "uploads").mkdir()
    camera = {"name": "quay", "source": tmp_path / "uploads", "snapshots": True, "follow": True}
    trunk = Bundle.open(None, None).manifest.identity.trunk.weights.fetch().parent
    offline = {FOLDER_VARIABLE: "", "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with Node(tmp_path, "edge", cameras=[camera], backend="cpu", trunk=trunk).start(**offline) as node:
        wait_for(lambda: node.health().get("healthy"))
        text = node.health()["text"]
        node.stop()
    assert not text["reading"] and "could not be downloaded" in text["problem"]
    assert node.log.count("Painted names are not read") == 1
