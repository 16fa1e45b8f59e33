import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge.app.maintenance import Maintenance
from edge.core.errors import HullprintError
from edge.core.settings import Limits
from edge.identity.claims import founding
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.store.database import FILE_NAME, open_state
from edge.store.gallery import Gallery
from edge.store.metadata import read_metadata, write_metadata
from edge.store.packing import pack_crops, pack_embedding
from edge.store.retention import DAY_S, Retention
from edge.store.vector_index import VectorIndex
from edge.window.crop import Crop
from tests.edge.painted import BLUE, GREEN, RED, Harbour, TurnedEmbedder, description


def keep(gallery, track, colour):
    crops = pack_crops([Crop.of_photograph(np.full((20, 60, 3), colour, np.uint8))])
    gallery.observations.keep(track, crops, pack_embedding("painted", description(colour)))


def test_the_index_agrees_with_exact_search_after_removals():
    keys = np.random.default_rng(0).normal(size=(300, 8))
    index = VectorIndex()
    for view, key in enumerate(keys):
        index.add([view], key[None])
    for view in range(0, 300, 3):
        index.remove(view)
    assert index.nearest(keys[0], 10) == [view for view in np.argsort(-keys @ keys[0]) if view % 3][:10]


def test_binary_codes_find_the_nearest_of_many_keys_after_removals():
    rng = np.random.default_rng(0)
    index = VectorIndex()
    keys = rng.normal(size=(6000, 200)).astype(np.float32)
    for views in (range(100), range(100, 6000)):
        index.add(views, keys[views])
    for view in range(1000):
        index.remove(view)
    wanted = range(5950, 6000)  # these have moved into the rows of the removed
    assert [index.nearest(keys[view] + 1.5 * rng.normal(size=200), 1)[0] for view in wanted] == list(wanted)


def test_a_vessel_keeps_its_most_diverse_views(database):
    write_metadata(database, model_id="painted", most_views=3)
    gallery = Gallery(database)
    colours = {"first": RED, "like the first": (250, 20, 0), "green": GREEN, "blue": BLUE}
    enrolling, *placings = founding(list(colours), "models")
    with gallery.transaction():
        Identities(gallery).say([enrolling])
        for placing in placings:
            keep(gallery, placing.track_id, colours[placing.track_id])
            Identities(gallery).say([placing])
    diverse = ["first", "green", "blue"]
    assert gallery.observations.views(enrolling.vessel_id) == diverse
    Retention(database, Limits(observations_mb=1e-6)).prune()
    assert gallery.observations.of_vessel(enrolling.vessel_id, 9) == diverse[::-1]


def test_another_model_keeps_every_id_and_switching_back_embeds_only_new_views(database):
    before = Harbour(database)
    for colour in (RED, BLUE):
        before.sail(colour)
    red, blue = before.ids()
    turned = Harbour(database, TurnedEmbedder)
    for colour in (RED, GREEN):
        turned.sail(colour)
    assert [one["vessel_id"] for one in turned.of_kind("identity.matched")] == [red]
    back = Harbour(database)
    assert back.embedder.calls == 2  # the views that came meanwhile
    for colour in (BLUE, GREEN):
        back.sail(colour)
    assert [one["vessel_id"] for one in back.of_kind("identity.matched")] == [blue, *turned.ids()]


def test_embedding_ahead_resumes_and_does_not_disturb_the_daemon(database):
    harbour = Harbour(database)
    embedder = TurnedEmbedder()
    for colour in (RED, GREEN, BLUE):
        harbour.sail(colour)
    observations = harbour.gallery.observations
    for limit in (2, -1):
        observations.embed(embedder, list(observations.to_embed(embedder.model_id, limit=limit).values()))
    assert embedder.calls == 3
    harbour.sail(RED)
    assert harbour.verdicts()[-1] == ("matched", 0)
    assert Harbour(database, TurnedEmbedder).embedder.calls == 1


def test_a_view_of_another_model_that_comes_while_the_daemon_runs_is_embedded_again(database):
    harbour = Harbour(database)
    Harbour(database, TurnedEmbedder).sail(RED)
    assert harbour.gallery.observations.to_embed(harbour.embedder.model_id)
    Maintenance(harbour.pipeline).tick()
    assert not harbour.gallery.observations.to_embed(harbour.embedder.model_id)


def test_a_second_daemon_is_refused(database, tmp_path):
    with pytest.raises(HullprintError, match="Another Hullprint"), open_state(tmp_path / "state"):
        pass


@pytest.mark.parametrize("first_byte", [0, 8192])
def test_a_damaged_database_is_reported_and_left_alone(tmp_path, first_byte):
    with open_state(tmp_path) as database:
        Harbour(database).sail(RED)
    stored = bytearray((tmp_path / FILE_NAME).read_bytes())
    stored[first_byte : first_byte + 7000] = b"not a database" * 500
    (tmp_path / FILE_NAME).write_bytes(stored)
    with pytest.raises(HullprintError, match="Restore it"), open_state(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == stored


def test_a_later_schema_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(HullprintError, match="later Hullprint"), open_state(tmp_path):
        pass


@pytest.mark.parametrize(
    ("limits", "passages", "pictured"),
    [({}, 3, 2), ({"passage_days": 100}, 2, 2), ({"passages": 1}, 1, 1), ({"pictures_mb": 1e-6}, 3, 0)],
)
def test_retention_takes_the_oldest_passages_and_pictures_and_no_vessel(database, limits, passages, pictured):
    harbour = Harbour(database)
    for colour in (RED, GREEN, BLUE):
        harbour.sail(colour)
    with database:
        database.execute("UPDATE passages SET last_at = '2020-01-01T00:00:00.000Z' WHERE rowid = 1")
        first = "(SELECT min(number) FROM observations)"
        database.execute(f"UPDATE observations SET at = '2020-01-01T00:00:00.000Z' WHERE number = {first}")
    Retention(database, Limits(**limits)).prune()
    assert [one for (one,) in database.execute("SELECT vessel_id FROM passages ORDER BY rowid")] == harbour.ids()[
        -passages:
    ]
    assert database.execute("SELECT count(*) FROM observations WHERE NOT is_lasting").fetchone()[0] == pictured
    harbour.sail(RED)
    assert harbour.verdicts()[-1] == ("matched", 0)


def test_a_former_id_outlasts_the_passage_that_it_was_made_for(database):
    harbour = Harbour(database, identity={"most_views": 1})
    for colour in (RED, GREEN, BLUE):
        harbour.sail(colour)
    red, green, _ = harbour.ids()
    gallery = harbour.gallery
    Corrections(gallery).assign(harbour.of_kind("identity")[1]["track_id"], red)
    Retention(database, Limits(passages=1)).prune()
    with gallery.transaction():
        Identities(gallery).derive_all()
    assert gallery.vessels.all_ids(red) == [red, green]


def test_a_clock_that_jumps_ahead_expires_nothing_even_after_a_restart(database, monkeypatch):
    Harbour(database).sail(RED)
    limits = Limits(passage_days=1)
    running = Retention(database, limits)
    running.prune()
    jumped_s = read_metadata(database, "steady_clock_s") + 4000 * DAY_S
    monkeypatch.setattr("time.time", lambda: jumped_s)
    assert not running.prune()
    assert not Retention(database, limits).prune()


@pytest.mark.parametrize("set_before", [True, False])
def test_a_start_with_the_clock_unset_does_not_delay_retention(database, monkeypatch, set_before):
    Harbour(database).sail(RED)
    limits = Limits(passage_days=30)
    with monkeypatch.context() as unset:
        assert not (set_before and Retention(database, limits).prune())
        unset.setattr("time.time", lambda: 100)
        assert not Retention(database, limits).prune()
    with database:
        database.execute("UPDATE passages SET last_at = '2020-01-01T00:00:00.000Z'")
    assert Retention(database, limits).prune()


def test_the_passage_before_an_old_one_is_found_without_reading_all_later_ones(database):
    minute = "strftime('%Y-%m-%dT%H:%M:%fZ', '2026-01-01', ({}) || ' minutes')".format
    database.executemany(
        f"""INSERT INTO passages (track_id, camera, run, first_s, last_s, first_at, last_at, ended, data, vessel_id)
            VALUES (?1, ?1, '', 0, 0, {minute("?2")}, {minute("?3")}, 1, '', 'ferry')""",
        [("moored", 105, 130), *((str(number), 10 * number, 10 * number + 1) for number in range(2000))],
    )
    passages, steps = Gallery(database).passages, []
    database.set_progress_handler(lambda: steps.append(1), 100)
    found = [passages.previous("ferry", one).camera for one in ("10", "11", "14", "unknown")]
    assert found == ["9", "moored", "13", "1999"] and len(steps) < 30
