import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from edge.cli.evaluate.labels import NamedBox, read_mot
from edge.cli.evaluate.measures import detection_figures, idf1, retrieval_figures
from edge.cli.evaluate.passages import score_passages
from edge.cli.evaluate.replay import RecordingWorker, Replay
from edge.core.boxes import Detections
from edge.core.errors import HullprintError
from edge.synthetic.harbour import CAMERAS, FPS, PASSAGE_S, WIDTH
from edge.synthetic.ships import draw_ship
from tests.support import refusal, run

WHOLE, CUT, ELSEWHERE = np.array([[0.2, 0.5, 0.5, 0.6], [0, 0.5, 0.5, 0.6], [0.8, 0.1, 0.9, 0.2]])


def identity(at_s, vessel_id, box=WHOLE, track=None):
    data = {"camera": "quay", "track_id": str(track or at_s), "vessel_id": vessel_id, "stream_s": at_s}
    return {"type": "hullprint.identity.matched", "data": data | {"box": list(box)}}


def test_scoring_follows_merges_and_a_wrong_id_counts_even_if_corrected():
    passages = [
        (0, "anna", WHOLE),
        (100, "bert", WHOLE),
        (200, "anna", WHOLE),
        (300, "bert", CUT),
        (400, "bert", WHOLE),
    ]
    labels = [NamedBox(at + step, name, box) for at, name, box in [*passages, (500, "anna", CUT)] for step in range(9)]
    events = [
        identity(2, "a"),
        identity(102, "b"),
        identity(204, "twin"),
        {"type": "hullprint.vessel.merged", "data": {"from_vessel_id": "twin", "vessel_id": "a"}},
        identity(302, "b", CUT),
        identity(402, "a"),
        identity(404, "b", track=402),
        identity(502, "crane", ELSEWHERE),
    ]
    assert score_passages({"quay": labels}, Replay(events, {"quay": RecordingWorker(None, list(range(600)))})) == {
        "passes": 6,
        "tracked": 0.833,
        "tracks_per_pass": 1,
        "ghost_identities": 1,
        "median_wait_s": 2,
        "returns": 4,
        "wrong_matches": 1,
        "precision": 0.667,
        "recall": 0.5,
        "recall_whole": 0.5,
        "recall_partial": 0.5,
    }


def test_a_second_box_on_a_vessel_is_false_and_a_tiny_vessel_is_ignored():
    speck = [0.6, 0.6, 0.61, 0.61]
    found = Detections(np.array([WHOLE, speck, WHOLE, ELSEWHERE]), np.array([0.9, 0.8, 0.7, 0.6]))
    figures = detection_figures([(found, np.array([WHOLE, ELSEWHERE, speck])), (found[:0], WHOLE[None])])
    assert figures == {"vessels": 3, "ap50": round((1 + 2 / 3) / 3, 3)}


def test_retrieval_agrees_with_an_independent_library():
    names = np.arange(12) % 4
    scores = np.random.default_rng(0).random((12, 12))
    each = [average_precision_score(np.delete(names == names[n], n), np.delete(scores[n], n)) for n in range(12)]
    assert retrieval_figures(scores, list(map(str, names)))["map"] == pytest.approx(np.mean(each), abs=1e-3)


def test_idf1_credits_only_the_longer_piece_of_a_broken_track():
    labels = [NamedBox(frame, "anna", WHOLE) for frame in range(10)]
    assert idf1([(labels, [NamedBox(frame, str(frame < 3), WHOLE) for frame in range(10)])]) == 0.7


@pytest.mark.parametrize(
    "text",
    [
        "1,Anna,20,50,30.0,10\n",
        "\ufeffQuay, May\r\nframe;vessel;left;top;width;height\r\n;;\r\n1;ANNA;20;50;30,0;10\r\n",
        '"1"\t"anna"\t20\t50\t30\t10\t1\n2\tanna\t20\t50\t30\t10\t0\n',
        " 1  anna 20 50 30 10",
    ],
)
def test_labels_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "quay.txt").write_text(text)
    (named_box,) = read_mot(tmp_path / "quay.txt", 100, 100)
    assert (named_box.frame, named_box.name, list(named_box.box)) == (0, "anna", pytest.approx(WHOLE))


@pytest.mark.parametrize("line", ["2,anna,20,50", "0,anna,1,1,1,1", "2,anna,nan,1,1,1", "two,anna,1,1,1,1"])
def test_a_bad_label_is_named_by_its_line(tmp_path, line):
    (tmp_path / "quay.txt").write_text(f"1,anna,20,50,30,10\n{line}")
    with pytest.raises(HullprintError, match="line 2"):
        read_mot(tmp_path / "quay.txt", 100, 100)


def test_whole_numbers_may_be_written_as_floats(tmp_path):
    (tmp_path / "quay.txt").write_text("1.0,7,20,50,30,10,1.0\n2.0,7,20,50,30,10,0.0")
    assert [named_box.frame for named_box in read_mot(tmp_path / "quay.txt", 100, 100)] == [0]


@pytest.mark.parametrize("text", ['1,anna,"1,300",50,30,10', "1;anna;1.300;50,5;30;10"])
def test_a_thousands_separator_is_refused(tmp_path, text):
    (tmp_path / "quay.txt").write_text(text)
    with pytest.raises(HullprintError, match="thousands"):
        read_mot(tmp_path / "quay.txt", 100, 100)


def test_the_command_scores_labelled_videos(harbour, tmp_path):
    for name, camera in CAMERAS.items():
        (tmp_path / f"{name}.mp4").symlink_to(harbour / f"{name}.mp4")
        assert f"no {name}.txt" in refusal("edge", "evaluate", tmp_path)
        lines = []
        for ship, start_s in camera.ships.items():
            high = camera.ship_px * len(draw_ship(ship)) / draw_ship(ship).shape[1]
            for step in range(1, PASSAGE_S * FPS):
                progress = 1 - step / PASSAGE_S / FPS if camera.leftward else step / PASSAGE_S / FPS
                left = progress * (WIDTH + camera.ship_px) - camera.ship_px
                lines.append(
                    f"{start_s * FPS + step + 1},{ship},{left},{camera.waterline - high},{camera.ship_px},{high}"
                )
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    figures = json.loads(run("edge", "evaluate", tmp_path, "--json").stdout)
    assert [figures[name] for name in ("passes", "returns", "precision", "recall")] == [7, 3, 1, 1]
    assert figures["idf1"] > 0.7
