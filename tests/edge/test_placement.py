"""The placement check of `hullprint doctor`."""

import json

import numpy as np
import pytest

from edge.cli import doctor
from edge.core.pictures import as_jpeg, read_picture
from edge.core.settings import Site
from tests.edge.painted import GREEN, RED, PaintedModels, painting
from tests.edge.test_verification import GREY, VerifyingEmbedder
from tests.support import write_video

CHURCH = (GREY, (0.1, 0.05, 0.4, 0.25))


class FlatColours(VerifyingEmbedder):
    """Compression changes colours a little."""

    def summaries(self, crops):
        colours = super().summaries(crops)
        return np.where(np.ptp(colours, axis=1, keepdims=True) < 20, GREY, colours)


@pytest.fixture
def check(monkeypatch, tmp_path):
    models = PaintedModels()
    models.embedder = FlatColours()
    monkeypatch.setattr(doctor, "Models", lambda _site: models)

    def check(source, watch=None, **camera):
        site = Site.model_validate({"cameras": [{"name": "quay", "source": str(source)} | camera]})
        (result,) = doctor._check_placement(site, watch, tmp_path)
        return json.loads(result.as_json())

    return check


def test_it_says_which_vessels_can_be_identified_and_suggests_a_mask_that_works(check, tmp_path):
    frames = [
        painting(CHURCH, (RED, (left, 0.4, left + 0.25, 0.6)), (GREEN, (left, 0.7, left + 0.1, 0.8)))
        for left in np.arange(0.05, 0.7, 0.02)
    ]
    video = write_video(tmp_path / "quay.mp4", frames)
    result = check(video)
    found = result["placement"]
    assert (found["vessels"], found["identifiable"], found["not_vessels"]) == (2, 1, 1)
    assert found["reasons"] == {"too_small": 1}
    assert found["width_px"] == pytest.approx([32, 56, 80], abs=2)
    assert result["status"] == "warning"
    assert "Zoom in 3 times" in result["detail"]
    assert read_picture(tmp_path / "quay.jpg").shape[1] == 1280

    masked = check(video, masks=found["masks"])["placement"]
    assert (masked["vessels"], masked["not_vessels"], masked["masks"]) == (2, 0, [])


def test_a_view_without_vessels_is_not_ok(check, tmp_path):
    result = check(write_video(tmp_path / "street.mp4", [painting(CHURCH)] * 60), watch=8)
    assert result["status"] == "warning"
    assert result["detail"].startswith("no vessel in 8 s")


def test_snapshots_of_wide_vessels_are_ok(check, tmp_path):
    (tmp_path / "uploads").mkdir()
    for number in range(4):
        picture = painting(CHURCH, (RED, (0.1 * number + 0.1, 0.5, 0.1 * number + 0.5, 0.7)))
        (tmp_path / f"uploads/20260101_12000{number}.jpg").write_bytes(as_jpeg(picture))
    result = check(tmp_path / "uploads", watch=3, snapshots=True)
    assert result["status"] == "ok"
    assert result["detail"].startswith("3 of 3 tracks in 3 snapshots")
    assert len(result["placement"]["masks"]) == 1
