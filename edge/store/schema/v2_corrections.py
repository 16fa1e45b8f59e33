"""Version 2: vessel details, evidence, corrections, alerts, drawings, text search and the sync queue."""

_TABLES = """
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

    -- Triggers keep derived data up to date, whichever process writes. These keep active_at and the text search.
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

    -- Changes of views that the daemon has not yet applied to its in-memory index.
    CREATE TABLE changed_views (view_id INTEGER NOT NULL);
    CREATE TRIGGER view_added AFTER INSERT ON views BEGIN INSERT INTO changed_views VALUES (new.id); END;
    CREATE TRIGGER view_deleted AFTER DELETE ON views BEGIN INSERT INTO changed_views VALUES (old.id); END;
    CREATE TRIGGER view_described AFTER UPDATE OF model_id ON views BEGIN
        INSERT INTO changed_views VALUES (new.id);
    END;

    -- The sync queue.
    CREATE TABLE unshared (sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, key TEXT NOT NULL);
    CREATE INDEX unshared_by_key ON unshared (key);
"""


def _sync_trigger(name: str, change: str, kind: str, key: str, condition: str = "true") -> str:
    """A trigger that adds a change to the sync queue, if the node has a shared gallery."""
    return f"""
    CREATE TRIGGER share_{name} AFTER {change}
    WHEN EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery') AND ({condition})
    BEGIN INSERT INTO unshared (kind, key) VALUES ('{kind}', {key}); END;"""


def _counter(name: str, table: str, amount: str, changes: str = "") -> str:
    """A metadata value and the triggers that keep it equal to the sum of `amount`, in which `{0}` is the row."""

    def trigger(suffix: str, change: str, step: str) -> str:
        return f"""CREATE TRIGGER {name}_{suffix} AFTER {change} ON {table}
                   BEGIN UPDATE facts SET value = value + ({step}) WHERE name = '{name}'; END;"""

    new = f"({amount.format('new')})"
    old = f"({amount.format('old')})"
    return (
        f"INSERT INTO facts SELECT '{name}', coalesce(sum({amount.format(table)}), 0) FROM {table};"
        + trigger("up", "INSERT", new)
        + trigger("down", "DELETE", f"-{old}")
        + (trigger("changed", f"UPDATE OF {changes}", f"{new} - {old}") if changes else "")
    )


SCRIPT = (
    _TABLES
    + _sync_trigger("enrolment", "INSERT ON vessels", "vessel", "new.id")
    + _sync_trigger("merge", "UPDATE OF merged_into ON vessels", "vessel", "new.id")
    + _sync_trigger("forgetting", "DELETE ON vessels", "vessel", "old.id")
    + "".join(
        _sync_trigger(detail, f"UPDATE OF {detail} ON vessels", detail, "new.id", f"new.{detail} IS NOT old.{detail}")
        for detail in ("name", "notes", "apart", "mmsi", "ais_name", "ship_type")
    )
    + _sync_trigger("new_view", "INSERT ON views", "view", "new.track_id")
    + _sync_trigger("view", "UPDATE ON views", "view", "new.track_id")
    + _sync_trigger("lost_view", "DELETE ON views", "view", "old.track_id")
    + _sync_trigger(
        "sighting",
        "UPDATE ON sightings",
        "sighting",
        "new.track_id",
        """new.vessel_id IS NOT old.vessel_id
           OR new.vessel_id IS NOT NULL AND (new.ended != old.ended OR new.confirmed != old.confirmed)""",
    )
    # Counters, because counting rows would get slower as the tables grow.
    + _counter("vessels", "vessels", "{0}.merged_into IS NULL", "merged_into")
    + _counter("sightings", "sightings", "1")
    + _counter("waiting_events", "outbox", "1")
    + _counter("doubts", "evidence", "{0}.doubted IS NOT NULL", "doubted")
    + _counter("picture_bytes", "evidence_crops", "length({0}.jpeg)")
)
