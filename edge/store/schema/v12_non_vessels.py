"""Version 12: the things that are not vessels, and the passages of moored vessels."""

SCRIPT = """
    CREATE TABLE non_vessels (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        camera TEXT NOT NULL,
        at TEXT NOT NULL,
        box TEXT NOT NULL, -- JSON
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL
    );
    CREATE INDEX non_vessels_by_camera ON non_vessels (camera);
    CREATE TABLE moorings (
        track_id TEXT PRIMARY KEY REFERENCES sightings (track_id) ON DELETE CASCADE,
        camera TEXT NOT NULL
    );
    CREATE INDEX moorings_by_camera ON moorings (camera);
"""
