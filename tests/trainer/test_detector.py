import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from edge.app.models import Models
from edge.core.boxes import NO_BOXES, Detections, overlap
from edge.core.errors import HullprintError
from edge.core.scaling import letterboxed
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.verifier import Content
from export.bundle import write_bundle
from export.graphs import Exporter
from export.parity import HALVED_TOLERANCE, check_parity, pictures
from tests.support import run
from tests.trainer.tiny import hull
from trainer.data.frames import LabelledFrame, read_frames
from trainer.data.rafts import raft
from trainer.detector import selection
from trainer.detector.cut_outs import without_water
from trainer.detector.decoys import add_hull_on_land
from trainer.detector.lighting import add_glitter, at_night
from trainer.detector.network import SCORES, StarterDetector
from trainer.detector.objective import DetectorObjective, assign
from trainer.detector.recipe import DetectorRecipe
from trainer.detector.scene import Scene
from trainer.detector.scenes import PastedPictures, Scenes
from trainer.detector.teacher import with_missing
from trainer.detector.training import pictures_in, split_by_camera, train_starter, with_shifted_labels
from trainer.detector.warm_start import blended, detector_of, warm_started
from trainer.detector.water import weak_labels
from trainer.detector.yolo import open_yolo
from trainer.verifier.samples import of_raft


@pytest.fixture
def frames(tmp_path):
    for kind in ("images", "labels"):
        (tmp_path / kind / "train").mkdir(parents=True)
    for number in range(4):
        frame = Image.new("RGB", (640, 360), "steelblue")
        frame.paste(Image.fromarray(hull(number)[..., :3]), (240, 160))
        frame.save(tmp_path / f"images/train/{number}.jpg")
        (tmp_path / f"labels/train/{number}.txt").write_text(f"0 0.5 0.5 0.25 {40 / 360}\r\n\r\n")
    return tmp_path


def test_labels_are_read_and_a_bad_one_is_named(frames):
    assert read_frames(frames)[0].boxes[0] * [640, 360, 640, 360] == pytest.approx([240, 160, 400, 200])
    (frames / "labels/train/2.txt").write_text("0 0.5 0.5")
    with pytest.raises(HullprintError, match=r"2\.txt is not a YOLO label file"):
        read_frames(frames)


def test_a_cell_belongs_to_the_smallest_box_around_it():
    boxes = torch.tensor([[[0.0, 0, 100, 100], [44, 44, 56, 56]]])
    assert assign(torch.tensor([[50.0, 50], [65, 50], [95, 50]]), boxes).tolist() == [[1, 0, -1]]


def test_the_starter_overfits_one_picture():
    network, picture, box = StarterDetector(), torch.zeros(2, 64, 96, 3, dtype=torch.uint8), [20.0, 24, 70, 44]
    picture[:, 24:44, 20:70] = 200
    batch = {"pictures": picture, "boxes": torch.tensor([[box]] * 2), "doubtful": torch.zeros(2, 1, 4)}
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(60):
        optimiser.zero_grad()
        sum(DetectorObjective(network)(batch).values()).backward()
        optimiser.step()
    (boxes, _), (scores, _) = network(picture)
    assert scores.max() > 0.5
    assert overlap(boxes[scores.argmax()].detach().numpy()[None], np.array([box])) > 0.8


def test_the_starter_trains_from_a_folder_and_is_exported(frames):
    Image.fromarray(hull(9)).save(frames / "hull.png")
    recipe = DetectorRecipe(network="wide-context", pretrained=False, steps=2, batch_size=2, held_out=["3"])
    checkpoint = train_starter(frames, PastedPictures(hulls=[frames / "hull.png"]), recipe, frames / "run")
    write_bundle(frames / "bundle", None, checkpoint, exporter=Exporter(compact=True, int8_frames=frames))
    models = Models(Site(models=frames / "bundle", backend="cpu"))
    assert models.bundle.precisions("detector") == ["fp32", "fp16", "int8"]
    assert len(models.detector(np.zeros((90, 160, 3), np.uint8), 0))
    assert (frames / "bundle/detector.weights").stat().st_size < 1.1 * checkpoint.stat().st_size / 2  # stored once
    assert models.detector.scores == SCORES["wide-context"] != SCORES["starter"]
    assert warm_started(models.bundle, "starter", pictures(2, 96, 64)).name == "wide-context"


def test_a_bundle_gives_back_its_detector():
    starter = Bundle.open()
    cases = [{"pictures": pictures(1, 160, 96)}]
    check_parity("detector", starter.graph("detector"), detector_of(starter), cases, HALVED_TOLERANCE)


def test_a_warm_start_gives_the_bundles_outputs_also_with_batch_statistics(frames):
    sample = Scenes(read_frames(frames), PastedPictures(), {}, DetectorRecipe(batch_size=1)).sample()
    network = warm_started(Bundle.open(), "wide-context", sample)
    with torch.no_grad():
        wanted = detector_of(Bundle.open()).cells(sample)
        torch.testing.assert_close(network.cells(sample), wanted, atol=1e-3, rtol=0)
        torch.testing.assert_close(network.train().cells(sample), wanted, atol=0.1, rtol=0)


def test_a_blend_lies_between_the_tuned_network_and_its_base():
    sample = pictures(2, 96, 64)
    tuned = warm_started(Bundle.open(), "wide-context", sample)
    with torch.no_grad():
        tuned.predict.bias += 2
        wanted = detector_of(Bundle.open()).cells(sample) + 0.5
        torch.testing.assert_close(blended(tuned, Bundle.open(), 0.75).cells(sample), wanted, atol=1e-2, rtol=0)


def test_held_out_cameras_are_not_trained_on(frames, caplog):
    recipe = DetectorRecipe(held_out=["1", "quay"], frame_weights={"2": 0})
    training, cameras = split_by_camera(read_frames(frames), recipe)
    assert [frame.path.stem for frame in training] == ["0", "3"]
    assert {name: [frame.path.stem for frame in own] for name, own in cameras.items()} == {"1": ["1"]}
    assert "'quay'" in caplog.text
    with pytest.raises(HullprintError, match="No frame is left"):
        split_by_camera(read_frames(frames), DetectorRecipe(held_out=[""]))


def test_the_best_average_is_kept_also_through_a_restart(monkeypatch):
    figures = iter([0.2, 0.6, 0.4, 0.3])
    monkeypatch.setattr(selection, "ap50", lambda *_: next(figures))
    recipe = DetectorRecipe(steps=400, validations=4)

    def trained(objective, steps):
        for step in steps:
            objective.network.predict.bias.data.fill_(step)
            objective.begin_step(step)
        return objective

    first, second = (selection.SelectingObjective(StarterDetector(), recipe, {"quay": []}) for _ in range(2))
    second.load_state_dict(trained(first, range(0, 240, 4)).state_dict())
    kept = trained(second, range(240, 400, 4)).finish().predict.bias[0].item()
    assert kept == pytest.approx(200 - 36, abs=1)  # the average at step 200 lags by nine updates, four steps apart


def test_hulls_are_pasted_only_on_water(frames):
    Image.fromarray(hull(9)).save(frames / "hull.png")
    empty = [LabelledFrame(frame.path, NO_BOXES) for frame in read_frames(frames)]

    def vessels(water):
        masks = {frame.path: np.full((1, 1), water, np.uint8) for frame in empty}
        scenes = Scenes(empty, PastedPictures(hulls=[frames / "hull.png"]), masks, DetectorRecipe(batch_size=8))
        return sum(int(scenes(number, 0)["boxes"].any(-1).sum()) for number in range(8))

    assert vessels(water=0) == 0
    assert vessels(water=1) > 20


def test_scenes_depend_only_on_the_seed_and_their_boxes_lie_inside(frames):
    Image.fromarray(hull(9)).save(frames / "hull.png")
    photographs = pictures_in(frames / "images")
    pasted = PastedPictures(hulls=[frames / "hull.png"], crops=photographs, land=photographs)
    first, second = (Scenes(read_frames(frames), pasted, {}, DetectorRecipe(batch_size=8)) for _ in range(2))
    batches = [first(number, 0) for number in range(16)]
    torch.testing.assert_close(second(15, 0), batches[15])
    for batch in batches:
        height, width = batch["pictures"].shape[1:3]
        assert ((batch["boxes"] >= 0) & (batch["boxes"] <= torch.tensor([width, height] * 2))).all()
    with pytest.raises(HullprintError, match="holds no pictures"):
        pictures_in(frames / "labels")


def test_a_box_follows_its_vessel_and_is_dropped_when_it_is_covered():
    picture = np.zeros((100, 200, 3), np.uint8)
    picture[40:60, 20:80] = 255
    scene = Scene(picture, np.ones((1, 1), np.uint8), np.array([[20.0, 40, 80, 60]]), NO_BOXES)
    scene = scene.cropped(np.array([10, 20]), np.array([160, 60]), (80, 30)).mirrored()
    rows, columns = np.nonzero(scene.picture[..., 0] > 127)
    assert scene.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    scene.cover(np.full((30, 60, 4), 255, np.uint8), 0, 0)
    assert (len(scene.boxes), len(scene.unsure)) == (0, 1)


def test_a_night_scene_keeps_its_vessel_only_if_it_can_be_seen():
    picture = np.zeros((64, 96, 3), np.uint8)
    picture[:, ::2] = 200
    day = Scene(picture, np.ones((1, 1), np.uint8), np.array([[0.0, 0, 96, 64]]), NO_BOXES)
    nights = [at_night(day, np.random.default_rng(seed)) for seed in range(20)]
    visible = [night.picture[:, ::2].mean() - night.picture[:, 1::2].mean() > 10 for night in nights]
    assert visible == [len(night.boxes) == 1 for night in nights]
    assert set(visible) == {True, False}


def test_a_hull_without_a_label_is_put_only_far_from_the_water():
    rng = np.random.default_rng(0)
    water = np.zeros((200, 300), np.uint8)
    water[140:] = 1
    scene = Scene(np.full((200, 300, 3), 100, np.uint8), water, np.zeros((0, 4)), np.zeros((0, 4)))
    for _ in range(20):
        add_hull_on_land(scene, np.full((10, 40, 4), 255, np.uint8), rng)
    changed_rows = np.flatnonzero((scene.picture != 100).any((1, 2)))
    assert 0 < changed_rows.max() < 120
    assert not len(scene.boxes)


def test_glitter_is_drawn_only_on_water():
    def light(water):
        scene = Scene(np.zeros((64, 96, 3), np.uint8), np.full((64, 96), water, np.uint8), NO_BOXES, NO_BOXES)
        add_glitter(scene, np.random.default_rng(0))
        return scene.picture.max()

    assert (light(water=0), light(water=1) > 100) == (0, True)


def test_a_crop_loses_the_water_in_its_corners_and_keeps_its_bow():
    crop = np.full((60, 200, 3), 90, np.uint8)
    crop[24:36, 4:196] = 230
    alpha = without_water(crop)[..., 3]
    assert (alpha[6, 10], alpha[30, 10], alpha[30, 190]) == (0, 255, 255)


def test_what_lies_under_a_vessel_is_labelled_as_water(frames):
    frame = LabelledFrame(frames / "images/train/0.jpg", np.array([[0.25, 0.2, 0.75, 0.4]]))
    assert weak_labels(frame, 5, 4).T.tolist() == [[0] * 5, [0, -1, 1, 1, 0], [0, -1, 1, 1, 0], [0] * 5]


def test_labels_are_shifted_by_the_start_of_their_frames_name():
    recipe, box = DetectorRecipe(label_shifts={"canal_": (0, -0.5, 0.25, 0)}), [0.2, 0.4, 0.6, 0.6]
    canal, shore = (
        with_shifted_labels(LabelledFrame(Path(name), np.array([box])), recipe) for name in ("canal_1", "s")
    )
    assert (canal.boxes[0].tolist(), shore.boxes[0].tolist()) == (pytest.approx([0.2, 0.3, 0.7, 0.6]), box)


def test_ultralytics_trains_from_a_folder_and_is_exported(frames):
    run("trainer", "yolo", "--data", frames, "--out", frames / "run", "--epochs", 1, "--side", 64)
    run("export", "--detector", frames / "run/weights/best.pt", "--out", frames / "bundle")
    found = run(
        "edge", "detect", frames / "images/train/0.jpg", "--json", "--min-score", 0, "--models", frames / "bundle"
    )
    assert json.loads(found.stdout)["vessels"]


def test_an_ultralytics_checkpoint_gives_the_boxes_that_ultralytics_gives(frames):
    torch.manual_seed(0)
    yolo, picture = open_yolo("yolo11n.yaml"), pictures(1, 500, 290)[0].numpy()
    yolo.model.names = {number: {3: "Barge", 8: "boat"}.get(number, str(number)) for number in range(80)}
    for layer in yolo.model.modules():  # untrained, it gives every cell the same score
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    yolo.model.train()(torch.from_numpy(letterboxed(picture, 640)[0])[None].permute(0, 3, 1, 2) / 255)
    *finer, coarsest = (branch[-1] for branch in yolo.model.model[-1].cv3)
    for layer in (*finer, coarsest):
        layer.weight.data[torch.arange(80) != 3] = 0
        layer.bias.data[:], layer.bias.data[3] = -20, -2
    coarsest.weight.data[3], coarsest.bias.data[3], coarsest.bias.data[5] = 0, 1, 2  # likelier another class
    yolo.save(frames / "yolo.pt")

    write_bundle(frames / "bundle", None, frames / "yolo.pt", classes=["barge"], exporter=Exporter(fp16=False))
    ours = Models(Site(models=frames / "bundle", backend="cpu")).detector(picture, 0.25)
    options = {"conf": 0.25, "classes": [3], "max_det": 1000, "verbose": False}
    theirs = open_yolo(str(frames / "yolo.pt")).predict(picture[..., ::-1].copy(), **options)[0].boxes
    theirs = theirs[theirs.xywh[:, 2:].amin(1) > 0]  # it keeps boxes that lie wholly in the padding
    assert 3 < len(ours) == len(theirs)
    np.testing.assert_allclose(ours.scores, theirs.conf, atol=1e-3)
    np.testing.assert_allclose(ours.boxes, theirs.xyxyn, atol=2e-3)
    with pytest.raises(HullprintError, match="no class 'ferry'"):
        write_bundle(frames / "bundle", None, frames / "yolo.pt", classes=["ferry"])


def test_the_teacher_adds_only_sure_boats_that_have_no_label():
    labelled, missing, suspected = [0.1, 0.5, 0.3, 0.6], [0.6, 0.5, 0.8, 0.6], [0.4, 0.2, 0.5, 0.3]
    found = Detections(np.array([[0.12, 0.5, 0.3, 0.6], missing, suspected]), np.array([0.99, 0.98, 0.7]))
    taught = with_missing(LabelledFrame(Path("frame.jpg"), np.array([labelled])), found)
    assert taught.boxes == pytest.approx(np.array([labelled, missing]))
    assert suspected in taught.unsure.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_raft_has_a_box_for_each_hull_and_harbour_works_have_none(frames, seed):
    Image.fromarray(hull(9)).save(frames / "hull.png")
    empty = [LabelledFrame(frame.path, NO_BOXES) for frame in read_frames(frames)]
    land, rng = [empty[0].path], np.random.default_rng(seed)
    works = Scenes(empty, PastedPictures(land=land), {}, DetectorRecipe(structures=6))
    assert not len(works.scene((416, 224), rng).boxes)

    hulls, _, waterlines = zip(*raft(lambda: hull(9), 100, rng), strict=True)
    assert 2 <= len(hulls) <= 4
    assert all(np.diff(waterlines) > 0)  # so each is pasted over the one behind it
    alone, rafted = of_raft(empty[0], [frames / "hull.png"], rng)
    assert (alone.content, rafted.content) == (Content.WHOLE, Content.SEVERAL)


def test_rafted_hulls_overlap_in_the_scenes(frames):
    Image.fromarray(hull(9)).save(frames / "hull.png")
    empty = [LabelledFrame(frame.path, NO_BOXES) for frame in read_frames(frames)]

    def overlapping(rafts):
        scenes = Scenes(empty, PastedPictures(hulls=[frames / "hull.png"]), {}, DetectorRecipe(rafts=rafts))
        boxes = (scenes.scene((256, 160), np.random.default_rng(seed)).clipped().boxes for seed in range(60))
        return sum(np.triu(overlap(each, each), 1).max(initial=0) > 0.15 for each in boxes)

    assert overlapping(rafts=1) > 10 + overlapping(rafts=0)
