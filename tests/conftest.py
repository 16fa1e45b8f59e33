import os
from contextlib import closing

import pytest
from hypothesis import settings

from tests.servers import MediaMtx, Mosquitto, Postgres
from tests.support import SHARED, need

# With several threads, results differ slightly between runs, and idle threads use a core that another test needs.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
# Only the tests of reading load the text models, and none downloads them.
os.environ["HULLPRINT_TEXT_MODELS"] = "off"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = SHARED / "data"
    need(folder.is_dir(), "the public data is absent: see docs/design.md#development")
    return folder


@pytest.fixture
def mosquitto(tmp_path):
    with closing(Mosquitto(tmp_path / "mosquitto")) as broker:
        yield broker


@pytest.fixture(scope="module")
def mediamtx(tmp_path_factory):
    with closing(MediaMtx(tmp_path_factory.mktemp("mediamtx"))) as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    """The demo's two videos."""
    from edge.synthetic.harbour import CAMERAS, render_video

    folder = tmp_path_factory.mktemp("harbour")
    for name, camera in CAMERAS.items():
        render_video(camera, folder / f"{name}.mp4")
    return folder


@pytest.fixture(scope="session")
def photographs(tmp_path_factory):
    from tests.trainer.tiny import write_fleet

    return write_fleet(tmp_path_factory.mktemp("photographs"), range(10))


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, photographs):
    """The output folder of `python -m trainer train`, with tiny networks."""
    from tests.support import run
    from tests.trainer.tiny import write_recipe

    out = tmp_path_factory.mktemp("run")
    run("trainer", "train", "--data", photographs, "--out", out, "--recipe", write_recipe(out))
    return out
