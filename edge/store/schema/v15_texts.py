"""Version 15: the text that was read on passages, and the names and registrations that vessels have from it."""

_DETAILS = ("read_name", "read_registration", "readings")

_TABLES = """
    ALTER TABLE sightings ADD COLUMN readings TEXT; -- JSON, as `pack_readings` writes it
    ALTER TABLE vessels ADD COLUMN readings TEXT; -- those of its latest passages, combined
    ALTER TABLE vessels ADD COLUMN read_name TEXT;
    ALTER TABLE vessels ADD COLUMN read_registration TEXT;
    CREATE INDEX read_passages ON sightings (vessel_id, last_at) WHERE readings IS NOT NULL;
    CREATE TABLE text_patches (
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        jpeg BLOB NOT NULL,
        UNIQUE (track_id, position)
    );
    CREATE TABLE text_keys ( -- what each vessel's texts may be
        key TEXT NOT NULL,
        vessel_id TEXT NOT NULL REFERENCES vessels (id) ON DELETE CASCADE,
        PRIMARY KEY (key, vessel_id)
    ) WITHOUT ROWID;
    CREATE INDEX text_keys_by_vessel ON text_keys (vessel_id);

    -- Vessels whose texts have to be worked out again, whichever process has changed them. `Staleness` lists the steps.
    CREATE TABLE stale_texts (number INTEGER PRIMARY KEY, vessel_id TEXT, step INTEGER NOT NULL);
    CREATE INDEX stale_texts_by_vessel ON stale_texts (vessel_id);
    INSERT INTO stale_texts SELECT NULL, id, 0 FROM vessels
        WHERE merged_into IS NULL AND coalesce(name, ais_name, given_registration) IS NOT NULL;
    CREATE TRIGGER passage_read AFTER UPDATE OF vessel_id, readings ON sightings
    WHEN new.readings IS NOT old.readings OR new.readings IS NOT NULL AND new.vessel_id IS NOT old.vessel_id BEGIN
        INSERT INTO stale_texts SELECT NULL, id, 2 FROM vessels WHERE id IN (old.vessel_id, new.vessel_id);
    END;
    CREATE TRIGGER vessel_texts_changed AFTER UPDATE OF name, ais_name, given_registration, readings, merged_into
    ON vessels WHEN (new.name, new.ais_name, new.given_registration, new.readings, new.merged_into)
                    IS NOT (old.name, old.ais_name, old.given_registration, old.readings, old.merged_into)
    BEGIN
        INSERT INTO stale_texts VALUES (NULL, new.id, 0);
    END;

    DROP VIEW worded_vessels;
    CREATE VIEW worded_vessels AS
        SELECT number, printf('%.8s %s %s %s %s %s %s %s %s %s %s', id, name, ais_name,
                              iif(mmsi, printf('%09d', mmsi), ''), ship_type, notes, search_words, given_registration,
                              given_type, read_name, read_registration)
        FROM vessels WHERE merged_into IS NULL;
    CREATE TRIGGER vessel_read AFTER UPDATE OF read_name, read_registration, readings ON vessels BEGIN
        DELETE FROM vessel_words WHERE rowid = old.number;
        INSERT INTO vessel_words (rowid, words) SELECT * FROM worded_vessels WHERE number = new.number;
    END;
"""


def _list_trigger(name: str, change: str, key: str) -> str:
    """The vessels that may have a name that is put on a list, or taken off it, are named again."""
    return f"""
    CREATE TRIGGER {name} AFTER {change} BEGIN
        INSERT INTO stale_texts SELECT NULL, vessel_id, 1 FROM text_keys WHERE key = {key};
    END;"""


def _sync_trigger(column: str) -> str:
    return f"""
    CREATE TRIGGER share_{column} AFTER UPDATE OF {column} ON vessels
    WHEN EXISTS (SELECT 1 FROM facts WHERE name = 'shared_gallery') AND new.{column} IS NOT old.{column}
    BEGIN INSERT INTO unshared (kind, key) VALUES ('{column}', new.id); END;"""


SCRIPT = (
    _TABLES
    + _list_trigger("fleet_key_added", "INSERT ON fleet_keys", "new.key")
    + _list_trigger("fleet_key_removed", "DELETE ON fleet_keys", "old.key")
    + _list_trigger("watched_spelling_added", "INSERT ON watched_spellings", "upper(new.spelling)")
    + _list_trigger("watched_spelling_removed", "DELETE ON watched_spellings", "upper(old.spelling)")
    + "".join(map(_sync_trigger, _DETAILS))
)
