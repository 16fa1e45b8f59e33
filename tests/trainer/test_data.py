import numpy as np
import pytest
from PIL import Image

from edge.core.errors import HullprintError
from edge.core.pictures import read_picture
from tests.support import ROOT
from tests.trainer.tiny import hull
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage, read_catalogue
from trainer.data.manifest import read_manifest
from trainer.data.synthesis import UNCHANGED, Augmentation, PassageSynthesiser
from trainer.identity.windows import SourceSampler, VesselSampler
from trainer.recipe_file import read_recipe
from trainer.recipes.identity import IdentityRecipe


def catalogue_of(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 4)).save(folder / name)
    found = read_catalogue(folder)
    return [
        [(one.vessel, one.camera, len(one.frames)) for one in split]
        for split in (found.train, found.query, found.gallery)
    ]


def test_a_folder_per_vessel_with_photographs_passages_and_stray_files(tmp_path, caplog):
    (tmp_path / "Ægir 海").mkdir()
    for stray in ("Thumbs.db", "Ægir 海/._a.jpg", "Ægir 海/broken.jpg"):
        (tmp_path / stray).write_text("no picture")
    train, _, _ = catalogue_of(
        tmp_path, "Ægir 海/a.JPG", "Ægir 海/monday/1.png", "Ægir 海/monday/2.png", "Bo/only.WebP"
    )
    assert sorted(train) == [("Bo", None, 1), ("Ægir 海", None, 1), ("Ægir 海", None, 2)]
    assert [record.message for record in caplog.records] == [f"Skipped: {tmp_path}/Ægir 海/broken.jpg is not a picture"]


@pytest.mark.parametrize(
    "folders",
    [
        ("bounding_box_train", "query", "bounding_box_test"),
        ("bounding_box_train", "test_query", "bounding_box_test"),
        ("normal_split/train", "normal_split/query", "normal_split/gallery"),
    ],
)
def test_public_layouts(tmp_path, folders):
    train, query, gallery = folders
    names = f"{train}/01_c001_a.jpg", f"{query}/02_c1s1_a.jpg", f"{gallery}/02_c2_b.jpg", f"{gallery}/-1_c2_c.jpg"
    assert catalogue_of(tmp_path, *names, "val_query/03_c1.jpg") == [
        [("01", "1", 1)],
        [("02", "1", 1)],
        [("02", "2", 1)],
    ]


def test_warships_and_flat_layouts(tmp_path):
    assert catalogue_of(tmp_path / "a", "Original_pictures/frigate/0001 NAME/x.jpg")[0] == [("0001 NAME", None, 1)]
    assert catalogue_of(tmp_path / "b", "7_a.jpg", "7_b.jpg")[0] == [("7", None, 1)] * 2


def test_a_vessel_in_training_and_test_is_refused_by_name(tmp_path):
    with pytest.raises(HullprintError, match="both training and test: Anna"):
        catalogue_of(tmp_path, "train/Anna/1.jpg", "train/Bo/1.jpg", "test/Anna/2.jpg")


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("RGBA", "webp"), ("P", "png"), ("LA", "png")]
)
def test_ordinary_photographs_are_read_upright(tmp_path, mode, suffix):
    stored = Image.new("RGB", (32, 16))
    exif = Image.Exif()
    stored.paste("white", (0, 0, 16, 16))
    exif[0x0112] = 6  # the left side is the top
    stored.convert(mode).save(tmp_path / f"a.{suffix}", exif=exif)
    picture = read_picture(tmp_path / f"a.{suffix}")
    assert picture.shape == (32, 16, 3)
    assert (picture[:12].mean(), picture[20:].mean()) == pytest.approx((255, 0), abs=4)


@pytest.mark.parametrize(
    "text",
    [
        "path,vessel,camera\nx/1.jpg,Ægir,east\nx/2.jpg,Ægir,west\n",
        "\ufeffFleet list;;\r\n\r\nCamera; Vessel ;PATH\r\neast;Ægir;x\\1.jpg\r\n;;\r\nwest;ÆGIR ;x/2.jpg",
        'file\tnote\tvessel\tcamera\nx/1.jpg\t"a, b"\tÆgir\teast\nx/2.jpg\t\tÆgir\twest\n',
    ],
)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "fleet.csv").write_bytes(text.encode())
    rows = [(row.path, row.vessel, row.camera) for row in read_manifest(tmp_path / "fleet.csv")]
    assert rows == [(tmp_path / "x/1.jpg", "Ægir", "east"), (tmp_path / "x/2.jpg", "Ægir", "west")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2", "no header"),
        (b"path,vessel\nx.jpg,", "line 2, lacks"),
        (b"path,vessel,split\nx.jpg,a,later", "unknown split 'later'"),
        (b"path,vessel\nx.jpg,\xc6gir", "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, content, message):
    (tmp_path / "fleet.csv").write_bytes(content)
    with pytest.raises(HullprintError, match=message):
        read_manifest(tmp_path / "fleet.csv")


@pytest.fixture
def passage(tmp_path):
    Image.fromarray(hull(0)).save(tmp_path / "hull.png")
    return RecordedPassage("a", (tmp_path / "hull.png",))


@pytest.mark.parametrize("seed", range(5))
def test_a_sliding_passage_shows_both_ends_and_records_what_each_crop_shows(passage, seed):
    crops = PassageSynthesiser((112, 56), UNCHANGED, Backdrops(), []).make(
        passage, "sliding", np.random.default_rng(seed)
    )
    assert {(crop.placement.cut_left, crop.placement.cut_right) for crop in crops} == {(0, 1), (1, 1), (1, 0)}
    for crop in crops:
        assert crop.seen.mean() == pytest.approx(crop.placement.end - crop.placement.start, abs=0.03)


def test_part_aware_erasing_records_what_it_hid(passage):
    erasing = Augmentation(scenery=False, occlusion=0, part_erasing=1)
    (crop,) = PassageSynthesiser((112, 56), erasing, Backdrops(), []).make(passage, "whole", np.random.default_rng(0))
    parts = crop.seen.reshape(6, -1).mean(1)
    assert 1 <= (parts < 0.9).sum() <= 3
    assert (parts[parts >= 0.9] > 0.98).all()


def test_processes_get_different_vessels_and_a_round_shows_all():
    sampler = VesselSampler(24, 4, 2, 0)
    assert sorted(vessel for step in range(3) for process in range(2) for vessel in sampler(step, process)) == [
        *range(24)
    ]


def test_a_batch_holds_one_set_of_data_and_each_set_gets_its_share_of_the_batches():
    sampler = SourceSampler([list(range(8)), list(range(8, 16))], [30, 10], 4, 1, 0)
    sets = [{vessel // 8 for vessel in sampler(step, 0)} for step in range(40)]
    assert sets.count({0}) + sets.count({1}) == 40
    assert sets.count({1}) == pytest.approx(10, abs=1)


def test_recipes_extend_one_another_and_refuse_unknown_settings():
    example = read_recipe(IdentityRecipe, str(ROOT / "configs/own-photographs.yaml"))
    assert (example.frozen_trunk.name, example.turning.share) == ("dinov2-small", 0)
    with pytest.raises(HullprintError, match=r"unknown setting 'mcformer\.prats'"):
        read_recipe(IdentityRecipe, "paper", {"mcformer": {"prats": 2}})
