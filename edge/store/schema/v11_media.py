"""Version 11: the full frames and clips of passages, which are files in the state folder."""

SCRIPT = """
    CREATE TABLE media (
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        kind TEXT NOT NULL, -- frame or clip
        path TEXT NOT NULL UNIQUE, -- within the state folder
        bytes INTEGER NOT NULL,
        sha256 TEXT NOT NULL,
        first_at TEXT NOT NULL,
        last_at TEXT NOT NULL,
        details TEXT NOT NULL,
        at TEXT NOT NULL, -- when it was stored
        UNIQUE (track_id, kind)
    );
    -- Files to delete. A file is also listed while it is being written, so that a kill leaves none behind.
    CREATE TABLE unwanted_files (path TEXT PRIMARY KEY, being_written INTEGER NOT NULL) WITHOUT ROWID;

    INSERT INTO facts VALUES ('media_bytes', 0);
    CREATE TRIGGER media_added AFTER INSERT ON media BEGIN
        UPDATE facts SET value = value + new.bytes WHERE name = 'media_bytes';
        DELETE FROM unwanted_files WHERE path = new.path;
    END;
    CREATE TRIGGER media_deleted AFTER DELETE ON media BEGIN
        UPDATE facts SET value = value - old.bytes WHERE name = 'media_bytes';
        INSERT OR REPLACE INTO unwanted_files VALUES (old.path, 0);
    END;
"""
