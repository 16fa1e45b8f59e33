"""The tables of the state's SQLite file. Released scripts never change."""

_FIRST = """
    CREATE TABLE vessels (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        enrolled_at TEXT NOT NULL,
        merged_into TEXT REFERENCES vessels (id)
    );
    CREATE TABLE views (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        vessel_id TEXT NOT NULL REFERENCES vessels (id),
        track_id TEXT NOT NULL UNIQUE,
        model_id TEXT NOT NULL,
        search_key BLOB NOT NULL,
        description BLOB NOT NULL
    );
    CREATE INDEX views_by_vessel ON views (vessel_id);
    CREATE TABLE crops (
        view_id INTEGER NOT NULL REFERENCES views (id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (view_id, position)
    );
    CREATE TABLE sightings (
        track_id TEXT PRIMARY KEY,
        vessel_id TEXT REFERENCES vessels (id),
        camera TEXT NOT NULL,
        run TEXT NOT NULL,
        first_s REAL NOT NULL,
        last_s REAL NOT NULL,
        first_at TEXT NOT NULL,
        last_at TEXT NOT NULL,
        ended INTEGER NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX sightings_by_vessel ON sightings (vessel_id, last_at);
    CREATE INDEX sightings_by_camera ON sightings (run, camera, last_s);
    CREATE INDEX open_sightings ON sightings (ended) WHERE NOT ended;
    CREATE TABLE outbox (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        event TEXT NOT NULL,
        released INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX unreleased_events ON outbox (released) WHERE NOT released;
"""

_SECOND = """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

    ALTER TABLE vessels ADD COLUMN name TEXT;
    ALTER TABLE vessels ADD COLUMN notes TEXT NOT NULL DEFAULT '';
    ALTER TABLE vessels ADD COLUMN apart TEXT NOT NULL DEFAULT '[]'; -- vessels that an operator says it is not
    ALTER TABLE vessels ADD COLUMN mmsi INTEGER;
    ALTER TABLE vessels ADD COLUMN ais_name TEXT;
    ALTER TABLE vessels ADD COLUMN ship_type TEXT;
    ALTER TABLE vessels ADD COLUMN active_at TEXT NOT NULL DEFAULT ''; -- last seen, or else enrolled
    UPDATE vessels SET active_at = coalesce((SELECT max(last_at) FROM sightings WHERE vessel_id = id), enrolled_at);
    CREATE INDEX vessels_by_activity ON vessels (active_at, number) WHERE merged_into IS NULL;
    CREATE INDEX vessels_by_mmsi ON vessels (mmsi) WHERE mmsi IS NOT NULL;
    CREATE INDEX vessels_by_name ON vessels (name) WHERE name IS NOT NULL;
    CREATE INDEX merged_vessels ON vessels (merged_into) WHERE merged_into IS NOT NULL;

    ALTER TABLE views ADD COLUMN stamp TEXT NOT NULL DEFAULT ''; -- tells a track's windows apart
    CREATE INDEX views_by_model ON views (model_id);
    CREATE TABLE spare_descriptions ( -- by the model before, or the one to come
        view_id INTEGER PRIMARY KEY REFERENCES views (id) ON DELETE CASCADE,
        model_id TEXT NOT NULL,
        search_key BLOB NOT NULL,
        description BLOB NOT NULL
    );

    ALTER TABLE sightings ADD COLUMN node TEXT; -- null for this one
    ALTER TABLE sightings ADD COLUMN verdict TEXT;
    ALTER TABLE sightings ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0; -- by an operator
    ALTER TABLE sightings ADD COLUMN mmsi INTEGER;
    ALTER TABLE sightings ADD COLUMN mmsi_by_looks INTEGER; -- of the vessel that appearance alone chose
    CREATE INDEX checked_sightings ON sightings (first_at) WHERE mmsi IS NOT NULL AND mmsi_by_looks IS NOT NULL;
    CREATE INDEX passages ON sightings (first_at) WHERE vessel_id IS NOT NULL OR verdict IS NOT NULL;

    CREATE TABLE evidence (
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL UNIQUE REFERENCES sightings (track_id) ON DELETE CASCADE,
        at TEXT NOT NULL,
        seen TEXT NOT NULL,
        candidates TEXT NOT NULL,
        doubted INTEGER -- the place of the candidate that waits for review
    );
    CREATE INDEX doubts ON evidence (number) WHERE doubted IS NOT NULL;
    CREATE TABLE evidence_crops (
        track_id TEXT NOT NULL REFERENCES evidence (track_id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (track_id, position)
    );
    CREATE TABLE corrections (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        at TEXT NOT NULL,
        vessel_id TEXT,
        data TEXT NOT NULL,
        undo TEXT
    );
    CREATE INDEX corrections_by_vessel ON corrections (vessel_id);
    CREATE TABLE watchlist (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL, -- vessel, name, mmsi or zone
        key TEXT NOT NULL,
        label TEXT NOT NULL,
        note TEXT NOT NULL,
        UNIQUE (kind, key)
    );
    CREATE TABLE alerts (
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        at TEXT NOT NULL,
        reason TEXT NOT NULL,
        UNIQUE (track_id, kind)
    );
    CREATE TABLE areas (
        camera TEXT NOT NULL,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        points TEXT NOT NULL,
        PRIMARY KEY (camera, kind, name)
    );
    CREATE TABLE landmarks ( -- where vessels with AIS were, in the picture and on the chart
        number INTEGER PRIMARY KEY,
        camera TEXT NOT NULL,
        x REAL NOT NULL,
        y REAL NOT NULL,
        latitude REAL NOT NULL,
        longitude REAL NOT NULL,
        aspect REAL NOT NULL
    );
    CREATE INDEX landmarks_by_camera ON landmarks (camera);

    -- Whoever writes, triggers keep what is derived in step: first each vessel's activity and its words,
    CREATE VIRTUAL TABLE vessel_words USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2', prefix = '1 2 3');
    CREATE VIEW worded_vessels AS
        SELECT number, printf('%.8s %s %s %s %s %s', id, name, ais_name, iif(mmsi, printf('%09d', mmsi), ''), ship_type,
                              notes)
        FROM vessels WHERE merged_into IS NULL;
    INSERT INTO vessel_words (rowid, words) SELECT * FROM worded_vessels;
    CREATE TRIGGER vessel_enrolled AFTER INSERT ON vessels BEGIN
        UPDATE vessels SET active_at = enrolled_at WHERE number = new.number;
        INSERT INTO vessel_words (rowid, words) SELECT * FROM worded_vessels WHERE number = new.number;
    END;
    CREATE TRIGGER vessel_edited AFTER UPDATE OF name, notes, mmsi, ais_name, ship_type, merged_into ON vessels BEGIN
        DELETE FROM vessel_words WHERE rowid = old.number;
        INSERT INTO vessel_words (rowid, words) SELECT * FROM worded_vessels WHERE number = new.number;
    END;
    CREATE TRIGGER vessel_deleted AFTER DELETE ON vessels BEGIN DELETE FROM vessel_words WHERE rowid = old.number; END;
    CREATE TRIGGER sighting_added AFTER INSERT ON sightings BEGIN
        UPDATE vessels SET active_at = max(active_at, new.last_at) WHERE id = new.vessel_id;
    END;
    CREATE TRIGGER sighting_changed AFTER UPDATE OF vessel_id, last_at ON sightings BEGIN
        UPDATE vessels SET active_at = coalesce((SELECT max(last_at) FROM sightings WHERE vessel_id = id), enrolled_at)
        WHERE id IN (old.vessel_id, new.vessel_id);
    END;

    -- then the views that the daemon's index has not heard of,
    CREATE TABLE changed_views (view_id INTEGER NOT NULL);
    CREATE TRIGGER view_added AFTER INSERT ON views BEGIN INSERT INTO changed_views VALUES (new.id); END;
    CREATE TRIGGER view_deleted AFTER DELETE ON views BEGIN INSERT INTO changed_views VALUES (old.id); END;
    CREATE TRIGGER view_described AFTER UPDATE OF model_id ON views BEGIN
        INSERT INTO changed_views VALUES (new.id);
    END;

    -- the changes that a shared gallery has not,
    CREATE TABLE unshared (sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, key TEXT NOT NULL);
    CREATE INDEX unshared_by_key ON unshared (key);
"""


def _marked(name: str, change: str, kind: str, key: str, condition: str = "true") -> str:
    return f"""
    CREATE TRIGGER share_{name} AFTER {change}
    WHEN EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery') AND ({condition})
    BEGIN INSERT INTO unshared (kind, key) VALUES ('{kind}', {key}); END;"""


def _tallied(name: str, table: str, amount: str, changes: str = "") -> str:
    """`amount` is what one row, called `{0}`, adds to the fact."""

    def adding(trigger: str, change: str, step: str) -> str:
        return f"""CREATE TRIGGER {name}_{trigger} AFTER {change} ON {table}
                   BEGIN UPDATE facts SET value = value + ({step}) WHERE name = '{name}'; END;"""

    new, old = (f"({amount.format(row)})" for row in ("new", "old"))
    return (
        f"INSERT INTO facts SELECT '{name}', coalesce(sum({amount.format(table)}), 0) FROM {table};"
        + adding("up", "INSERT", new)
        + adding("down", "DELETE", f"-{old}")
        + (adding("changed", f"UPDATE OF {changes}", f"{new} - {old}") if changes else "")
    )


_SECOND += (
    _marked("enrolment", "INSERT ON vessels", "vessel", "new.id")
    + _marked("merge", "UPDATE OF merged_into ON vessels", "vessel", "new.id")
    + _marked("forgetting", "DELETE ON vessels", "vessel", "old.id")
    + "".join(
        _marked(detail, f"UPDATE OF {detail} ON vessels", detail, "new.id", f"new.{detail} IS NOT old.{detail}")
        for detail in ("name", "notes", "apart", "mmsi", "ais_name", "ship_type")
    )
    + _marked("new_view", "INSERT ON views", "view", "new.track_id")
    + _marked("view", "UPDATE ON views", "view", "new.track_id")
    + _marked("lost_view", "DELETE ON views", "view", "old.track_id")
    + _marked(
        "sighting",
        "UPDATE ON sightings",
        "sighting",
        "new.track_id",
        """new.vessel_id IS NOT old.vessel_id
           OR new.vessel_id IS NOT NULL AND (new.ended != old.ended OR new.confirmed != old.confirmed)""",
    )
    # and the counts, which would otherwise take longer as the tables grow.
    + _tallied("vessels", "vessels", "{0}.merged_into IS NULL", "merged_into")
    + _tallied("sightings", "sightings", "1")
    + _tallied("waiting_events", "outbox", "1")
    + _tallied("doubts", "evidence", "{0}.doubted IS NOT NULL", "doubted")
    + _tallied("picture_bytes", "evidence_crops", "length({0}.jpeg)")
)

_SNAPSHOTS = """
    CREATE TABLE snapshots ( -- those that have been decided
        number INTEGER PRIMARY KEY,
        camera TEXT NOT NULL,
        file TEXT NOT NULL,
        version TEXT NOT NULL,
        digest TEXT NOT NULL,
        UNIQUE (camera, file)
    );
"""

# It calls the functions that `database.migrate` defines.
_SPELLINGS = """
    CREATE TABLE watched_spellings (
        spelling TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES watchlist (number) ON DELETE CASCADE,
        PRIMARY KEY (spelling, entry)
    ) WITHOUT ROWID;
    CREATE INDEX spellings_by_entry ON watched_spellings (entry);
    CREATE TABLE listed AS SELECT number, label, note, find_mmsi(label) AS mmsi FROM watchlist WHERE kind = 'name';
    DELETE FROM watchlist WHERE kind = 'name';
    INSERT INTO watchlist
        SELECT number, iif(mmsi, 'mmsi', 'name'), iif(mmsi, printf('%09d', mmsi), folded(label)),
               iif(mmsi, printf('MMSI %09d', mmsi), label), note
        FROM listed WHERE true ORDER BY number
        ON CONFLICT (kind, key) DO UPDATE
        SET note = iif(instr(note, excluded.note), note, ltrim(note || char(10) || excluded.note, char(10)));
    INSERT OR IGNORE INTO watched_spellings
        SELECT spelling.value, watchlist.number
        FROM listed CROSS JOIN watchlist ON kind = 'name' AND watchlist.key = folded(listed.label),
             json_each(spellings(listed.label)) AS spelling;
    DROP TABLE listed;
"""

_PHOTOGRAPHS = """
    CREATE TABLE photographs ( -- those that have been enrolled, whether or not they are still views
        track_id TEXT PRIMARY KEY,
        vessel_id TEXT NOT NULL REFERENCES vessels (id) ON DELETE CASCADE,
        album TEXT NOT NULL -- the name that its folder gave
    );
    CREATE INDEX photographs_by_vessel ON photographs (vessel_id);
"""

_UNDO = """
    CREATE TABLE saved_views ( -- that an undo would bring back
        number INTEGER PRIMARY KEY,
        correction INTEGER REFERENCES corrections (number) ON DELETE CASCADE,
        view_id INTEGER NOT NULL,
        vessel_id TEXT NOT NULL,
        track_id TEXT NOT NULL,
        model_id TEXT, -- this and the rest are null until the view is deleted
        search_key BLOB,
        description BLOB,
        stamp TEXT
    );
    CREATE INDEX saved_views_by_correction ON saved_views (correction);
    CREATE INDEX saved_views_by_track ON saved_views (track_id);
    CREATE TABLE saved_crops (
        saved_view INTEGER NOT NULL REFERENCES saved_views (number) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (saved_view, position)
    );
    CREATE INDEX undoable_corrections ON corrections (at) WHERE undo IS NOT NULL;
    CREATE TRIGGER undo_ended AFTER UPDATE OF undo ON corrections WHEN new.undo IS NULL BEGIN
        DELETE FROM saved_views WHERE correction = new.number;
    END;
    CREATE TABLE merged_watches ( -- what a merge has done to the watchlist
        gone_id TEXT PRIMARY KEY REFERENCES vessels (id) ON DELETE CASCADE,
        gone_note TEXT, -- null unless it was watched by its id
        added_entry INTEGER,
        added_note TEXT NOT NULL
    );

    -- Unsent merges and forgettings become operations, and the vessels are fetched again, with their former ids.
    CREATE INDEX unshared_operations ON unshared (sequence) WHERE kind IN ('merge', 'unmerge', 'forget');
    INSERT INTO unshared (kind, key)
        SELECT 'merge', json_object('gone', id, 'kept', merged_into) FROM vessels
        WHERE merged_into IS NOT NULL AND id IN (SELECT key FROM unshared WHERE kind = 'vessel');
    INSERT INTO unshared (kind, key)
        SELECT 'forget', json_object('ids', json(ids), 'track_ids', json_array())
        FROM (SELECT json_group_array(key) AS ids FROM unshared
              WHERE kind = 'vessel' AND key NOT IN (SELECT id FROM vessels))
        WHERE ids != '[]';
    INSERT INTO unshared (kind, key)
        SELECT 'borrowed', id FROM vessels
        WHERE merged_into IS NULL AND EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery');
"""

# Script n takes the schema from version n to n + 1.
MIGRATIONS = (_FIRST, _SECOND, _SNAPSHOTS, _SPELLINGS, _PHOTOGRAPHS, _UNDO)
