"""The state folder of a busy site, for `interfaces`. Hullprint's own code stores one day, and SQL repeats that day.

A day has 250 new vessels with three passages each, and ten passages of each of 20 ferries. The shares of doubtful
comparisons and of painted names are those of the canal's week. The pictures and the embeddings are of painted boxes,
and so are far smaller than real ones.
"""

import random
import shutil
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from string import ascii_uppercase
from uuid import UUID

import numpy as np

from edge.alerts.watchlist import Watchlist
from edge.core.assertions import Claim
from edge.core.events import Crossing, LineData, ReadText, TrackData, shifted, timestamp
from edge.core.local_time import read_period
from edge.core.pictures import as_jpeg
from edge.core.settings import CameraSettings
from edge.identity.claims import placing
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.register.statements import Statements
from edge.register.types import derive_types
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.comparisons import StoredCandidate
from edge.store.database import FILE_NAME, connect, open_state
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.packing import pack_crops, pack_embedding, pack_readings
from edge.text.reading import Place, Reading
from edge.window.crop import Crop
from tests.edge.painted import PaintedEmbedder, description

NEW_A_DAY = 250
FERRIES = 20
BERTHS = [f"A{number}" for number in range(50)]
RECENT_DAYS = 80  # at the default limits, real observations and events are kept about this long
TYPES = ["cargo", "tanker", "tug", "passenger", "sailing"]
AREAS = {
    "lines": {"gate": [[0.5, 1], [0.5, 0]]},
    "zones": {name: [[at / 50, 0.8], [(at + 1) / 50, 0.8], [at / 50, 1]] for at, name in enumerate(BERTHS)},
    "berths": BERTHS,
}

_MARK = "dddd-dddd"  # in the ids that each day has its own of
_PAST = [
    "passages",
    "assertions",
    "tracks",
    "vessels",
    "text_keys",
    "crossings",
    "visits",
    "stays",
    "watched",
    "alerts",
]
_PAST += ["observations", "crops", "embeddings", "media"]
_RECENT = ["text_patches", "comparisons", "candidates", "events"]
_WITH_FERRIES = {"assertions", "tracks", "vessels", "text_keys", "observations", "crops", "embeddings"}
_FRAME = {"box": [0.1, 0.5, 0.4, 0.7], "width": 180, "height": 60}


def names(count, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(ascii_uppercase, k=rng.randint(5, 9))) for _ in range(count)]


def list_file(count, seed):
    """A watchlist or a fleet list."""
    rows = (f"{name},{230_000_000 + 100_000 * seed + number}" for number, name in enumerate(names(count, seed)))
    return "\n".join(["name,mmsi", *rows]).encode()


def fill(state, days):
    """Up to yesterday. Every whole month but the last is closed."""
    today = datetime.now(UTC).date()
    model = state.with_name("model day")
    with open_state(state) as database:
        write_metadata(database, node="site", model_id=PaintedEmbedder.model_id, time_zone="UTC")
        ferries = _Day(Gallery(database), today).add_ferries()
    shutil.copytree(state, model)
    with open_state(model) as database:
        database.execute("PRAGMA synchronous = OFF")
        _Day(Gallery(database), today).add_traffic(ferries)
    with closing(connect(state)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -1000000")
        database.execute("ATTACH ? AS model", (str(model / FILE_NAME),))
        with database:
            for ago in range(days, 0, -1):
                _repeat(database, today, today - timedelta(ago), days - ago + 1, ago <= RECENT_DAYS)
                (state / "evidence" / str(today - timedelta(ago))).mkdir(parents=True)
            database.execute("DELETE FROM stale_berths")
            # Only the last day's frames are on the disk.
            for (path,) in database.execute("SELECT path FROM media WHERE at >= ?", (str(today - timedelta(1)),)):
                shutil.copy(next((model / "evidence" / str(today)).iterdir()), state / path)
        database.execute("DETACH model")
        _add_lists_and_bills(Gallery(database), today, days)
    shutil.rmtree(model)


def _repeat(database, model_day, day, number, is_recent):
    for table in _PAST + _RECENT * is_recent:
        columns = database.execute(f"PRAGMA table_info({table})").fetchall()
        values = {one["name"]: _moved(table, one["name"], one["type"]) for one in columns}
        marked = " || ".join(f"coalesce({one}, '')" for one in ("track_id", "vessel_id", "id") if one in values)
        condition = f"instr({marked}, '{_MARK}')" if table in _WITH_FERRIES else "true"
        if not is_recent and table in ("observations", "crops", "embeddings"):  # only the views are left
            condition += " AND track_id IN (SELECT track_id FROM model.tracks WHERE verdict = 'new')"
            values |= {"is_lasting": "1"} if table == "observations" else {}
        query = f"INSERT INTO main.{table} SELECT {', '.join(values.values())} FROM model.{table} WHERE {condition}"
        moves = {"mark": f"{number:04x}-dddd", "then": str(model_day), "day": str(day), "number": number}
        database.execute(query, moves | {"earlier_us": (model_day - day).days * 86_400_000_000})
    database.execute(
        """INSERT INTO main.vessel_words (rowid, words)
           SELECT rowid + ?1 * 10000, replace(words, 'dddd', printf('%04x', ?1)) FROM model.vessel_words
           WHERE rowid > ?2""",
        (number, FERRIES),
    )


def _moved(table, column, kind):
    """SQL for the column's value on another day."""
    if column in ("number", "comparison", "sequence"):  # the review counts its recent decisions by their numbers
        return f"{column} + :number * {1000 if table in ('comparisons', 'candidates') else 10_000}"
    special = {"clock": "clock - :earlier_us", "act": "act || :number", "run": "run || :number"}
    special["id"] = f"iif(instr(id, '{_MARK}'), replace(id, '{_MARK}', :mark), id || :number)"
    special["stay_id"] = "stay_id || :number"
    return special.get(column) or (
        f"""replace(replace("{column}", '{_MARK}', :mark), :then, :day)""" if kind == "TEXT" else column
    )


def _add_lists_and_bills(gallery, today, days):
    Watchlist(gallery).import_csv(list_file(5 * days, 1), "")
    import_fleet(gallery, list_file(10 * days, 2), "", False)
    derive_types(gallery)
    for month in sorted({f"{today - timedelta(ago):%Y-%m}" for ago in range(1, days + 1)})[:-2]:
        Statements(gallery, UTC).close(read_period(None, None, UTC, month))
    # A late correction, which later statements carry as an adjustment.
    query = "SELECT id FROM vessels WHERE number > ? ORDER BY number LIMIT 2"
    Corrections(gallery).merge(*(one for (one,) in gallery.sql.execute(query, (FERRIES,)).fetchall()))


class _Day:
    def __init__(self, gallery: Gallery, day: date):
        self._gallery = gallery
        self._start = f"{day}T00:00:00.000Z"
        self._rng = random.Random(len(gallery.vessels))
        self._seen = []  # pairs of a vessel and its view
        self._picture = np.full((60, 180, 3), 90, np.uint8)

    def add_ferries(self):
        gallery = self._gallery
        with gallery.transaction():
            for camera in ("east", "west"):
                gallery.places.note(CameraSettings(name=camera, source="none", **AREAS))
            for name in names(FERRIES, 3):
                vessel_id, track_id = (str(UUID(int=self._rng.getrandbits(128))) for _ in range(2))
                self._observe(track_id)
                self._found(vessel_id, track_id)
                Corrections(gallery).edit(vessel_id, name=f"Ferry {name.title()}")
            gallery.sql.execute("DELETE FROM outbox")
        return self._seen

    def add_traffic(self, ferries):
        gallery, rng = self._gallery, self._rng
        self._seen = list(ferries)
        vessels = [(self._new_id(), name) for name in names(NEW_A_DAY, 4)]
        order = 3 * vessels + 10 * list(zip([one for one, _ in ferries], names(FERRIES, 3), strict=True))
        rng.shuffle(order)
        with gallery.transaction():
            for camera in ("east", "west"):
                gallery.watched.extend(
                    gallery.watched.begin(camera, self._start, "clear"), shifted(self._start, 86_340)
                )
            track_ids = [self._pass(one, name, number) for number, (one, name) in enumerate(order)]
            for (first, _), (second, _) in zip(vessels[:2], vessels[2:4], strict=True):
                Corrections(gallery).merge(first, second)
            for vessel_id, name in vessels[4::5]:
                Corrections(gallery).edit(vessel_id, name=f"{rng.choice(['Anna', 'Santa', 'Sea'])} {name.title()}")
        for track_id in track_ids:
            gallery.media.add(track_id, "frame", as_jpeg(self._picture), timestamp(), timestamp(), _FRAME)

    def _pass(self, vessel_id, name, number):
        gallery, rng = self._gallery, self._rng
        traits = random.Random(name)
        track_id, at_s = self._new_id(), 600 + 80 * number
        direction = rng.choice(["left_to_right", "right_to_left"])
        texts = [ReadText(text=name, kind="text", score=0.95)] * (rng.random() < 0.2)
        seen = TrackData(
            camera=rng.choice(["east", "west"]),
            track_id=track_id,
            vessel_id=vessel_id,
            box=(0.1, 0.5, 0.4, 0.7),
            stream_s=at_s,
            seen_at=shifted(self._start, at_s),
            zones=[],
            crossings=[Crossing(line="gate", direction=direction)],
            texts=texts,
            heading=direction,
        )
        is_moored = number % 12 == 0
        last_s = at_s + (3600 if is_moored else 30)
        left = seen.model_copy(update={"seen_at": shifted(self._start, last_s)})
        gallery.passages.record(seen, at_s, at_s)
        gallery.passages.record(left, at_s, last_s, ended=True)
        self._observe(track_id)
        alike = rng.sample(self._seen, 3)
        if own := [one for one in self._seen if one[0] == vessel_id]:
            is_uncertain = rng.random() < 0.1
            probability = rng.uniform(0.3, 0.7) if is_uncertain else 1 - rng.random() ** 4 / 5
            alike[0] = own[0]
            claim = placing(track_id, vessel_id, "matched", "models", probability=probability, sure=probability > 0.95)
            Identities(gallery).say(
                [placing(track_id, None, "uncertain", "models") if is_uncertain else claim], track_id
            )
        else:
            probability = rng.random() / 2
            self._found(vessel_id, track_id)
        chances = probability, (1 - probability) * rng.random() / 3, (1 - probability) * rng.random() / 10
        candidates = [StoredCandidate(one, p, view, [1.0] * 10) for (one, view), p in zip(alike, chances, strict=True)]
        gallery.comparisons.keep(
            track_id, [1.0] * 10, candidates, sum(p > 0.02 for p in chances) * (probability < 0.99)
        )
        if texts:
            slots = tuple({one: 0.99, "0": 0.005, "8": 0.002, "B": 0.001} for one in name)
            readings = pack_readings([Reading(name, slots, "text", Place(0.2, 0.5, 0.1, 12))])
            Identities(gallery).say([Claim("reads", track_id, value=readings, source="paint")], track_id)
            gallery.observations.keep_patches(track_id, [as_jpeg(self._picture)])
        if traits.random() < 0.1:
            sent = {"mmsi": traits.randrange(211_000_000, 212_000_000), "name": name, "ship_type": traits.choice(TYPES)}
            Identities(gallery).say([Claim("sends", track_id, value=sent | {"sure": True}, source="ais")], track_id)
        named = gallery.vessels.with_names(seen)
        crossing = LineData(**named, area="gate", direction=direction, direction_name=None)
        gallery.crossings.add(crossing)
        for kind, data in (("track.started", seen), ("line.crossed", crossing), ("track.ended", left)):
            gallery.outbox.add(kind, data)
        if is_moored:
            visit = gallery.visits.begin(seen, BERTHS[number // 12 % len(BERTHS)], True, seen.box)
            gallery.visits.end(visit, left, True)
        if number % 40 == 0:
            gallery.alerts.add(track_id, "watchlist", "It is on the watchlist")
        return track_id

    def _found(self, vessel_id, track_id):
        enrols = Claim("enrols", None, vessel_id, value=track_id, source="models")
        Identities(self._gallery).say([enrols, placing(track_id, vessel_id, "new", "models")], track_id)
        self._seen.append((vessel_id, track_id))

    def _observe(self, track_id):
        embedding = pack_embedding(PaintedEmbedder.model_id, description([self._rng.random() for _ in range(3)]))
        self._gallery.observations.keep(track_id, pack_crops([Crop.of_photograph(self._picture)]), embedding)

    def _new_id(self):
        whole = str(UUID(int=self._rng.getrandbits(128)))
        return whole[:4] + _MARK + whole[13:]
