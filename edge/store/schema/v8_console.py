"""Version 8: acknowledged alerts, linked watchlist entries, and the spellings of names in the text search.

The script calls a function that `database.migrate` registers.
"""

SCRIPT = """
    -- AUTOINCREMENT, so that an acknowledgement cannot reach a new alert that took the number of a deleted one.
    CREATE TABLE new_alerts (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        at TEXT NOT NULL,
        reason TEXT NOT NULL,
        acknowledged_at TEXT,
        acknowledged_by TEXT,
        note TEXT NOT NULL DEFAULT '',
        UNIQUE (track_id, kind)
    );
    INSERT INTO new_alerts (number, track_id, kind, at, reason) SELECT number, track_id, kind, at, reason FROM alerts;
    DROP TABLE alerts;
    ALTER TABLE new_alerts RENAME TO alerts;
    CREATE INDEX open_alerts ON alerts (number) WHERE reason != '' AND acknowledged_at IS NULL;

    CREATE TABLE watchlist_links ( -- the two entries that one row of an imported list has made
        mmsi_entry INTEGER PRIMARY KEY REFERENCES watchlist (number) ON DELETE CASCADE,
        name_entry INTEGER NOT NULL REFERENCES watchlist (number) ON DELETE CASCADE
    );
    CREATE INDEX watchlist_links_by_name ON watchlist_links (name_entry);
    -- An earlier import added a row's MMSI and then its name, with the same note.
    INSERT INTO watchlist_links
        SELECT a.number, b.number FROM watchlist a JOIN watchlist b ON b.number = a.number + 1
        WHERE a.kind = 'mmsi' AND b.kind = 'name' AND a.note = b.note AND a.note != '';

    CREATE INDEX corrections_by_other_vessel ON corrections (json_extract(data, '$.other_vessel_id'));

    ALTER TABLE vessels ADD COLUMN search_words TEXT NOT NULL DEFAULT ''; -- other spellings of its names
    DROP VIEW worded_vessels;
    CREATE VIEW worded_vessels AS
        SELECT number, printf('%.8s %s %s %s %s %s %s', id, name, ais_name, iif(mmsi, printf('%09d', mmsi), ''),
                              ship_type, notes, search_words)
        FROM vessels WHERE merged_into IS NULL;
    -- Setting the name makes the trigger `vessel_edited` index the vessel again.
    UPDATE vessels SET search_words = search_words(name, ais_name), name = name WHERE coalesce(name, ais_name) NOT NULL;
"""
