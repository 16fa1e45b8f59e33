"""Version 7: the stretches of recordings that have been read."""

SCRIPT = """
    CREATE TABLE footage_read (
        camera TEXT NOT NULL,
        timeline TEXT NOT NULL, -- empty for Unix time, or else the fingerprint of a file that has no date
        first_s REAL NOT NULL,
        last_s REAL NOT NULL,
        PRIMARY KEY (camera, timeline, first_s)
    ) WITHOUT ROWID;
"""
