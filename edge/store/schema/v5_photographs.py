"""Version 5: the photographs that have been enrolled."""

SCRIPT = """
    CREATE TABLE photographs ( -- those that have been enrolled, whether or not they are still views
        track_id TEXT PRIMARY KEY,
        vessel_id TEXT NOT NULL REFERENCES vessels (id) ON DELETE CASCADE,
        album TEXT NOT NULL -- the name that its folder gave
    );
    CREATE INDEX photographs_by_vessel ON photographs (vessel_id);
"""
