"""YAML as people type it."""

from datetime import UTC, datetime

import pytest

from edge.core.errors import HullprintError
from edge.core.settings import read_site

CAMERA = "cameras:\n  - name: quay\n    source: quay.mp4\n"
POSE = CAMERA + "    pose: {latitude: 54.30, longitude: 010.10, height_m: 025, field_of_view: 060, heading: %s}"
LOOK_LIKE_NUMBERS = ["012345", "12:34", "1.10", "1.5", "7", "1_000", "0x1F", "0b11", "1.0e+3", "-0", "12:34.5"]
LOOK_LIKE_OTHERS = ["no", "ON", "true", "2026-06-01", "2026-13-45", "=", "<<"]


def site(tmp_path, text):
    (tmp_path / "site.yaml").write_text(text)
    return read_site(tmp_path / "site.yaml", {}, [])


@pytest.mark.parametrize("text", [*LOOK_LIKE_NUMBERS, *LOOK_LIKE_OTHERS, "+49", ".5", ".inf"])
def test_a_password_is_what_was_typed(tmp_path, text):
    assert site(tmp_path, f"mqtt:\n  password: {text}").mqtt.password.get_secret_value() == text


@pytest.mark.parametrize("text", ["012", "12:34", "1.10", "7", "no", "2026-06-01"])
def test_a_name_is_what_was_typed(tmp_path, text):
    read = site(tmp_path, f"node: {text}\n{CAMERA}    lines:\n      {text}: [[0, 0], [.5, 1.00]]")
    assert (read.node, read.cameras[0].lines) == (text, {text: ((0, 0), (0.5, 1))})


@pytest.mark.parametrize(("text", "heading"), [("040", 40), ("-040", -40), ("+090", 90), ("040.50", 40.5)])
def test_a_number_with_leading_zeros_is_decimal(tmp_path, text, heading):
    pose = site(tmp_path, POSE % text).cameras[0].pose
    assert (pose.heading, pose.longitude, pose.height_m, pose.field_of_view) == (heading, 10.1, 25, 60)


def test_yamls_other_ways_to_write_a_value_are_read(tmp_path):
    read = site(
        tmp_path,
        """
        threads: 010
        limits: {passages: 1.0e+6, waiting_events: 2_000, picture_days: ~, least_free_mb: off}
        track: {most_tracks: 0x10, moored_lost_s: 2:30}
        web: {enabled: No}
        ais: {start: 2026-6-1 14:00:00 +2, day_first: on}
        cameras:
          - &first {name: a, source: a.mp4, folder_fps: 2}
          - &second {<<: *first, name: b}
          - {<<: *second, name: c}
        threads: 010
        """,
    )
    limits = read.limits
    assert (limits.passages, limits.waiting_events, limits.picture_days, limits.least_free_mb) == (10**6, 2000, None, 0)
    assert (read.threads, read.track.most_tracks, read.track.moored_lost_s) == (10, 16, 150)
    assert (read.web.enabled, read.ais.day_first) == (False, True)
    assert read.ais.start == datetime(2026, 6, 1, 12, tzinfo=UTC)
    assert [(one.name, one.folder_fps) for one in read.cameras] == [("a", 2), ("b", 2), ("c", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERA + CAMERA.replace("quay", "lock"), "'cameras' twice, at lines 1 and 4"),
        (CAMERA + "    name: lock\n    source: lock.mp4", r"'name' twice, at lines 2 and 4.*'- '"),
        ("mqtt:\n  password: hunter2\n  'password': hunter3", "'password' twice, at lines 2 and 3"),
        ("mqtt:\n  password: &hunter2\n", "line 2.*quotes"),
        (POSE % "5:30", "heading.*valid number"),
        ("threads: yes", "threads.*valid integer"),
    ],
    ids=range(6),
)
def test_what_would_be_dropped_or_misread_is_refused(tmp_path, text, message):
    with pytest.raises(HullprintError, match=message) as refused:
        site(tmp_path, text)
    assert "hunter" not in str(refused.value)
