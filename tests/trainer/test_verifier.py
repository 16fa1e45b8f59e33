"""Training the verifier, putting it into a bundle, and teaching it and the detector what operators have marked."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from edge.core.boxes import NOTHING
from edge.core.errors import HullprintError
from edge.identity.non_vessels import mark_as_non_vessel
from edge.inference.bundle import Bundle
from edge.inference.verifier import FILE_NAME, Content
from edge.store.database import open_state
from export.bundle import read_verifier, write_bundle
from tests.edge.painted import RED, Harbour
from trainer.data.frames import read_frames
from trainer.data.non_vessels import marked_files
from trainer.detector.recipe import DetectorRecipe
from trainer.detector.scenes import PastedPictures, Scenes
from trainer.verifier.recipe import VerifierRecipe
from trainer.verifier.sample_set import find_sources
from trainer.verifier.tokens import TokenCache
from trainer.verifier.training import fit, train_verifier
from trainer.verifier.tuning import tuned


class ColourTrunk:
    """A crop's token is the share of each colour in it."""

    model_id = "colours"
    manifest = SimpleNamespace(crop=(32, 16))
    calls = 0

    def summaries(self, crops):
        self.calls += 1
        colour = crops[0].picture.mean((0, 1)) + 1
        return np.float32(colour / colour.sum() - 1 / 3)[None]


@pytest.fixture
def frames(tmp_path):
    """Green vessels on blue water."""
    for folder in ("images", "labels"):
        (tmp_path / folder / "train").mkdir(parents=True)
    picture = np.full((180, 320, 3), (20, 40, 200), np.uint8)
    picture[72:108, 96:224] = (20, 200, 20)
    for number in range(30):
        Image.fromarray(picture).save(tmp_path / f"images/train/{number}.png")
        (tmp_path / f"labels/train/{number}.txt").write_text("0 0.5 0.5 0.4 0.2\n")
    return tmp_path


def test_it_learns_from_frames_and_a_second_run_reuses_the_tokens(frames):
    trunk = ColourTrunk()
    recipe = VerifierRecipe(held_out_share=0.3, dropout=0, steps=80)
    sources = find_sources(frames, [], None, lambda *_: NOTHING, recipe)
    figures = train_verifier(sources, TokenCache(trunk, frames / "tokens"), recipe, frames)
    assert figures["whole"]["accepted_at_edge"] > 0.8 > 0.2 > figures["scenery"]["accepted_at_edge"]
    calls = trunk.calls
    assert train_verifier(sources, TokenCache(trunk, frames / "tokens"), recipe, frames) == figures
    assert trunk.calls == calls
    assert read_verifier(frames / FILE_NAME)(np.array([[-0.25, -0.2, 0.45]])).argmax() == Content.SCENERY
    with pytest.raises(HullprintError, match="holds no verifier"):
        read_verifier(frames / "metrics.json")


def test_a_verifier_changes_no_model_id_and_is_left_out_for_another_trunk(tiny_run, tmp_path):
    starter = Bundle.open()
    write_bundle(tmp_path, None, verifier=replace(starter.verifier(), output_bias=np.arange(4)))
    assert Bundle.open(tmp_path).manifest.model_id == starter.manifest.model_id
    assert Bundle.open(tmp_path).verifier().output_bias.tolist() == [0, 1, 2, 3]
    assert Bundle.open(tiny_run / "bundle").verifier() is None


def test_tuning_turns_a_marked_thing_into_scenery_and_leaves_the_vessels():
    rng = np.random.default_rng(0)
    vessel, water, buoy = np.eye(16)[:3]

    def around(token, count):
        return np.float32(token + rng.normal(0, 0.12, (count, 16)))

    buoy = 0.7 * (buoy + vessel)
    tokens = np.vstack([around(vessel, 200), around(water, 200)])
    before = fit(tokens, np.repeat([Content.WHOLE, Content.SCENERY], 200), vessel, VerifierRecipe(steps=60))
    after = tuned(before, around(buoy, 12), around(vessel, 60))

    def refused(verifier, token):
        return (verifier(around(token, 200))[:, Content.SCENERY] > 0.5).mean()

    assert refused(before, buoy) < 0.1
    assert refused(after, buoy) > 0.7
    assert refused(after, vessel) < 0.03
    assert refused(after, water) > 0.97


def test_the_detectors_scenes_show_what_was_marked_without_a_label(frames):
    with open_state(frames / "state") as database:
        harbour = Harbour(database)
        with pytest.raises(HullprintError, match="Nothing in"):
            marked_files(frames / "state", frames / "marked")
        harbour.sail(RED)
        mark_as_non_vessel(harbour.gallery, harbour.ids()[0])
    empty = [replace(frame, boxes=frame.boxes[:0]) for frame in read_frames(frames)]

    def scenes_with_red(marked):
        scenes = Scenes(empty, PastedPictures(non_vessels=marked), {}, DetectorRecipe())
        made = [scenes.scene((256, 160), np.random.default_rng(seed)) for seed in range(30)]
        assert not any(len(scene.boxes) for scene in made)
        return sum(((one.picture[..., 0] / 2 > one.picture[..., 1:].max(-1) + 20).sum() > 150) for one in made)

    assert scenes_with_red(marked_files(frames / "state", frames / "marked")) > scenes_with_red([]) + 2
