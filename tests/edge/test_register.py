"""The register through the API and the command line: filters, pages, counts and CSV."""

import csv
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from edge.cli.main import app
from edge.core.errors import HullprintError
from edge.core.local_time import Period, read_period, steps
from edge.identity.corrections import Corrections
from edge.register import reports
from edge.spreadsheets.tables import csv_lines
from edge.store.database import open_state
from tests.edge.painted import BLUE, GREEN, RED, STEP_S, Harbour
from tests.edge.test_crossings import box, course
from tests.edge.test_web import client

ROME = ZoneInfo("Europe/Rome")
CAMERAS = [
    {
        "name": "east",
        "source": "none",
        "lines": {"gate": [[0.5, 1], [0.5, 0]]},
        "directions": {"gate": {"left_to_right": "inbound", "right_to_left": "outbound"}},
        "zones": {"basin": [[0.6, 0], [0.8, 0], [0.8, 1], [0.6, 1]]},
    },
    {"name": "west", "source": "none", "zones": {"A1": [[0.4, 0], [0.6, 0], [0.6, 1], [0.4, 1]]}, "berths": ["A1"]},
]


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    """In Rome's time: red comes in at 23:59 on 30 June. On 1 July a small boat comes in and turns back at 00:59,
    blue goes out at 01:59, and red moors at 02:59."""
    with open_state(tmp_path_factory.mktemp("state")) as database:
        start = datetime(2026, 6, 30, 21, 59, tzinfo=UTC)
        harbour = Harbour(database, start=start, cameras=CAMERAS, time_zone="Europe/Rome", stays={"arrival_s": 8})
        trips = [(RED, 0.2, (0.1, 0.9)), (GREEN, 0.1, (0.3, 0.58, 0.3)), (BLUE, 0.2, (0.9, 0.1))]
        for hour, (colour, length, middles) in enumerate(trips):
            harbour.now_s = 3600 * hour
            for middle in course(*middles):
                harbour.show((colour, box(middle, length)))
            harbour.wait(6)
        harbour.now_s = 3600 * 3
        for middle in course(0.1, 0.5) + [0.5] * round(30 / STEP_S):
            harbour.show((RED, box(middle)), camera="west")
        Corrections(harbour.gallery).edit(harbour.ids()[0], name="=Möwe")
        harbour.tracks = [one["track_id"] for one in harbour.of_kind("track.started")]
        yield harbour


@pytest.fixture(scope="module")
def api(harbour):
    return client(harbour)


def rows(response, delimiter=","):
    assert response.content.startswith("\ufeff".encode())
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")), delimiter=delimiter))


def hullprint(harbour, *arguments):
    done = CliRunner().invoke(app, [*arguments, "--state", str(harbour.site.state)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [0, 1, 2, 3]),
        ("camera=west", [3]),
        ("since=2026-06-30&until=2026-06-30", [0]),
        ("since=2026-07-01&until=2026-07-01T02:00", [1, 2]),
        ("since=2026-06-30T23:00:00Z", [2, 3]),
        ("since=2026-07-01T01:00:00+02:00", [2, 3]),
        ("line=gate", [0, 1, 2]),
        ("line=gate&camera=west", []),
        ("direction=outbound", [1, 2]),
        ("direction=left_to_right&line=gate&since=2026-07-01", [1]),
        ("zone=basin", [0, 2]),
        ("zone=basin&direction=inbound", [0]),
        ("zone=A1", [3]),
        ("vessel_id={red}", [0, 3]),
        ("vessel_id={red}&line=gate", [0]),
        ("vessel_id={red}&zone=A1", [3]),
        ("vessel_id={red}&since=2026-07-01", [3]),
    ],
)
def test_a_filter_gives_the_same_passages_in_pages_as_csv_and_as_counts(harbour, api, monkeypatch, query, expected):
    query = query.format(red=harbour.ids()[0])
    tracks = [harbour.tracks[index] for index in expected]
    paged = []
    while page := api.get(f"/api/passages?{query}&limit=1&after={paged[-1] if paged else ''}").json():
        paged.append(page[0]["track_id"])
    assert paged == tracks[::-1]
    monkeypatch.setattr(reports, "PAGE_SIZE", 1)
    assert [one["track_id"] for one in rows(api.get(f"/api/passages.csv?{query}"))] == tracks
    for step in ("hour", "day"):
        assert sum(one["passages"] for one in api.get(f"/api/counts?{query}&by={step}").json()) == len(tracks)


def test_the_csv_has_every_crossing_that_was_published_in_the_sites_time(harbour, api):
    crossings = rows(api.get("/api/crossings.csv"))
    assert [one["crossed_at"] for one in crossings] == [one["seen_at"] for one in harbour.of_kind("line.crossed")]
    assert [(one["crossed_local"][5:16], one["direction"], one["name"]) for one in crossings] == [
        ("06-30 23:59", "inbound", "'=Möwe"),
        ("07-01 00:59", "inbound", ""),
        ("07-01 00:59", "outbound", ""),
        ("07-01 01:59", "outbound", ""),
    ]
    red, small, *_ = rows(api.get("/api/passages.csv?separator=semicolon"), ";")
    assert (red["crossings"], red["visited_zones"], red["dwell_s"]) == ("gate left_to_right", "basin", "4,0")
    assert (small["vessel_id"], small["direction"]) == ("", "inbound / outbound")


def test_crossings_are_counted_by_local_day_and_direction(api):
    assert [list(one.values()) for one in rows(api.get("/api/counts.csv?since=2026-06-29"))] == [
        ["2026-06-29 00:00:00", "0", "0", "0"],
        ["2026-06-30 00:00:00", "1", "1", "0"],
        ["2026-07-01 00:00:00", "3", "1", "2"],
    ]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("open=true", 1),
        ("since=2026-08-01", 1),
        ("until=2026-06-30", 0),
        ("berth=A1", 1),
        ("unsure=true", 0),
        ("vessel_id={0}", 1),
        ("vessel_id={1}", 0),
    ],
)
def test_stays_are_filtered(harbour, api, query, count):
    query = query.format(*harbour.ids())
    assert [one["name"] for one in api.get(f"/api/stays?{query}").json()] == ["=Möwe"] * count
    assert [one["berth"] for one in rows(api.get(f"/api/stays.csv?{query}"))] == ["A1"] * count


@pytest.mark.parametrize(
    "route",
    [
        "passages.csv?camra=east",
        "passages?since=01/07/2026",
        "passages?since=2026-07-02&until=2026-06-01",
        "passages?after=unknown",
        "passages.csv?until=soon",
        "passages.csv?vessel_id=unknown",
        "counts?by=hour&since=1999-01-01",
        "stays?line=gate",
        "passages?lines=gate",
        "passages?camera=north",
        "crossings?direction=up",
        "stays?berth=basin",
        "statement?since=2026-06-01",
        "statement?month=June",
        "vessels?typ=tug",
        "alerts?camera=east",
        "statement.csv?month=2026-06&until=2026-06-05",
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(api, route):
    answer = api.get(f"/api/{route}")
    assert 400 <= answer.status_code < 500 and answer.json()["detail"]


def test_a_misspelt_name_is_refused_with_the_right_one(harbour):
    done = CliRunner().invoke(app, ["register", "crossings", "--line", "Gate", "--state", str(harbour.site.state)])
    assert "no line 'Gate'. Did you mean 'gate'?" in str(done.exception) + done.output


def test_a_download_has_its_dates_in_its_name_and_an_mmsi_its_zeros(harbour, api):
    Corrections(harbour.gallery).edit(harbour.ids()[1], mmsi="002111234")
    answer = api.get("/api/crossings.csv?month=2026-07")
    assert "crossings-2026-07-01-to-2026-07-31.csv" in answer.headers["Content-Disposition"]
    assert rows(answer)[-1]["mmsi"] == "002111234"
    assert rows(api.get("/api/crossings.csv?spreadsheet=true"))[-1]["mmsi"] == '="002111234"'


def test_only_text_that_a_spreadsheet_would_change_is_written_as_a_formula():
    changed, others = ["007", "12-3", "1E5", "1234567890123456"], ["7", "VE 007", '0"&A1&"', "2026-06-30 14:00:05", 0.5]
    (cells,) = csv.reader(csv_lines([changed + others], for_spreadsheet=True))
    assert cells == [f'="{one}"' for one in changed] + list(map(str, others))


def test_traffic_counts_vessels_and_gives_a_range_for_those_without_an_id(api):
    traffic = api.get("/api/traffic?since=2026-07-01").json()
    counts = [traffic[name] for name in ("passages", "vessels", "fewest_vessels", "most_vessels", "new", "returning")]
    assert counts == [3, 2, 2, 3, 1, 1]
    assert api.get("/api/traffic").json()["most_frequent"][0].items() >= {"name": "=Möwe", "passages": 2}.items()
    assert api.get("/api/traffic?line=gate").json()["passages"] == 3


def test_a_parameter_against_caching_is_ignored(api):
    assert api.get("/api/passages?_=1700000000").json() == api.get("/api/passages").json() != []


def test_the_commands_give_what_the_api_gives_in_the_zone_that_the_daemon_ran_with(harbour, api, tmp_path):
    day = ["--since", "2026-07-01", "--until", "2026-07-01"]
    for kind in ("passages", "crossings", "stays", "counts", "statement"):
        hullprint(harbour, "register", kind, *day, "--csv", str(tmp_path / "out.csv"))
        download = api.get(f"/api/{kind}.csv?since={day[1]}&until={day[1]}&spreadsheet=true")
        assert (tmp_path / "out.csv").read_bytes() == download.content
    assert len(hullprint(harbour, "gallery", "export", *day).splitlines()) == 1 + 3
    lines = hullprint(harbour, "register", "crossings", "--vessel", "=Möwe", "--json").splitlines()
    assert list(map(json.loads, lines)) == api.get("/api/crossings?until=2026-06-30").json()
    assert "3 passages, 1 of them unidentified" in hullprint(harbour, "register", "traffic", *day)
    assert "\nUnsure\n" in hullprint(harbour, "register", "statement", "--month", "2026-07")
    table = hullprint(harbour, "register", "stays", "--open").splitlines()
    assert table[1].index("A1") == table[0].index("berth")


def test_a_drawn_zone_can_be_a_berth_and_a_drawn_line_has_its_words(database):
    api = client(Harbour(database))
    api.put("/api/cameras/east/zones/B2", json={"points": [[0, 0], [1, 0], [1, 1]], "berth": True}).raise_for_status()
    line = {"points": [[0, 0], [1, 1]], "directions": {"right_to_left": "up"}}
    api.put("/api/cameras/east/lines/sill", json=line).raise_for_status()
    assert api.put("/api/cameras/east/lines/sill", json=line | {"berth": True}).status_code == 400
    east = api.get("/api/register").json()["cameras"][0]
    assert (east["berths"], east["lines"]) == (["B2"], {"sill": {"left_to_right": None, "right_to_left": "up"}})


@pytest.mark.parametrize(
    ("day", "zone", "hours", "first"),
    [
        ("2026-03-29", ROME, 23, "2026-03-28T23:00:00.000Z"),
        ("2026-10-25", ROME, 25, "2026-10-24T22:00:00.000Z"),
        ("2026-7-1", ZoneInfo("Asia/Kolkata"), 24, "2026-06-30T18:30:00.000Z"),
    ],
)
def test_a_local_day_has_the_hours_that_its_clocks_give_it(day, zone, hours, first):
    period = read_period(day, day, zone)
    parts = [part for _, part in steps(period, "hour", zone)]
    assert (len(parts), period.since) == (hours, first)
    assert [part for _, part in steps(period, "day", zone)] == [period] == [Period(parts[0].since, parts[-1].until)]


@pytest.mark.parametrize("text", ["2026", "2026-07", "2026-W27", "2026-02-30", "1782820000", "14:00"])
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(HullprintError, match="not a date"):
        read_period(text, None, ROME)
