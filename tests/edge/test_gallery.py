import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge.errors import HullprintError
from edge.gallery.database import FILE_NAME, open_state
from edge.gallery.gallery import Gallery
from edge.gallery.index import Index
from edge.window.crop import Crop
from tests.edge.painted import BLUE, GREEN, RED, PaintedDescriber, description


def keep(gallery, vessel, track, colour, most=6):
    gallery.keep_view(
        vessel, track, description(colour), [Crop.of_photograph(np.full((20, 60, 3), colour, np.uint8))], most
    )


def test_the_index_agrees_with_exact_search_after_removals():
    keys, index = np.random.default_rng(0).normal(size=(300, 8)), Index()
    for view, key in enumerate(keys):
        index.add(view, key)
    for view in range(0, 300, 3):
        index.remove(view)
    assert index.nearest(keys[0], 10) == [view for view in np.argsort(-keys @ keys[0]) if view % 3][:10]


def test_a_vessel_keeps_its_most_diverse_views(database):
    gallery = Gallery(database, "node", "painted", None)
    vessel = gallery.enrol()
    for track, colour in enumerate([RED, (250, 20, 0), GREEN, BLUE]):
        keep(gallery, vessel, str(track), colour, most=3)
    assert [view.description.trunk.argmax() for view in gallery.views_of(vessel)] == [0, 1, 2]


def test_a_new_model_describes_the_stored_crops_again_and_ids_stay(database):
    with database:
        gallery = Gallery(database, "node", "old", None)
        keep(gallery, vessel := gallery.enrol(), "track", RED)

    def with_colours_turned(crops):
        return description(PaintedDescriber().describe(crops).trunk[0, ::-1])

    (view,) = Gallery(database, "node", "new", with_colours_turned).nearest_views(description(BLUE), 5, set())
    assert (view.vessel_id, view.description.trunk.argmax()) == (vessel, 2)


def test_a_second_daemon_is_refused(database, tmp_path):
    with pytest.raises(HullprintError, match="Another Hullprint"), open_state(tmp_path / "state"):
        pass


def test_a_damaged_database_is_reported_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(junk := b"not a database" * 500)
    with pytest.raises(HullprintError, match="Restore it"), open_state(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == junk


def test_a_later_schema_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(HullprintError, match="later Hullprint"), open_state(tmp_path):
        pass


def test_sketches_find_the_nearest_of_many_keys_after_removals():
    rng, index = np.random.default_rng(0), Index()
    keys = rng.normal(size=(6000, 200)).astype(np.float32)
    for view, key in enumerate(keys):
        index.add(view, key)
    for view in range(1000):
        index.remove(view)
    wanted = range(5950, 6000)  # these have moved into the rows of the removed
    assert [index.nearest(keys[view] + 1.5 * rng.normal(size=200), 1)[0] for view in wanted] == list(wanted)
