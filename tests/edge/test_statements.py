"""A staged month of a marina behind a lock, whose statement is compared with what really happened.

October 2025 in Rome, where the clocks go back on the 26th. Boats are painted, and are shown only around their
movements and the starts of the daemon. The quiet time between those is stored as watched.
"""

import json
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from edge.app.camera_renames import follow_renames
from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.local_time import read_period
from edge.core.settings import CameraSettings
from edge.identity.corrections import Corrections
from edge.identity.expiry import forget_unseen
from edge.identity.moorings import MooringClues
from edge.register.statements import Statements
from edge.register.traffic import traffic
from edge.spreadsheets.tables import Tables
from edge.store.database import open_state
from edge.store.register import Register
from edge.store.register_filter import Filter
from tests.edge.painted import BLUE, GREEN, RED, STEP_S, Harbour
from tests.edge.test_crossings import box, course
from tests.edge.test_register import rows
from tests.edge.test_web import client

ROME = ZoneInfo("Europe/Rome")
OCTOBER, NOVEMBER = (read_period(None, None, ROME, month) for month in ("2025-10", "2025-11"))
TEAL = (0, 255, 255)
LANES = {"A1": 0.3, "A2": 0.6, "A3": 0.9}  # the waterline of each berth
CAMERAS = [
    {
        "name": "lock",
        "source": "none",
        "lines": {"gate": [[0.5, 1], [0.5, 0]]},
        "directions": {"gate": {"left_to_right": "in", "right_to_left": "out"}},
    },
    {
        "name": "pontoon",
        "source": "none",
        "zones": {name: [[0.5, y - 0.1], [0.9, y - 0.1], [0.9, y + 0.1], [0.5, y + 0.1]] for name, y in LANES.items()},
        "berths": list(LANES),
    },
]


def at(text):
    """A day and an hour of October, or of another month."""
    return datetime.strptime(f"2025-{'' if '-' in text else '10-'}{text}", "%Y-%m-%d %H:%M").replace(tzinfo=ROME)


def nights(first, last):
    return [str(date(2025, 10, day)) for day in range(first, last + 1)]


class Run(Harbour):
    """One run of the daemon, live or on a recording. `moored` has the berth of each boat that lies there."""

    def __init__(self, database, start, moored, file=None):
        settings = {"stays": {"arrival_s": 4, "absent_s": 20}, "track": {"lost_s": 1}, "time_zone": "Europe/Rome"}
        super().__init__(database, start=at(start).astimezone(UTC), cameras=CAMERAS, **settings)
        self.listeners.append(MooringClues(self.gallery))
        self.file = file
        self.moored = dict(moored)
        self.frames("lock", [[]])
        self.frames("pontoon", [[]] * 14)

    def frames(self, camera, moving):
        for boats in moving:
            lying = [(colour, box(0.7, waterline=LANES[berth])) for colour, berth in self.moored.items()]
            self.show(*(lying if camera == "pontoon" else []), *boats, camera=camera)

    def until(self, time):
        """Nothing moves, and both cameras watch."""
        self.frames("pontoon", [[]])
        since = timestamp(self.start + timedelta(seconds=self.now_s - 60))
        self.now_s = (at(time) - self.start).total_seconds()
        with self.gallery.transaction():
            for camera in CAMERAS:
                number = self.gallery.watched.begin(camera["name"], max(since, timestamp(self.start)), "clear")
                self.gallery.watched.extend(number, timestamp(at(time)))
        self.frames("pontoon", [[]])
        return self

    def lock(self, colour, direction, length=0.2):
        middles = course(-0.1, 1.1, step=0.05)[:: 1 if direction == "in" else -1]
        self.frames("lock", [[(colour, box(middle, length))] for middle in middles] + [[]] * 4)
        return self

    def arrive(self, colour, berth):
        self.lock(colour, "in")
        middles = course(0.15, 0.7, step=0.05) + [0.7] * round(24 / STEP_S)
        self.frames("pontoon", [[(colour, box(middle, waterline=LANES[berth]))] for middle in middles])
        self.moored[colour] = berth
        return self

    def leave(self, colour):
        waterline = LANES[self.moored.pop(colour)]
        middles = course(0.7, -0.1, step=0.05)
        self.frames("pontoon", [[(colour, box(middle, waterline=waterline))] for middle in middles] + [[]] * 4)
        return self.lock(colour, "out")

    def stop(self):
        for camera in CAMERAS:
            self.pipeline.end_tracks(camera["name"])
        self.tick()
        return self

    def name(self, name):
        """The vessel that was enrolled last."""
        Corrections(self.gallery).edit(self.ids()[-1], name=name)
        return self


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """The state, and the statement of October before its first outage was filled."""
    with open_state(tmp_path_factory.mktemp("state")) as database:
        run = Run(database, "09-28 12:00", {})
        run.until("09-29 17:00").arrive(RED, "A1").name("Resident")
        run.until("03 18:00").arrive(GREEN, "A2").name("Guest")
        run.until("04 09:00").lock(BLUE, "in").name("Barge").lock(BLUE, "out")
        run.until("05 23:58")  # it is killed, and is back after midnight
        run = Run(database, "06 00:03", run.moored).until("08 12:00").stop()
        # Nothing is watched for three days. The guest leaves on the 9th, and the barge passes on the 10th.
        run = Run(database, "11 12:00", {RED: "A1"}).until("12 10:00").lock(GREEN, "in", length=0.08)
        run.until("15 12:00").stop()
        # Nor for two more, of which there is no recording.
        run = Run(database, "17 12:00", run.moored).until("25 20:00").arrive(GREEN, "A3")
        run.until("26 20:00").leave(GREEN)
        # The barge has been repainted, and gets a second id.
        run.until("28 09:00").lock(TEAL, "in").name("Repainted")
        run.until("11-02 10:00").leave(RED).until("12-01 00:00").stop()
        before = Statements(run.gallery, ROME).statement(OCTOBER)

        both = {RED: "A1", GREEN: "A2"}
        recording = Run(database, "08 11:00", both, "outage.mp4").until("09 10:00").leave(GREEN)
        recording.until("10 10:00").lock(BLUE, "out").until("11 13:00").stop()
        Run(database, "04 08:59", both, "again.mp4").until("04 09:00").lock(BLUE, "in").lock(BLUE, "out").stop()
        yield run, before


@pytest.fixture
def run(staged):
    """What a test changes is rolled back."""
    run = staged[0]
    run.gallery.sql.execute("BEGIN")
    yield run
    run.gallery.sql.rollback()


def summary(statement, section="billed", items=("crossings", "nights")):
    counts = Counter()
    for vessel in statement["vessels"]:
        for line in vessel[section]:
            if line["item"] in items:
                counts[vessel["name"], line["direction"] or line["item"]] += line["quantity"]
    return dict(counts)


def unsure_nights(statement):
    return {
        vessel["name"]: dates
        for vessel in statement["vessels"]
        if (dates := [d for one in vessel["unsure"] for d in one["dates"]])
    }


def vessel_id(run, name):
    return run.gallery.vessels.named(name)[0]


def test_what_an_outage_has_hidden_is_unsure_and_not_billed(staged):
    _, before = staged
    assert unsure_nights(before) == {"Resident": nights(8, 10) + nights(15, 16), "Guest": nights(8, 10)}
    assert (summary(before)["Resident", "nights"], summary(before)["Guest", "nights"]) == (26, 5 + 1)


def test_the_month_has_each_vessels_true_crossings_and_nights_or_says_which_are_unsure(run):
    statement = Statements(run.gallery, ROME).statement(OCTOBER)
    assert summary(statement) == {
        ("Resident", "nights"): 31 - 2,
        ("Guest", "nights"): 6 + 1,
        ("Guest", "in"): 2,
        ("Guest", "out"): 2,
        ("Barge", "in"): 1,
        ("Barge", "out"): 2,
        ("Repainted", "in"): 1,
    }
    assert summary(statement, "unsure") == {("Resident", "nights"): 2, (None, "in"): 1}
    assert unsure_nights(statement) == {"Resident": nights(15, 16)}
    outages = [(one["camera"], round(one["duration_s"] / 60, -1)) for one in statement["unwatched"]]
    assert outages == [(camera, minutes) for camera in ("lock", "pontoon") for minutes in (0, 48 * 60)]


def test_an_id_that_may_be_either_of_two_vessels_does_not_make_those_one(run):
    counted = traffic(run.gallery, Filter(OCTOBER))
    assert [counted[name] for name in ("fewest_vessels", "vessels", "most_vessels")] == [3, 4, 5]
    statements = Statements(run.gallery, ROME)
    twins = {one["vessel_id"]: one["may_be"] for one in statements.statement(OCTOBER)["vessels"] if one["may_be"]}
    assert twins
    for doubted, others in twins.items():
        assert [one["may_be"] for one in statements.statement(OCTOBER, doubted)["vessels"]] == [others]


def test_hours_are_real_ones_on_the_night_when_the_clocks_go_back(run):
    statement = Statements(run.gallery, ROME).statement(read_period("2025-10-25", "2025-10-26", ROME))
    assert summary(statement, items=["hours"]) == pytest.approx(
        {("Guest", "hours"): 25, ("Resident", "hours"): 49}, abs=0.02
    )


def test_consecutive_periods_bill_every_night_once(run):
    statements = Statements(run.gallery, ROME)
    ends = ["2025-09-01", "2025-10-01", "2025-10-04T15:30", "2025-10-26T00:00", "2025-10-26T02:30", "2025-12-01"]
    times = [read_period(one, None, ROME).since for one in ends]
    parts = [statements.statement(read_period(*pair, ROME))["totals"] for pair in pairwise(times)]
    whole = statements.statement(read_period(times[0], times[-1], ROME))["totals"]
    assert {item: sum(one[item] for one in parts) for item in whole} == pytest.approx(whole, abs=0.05)
    assert whole["nights"] == (34 - 2) + 7


def test_a_correction_to_a_closed_month_is_an_adjustment_that_is_billed_once(run):
    statements = Statements(run.gallery, ROME)
    billed = summary(statements.statement(OCTOBER))
    statements.close(OCTOBER)
    corrections = Corrections(run.gallery)
    (unidentified,) = Register(run.gallery).crossings(Filter(only_unsure=True), None, 9)
    corrections.assign(unidentified["track_id"], vessel_id(run, "Guest"))
    (last_stay, *_) = Register(run.gallery).stays(Filter(zone="A3"), None, 9)
    corrections.assign_stay(last_stay["stay_id"], vessel_id(run, "Barge"))
    run.gallery.derive_stays()
    adjustments = {("Guest", "in"): 1, ("Guest", "nights"): -1, ("Barge", "nights"): 1}
    october = statements.statement(OCTOBER)
    assert (summary(october), summary(october, "adjustments")) == (billed, adjustments)
    assert summary(statements.statement(NOVEMBER), "adjustments") == adjustments

    statements.close(NOVEMBER)
    december = read_period(None, None, ROME, "2025-12")
    assert summary(statements.statement(NOVEMBER), "adjustments") == adjustments
    assert summary(statements.statement(december), "adjustments") == {}
    with pytest.raises(HullprintError, match="closed later"):
        statements.reopen(OCTOBER)
    statements.reopen(NOVEMBER)
    assert summary(statements.statement(december), "adjustments") == adjustments


@pytest.mark.parametrize("name", ["Europe/London", "Europe/Helsinki", "Pacific/Auckland", "America/Vancouver"])
def test_a_closed_month_stays_closed_in_another_time_zone_and_its_neighbours_meet_it(run, name):
    before = Statements(run.gallery, ROME)
    whole = before.statement(read_period("2025-09-01", "2025-11-30", ROME))["totals"]
    before.close(OCTOBER)
    closed = before.statement(OCTOBER)
    run.gallery.sql.execute("UPDATE closed_periods SET is_changed = 1")
    zone = ZoneInfo(name)
    statements = Statements(run.gallery, zone)
    months = [read_period(None, None, zone, f"2025-{month}") for month in ("09", "10", "11")]
    september, october, november = map(statements.statement, months)
    assert october == closed == statements.statement(OCTOBER)
    assert (september["until"], november["since"]) == (OCTOBER.since, OCTOBER.until)
    assert summary(november, "adjustments", whole) == {} and not november["already_billed"]
    totals = {item: sum(one["totals"][item] for one in (september, october, november)) for item in whole}
    # The resident arrives at 17:00 in Rome, and so after that night's midnight in Auckland.
    assert totals == pytest.approx(whole | {"nights": whole["nights"] - (name == "Pacific/Auckland")}, abs=0.05)
    with pytest.raises(HullprintError, match="2025-10-01 00:00:00 to 2025-11-01 00:00:00 is closed already"):
        statements.close(months[1])
    statements.close(months[2])
    statements.reopen(months[2])
    statements.reopen(months[1])
    assert not statements.statement(months[1])["closed_at"]


def test_a_statement_that_overlaps_a_closed_period_says_so(run):
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    overlapping = statements.statement(read_period("2025-10-15", "2025-11-14", ROME))
    _, first, *_ = Tables(ROME).statement(overlapping)
    assert list(filter(None, first)) == ["already_billed", "2025-10-01 00:00:00", "2025-11-01 00:00:00"]
    assert [statements.statement(one)["already_billed"] for one in (OCTOBER, NOVEMBER)] == [[], []]


def test_a_merge_a_new_name_for_a_line_and_retention_adjust_nothing(run):
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    Corrections(run.gallery).merge(vessel_id(run, "Barge"), vessel_id(run, "Repainted"))
    run.gallery.places.rename("lock", "line", "gate", "sill")
    october = statements.statement(OCTOBER)
    assert (summary(october)["Barge", "in"], summary(october, "adjustments")) == (2, {})
    run.gallery.sql.execute("DELETE FROM passages WHERE last_at < '2025-10-10'")
    run.gallery.derive_stays()
    expired = statements.statement(OCTOBER)
    assert expired["has_expired"] and summary(expired) == summary(october)
    assert summary(expired, "adjustments") == summary(statements.statement(NOVEMBER), "adjustments") == {}


def test_a_camera_with_a_new_name_keeps_its_lines_of_the_statement(run, monkeypatch):
    def configure(**sources):
        cameras = [CameraSettings(name=name, source=f"rtsp://{source}") for name, source in sources.items()]
        follow_renames(run.site.state, cameras)

    monkeypatch.setattr("edge.app.camera_renames.open_state_beside_daemon", lambda _: nullcontext(run.gallery.sql))
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    before = json.dumps([statements.statement(one) for one in (OCTOBER, NOVEMBER)])
    configure(lock="me:old@recorder/?channel=1", pontoon="recorder/?channel=2")
    configure(quay="recorder/?channel=3", locks="me:new@recorder/?channel=1")
    configure(quay="recorder/?channel=3", locks="recorder/?channel=1", pontoons="recorder/?channel=2")
    after = json.dumps([statements.statement(one) for one in (OCTOBER, NOVEMBER)])
    assert after == before.replace('"lock"', '"locks"').replace('"pontoon"', '"pontoons"') != before
    tables = "SELECT one.name FROM sqlite_schema one, pragma_table_info(one.name) field WHERE field.name = 'camera'"
    for (table,) in run.gallery.sql.execute(tables).fetchall():
        assert not run.gallery.sql.execute(f"SELECT 1 FROM {table} WHERE camera IN ('lock', 'pontoon')").fetchall()


@pytest.mark.parametrize("afterwards", ["stays offline", "comes online", "is removed"])
def test_a_camera_that_never_sent_a_picture_is_unwatched(database, monkeypatch, afterwards):
    site = Harbour(database, cameras=[*CAMERAS, {"name": "stills", "source": "none", "snapshots": True}])

    def configure(time, cameras):
        monkeypatch.setattr("edge.store.watched.timestamp", lambda: timestamp(at(time)))
        site.listeners[0].set_cameras(cameras)

    def unwatched(month):
        found = Statements(site.gallery, ROME).statement(read_period(None, None, ROME, month))["unwatched"]
        return [(one["camera"], one["reason"], one["duration_s"] / 3600) for one in found]

    configure("09-30 12:00", site.site.cameras)
    if afterwards == "comes online":
        Run(database, "11-05 12:00", {}).stop()
    elif afterwards == "is removed":
        configure("11-05 12:00", [])
    assert unwatched("2025-08") == []
    assert unwatched("2025-10") == [(camera, "outage", 31 * 24 + 1) for camera in ("lock", "pontoon")]
    assert bool(unwatched("2025-12")) == (afterwards != "is removed")


def test_a_vessels_crossings_in_two_months_of_utc_are_one_line(database):
    run = Run(database, "01 01:00", {}).lock(BLUE, "in").until("01 03:00").lock(BLUE, "in").stop()  # 02:00 is 00:00 UTC
    for vessel in (None, *run.ids()):
        (found,) = Statements(run.gallery, ROME).statement(OCTOBER, vessel)["vessels"]
        assert [one["quantity"] for one in found["billed"]] == [2]


def test_a_night_that_was_still_dark_when_its_month_was_closed_is_billed_with_the_next(database):
    run = Run(database, "31 17:00", {}).arrive(RED, "A1").name("Resident").stop()
    with run.gallery.transaction():
        dusk = run.gallery.watched.cameras()["pontoon"].until
        run.gallery.watched.extend(run.gallery.watched.begin("pontoon", dusk, "dim"), timestamp(at("11-01 07:01")))
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    assert unsure_nights(statements.statement(OCTOBER)) == {"Resident": nights(31, 31)}
    Run(database, "11-01 07:00", run.moored).stop()
    assert summary(statements.statement(NOVEMBER), "adjustments") == {("Resident", "nights"): 1}


def test_a_closed_statement_keeps_its_totals_when_vessels_are_forgotten_and_an_open_one_says_so(run):
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    totals = statements.statement(OCTOBER)["totals"]
    assert not statements.statement(NOVEMBER)["has_expired"]
    forget_unseen(run.gallery, timestamp())
    run.gallery.derive_stays()
    october = statements.statement(OCTOBER)
    (nobody,) = october["vessels"]
    assert (october["totals"], nobody["vessel_id"], nobody["adjustments"]) == (totals, None, [])
    assert {one["reason"] for one in nobody["billed"]} == {"forgotten"}
    assert statements.statement(NOVEMBER)["has_expired"] and not october["has_expired"]


@pytest.mark.parametrize(
    ("dates", "cause"), [(("2025-10-31", "2025-11-05"), "closed already"), (("today",) * 2, "ended")]
)
def test_a_period_cannot_be_closed_twice_or_early(run, dates, cause):
    statements = Statements(run.gallery, ROME)
    statements.close(OCTOBER)
    with pytest.raises(HullprintError, match=cause):
        statements.close(read_period(*dates, ROME))


def test_the_api_closes_a_period_and_gives_one_vessels_statement_as_csv(staged):
    run, _ = staged
    api = client(run)
    api.post("/api/periods", json={"month": "2025-10"}).raise_for_status()
    assert [one["until"] for one in api.get("/api/periods").json()] == [OCTOBER.until]
    found = rows(api.get(f"/api/statement.csv?month=2025-10&vessel_id={vessel_id(run, 'Resident')}"))
    api.delete("/api/periods?month=2025-10").raise_for_status()
    assert [(one["section"], one["quantity"], one["dates"]) for one in found if one["item"] == "nights"] == [
        ("billed", "29", ""),
        ("unsure", "2", "2025-10-15 / 2025-10-16"),
    ]
